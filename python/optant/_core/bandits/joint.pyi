from optant._core.bandits import Rule
from optant.support.types import Floats

def rule(
    means: Floats,
    covariances: Floats,
    noises: Floats,
    first: int,
    room: int,
    score: str,
    /,
    *,
    online: bool = False,
    repeated: bool = False,
    z: float = 0.0,
    rarity: float = 1.0,
    each_first: bool = False,
    c: float = 0.0,
    linear: float = 0.0,
    scale: float | None = None,
) -> Rule: ...
