"""Exact solutions of problems on a grid and of tabular models, by dynamic programming."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.dp.evaluating import evaluate as evaluate
    from optant.dp.evaluation import Evaluation as Evaluation
    from optant.dp.mdp import MDP as MDP
    from optant.dp.solution import Solution as Solution
    from optant.dp.solver import solve as solve

_MODULES = {
    "Evaluation": "evaluation",
    "MDP": "mdp",
    "Solution": "solution",
    "evaluate": "evaluating",
    "solve": "solver",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
