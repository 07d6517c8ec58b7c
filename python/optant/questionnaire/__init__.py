"""Ask few questions, and predict as if all were asked."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.questionnaire.estimator import Questionnaire as Questionnaire
    from optant.questionnaire.online import OnlineQuestionnaire as OnlineQuestionnaire

_MODULES = {
    "OnlineQuestionnaire": "online",
    "Questionnaire": "estimator",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
