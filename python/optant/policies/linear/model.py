"""The constraints of a linear problem, and the best plan under them."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from optant.model.feasibility import Feasibility
from optant.model.problem import Function, Problem
from optant.model.quantities import describe_row
from optant.model.stepping import Stepper
from optant.policies.futures import Batch, picked, repeated
from optant.policies.linear.highs import NoOptimum, Solver
from optant.policies.linear.paths import Path, Roles, exogenous_path
from optant.policies.linear.probing import Prober
from optant.policies.linear.programs import Form, Layout
from optant.policies.linear.repair import repaired
from optant.policies.luck import Luck, Scenarios
from optant.support.checks import on_offer, real_number, whole_number
from optant.support.types import Floats

Constraints: TypeAlias = Function | Mapping[str, Function] | None

_CELLS_AT_ONCE = 2**22
_MOST_CELLS = 2**27
# A plan this long is mostly asked for once, so a start for others would not repay its cost.
_LONGEST_WARM = 200


class Plan(NamedTuple):
    """The first decisions (rows, *shape), and the gain (rows,): reward or minus cost, discounted to the start."""

    decisions: Batch
    gain: Floats


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Says that a problem is linear, and what its decisions must satisfy, so that HiGHS can solve a lookahead.

    Given the noise, and the states that no decision can move, the transitions, the reward and the constraints must be
    linear in the decisions and the other states. They are read off by calling them, and are checked across the spaces
    and at the plan itself. One that is not linear is refused by name. Integer decisions make a mixed-integer program.

    Attributes:
        constraints: A function, or a dict of them, that must be at most 0 at every step. It names what a reward may,
            and returns an array (rows,) or (rows, ...). Decisions keep to their spaces. States are not held to theirs.
        equalities: Likewise, but equal to 0.
    """

    constraints: Constraints = None
    equalities: Constraints = None

    def __post_init__(self) -> None:
        for part in ("constraints", "equalities"):
            given = getattr(self, part)
            if isinstance(given, Mapping):
                object.__setattr__(self, part, dict(given))
            if given is not None and not all(map(callable, given.values() if isinstance(given, Mapping) else [given])):
                raise TypeError(f"{part} must be a function or a dict of functions, not {given!r}")

    def plan(
        self,
        problem: Problem,
        state: Batch,
        rows: int,
        t: int,
        luck: Luck,
        steps: int,
        *,
        scenarios: int = 1,
        shared_steps: int = 1,
        worst: bool = False,
        terminal: Function | None = None,
        buffers: float | Mapping[str, float] = 0.0,
        chance: Constraints = None,
        risk: float = 0.0,
        feasibility: Feasibility | None = None,
    ) -> Plan:
        """The best plan from each state for `steps` steps, or up to the horizon. No row depends on another.

        Args:
            state: An array (rows, *shape) per state variable, and per hidden value that is known.
            luck: Asked once per random quantity and step for `rows * scenarios` rows, as `Futures` would ask with
                `repeated(state, scenarios)`. A forecast gives a rolling horizon, and the truth perfect foresight.
            shared_steps: The steps for which all scenarios take the same decisions. 1 gives two stages.
            worst: Maximise the least gain of the scenarios, not their mean.
            terminal: Stands for `final` where the plan stops short of the horizon.
            buffers: How far below 0 to keep all `constraints`, or each named one. They yield as little as they must.
            chance: Constraints that may fail, at any steps, in a share `risk` of the scenarios, or in as few as can be.
            feasibility: The problem's own, to save making it again.
        """
        steps = whole_number("steps", steps, low=1)
        steps = steps if problem.horizon is None else whole_number("steps left", min(steps, problem.horizon - t), low=1)
        scenarios = whole_number("scenarios", scenarios, low=1)
        failures = math.floor(real_number("risk", risk, 0, 1) * scenarios + 1e-9)
        form = Form(scenarios, steps, whole_number("shared_steps", shared_steps, low=1), worst, failures)
        roles = Roles(problem)
        prober = Prober(problem, roles, self.constraints, self.equalities, chance, terminal)
        margins = self._margins(buffers)
        _check_size(scenarios * steps * prober.points * (1 + roles.state_size))
        path = exogenous_path(problem, roles, repeated(state, scenarios), rows * scenarios, t, steps, luck)
        cells = scenarios * steps * prober.points * prober.outputs(path)
        _check_size(cells)
        job = _Job(problem, roles, prober, feasibility or Feasibility(problem), form, margins, t, cells)
        starts = roles.coordinates(state, roles.states, rows)
        if steps <= _LONGEST_WARM and chance is None and not roles.whole.any():
            # The typical row may be invalid where the real ones are not. A fault of theirs is raised again below.
            with contextlib.suppress(ValueError):
                first, typical = job.typical()
                return job.solved(state, np.concatenate([first, starts]), typical.joined(path), lead=1)
        return job.solved(state, starts, path, lead=0)

    def _margins(self, buffers: float | Mapping[str, float]) -> list[float]:
        """A buffer for each function of `constraints`."""
        named = self.constraints if isinstance(self.constraints, Mapping) else {}
        if not isinstance(buffers, Mapping):
            return [real_number("buffers", buffers, 0)] * (len(named) or callable(self.constraints))
        for name in buffers:
            if name not in named:
                raise ValueError(f"buffers has {name!r}, which names no constraint. {on_offer(name, named)}")
        return [real_number(f"the buffer {name!r}", buffers.get(name, 0), 0) for name in named or [""]]


