"""Multi-armed bandits: problems and policies to simulate, a live agent, and evaluation from logs."""

from optant.support.lazy import lazy_names

_MODULES = {
    name: module
    for module, names in {
        "agent": "Agent",
        "contextual": "Linear",
        "diversity": "context_diversity",
        "drift": "Drift Switching",
        "forgetting": "DiscountedUCB SlidingWindowUCB",
        "indices": "EpsilonGreedy Greedy UCB UCB1 UCBE UCBV KLUCB",
        "intervals": "BayesUCB IntervalEstimation",
        "linear_policies": "ExploitASAP LinUCB RandomizedDraws",
        "lower_bound": "lai_robbins",
        "offline": "evaluate",
        "phased": "ExploreThenCommit SuccessiveRejects",
        "problems": "Bernoulli Exponential Gaussian HeavyTailed Poisson",
        "randomized": "Boltzmann EXP3 Uniform",
        "recorded": "Resampled RewardTable",
        "thompson": "Thompson TopTwoThompson",
    }.items()
    for name in names.split()
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
