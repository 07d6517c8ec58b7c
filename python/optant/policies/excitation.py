"""Noise around a policy's decisions, so that it has something to learn from."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from optant.model.feasibility import Feasibility
from optant.model.policies import Actor
from optant.model.quantities import Values
from optant.model.spaces import Real, Space
from optant.model.stepping import DecisionError, Stepper
from optant.policies.projection import as_number, is_numeric, nearest_decision, span
from optant.policies.wrapping import Wrapper
from optant.support.checks import on_offer, real_number


@dataclass(frozen=True, eq=False)
class Excitation(Wrapper):
    """The feasible decision nearest to policy's decision + sd decay^t Z, with Z standard normal.

    A policy that learns observes the decision that was taken, noise included.

    Attributes:
        sd: In the decision's own units: one number for every numeric decision, or a dict for some of them.
            A `Choice` of labels gets no noise.
        decay: Below 1, the noise dies away.
    """

    sd: float | Mapping[str, float]
    decay: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        real_number("decay", self.decay, 0, 1)
        if not self.sds():
            raise ValueError("Excitation needs a numeric decision to add its noise to")

    def sds(self) -> dict[str, float]:
        """The noise of each decision that has any, at t=0."""
        numeric = [name for name, space in self.problem.decision.items() if is_numeric(space)]
        given = self.sd if isinstance(self.sd, Mapping) else dict.fromkeys(numeric, self.sd)
        for name in given:
            if name not in numeric:
                raise ValueError(f"sd names {name!r}, which is no numeric decision. {on_offer(name, numeric)}")
        return {name: real_number("sd", sd, 0) for name, sd in given.items()}

    def spaces(self) -> dict[str, Space]:
        """One `sd`, up to half the widest range, or ten times the present one if the decisions are unbounded."""
        spans = [span(self.problem.decision[name]) for name in self.sds()]
        widths = [high - low for low, high in spans if math.isfinite(high - low)]
        return {"sd": Real(0, max(widths, default=20 * max(self.sds().values())) / 2 or 1)}

    def actor(self, offered: Iterable[str], constants: Collection[str], observable: Iterable[str] = ()) -> Actor:
        return _Excited(self, self.inner.actor(offered, constants, observable))


class _Excited(Actor):
    def __init__(self, policy: Excitation, inner: Actor) -> None:
        self._problem, self._sds, self._decay = policy.problem, policy.sds(), policy.decay
        self._inner = inner
        self._feasibility = Feasibility(policy.problem)
        self.names, self.learns, self.observes = {*inner.names, "rng"}, inner.learns, inner.observes

    def start(self, values: Values, rows: int) -> None:
        self._stepper = Stepper(self._problem, 0, 0, rows)
        self._inner.start(values, rows)

    def decide(self, values: Values, rows: int) -> Any:
        numbers = {}
        for name, part in self._stepper.decisions(self._inner.decide(values, rows)).items():
            space = self._problem.decision[name]
            if (not is_numeric(space) or part.dtype.kind not in "biuf") and space.misfits(part) is not None:
                raise DecisionError(f"the policy's {name!r} at t={values['t']} is not in {space}")
            numbers[name] = as_number(space, part)
        for name, sd in self._sds.items():
            noise = values["rng"].standard_normal(size=numbers[name].shape)
            numbers[name] = numbers[name] + sd * self._decay ** values["t"] * noise
        return nearest_decision(self._problem, self._feasibility, values, numbers, rows)

    def observe(self, values: Values) -> None:
        self._inner.observe(values)
