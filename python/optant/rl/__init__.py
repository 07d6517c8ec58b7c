"""Learning a policy from experience: logged transitions, or a problem to simulate."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.rl.bases import LinearBasis as LinearBasis
    from optant.rl.bases import RadialBasis as RadialBasis
    from optant.rl.collecting import collect as collect
    from optant.rl.experience import Experience as Experience
    from optant.rl.exploration import UCB as UCB
    from optant.rl.exploration import EpsilonGreedy as EpsilonGreedy
    from optant.rl.exploration import Exploring as Exploring
    from optant.rl.exploration import Greedy as Greedy
    from optant.rl.exploration import PosteriorSampling as PosteriorSampling
    from optant.rl.exploration import Softmax as Softmax
    from optant.rl.exploration import Uniform as Uniform
    from optant.rl.fitted import backward_q as backward_q
    from optant.rl.fitted import fitted_q as fitted_q
    from optant.rl.gradients import actor_critic as actor_critic
    from optant.rl.gradients import reinforce as reinforce
    from optant.rl.learned import QPolicy as QPolicy
    from optant.rl.model_policies import model_policy as model_policy
    from optant.rl.models import count_model as count_model
    from optant.rl.models import kernel_model as kernel_model
    from optant.rl.temporal_difference import q_learning as q_learning

_MODULES = {
    "EpsilonGreedy": "exploration",
    "Experience": "experience",
    "Exploring": "exploration",
    "Greedy": "exploration",
    "LinearBasis": "bases",
    "PosteriorSampling": "exploration",
    "QPolicy": "learned",
    "RadialBasis": "bases",
    "Softmax": "exploration",
    "UCB": "exploration",
    "Uniform": "exploration",
    "actor_critic": "gradients",
    "backward_q": "fitted",
    "collect": "collecting",
    "count_model": "models",
    "fitted_q": "fitted",
    "kernel_model": "models",
    "model_policy": "model_policies",
    "q_learning": "temporal_difference",
    "reinforce": "gradients",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
