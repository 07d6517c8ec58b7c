"""What `sweep` adds to its simulations, how it scales, and how soon Ctrl-C stops each native loop."""

import signal
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

import optant as op
from benchmarks.timing import peak_megabytes, race, report
from optant import bandits, beliefs
from optant.experiments import execution
from optant.model.blocks import Settings
from optant.supervised import TaskForest

SMALL = bandits.Bernoulli(np.linspace(0.1, 0.9, 5), horizon=200)
EPSILONS = np.linspace(0, 1, 1000)


def small_cells(**where: object) -> list[float]:
    result = op.sweep(SMALL, {"greedy": bandits.EpsilonGreedy()}, {"epsilon": EPSILONS}, 500, seed=0, **where)
    return [runs.total.sum() for runs in result.outcomes]


def overhead() -> None:
    settings = Settings(seed=0)
    runners = [SMALL.runner(bandits.EpsilonGreedy(epsilon), settings) for epsilon in EPSILONS]

    def alone() -> list[float]:
        return [runner.run(0, 500, 1, lambda _: None).measures["total"].sum() for runner in runners]

    def kept() -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            return small_cells(n_jobs=1, checkpoint=Path(folder) / "sweep")

    bare, one, stored, two = race(alone, lambda: small_cells(n_jobs=1), kept, lambda: small_cells(n_jobs=2), rounds=3)
    assert bare.answer == one.answer == stored.answer == two.answer
    report("1,000 cells of 100,000 decisions", one, bare, "native calls alone")
    report("the same with a checkpoint", stored, bare, "native calls alone")
    report("the same on two threads", two, one, "one thread", "same bits")


def ten_billion() -> None:
    setup = "import numpy as np, optant as op; b = op.bandits; p = b.Bernoulli(np.linspace(.1, .9, 10), horizon=1000)"
    start = time.perf_counter()
    _, peak = peak_megabytes(setup, "op.sweep(p, {'ucb': b.UCB1()}, {'scale': np.linspace(.1, 1, 100)}, 10**5).table()")
    print(f"10^10 decisions in 100 cells: {time.perf_counter() - start:.0f} s, peak memory {peak:.0f} MiB", flush=True)


def on_dask() -> None:
    from distributed import Client, LocalCluster

    def cluster(workers: int) -> LocalCluster:
        return LocalCluster(
            n_workers=workers, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
        )

    def sweep(client: Client) -> list[float]:
        problem = bandits.Bernoulli(stats.uniform(), n_arms=10, horizon=1000)
        over = {"belief.alpha": np.linspace(0.5, 2, 100)}
        result = op.sweep(problem, {"thompson": bandits.Thompson(beliefs.Beta())}, over, 2000, 0, executor=client)
        return [runs.mean for runs in result.outcomes]

    with cluster(1) as small, cluster(2) as large, Client(small) as first, Client(large) as second:
        one, two = race(lambda: sweep(first), lambda: sweep(second), rounds=2)
        assert one.answer == two.answer
        report("100 cells on two Dask workers", two, one, "one worker", "same bits")

        # The driver and the scheduler share this process, so its CPU time is the serial part of a sweep.
        execution._MOST_JOBS_PER_TASK = 1
        before = time.process_time()
        small_cells(executor=second)
        print(f"driver and scheduler: {1000 * (time.process_time() - before) / len(EPSILONS):.1f} ms of CPU a task")


def interruptions() -> None:
    rng = np.random.default_rng(0)
    X, wide = rng.random((300_000, 20)), rng.random((20_000, 1500))
    forest = TaskForest(lambda decision, y: abs(y - decision), n_estimators=3000, random_state=0)
    fitted = TaskForest(forest.loss, n_estimators=3000).fit(X[:2000], X[:2000, 0])
    ring = op.Problem(
        state={"x": op.Integer(0, 10**6 - 1)},
        decision={"a": op.Integer(0, 1)},
        initial={"x": 0},
        transition={"x": lambda x: (x + 1) % 10**6},
        reward=lambda x: x,
        discount=1 - 1e-7,
    )
    thompson = bandits.Thompson(beliefs.Beta())
    calls = {
        "fit": lambda: forest.fit(X, X[:, 0]),
        "predict": lambda: fitted.predict(X),
        "solve": lambda: op.solve(ring),
        "simulate": lambda: op.simulate(SMALL, thompson, 8, horizon=10**9),
        "sweep": lambda: op.sweep(SMALL, {"t": thompson}, {"belief.alpha": range(1, 99)}, 8, horizon=10**9),
        "least squares": lambda: beliefs.RecursiveLeastSquares(1500, ridge=1).update_many(wide, wide[:, 0]),
    }
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for name, call in calls.items():
        waits = []
        for delay in (0.1, 0.3, 0.5, 0.9):
            due = time.perf_counter() + delay
            signal.setitimer(signal.ITIMER_REAL, delay)
            try:
                call()
            except KeyboardInterrupt:
                waits.append(time.perf_counter() - due)
            else:
                raise AssertionError(f"{name} finished before it was interrupted")
        print(f"Ctrl-C stops {name} within {max(waits):.3f} s", flush=True)


if __name__ == "__main__":
    overhead()
    interruptions()
    ten_billion()
    on_dask()
