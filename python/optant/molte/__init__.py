"""MOLTE's experiment sheets: a problem, a prior and the policies to compare in each row."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.molte.catalog import policy_for as policy_for
    from optant.molte.catalog import policy_names as policy_names
    from optant.molte.catalog import prior_names as prior_names
    from optant.molte.catalog import problem_for as problem_for
    from optant.molte.catalog import problem_names as problem_names
    from optant.molte.catalog import register_policy as register_policy
    from optant.molte.catalog import register_prior as register_prior
    from optant.molte.catalog import register_problem as register_problem
    from optant.molte.policies import Briefing as Briefing
    from optant.molte.results import SheetResult as SheetResult
    from optant.molte.row_results import RowResult as RowResult
    from optant.molte.rows import PolicyCell as PolicyCell
    from optant.molte.rows import Row as Row
    from optant.molte.running import run as run
    from optant.molte.sheet import read_sheet as read_sheet

_MODULES = {
    "Briefing": "policies",
    "PolicyCell": "rows",
    "Row": "rows",
    "RowResult": "row_results",
    "SheetResult": "results",
    "policy_for": "catalog",
    "policy_names": "catalog",
    "prior_names": "catalog",
    "problem_for": "catalog",
    "problem_names": "catalog",
    "read_sheet": "sheet",
    "register_policy": "catalog",
    "register_prior": "catalog",
    "register_problem": "catalog",
    "run": "running",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
