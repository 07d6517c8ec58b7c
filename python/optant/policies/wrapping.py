"""What the policies share that run other policies, which may learn or draw random numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optant.dp.states import alone, as_batch
from optant.model.functions import frozen
from optant.model.generator import RowGenerator
from optant.model.policies import Policy, Rule, single
from optant.model.problem import Problem
from optant.support.checks import whole_number


@dataclass(frozen=True, eq=False)
class Wrapper(Policy):
    """The settings of `policy` are tuned as "policy.name". Its actor's `decide` returns a dict of arrays."""

    problem: Problem = field(repr=False)
    policy: Policy | Callable[..., Any]

    def __post_init__(self) -> None:
        if not isinstance(self.problem, Problem):
            raise TypeError(f"{type(self).__name__} needs a Problem first, not {self.problem!r}")
        if not isinstance(self.policy, Policy) and (not callable(self.policy) or isinstance(self.policy, type)):
            raise TypeError(f"policy must be a Rule, an instance of a Policy or a function, not {self.policy!r}")

    @property
    def inner(self) -> Policy:
        return self.policy if isinstance(self.policy, Policy) else Rule(self.policy)

    def act(self, **values: Any) -> Any:
        """The decision for a state, or for arrays of states, with nothing learned yet. `rng` may be a seed."""
        if self.problem.horizon is not None and "t" not in values:
            raise ValueError("this problem has a horizon, so act needs the step: t=0 is the first")
        t, seed = whole_number("t", values.pop("t", 0), low=0), values.pop("rng", None)
        state, shape = as_batch(self.problem.state, values)
        rows = math.prod(shape)
        rng = RowGenerator(np.random.default_rng(seed).bit_generator, rows)
        constants = self.problem.dynamics.constants_at(t) | {"rng": rng}
        known = constants | frozen(state)
        actor = self.actor(known, constants)
        actor.start(known, rows)
        decisions = actor.decide(known, rows)
        return alone({name: d.reshape(*shape, *d.shape[1:]) if shape else single(d) for name, d in decisions.items()})
