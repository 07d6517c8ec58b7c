from collections.abc import Callable

from numpy.typing import ArrayLike

from optant._core.bandits import arms as arms
from optant._core.bandits import contextual as contextual
from optant._core.bandits import index as index
from optant._core.bandits import live as live
from optant._core.bandits import sampling as sampling
from optant._core.bandits import schedules as schedules
from optant.support.types import Array, Floats

class Environment: ...
class Rule: ...

def chunk_size(arms: int, horizon: int, /) -> int: ...
def simulate(
    environment: Environment,
    rule: Rule,
    checkpoints: ArrayLike,
    reward_key: int,
    policy_key: int,
    first: int,
    count: int,
    record_arms: bool,
    record_rewards: bool,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> tuple[dict[str, Array], dict[str, tuple[Floats, Floats]], dict[str, Array]]: ...
