"""The result of tuning a policy."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from optant.experiments.estimates import Estimate
from optant.experiments.grid import TAKEN_NAMES
from optant.experiments.objectives import Objective
from optant.experiments.results import Result, Summary
from optant.experiments.runs import Runs
from optant.experiments.settings import describe_settings, with_settings
from optant.io.saving import can_save
from optant.model.fingerprints import fingerprint, first_change
from optant.model.spaces import Space

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Trial:
    """One candidate: its settings as they stand in a table, and its paired difference to the winner, or its fault."""

    settings: dict[str, Any]
    difference: Estimate
    rejected: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """The best settings that the search found.

    Attributes:
        policy: The policy with those settings. After `load`, a rule or a user's policy is None unless it was given.
        runs: Its runs on fresh replications, which played no part in choosing it.
        trials: Every candidate: the winner, then the others from the longest lasting and best on.
        simulations: The replications that were run in all.
        seed: The seed that gives this tuning again.
        fingerprint: Of all the policy's settings, tuned or not.
    """

    policy: Any
    settings: dict[str, Any]
    runs: Runs
    objective: Objective
    spaces: dict[str, Space]
    trials: list[Trial]
    simulations: int
    seed: int
    fingerprint: Any

    @property
    def reattaches(self) -> str | None:
        return "policy" if self.policy is None else None

    def saved_state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return state | {"policy": self.policy if can_save(self.policy) else None}

    def reattached(self, policy: Any) -> "Tuning":
        tuned = with_settings(policy, self.settings)
        if change := first_change(self.fingerprint, fingerprint(tuned)):
            raise ValueError(f"this is not the policy that was tuned: {change}")
        return dataclasses.replace(self, policy=tuned)

    @property
    def score(self) -> Estimate:
        """The objective on the fresh replications, so its interval is free of the winner's luck in the search."""
        return self.runs.estimate(self.objective)

    @property
    def rejected(self) -> int:
        """How many candidates chose a forbidden decision."""
        return sum(trial.rejected is not None for trial in self.trials)

    def table(self, level: float = 0.95) -> "pd.DataFrame":
        """A row per candidate: its settings, and its paired difference to the winner over its replications.

        These are the search's own replications, which flatter the winner a little.
        """
        import pandas as pd

        taken = (*TAKEN_NAMES, "replications")
        rows = [
            {f"policy.{name}" if name in taken else name: value for name, value in trial.settings.items()}
            | {"replications": trial.difference.count}
            | trial.difference.difference_row(level, 1)
            | ({} if trial.rejected is None else {"rejected": trial.rejected})
            for trial in self.trials
        ]
        return pd.DataFrame(rows)

    def plot(self) -> "Figure":
        """The response curve of each setting: the winner's score plus each candidate's difference to it."""
        from optant.experiments.response_plots import plot_tuning

        return plot_tuning(self)

    def summary(self) -> Summary:
        return Summary(
            "Tuning",
            f"{describe_settings(self.trials[0].settings)} gives a {self.objective.label(self.runs)} of {self.score}, "
            f"on {self.runs.replications:,} fresh replications.",
            {
                "candidates": f"{len(self.trials):,}",
                "rejected": f"{self.rejected:,}",
                "simulations": f"{self.simulations:,}",
                "seed": str(self.seed),
            },
            self.table(),
            "Each difference is to the winner, paired on the replications that the candidate ran before it was "
            "dropped, with its own 95% interval.",
        )