class _Job(NamedTuple):
    """`cells` is how many numbers it takes to read one state's program."""

    problem: Problem
    roles: Roles
    prober: Prober
    feasibility: Feasibility
    form: Form
    margins: list[float]
    t: int
    cells: int

    def typical(self) -> tuple[Floats, Path]:
        """The problem's first state, and a future of it: a row that no batch has a say in."""
        problem, count = self.problem, self.form.scenarios
        values = Stepper(problem, 0, 0, 1).begin()
        state, luck = {name: values[name] for name in problem.state}, Scenarios(0, count, "start")
        path = exogenous_path(problem, self.roles, repeated(state, count), count, self.t, self.form.steps, luck)
        return self.roles.coordinates(state, self.roles.states, 1), path

    def solved(self, state: Batch, starts: Floats, path: Path, lead: int) -> Plan:
        """If `lead` is 1, `starts` and `path` begin with the typical row, and all start from its optimal basis.

        Starting each row from its neighbour's would settle ties by the order of the batch.
        """
        problem, roles, t, scenarios = self.problem, self.roles, self.t, self.form.scenarios
        solver, plans, at_once = Solver(), [], max(_CELLS_AT_ONCE // self.cells, 1)
        for begin in range(0, len(starts), at_once):
            end, skipped = min(begin + at_once, len(starts)), int(begin < lead)
            piece = path.rows(slice(begin * scenarios, end * scenarios))
            maps = self.prober.read(piece)
            layout = Layout(roles, maps, self.form, self.margins)
            programs = layout.programs(starts[begin:end])
            if skipped:
                solver.learn_start(programs, 0)
            if end == lead:
                continue
            try:
                points = layout.points(solver.solve(programs, range(skipped, end - begin)))
            except NoOptimum as failure:
                where = describe_row(state, problem.state, begin + failure.row - lead)
                raise ValueError(f"the linear lookahead at t={t}{where and ', '}{where} {failure}") from None
            kept, firsts = slice(skipped * scenarios, None), slice(skipped * scenarios, None, scenarios)
            gains = self.prober.confirm(piece.rows(kept), maps.rows(kept), points).reshape(-1, scenarios)
            own = picked(state, slice(begin + skipped - lead, end - lead))
            decisions = repaired(problem, roles, self.feasibility, own, t, points[::scenarios, 0], maps.rows(firsts))
            plans.append(Plan(decisions, gains.min(axis=1) if self.form.worst else gains.mean(axis=1)))
        decisions = {name: np.concatenate([plan.decisions[name] for plan in plans]) for name in problem.decision}
        return Plan(decisions, np.concatenate([plan.gain for plan in plans]))


def _check_size(cells: int) -> None:
    if cells > _MOST_CELLS:
        raise ValueError(
            f"reading this linear lookahead takes at least {cells:,} numbers for one state, and the limit is "
            f"{_MOST_CELLS:,}: use fewer steps or scenarios"
        )
