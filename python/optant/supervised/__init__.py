"""Learning a decision from data, under any loss."""

from optant.supervised.blend import TaskBlend
from optant.supervised.boosting.estimator import TaskBoosting
from optant.supervised.expected import ExpectedLoss
from optant.supervised.forests import TaskForest, TaskTree
from optant.supervised.kernel import KernelSmoother
from optant.supervised.learner import TaskLearner
from optant.supervised.linear import TaskLinear
from optant.supervised.losses import CostMatrix, Imbalance, Newsvendor, Pinball
from optant.supervised.neighbors import TaskNeighbors
from optant.supervised.plans import PlanCost
from optant.supervised.recalibration import Recalibrated, recalibrate

__all__ = [
    "CostMatrix",
    "ExpectedLoss",
    "Imbalance",
    "KernelSmoother",
    "Newsvendor",
    "Pinball",
    "PlanCost",
    "Recalibrated",
    "TaskBlend",
    "TaskBoosting",
    "TaskForest",
    "TaskLearner",
    "TaskLinear",
    "TaskNeighbors",
    "TaskTree",
    "recalibrate",
]
