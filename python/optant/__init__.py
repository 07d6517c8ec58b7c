"""Decisions under uncertainty: learned from data, solved exactly, or tuned by simulation."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.dp.solution import Solution as Solution
    from optant.dp.solver import solve as solve
    from optant.experiments.comparison import Comparison as Comparison
    from optant.experiments.estimates import Estimate as Estimate
    from optant.experiments.objectives import CVaR as CVaR
    from optant.experiments.objectives import Quantile as Quantile
    from optant.experiments.runs import Runs as Runs
    from optant.experiments.simulation import compare as compare
    from optant.experiments.simulation import simulate as simulate
    from optant.experiments.sweeping import sweep as sweep
    from optant.experiments.sweeps import Sweep as Sweep
    from optant.experiments.tuning import tune as tune
    from optant.experiments.tunings import Tuning as Tuning
    from optant.io.saving import load as load
    from optant.io.saving import save as save
    from optant.io.tables import read_table as read_table
    from optant.model.controller import Controller as Controller
    from optant.model.markov import Markov as Markov
    from optant.model.policies import Policy as Policy
    from optant.model.policies import Rule as Rule
    from optant.model.problem import Problem as Problem
    from optant.model.spaces import Choice as Choice
    from optant.model.spaces import Integer as Integer
    from optant.model.spaces import Real as Real
    from optant.policies.recommending.recommendation import Recommendation as Recommendation
    from optant.policies.recommending.search import recommend as recommend

_MODULES = {
    "CVaR": "experiments.objectives",
    "Choice": "model.spaces",
    "Comparison": "experiments.comparison",
    "Controller": "model.controller",
    "Estimate": "experiments.estimates",
    "Integer": "model.spaces",
    "Markov": "model.markov",
    "Policy": "model.policies",
    "Problem": "model.problem",
    "Quantile": "experiments.objectives",
    "Real": "model.spaces",
    "Recommendation": "policies.recommending.recommendation",
    "Rule": "model.policies",
    "Runs": "experiments.runs",
    "Solution": "dp.solution",
    "Sweep": "experiments.sweeps",
    "Tuning": "experiments.tunings",
    "bandits": "bandits",
    "beliefs": "beliefs",
    "compare": "experiments.simulation",
    "dp": "dp",
    "gym": "gym",
    "load": "io.saving",
    "molte": "molte",
    "policies": "policies",
    "problems": "problems",
    "questionnaire": "questionnaire",
    "read_table": "io.tables",
    "recommend": "policies.recommending.search",
    "rl": "rl",
    "save": "io.saving",
    "simulate": "experiments.simulation",
    "solve": "dp.solver",
    "supervised": "supervised",
    "sweep": "experiments.sweeping",
    "tune": "experiments.tuning",
}
# `import *` must work without the gymnasium extra.
__all__ = [name for name in _MODULES if name != "gym"]
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
