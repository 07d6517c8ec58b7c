"""Multi-armed bandits: problems and policies to simulate, a live agent, and evaluation from logs."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.bandits.agent import Agent as Agent
    from optant.bandits.agent import Chosen as Chosen
    from optant.bandits.bayes_optimal import BayesOptimal as BayesOptimal
    from optant.bandits.contextual import Linear as Linear
    from optant.bandits.diversity import context_diversity as context_diversity
    from optant.bandits.drift import Drift as Drift
    from optant.bandits.drift import Switching as Switching
    from optant.bandits.forgetting import DiscountedUCB as DiscountedUCB
    from optant.bandits.forgetting import SlidingWindowUCB as SlidingWindowUCB
    from optant.bandits.gittins import Gittins as Gittins
    from optant.bandits.indices import KLUCB as KLUCB
    from optant.bandits.indices import UCB as UCB
    from optant.bandits.indices import UCB1 as UCB1
    from optant.bandits.indices import UCBE as UCBE
    from optant.bandits.indices import UCBV as UCBV
    from optant.bandits.indices import EpsilonGreedy as EpsilonGreedy
    from optant.bandits.indices import Greedy as Greedy
    from optant.bandits.intervals import BayesUCB as BayesUCB
    from optant.bandits.intervals import IntervalEstimation as IntervalEstimation
    from optant.bandits.knowledge import ExpectedImprovement as ExpectedImprovement
    from optant.bandits.knowledge import KnowledgeGradient as KnowledgeGradient
    from optant.bandits.knowledge import Kriging as Kriging
    from optant.bandits.linear_policies import ExploitASAP as ExploitASAP
    from optant.bandits.linear_policies import LinUCB as LinUCB
    from optant.bandits.linear_policies import RandomizedDraws as RandomizedDraws
    from optant.bandits.lower_bound import lai_robbins as lai_robbins
    from optant.bandits.offline import Evaluation as Evaluation
    from optant.bandits.offline import evaluate as evaluate
    from optant.bandits.phased import ExploreThenCommit as ExploreThenCommit
    from optant.bandits.phased import SuccessiveRejects as SuccessiveRejects
    from optant.bandits.problems import Bernoulli as Bernoulli
    from optant.bandits.problems import Exponential as Exponential
    from optant.bandits.problems import Gaussian as Gaussian
    from optant.bandits.problems import HeavyTailed as HeavyTailed
    from optant.bandits.problems import Poisson as Poisson
    from optant.bandits.randomized import EXP3 as EXP3
    from optant.bandits.randomized import Boltzmann as Boltzmann
    from optant.bandits.randomized import Uniform as Uniform
    from optant.bandits.recorded import Resampled as Resampled
    from optant.bandits.recorded import RewardTable as RewardTable
    from optant.bandits.thompson import Thompson as Thompson
    from optant.bandits.thompson import TopTwoThompson as TopTwoThompson

_MODULES = {
    "Agent": "agent",
    "BayesOptimal": "bayes_optimal",
    "BayesUCB": "intervals",
    "Bernoulli": "problems",
    "Boltzmann": "randomized",
    "Chosen": "agent",
    "DiscountedUCB": "forgetting",
    "Drift": "drift",
    "EXP3": "randomized",
    "EpsilonGreedy": "indices",
    "Evaluation": "offline",
    "ExpectedImprovement": "knowledge",
    "ExploitASAP": "linear_policies",
    "ExploreThenCommit": "phased",
    "Exponential": "problems",
    "Gaussian": "problems",
    "Gittins": "gittins",
    "Greedy": "indices",
    "HeavyTailed": "problems",
    "IntervalEstimation": "intervals",
    "KLUCB": "indices",
    "KnowledgeGradient": "knowledge",
    "Kriging": "knowledge",
    "LinUCB": "linear_policies",
    "Linear": "contextual",
    "Poisson": "problems",
    "RandomizedDraws": "linear_policies",
    "Resampled": "recorded",
    "RewardTable": "recorded",
    "SlidingWindowUCB": "forgetting",
    "SuccessiveRejects": "phased",
    "Switching": "drift",
    "Thompson": "thompson",
    "TopTwoThompson": "thompson",
    "UCB": "indices",
    "UCB1": "indices",
    "UCBE": "indices",
    "UCBV": "indices",
    "Uniform": "randomized",
    "context_diversity": "diversity",
    "evaluate": "offline",
    "lai_robbins": "lower_bound",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
