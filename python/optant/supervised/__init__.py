"""Learning a decision from data, under any loss."""

from optant.supervised.estimators import TaskForest, TaskTree

__all__ = ["TaskForest", "TaskTree"]
