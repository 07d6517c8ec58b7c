"""Ask few questions, and predict as if all were asked."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.questionnaire.estimator import Questionnaire as Questionnaire
    from optant.questionnaire.form import export_form as export_form
    from optant.questionnaire.online import OnlineQuestionnaire as OnlineQuestionnaire
    from optant.questionnaire.plots import plot_asked as plot_asked
    from optant.questionnaire.plots import plot_budgets as plot_budgets
    from optant.questionnaire.plots import plot_flow as plot_flow

_MODULES = {
    "OnlineQuestionnaire": "online",
    "Questionnaire": "estimator",
    "export_form": "form",
    "plot_asked": "plots",
    "plot_budgets": "plots",
    "plot_flow": "plots",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
