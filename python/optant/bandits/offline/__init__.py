"""What a policy would have earned, judged from the log of another."""

from optant.bandits.offline.evaluation import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
