"""Learning a policy from experience: logged transitions, or a problem to simulate."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.rl.collecting import collect as collect
    from optant.rl.experience import Experience as Experience
    from optant.rl.learned import QPolicy as QPolicy

_MODULES = {
    "EpsilonGreedy": "exploration",
    "Experience": "experience",
    "Greedy": "exploration",
    "LinearBasis": "bases",
    "PosteriorSampling": "exploration",
    "QPolicy": "learned",
    "RadialBasis": "bases",
    "Softmax": "exploration",
    "UCB": "exploration",
    "Uniform": "exploration",
    "actor_critic": "gradients",
    "collect": "collecting",
    "q_learning": "temporal_difference",
    "reinforce": "gradients",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
