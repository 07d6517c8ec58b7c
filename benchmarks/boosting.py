"""TaskBoosting, with its defaults, beside LightGBM with a gradient derived by hand and a squared-error start."""

from functools import partial

import lightgbm
import numpy as np

from benchmarks.timing import race, report
from benchmarks.trees import TEST_ROWS, friedman, nomination
from optant.supervised import TaskBoosting


def fit(workload, n_jobs=1):
    X, y, z = workload.part(slice(-TEST_ROWS))
    return TaskBoosting(workload.loss, bounds=workload.bounds, random_state=0, n_jobs=n_jobs).fit(X, y, z=z)


def fit_rival(workload):
    """Returns the function that predicts."""
    X, y, z = workload.part(slice(-TEST_ROWS))
    y = y.reshape(len(y), -1)
    under, over = (z["down"], z["up"]) if z else (np.full(y.shape, 0.9), np.full(y.shape, 0.1))
    mean, cut = y.mean(axis=1), int(0.85 * len(y))
    shared = {"num_leaves": 4 if len(y) < 5000 else 8, "min_data_in_leaf": max(workload.leaf, 20)}
    shared |= {"num_threads": 1, "verbose": -1, "metric": "None"}
    pilot = lightgbm.train(shared | {"objective": "l2"}, lightgbm.Dataset(X, mean), 100)
    start = pilot.predict(X, num_threads=1)
    scale = 3 * np.std(mean - start) / np.mean(under + over)

    def gradient(decision, _):
        return scale * np.where(y[:cut] > decision[:, None], -under[:cut], over[:cut]).mean(axis=1), np.ones(cut)

    def held_loss(decision, _):
        gap = y[cut:] - decision[:, None]
        return "loss", np.mean(np.where(gap > 0, under[cut:], -over[cut:]) * gap), False

    taught = lightgbm.Dataset(X[:cut], mean[:cut], init_score=start[:cut])
    steps = lightgbm.train(
        shared | {"objective": gradient, "learning_rate": 0.05},
        taught,
        2000,
        valid_sets=[lightgbm.Dataset(X[cut:], mean[cut:], init_score=start[cut:], reference=taught)],
        feval=held_loss,
        callbacks=[lightgbm.early_stopping(30, verbose=False)],
    )
    low, high = workload.bounds or (-np.inf, np.inf)
    return lambda X: np.clip(pilot.predict(X, num_threads=1) + steps.predict(X, num_threads=1), low, high)


def beside_rival(workload, rounds):
    X = workload.X[-TEST_ROWS:]
    fitted, rival_fitted = race(partial(fit, workload), partial(fit_rival, workload), rounds=rounds)
    ours, rival = race(partial(fitted.answer.predict, X), partial(rival_fitted.answer, X), rounds=rounds)
    loss, rival_loss = workload.test_loss(ours.answer), workload.test_loss(rival.answer)
    assert loss < 1.005 * rival_loss, "speed counts only with decisions as good"
    report(f"{workload.name}, fit", fitted, rival_fitted, "LightGBM", f"test loss {loss:.4f} against {rival_loss:.4f}")
    report(f"{workload.name}, predict", ours, rival, "LightGBM")


def on_two_threads(workload):
    two, one = race(partial(fit, workload, 2), partial(fit, workload), rounds=2)
    X = workload.X[-TEST_ROWS:]
    assert np.array_equal(two.answer.predict(X), one.answer.predict(X))
    report(f"{workload.name}, fit", two, one, "one thread", "same bits")


if __name__ == "__main__":
    beside_rival(friedman(100_000), rounds=2)
    beside_rival(nomination(40_000), rounds=3)
    beside_rival(friedman(1_000), rounds=5)
    beside_rival(friedman(5_000, features=200), rounds=2)
    on_two_threads(friedman(100_000))
    on_two_threads(nomination(200_000))
