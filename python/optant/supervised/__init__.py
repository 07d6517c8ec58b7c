"""Learning a decision from data, under any loss."""

from optant.supervised.boosting import TaskBoosting
from optant.supervised.forests import TaskForest, TaskTree
from optant.supervised.losses import CostMatrix, Imbalance, Newsvendor, Pinball

__all__ = [
    "CostMatrix",
    "Imbalance",
    "Newsvendor",
    "Pinball",
    "TaskBoosting",
    "TaskForest",
    "TaskTree",
]
