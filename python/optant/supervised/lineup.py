"""The candidates that `TaskLearner` tries by default. All of them can be saved."""

from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from optant.supervised.boosting.estimator import TaskBoosting
from optant.supervised.contest import Contest
from optant.supervised.folds import LARGE, SMALL
from optant.supervised.forests import TaskForest
from optant.supervised.linear import TaskLinear
from optant.supervised.members import Task

if TYPE_CHECKING:
    from optant.supervised.learner import TaskLearner

# A forest is judged by this many of its trees.
_JUDGED_TREES = 24
_LEAF_STEP = 3.0


class Lineup:
    """One of each family, and then the features and the leaf size of the best forest, which matter most.

    Small tables get no such variations unless the user chose the folds: their validation is too noisy to pay for them.
    """

    def __init__(self, learner: "TaskLearner", task: Task) -> None:
        self._loss, self._task, self._time_order = learner.loss, task, learner.time_order
        self._space = {"bounds": task.bounds} if task.decisions is None else {"decisions": task.decisions}
        self._shared = self._space | {"random_state": learner.seed_, "n_jobs": learner.n_jobs}
        self._usual_leaf = round(2 * task.rows.weights.sum() ** 0.25)
        self._leaves = sorted({max(round(self._usual_leaf * _LEAF_STEP**rung), 1) for rung in range(-4, 5)})
        rows = len(task.rows)
        self._variations = 4 if rows >= LARGE or learner.cv is not None else 2 if rows >= SMALL else 0

    def enter(self, contest: Contest) -> None:
        task, real = self._task, self._task.decisions is None
        leaf = {"min_samples_leaf": self._usual_leaf}
        families: list[dict[str, Any]] = [{"criterion": "slope"}]
        families.append({"pilot": "auto", "max_features": 0.7} if real else {"criterion": "loss"})
        # Noisy prices can drown the signal in y; without z, slopes see all that squared error does.
        if task.rows.outcomes().size and "z" in task.loss.names:
            families.append({"criterion": "squared_error"})
        contest.expected = len(families) + 2 * real + self._variations
        best = min((family | leaf for family in families), key=lambda settings: self._forest(contest, settings))
        if real:
            contest.enter("linear", TaskLinear(self._loss, **self._space))
            contest.enter("boosting", TaskBoosting(self._loss, shuffle=not self._time_order, **self._shared))
        for _ in range(self._variations + 2 * (not real)):
            best = self._varied(contest, best)

    def _varied(self, contest: Contest, best: dict[str, Any]) -> dict[str, Any]:
        """Try the first neighbour of the best forest that is new, and return the better of the two."""
        rung = self._leaves.index(best["min_samples_leaf"])
        changes = [{"min_samples_leaf": leaf} for leaf in self._leaves[max(rung - 1, 0) : rung + 2]]
        for change in [*changes, *([{"max_features": 0.7}] if self._task.table.shape[1] > 1 else [])]:
            if _name(best | change) not in contest.estimators:
                return min(best, best | change, key=lambda settings: self._forest(contest, settings))
        return best

    def _forest(self, contest: Contest, settings: dict[str, Any]) -> float:
        forest = TaskForest(self._loss, **settings, **self._shared)
        stand_in = clone(forest).set_params(n_estimators=_JUDGED_TREES)
        return contest.enter(_name(settings), forest, stand_in, family=settings.get("criterion", "pilot"))


def _name(settings: dict[str, Any]) -> str:
    return f"forest({', '.join(f'{name}={value}' for name, value in sorted(settings.items()))})"
