"""What is believed about unknown quantities, updated as observations arrive."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.beliefs.conjugate import Beta as Beta
    from optant.beliefs.conjugate import Gamma as Gamma
    from optant.beliefs.conjugate import Normal as Normal
    from optant.beliefs.conjugate import NormalGamma as NormalGamma
    from optant.beliefs.correlated import CorrelatedNormal as CorrelatedNormal
    from optant.beliefs.ensemble import Ensemble as Ensemble
    from optant.beliefs.gaussian_process import GaussianProcess as GaussianProcess
    from optant.beliefs.gittins import gittins_bernoulli as gittins_bernoulli
    from optant.beliefs.gittins import gittins_normal as gittins_normal
    from optant.beliefs.information import best_repeats as best_repeats
    from optant.beliefs.information import plot_value_of_information as plot_value_of_information
    from optant.beliefs.least_squares import RecursiveLeastSquares as RecursiveLeastSquares
    from optant.beliefs.linear import Linear as Linear
    from optant.beliefs.ranking import Ranking as Ranking
    from optant.beliefs.ranking import rank_experiments as rank_experiments
    from optant.beliefs.sampled import Sampled as Sampled

_MODULES = {
    "Beta": "conjugate",
    "CorrelatedNormal": "correlated",
    "Ensemble": "ensemble",
    "Gamma": "conjugate",
    "GaussianProcess": "gaussian_process",
    "Linear": "linear",
    "Normal": "conjugate",
    "NormalGamma": "conjugate",
    "Ranking": "ranking",
    "RecursiveLeastSquares": "least_squares",
    "Sampled": "sampled",
    "best_repeats": "information",
    "gittins_bernoulli": "gittins",
    "gittins_normal": "gittins",
    "plot_value_of_information": "information",
    "rank_experiments": "ranking",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
