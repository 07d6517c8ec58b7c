"""Learning a decision from data, under any loss."""

from optant.supervised.blend import TaskBlend
from optant.supervised.boosting import TaskBoosting
from optant.supervised.forests import TaskForest, TaskTree
from optant.supervised.learner import TaskLearner
from optant.supervised.linear import TaskLinear
from optant.supervised.losses import CostMatrix, Imbalance, Newsvendor, Pinball

__all__ = [
    "CostMatrix",
    "Imbalance",
    "Newsvendor",
    "Pinball",
    "TaskBlend",
    "TaskBoosting",
    "TaskForest",
    "TaskLearner",
    "TaskLinear",
    "TaskTree",
]
