"""How policies are judged on each kind of problem: over how many steps, and which of them count."""

import functools
import math
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from optant.experiments.estimates import Estimate
from optant.experiments.runs import Runs
from optant.experiments.simulation import simulate
from optant.model.episodes import open_length
from optant.model.policies import Actor, Policy
from optant.model.problem import Problem
from optant.model.quantities import Values
from optant.policies.recommending.long_runs import LongRuns

# A search may ignore the steps of a discounted problem that weigh less than this.
_SLIGHT_WEIGHT = 1e-3
# Episodes that run until they are done are cut here in a search, and must end within the other in the comparison.
_SEARCH_STEPS, _MOST_STEPS = 200, 10_000
_WARM_UPS = (100, 200, 400, 800, 1600, 3200)
# A long run is this many times as long as its warm-up.
_RUN_LENGTH = 5


@dataclass(frozen=True)
class Criterion:
    """A problem as `simulate` and `tune` should run it, given `horizon=steps`.

    With a `warm_up`, a replication's total is its mean over the later steps. `must_end` refuses a policy whose
    episodes are not done by then.
    """

    problem: Problem
    steps: int
    warm_up: int = 0
    must_end: bool = False

    @classmethod
    def for_search(cls, problem: Problem) -> "Criterion":
        if problem.horizon is not None:
            return cls(problem, problem.horizon)
        if problem.discount < 1:
            return cls(problem, math.ceil(math.log(_SLIGHT_WEIGHT, problem.discount)) if problem.discount else 1)
        return cls(problem, _SEARCH_STEPS) if problem.done else cls.long_run(problem, _WARM_UPS[0] // 2)

    @classmethod
    def for_comparison(cls, problem: Problem) -> "Criterion":
        if problem.horizon is not None or problem.discount < 1:
            return cls(problem, problem.horizon or open_length(problem))
        return cls(problem, _MOST_STEPS, must_end=True) if problem.done else cls.long_run(problem, _WARM_UPS[0])

    @classmethod
    def long_run(cls, problem: Problem, warm_up: int) -> "Criterion":
        return cls(problem, _RUN_LENGTH * warm_up, warm_up)

    @property
    def usual_steps(self) -> int:
        """What a replication is expected to cost."""
        return _SEARCH_STEPS if self.must_end else self.steps

    @functools.cached_property
    def simulable(self) -> Problem:
        if not self.warm_up:
            return self.problem
        return _LongRun(**self.problem.__getstate__(), counted=range(self.warm_up, self.steps))

    def score(self, policy: Policy, replications: int, seed: int, n_jobs: int) -> tuple[Runs, float]:
        """The runs, and the seconds that the policy took for each decision of a batch."""
        timed = _Timed(policy)
        runs = simulate(self.simulable, timed, replications, seed, horizon=self.steps, n_jobs=n_jobs)
        if self.must_end and runs.measure("length").max() == self.steps:
            raise ValueError(f"an episode was not done after {self.steps:,} steps")
        if isinstance(self.simulable, _LongRun):
            runs = LongRuns.of(runs, self.simulable.counted)
        seconds = sum(actor.seconds for actor in timed.actors)
        return runs, seconds / max(sum(actor.decisions for actor in timed.actors), 1)


def settled(problem: Problem, policy: Policy, replications: int, seed: int, n_jobs: int) -> Criterion | None:
    """The shortest long run whose mean does not move when its warm-up is doubled, if there is one."""
    before = None
    for warm_up in _WARM_UPS:
        criterion = Criterion.long_run(problem, warm_up)
        totals = criterion.score(policy, replications, seed, n_jobs)[0].total
        if before is not None:
            change = Estimate.of(totals - before)
            if abs(change) <= 3 * change.stderr + 1e-3 * abs(totals.mean()):
                return Criterion.long_run(problem, warm_up // 2)
        before = totals
    return None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _LongRun(Problem):
    """A problem whose total is the mean over the `counted` steps."""

    counted: range

    def weight(self, t: int) -> float:
        return (t in self.counted) / len(self.counted)


@dataclass(frozen=True)
class _Timed(Policy):
    policy: Policy
    actors: list["_TimedActor"] = field(default_factory=list)

    def actor(self, offered: Iterable[str], constants: Collection[str], observable: Iterable[str] = ()) -> Actor:
        actor = _TimedActor(self.policy.actor(offered, constants, observable))
        self.actors.append(actor)
        return actor


class _TimedActor(Actor):
    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self.names, self.learns, self.observes = actor.names, actor.learns, actor.observes
        self.seconds, self.decisions = 0.0, 0

    def start(self, values: Values, rows: int) -> None:
        self._actor.start(values, rows)

    def decide(self, values: Values, rows: int) -> Any:
        start = time.perf_counter()
        decided = self._actor.decide(values, rows)
        self.seconds += time.perf_counter() - start
        self.decisions += rows
        return decided

    def observe(self, values: Values) -> None:
        start = time.perf_counter()
        self._actor.observe(values)
        self.seconds += time.perf_counter() - start
