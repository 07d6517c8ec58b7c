"""Ask few questions, and predict as if all were asked."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.questionnaire.plan import Survey as Survey

_MODULES = {
    "Survey": "plan",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
