"""Powell's four classes of policy, for any `Problem`."""

from typing import TYPE_CHECKING

from optant.support.lazy import lazy_names

if TYPE_CHECKING:
    from optant.policies.affine import Affine as Affine
    from optant.policies.affine import NeuralNetwork as NeuralNetwork
    from optant.policies.base import Planner as Planner
    from optant.policies.excitation import Excitation as Excitation
    from optant.policies.foresight import perfect_foresight as perfect_foresight
    from optant.policies.levels import OrderUpTo as OrderUpTo
    from optant.policies.levels import Thresholds as Thresholds
    from optant.policies.linear.model import LinearModel as LinearModel
    from optant.policies.lookup import LookupTable as LookupTable
    from optant.policies.one_step import OneStep as OneStep
    from optant.policies.online import OnlineTuning as OnlineTuning
    from optant.policies.rolling_horizon import RollingHorizon as RollingHorizon
    from optant.policies.rollout import Rollout as Rollout
    from optant.policies.scenario_plans import ChanceConstrained as ChanceConstrained
    from optant.policies.scenario_plans import Robust as Robust
    from optant.policies.scenario_plans import TwoStage as TwoStage
    from optant.policies.tree_search import TreeSearch as TreeSearch
    from optant.policies.values.backward import backward_adp as backward_adp
    from optant.policies.values.forward import forward_adp as forward_adp
    from optant.policies.values.policy import ValuePolicy as ValuePolicy

_MODULES = {
    "Affine": "affine",
    "ChanceConstrained": "scenario_plans",
    "Excitation": "excitation",
    "LinearModel": "linear.model",
    "LookupTable": "lookup",
    "NeuralNetwork": "affine",
    "OneStep": "one_step",
    "OnlineTuning": "online",
    "OrderUpTo": "levels",
    "Planner": "base",
    "Robust": "scenario_plans",
    "RollingHorizon": "rolling_horizon",
    "Rollout": "rollout",
    "Thresholds": "levels",
    "TreeSearch": "tree_search",
    "TwoStage": "scenario_plans",
    "ValuePolicy": "values.policy",
    "backward_adp": "values.backward",
    "forward_adp": "values.forward",
    "perfect_foresight": "foresight",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
