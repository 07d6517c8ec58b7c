from optant._core.bandits import Rule
from optant.support.types import Floats

def bound(name: str, parameter: float, variances: Floats, first: int, /) -> Rule: ...
