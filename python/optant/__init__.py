"""Decisions under uncertainty: learned from data, solved exactly, or tuned by simulation."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.experiments.comparison import Comparison as Comparison
    from optant.experiments.runs import Runs as Runs
    from optant.experiments.simulation import compare as compare
    from optant.experiments.simulation import simulate as simulate

_MODULES = {
    "Comparison": "experiments.comparison",
    "Runs": "experiments.runs",
    "bandits": "bandits",
    "beliefs": "beliefs",
    "compare": "experiments.simulation",
    "simulate": "experiments.simulation",
    "supervised": "supervised",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
