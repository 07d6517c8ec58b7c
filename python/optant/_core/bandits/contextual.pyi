from collections.abc import Callable

from optant._core.bandits import Environment
from optant._core.bandits.arms import Restlessness
from optant.support.types import Floats

class Source:
    def sample(self, key: int, replication: int, count: int, /) -> Floats: ...

def independent(normal: bool, loc: Floats, scale: Floats, /) -> Source: ...
def correlated(mean: Floats, factors: Floats, /) -> Source: ...
def tabled(table: Floats, picks: int, in_order: bool, /) -> Source: ...
def fetched(draw: Callable[[int, int, int], Floats], size: int, /) -> Source: ...
def linear(
    arms: int,
    per_arm: bool,
    coefficients: Source,
    contexts: Source,
    bernoulli: bool,
    noise_sd: float,
    restlessness: Restlessness | None,
    /,
) -> Environment: ...
