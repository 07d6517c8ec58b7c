"""Valuing a state by playing a base policy from it: what rollout and tree search share."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from optant.model.functions import NamedFunction, Naming, frozen
from optant.model.policies import Policy, Rule
from optant.model.problem import Problem
from optant.model.quantities import Formula
from optant.model.stepping import DecisionError, Stepper
from optant.policies.base import Planner
from optant.policies.candidates import Candidates, Pairs
from optant.policies.futures import Batch, Futures, picked, repeated
from optant.policies.luck import Scenarios
from optant.policies.steady import best_steady
from optant.policies.values.policy import ValuePolicy
from optant.support.checks import whole_number
from optant.support.types import Floats

# Rows in one call of the model: enough to hide the call, and few enough to stay in the cache.
ROWS_AT_ONCE = 2**15
_MOST = 2**20


@dataclass(frozen=True, eq=False)
class PlayoutPlanner(Planner):
    """A planner that improves on `base` by simulating it. `Rollout` describes the settings."""

    base: Policy | Callable[..., Any] | None = None
    _: KW_ONLY
    depth: int = 20
    scenarios: int = 32
    terminal: ValuePolicy | Callable[..., Any] | None = None
    candidates: int = 64
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_whole("depth", 1, _MOST)
        self._settle_whole("scenarios", 1, _MOST)
        self._settle_whole("candidates", 2, 4096)
        object.__setattr__(self, "seed", whole_number("seed", self.seed, low=0))
        if self.base is None:
            object.__setattr__(self, "base", best_steady(self.problem, self.depth, self.seed))
        _ = self.playouts

    def _settle_whole(self, name: str, low: int, high: int) -> None:
        object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))

    @functools.cached_property
    def playouts(self) -> "Playouts":
        return Playouts(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "playouts"}


class Playouts:
    def __init__(self, planner: PlayoutPlanner) -> None:
        self._problem = problem = planner.problem
        self._planner = planner
        self._candidates = Candidates(problem, planner.feasibility, planner.candidates)
        self.most_options = self._candidates.count + 1

        base, constants = planner.base, [*problem.dynamics.constants, "t", "rng"]
        if not isinstance(base, Policy):
            if not callable(base) or isinstance(base, type):
                raise TypeError(f"base must be a policy or a function, not {base!r}")
            base = Rule(base)
        self._actor = base.actor([*problem.state, *constants], constants)
        if "rng" in self._actor.names or hasattr(base, "observe") or hasattr(base, "start"):
            raise ValueError(f"base must decide from the state and the step alone, but {base!r} draws or remembers")

        self._terminal, terminal = None, planner.terminal
        if isinstance(terminal, ValuePolicy):
            terminal = _value_of(terminal, problem)
        if terminal is not None:
            fixed = [*problem.dynamics.constants, "t"]
            self._terminal = Formula(NamedFunction(terminal, "terminal", [*problem.state, *fixed]), fixed)

    def options(self, state: Batch, rows: int, t: int) -> Pairs:
        """For each state, the base's decision and then the other candidates."""
        values = self._problem.dynamics.constants_at(t) | frozen(dict(state))
        stepper = Stepper(self._problem, 0, 0, rows)
        self._as_base(stepper.take, values, stepper.decisions(self._actor.decide(values, rows)))
        pairs = self._candidates.pairs(state, rows, t)
        return pairs.led_by({name: values[name] for name in self._problem.decision})

    def worth(self, state: Batch, rows: int, t: int, begun: int, first: Batch | None = None) -> Floats:
        """The gains (rows, scenarios) from step `t` to the end of the lookahead that was `begun` at an earlier step.

        The base decides, but for the `first` decisions if they are given.
        """
        scenarios = self._planner.scenarios
        luck, stride = Scenarios(self._planner.seed, scenarios, begun), max(ROWS_AT_ONCE // scenarios, 1)
        gains = np.empty((rows, scenarios))
        for start in range(0, rows, stride):
            some = slice(start, start + stride)
            futures = Futures(self._problem, repeated(picked(state, some), scenarios), gains[some].size, t, luck)
            if first is not None:
                futures.step(repeated(picked(first, some), scenarios))
            gains[some] = self._played(futures, begun + self._planner.depth).reshape(-1, scenarios)
        return gains

    def _played(self, futures: Futures, end: int) -> Floats:
        rows = len(futures.total)
        while not futures.over and futures.t < end:
            self._as_base(futures.step, futures.decisions(self._actor.decide(futures.values, rows)))
        if futures.over or self._terminal is None:
            return futures.total
        weight = futures.weight if self._problem.maximize else -futures.weight
        return futures.total + weight * futures.amount(self._terminal, futures.values, due=futures.alive)

    @staticmethod
    def _as_base(action: Callable[..., Any], *arguments: Any) -> None:
        try:
            action(*arguments)
        except DecisionError as error:
            error.add_note("That was the base policy, which must be feasible wherever any decision can lead.")
            raise


def _value_of(policy: ValuePolicy, problem: Problem) -> Callable[..., Any]:
    """The learned value, as a function that names the state and `t`."""
    own = policy.problem
    if set(own.state) != set(problem.state) or (own.maximize, own.horizon) != (problem.maximize, problem.horizon):
        raise ValueError("terminal was learned on a problem with another state, horizon or objective")
    return Naming(
        [*problem.state, "t"], lambda given: policy.value({name: given[name] for name in own.state}, given["t"])
    )
