"""Multi-armed bandits: problems and policies for `simulate` and `compare`."""

from optant.bandits.policies import UCB1, EpsilonGreedy, Greedy, Thompson
from optant.bandits.problems import Bernoulli, Gaussian

__all__ = ["UCB1", "Bernoulli", "EpsilonGreedy", "Gaussian", "Greedy", "Thompson"]
