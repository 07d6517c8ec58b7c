"""The candidates that `TaskLearner` tries by default. All of them can be saved."""

from collections.abc import Callable
from typing import Any

from sklearn.base import clone

from optant.supervised.contest import Contest
from optant.supervised.forests import TaskForest
from optant.supervised.linear import TaskLinear
from optant.supervised.members import Task

# A forest is judged by this many of its trees.
_JUDGED_TREES = 24
_LEAF_STEP = 3


class Lineup:
    """One of each family, and then the leaf size and the features of the best forest, which matter most."""

    def __init__(self, loss: Callable[..., Any], task: Task, time_order: bool, seed: int, n_jobs: int | None) -> None:
        self._loss, self._task, self._time_order = loss, task, time_order
        self._space = {"bounds": task.bounds} if task.decisions is None else {"decisions": task.decisions}
        self._shared = self._space | {"random_state": seed, "n_jobs": n_jobs}
        self._weight = task.rows.weights.sum()

    def enter(self, contest: Contest) -> None:
        contest.expected = 9
        leaf = max(round(self._weight**0.25 * 2), 1)
        families: list[dict[str, Any]] = [{"criterion": "slope"}]
        if self._task.rows.outcomes().size:
            families.append({"criterion": "squared_error"})
        if self._task.decisions is not None:
            families.append({"criterion": "loss"})
        losses = [self._forest(contest, family, leaf) for family in families]
        if self._task.decisions is None:
            contest.enter("linear", TaskLinear(self._loss, **self._space))
        self._climb(contest, families[losses.index(min(losses))], leaf)

    def _climb(self, contest: Contest, family: dict[str, Any], leaf: int) -> None:
        for factor in (_LEAF_STEP, 1 / _LEAF_STEP):
            start = leaf
            for _ in range(2):
                other = max(round(leaf * factor), 1)
                if self._forest(contest, family, other) >= self._forest(contest, family, leaf):
                    break
                leaf = other
            if leaf != start:
                break
        if self._task.table.shape[1] > 1:
            self._forest(contest, family | {"max_features": 0.7}, leaf)

    def _forest(self, contest: Contest, family: dict[str, Any], leaf: int) -> float:
        forest = TaskForest(self._loss, min_samples_leaf=leaf, **family, **self._shared)
        name = f"forest({', '.join(f'{key}={value}' for key, value in (family | {'min_samples_leaf': leaf}).items())})"
        return contest.enter(name, forest, clone(forest).set_params(n_estimators=_JUDGED_TREES))
