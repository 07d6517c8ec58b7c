"""Ready-made problems, with known answers to measure a method against."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.problems.curve import NoisyCurve as NoisyCurve
    from optant.problems.discs import TwoDiscs as TwoDiscs
    from optant.problems.learning import LearningProblem as LearningProblem
    from optant.problems.learning import Sample as Sample
    from optant.problems.nomination import Nomination as Nomination
    from optant.problems.pathways import Pathways as Pathways
    from optant.problems.production import Production as Production
    from optant.problems.referral import Referral as Referral
    from optant.problems.run_in import RunIn as RunIn

_MODULES = {
    "LearningProblem": "learning",
    "NoisyCurve": "curve",
    "Nomination": "nomination",
    "Pathways": "pathways",
    "Production": "production",
    "Referral": "referral",
    "RunIn": "run_in",
    "Sample": "learning",
    "TwoDiscs": "discs",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
