"""Problems as Gymnasium environments, and its toy-text environments as `MDP`s."""

try:
    import gymnasium as _gymnasium  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "gymnasium":
        raise
    raise ImportError("optant.gym needs the gymnasium extra: pip install 'optant[gymnasium]'") from error

from optant.gym.environments import Env, VectorEnv
from optant.gym.toy_text import to_mdp

__all__ = ["Env", "VectorEnv", "to_mdp"]
