"""`simulate` and `compare`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optant.experiments.comparison import Comparison
from optant.experiments.execution import run_replications
from optant.experiments.runs import Runs
from optant.model.blocks import Runner, Settings, Simulable
from optant.support.checks import whole_number
from optant.support.memory import physical_memory
from optant.support.progress import Progress, Report, part_of
from optant.support.seeds import MAX_COUNT, resolve_seed
from optant.support.threads import thread_count


def simulate(
    problem: Simulable,
    policy: Any,
    replications: int = 1000,
    seed: int | None = None,
    *,
    horizon: int | None = None,
    replay: Mapping[str, ArrayLike] | None = None,
    record: str | Iterable[str] = (),
    n_jobs: int = -1,
) -> Runs:
    """Run a policy on a problem, and return each replication's total, sum_t discount^t reward_t.

    Args:
        replications: How many independent runs.
        seed: Fixes the result bit for bit, whatever `n_jobs`. None draws a seed, which the result records.
        horizon: The number of steps, in place of the problem's own.
        replay: For a noise's name, the recorded values to use in order instead of drawing it: a backtest.
        record: The names whose paths to keep, as arrays (replications, steps, ...) in `Runs.paths`.
        n_jobs: Threads; -1 is every core.
    """
    settings = read_settings(problem, seed, horizon, replay, record)
    runner = problem.runner(policy, settings)
    with Progress("Simulating") as progress:
        return _run(problem, runner, settings, replications, n_jobs, progress)


def compare(
    problem: Simulable,
    policies: Mapping[str, Any],
    replications: int = 1000,
    seed: int | None = None,
    *,
    horizon: int | None = None,
    replay: Mapping[str, ArrayLike] | None = None,
    record: str | Iterable[str] = (),
    n_jobs: int = -1,
) -> Comparison:
    """Simulate each named policy on the same random numbers. The other arguments are those of `simulate`.

    Replication i of every policy meets the same luck, so differences are paired, and often far more precise than
    the means themselves. The first policy is the baseline.
    """
    if not isinstance(policies, Mapping) or not policies:
        raise TypeError(f"policies must be a dict from names to policies, with at least one, not {policies!r}")
    settings = read_settings(problem, seed, horizon, replay, record)
    runners = {name: problem.runner(policy, settings) for name, policy in policies.items()}
    share = 1 / len(runners)
    with Progress("Comparing") as progress:
        return Comparison(
            {
                name: _run(problem, runner, settings, replications, n_jobs, part_of(progress, place * share, share))
                for place, (name, runner) in enumerate(runners.items())
            }
        )


def read_settings(
    problem: object,
    seed: int | None,
    horizon: int | None,
    replay: Mapping[str, ArrayLike] | None,
    record: str | Iterable[str],
) -> Settings:
    if not hasattr(problem, "runner"):
        raise TypeError(f"problem must be a Problem or a bandit problem, not {problem!r}")
    if replay is not None and not isinstance(replay, Mapping):
        raise TypeError(f"replay must be a dict from a noise's name to its values, not {type(replay).__name__}")
    return Settings(
        seed=resolve_seed(seed),
        horizon=None if horizon is None else whole_number("horizon", horizon, 1, MAX_COUNT),
        replay={name: np.asarray(series) for name, series in (replay or {}).items()},
        record=(record,) if isinstance(record, str) else tuple(dict.fromkeys(record)),
    )


def _run(
    problem: Simulable, runner: Runner, settings: Settings, replications: int, n_jobs: int, progress: Report
) -> Runs:
    count = whole_number("replications", replications, 1, MAX_COUNT)
    # Paths of episodes that may end early have no known length. Blocks and their merger are both held for a moment.
    steps = 1 if getattr(problem, "done", None) else int(runner.steps[-1])
    if (needed := 16 * count * (3 + steps * len(settings.record))) > physical_memory():
        raise ValueError(
            f"{count:,} replications would need {needed / 1e9:,.0f} GB for their results, which is more than this "
            f"machine has: run fewer{', or record less' if settings.record else ''}"
        )
    block = run_replications(runner, count, thread_count(n_jobs), progress)
    return Runs.from_block(block, runner.steps, settings.seed, problem.maximize)
