"""Running a policy on a `Problem`, a block of replications at a time."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from optant._core.support import moments
from optant.model.blocks import MAX_CHECKPOINTS, Block, Moments, Settings, checkpoints
from optant.model.dynamics import following
from optant.model.functions import frozen
from optant.model.generator import RowGenerator
from optant.model.policies import Actor, Policy, Rule
from optant.model.sampling import keyed_bits, widened
from optant.model.stepping import Stepper
from optant.support.checks import on_offer
from optant.support.progress import Report
from optant.support.seeds import key_for
from optant.support.types import Array, Floats, Integers

if TYPE_CHECKING:
    from optant.model.problem import Problem

# Without a horizon, a discounted run stops once later steps weigh this little.
NEGLIGIBLE_WEIGHT = 1e-6
# Without a horizon or a discount, an episode must be done within this many steps.
STEP_CAP = 100_000


class EpisodeRunner:
    # NumPy calls on fewer rows are too short for two threads to share the GIL.
    block_size = 100_000
    least_block = 1000
    native = False

    def __init__(self, problem: "Problem", policy: Any, settings: Settings) -> None:
        if not isinstance(policy, Policy) and (not callable(policy) or isinstance(policy, type)):
            hint = ": pass its .policy" if hasattr(policy, "policy") else ""
            given = f"the class {policy.__name__}" if isinstance(policy, type) else f"a {type(policy).__name__}"
            raise TypeError(f"a Problem needs a Rule, an instance of a Policy or a function, not {given}{hint}")
        self.problem = problem
        self.policy = policy if isinstance(policy, Policy) else Rule(policy)
        self.settings = settings
        self.replay = {name: _replayed(problem, name, series) for name, series in settings.replay.items()}
        # A replayed state needs one more value if the last step is paid on where it leads.
        paid_on = problem.dynamics.paid_on
        covered = {name: len(series) - (following(name) in paid_on) for name, series in self.replay.items()}
        self.horizon = settings.horizon or problem.horizon or (max(min(covered.values()), 1) if covered else None)
        self.length = self.horizon or open_length(problem)
        self.steps = checkpoints(self.length) if self.horizon or problem.done is None else _thinning(self.length)
        for name, steps in covered.items():
            if steps < self.length:
                more = "" if steps == len(self.replay[name]) else f", and the last step needs the next {name!r} too"
                count = len(self.replay[name])
                raise ValueError(f"replay has {count} values of {name!r}, but the horizon is {self.length}{more}")

        dynamics = problem.dynamics
        own = {
            *problem.state,
            *problem.decision,
            *problem.hidden,
            *dynamics.step,
            *problem.derived,
            *problem.parameters,
        }
        # The user's own names win over these.
        signs = {"reward": 1} if problem.maximize else {"cost": 1, "reward": -1}
        self.signs = {name: sign for name, sign in signs.items() if name not in own}
        recordable = [*problem.state, *problem.decision, *problem.hidden, *dynamics.step, *self.signs]
        for name in settings.record:
            if name not in recordable:
                raise ValueError(f"{name!r} cannot be recorded. {on_offer(name, recordable)}")

    def new_actor(self) -> Actor:
        problem = self.problem
        constants = [*problem.dynamics.constants, "t", "rng"]
        observable = [*problem.decision, *self.signs, *map(following, problem.state), *problem.dynamics.observed]
        return self.policy.actor([*problem.state, *constants], constants, observable)

    def new_stepper(self, first: int, rows: int) -> Stepper:
        return Stepper(self.problem, self.settings.seed, first, rows)

    def with_generator(
        self, actor: Actor, values: dict[str, Any], method: str, first: int, rows: int
    ) -> dict[str, Any]:
        """The values, with the `rng` for one of the policy's methods if it names one."""
        if "rng" in actor.names:
            key = key_for(self.settings.seed, f"policy {method}")
            values["rng"] = RowGenerator(keyed_bits(key, first, values["t"]), rows)
        return values

    def run(self, first: int, count: int, threads: int, progress: Report) -> Block:
        # What NumPy would warn of is either harmless or raised by the checks.
        with np.errstate(all="ignore"):
            return _Episodes(self, first, count).run(progress)


class _Episodes:
    """A finished replication shadows a running one, unpaid, so that the user's functions see only valid rows."""

    def __init__(self, runner: EpisodeRunner, first: int, rows: int) -> None:
        self._runner = runner
        self._problem = runner.problem
        self._first = first
        self._rows = rows
        self._stepper = runner.new_stepper(first, rows)
        self._actor = runner.new_actor()
        self._successors = {name: following(name) for name in runner.problem.state}
        self._total = np.zeros(rows)
        self._last = np.zeros(rows)  # the latest step's reward, and `final` once it is paid
        self._lengths = np.zeros(rows, np.int64)
        self._alive: Array | None = None  # None while all are

    def run(self, progress: Report) -> Block:
        runner, stepper = self._runner, self._stepper
        state, dynamics = self._problem.state, self._problem.dynamics
        values = stepper.begin() | self._replayed_at(0, state)
        self._actor.start(self._with_generator(values, "start"), self._rows)
        values |= {following(name): values[name] for name in (*state, "t")}
        over = self._settle_endings(values, 0)

        paths: dict[str, list[Array]] = {name: [] for name in runner.settings.record}
        curve: list[tuple[float, float]] = []
        marks = runner.steps.tolist()
        t, stride = 0, 16 if self._rows < 10_000 else 1
        while not over:
            dynamics.set_step(values, t)
            self._move_on(values)
            self._step(values, t)
            for name, path in paths.items():
                path.append(values[name])
            t += 1
            over = self._settle_endings(values, t)
            if t == marks[len(curve)] and not over:
                curve.append(moments(self._total))
            if t % stride == 0:
                progress(t / runner.length)

        means, squares = np.array([*curve, moments(self._total)]).T
        return Block(
            {"total": self._total, "final": np.array(self._last)}
            | ({"length": self._lengths} if dynamics.done else {}),
            {"total": Moments(means, squares)},
            {name: np.stack(path, axis=1) if path else np.zeros((self._rows, 0)) for name, path in paths.items()},
        )

    def _move_on(self, values: dict[str, Any]) -> None:
        for name, successor in self._successors.items():
            values[name] = values[successor]
        if self._alive is not None:
            values |= shadowed({name: values[name] for name in (*self._successors, *self._problem.hidden)}, self._alive)

    def _step(self, values: dict[str, Any], t: int) -> None:
        runner, stepper, actor = self._runner, self._stepper, self._actor
        decisions = stepper.decisions(actor.decide(self._with_generator(values, "decide"), self._rows))
        stepper.take(values, decisions if self._alive is None else shadowed(decisions, self._alive))
        given = {}
        if runner.replay:
            given = self._replayed_at(t, self._problem.noise)
            given |= {following(name): value for name, value in self._replayed_at(t + 1, self._problem.state).items()}
        reward = stepper.advance(values, given)
        self._pay(reward if self._alive is None else np.where(self._alive, reward, 0), t)
        self._last = reward if self._alive is None else np.where(self._alive, reward, self._last)
        if actor.learns or runner.settings.record:
            values |= {name: sign * reward for name, sign in runner.signs.items()}
        if actor.learns:
            actor.observe(self._with_generator(values, "observe"))

    def _settle_endings(self, values: dict[str, Any], steps: int) -> bool:
        """Pay those that end after this many steps, and return whether the block is over."""
        runner, final = self._runner, self._problem.dynamics.final
        ended, last = self._stepper.ended(values), steps == runner.length
        if ended is None and not last:
            return False
        alive = np.ones(self._rows, bool) if self._alive is None else self._alive
        self._lengths[alive] = steps
        ending = alive if steps == runner.horizon else alive & (False if ended is None else ended)
        if ending.any():
            if final is not None:
                amount = self._stepper.amount(final, values, due=ending)
                self._pay(amount, steps)
                self._last = self._last + amount
            self._alive = alive = alive & ~ending
        if last and alive.any() and self._problem.discount == 1:
            raise ValueError(f"an episode was not done after {STEP_CAP:,} steps: give a horizon, or check `done`")
        return last or not alive.any()

    def _pay(self, amount: Floats, t: int) -> None:
        weight = self._problem.weight(t)
        self._total += amount if weight == 1 else weight * amount

    def _replayed_at(self, t: int, names: Mapping[str, Any]) -> dict[str, Array]:
        """A replayed state stays at its last value once the series runs out."""
        return {
            name: frozen(series[min(t, len(series) - 1), None].repeat(self._rows, axis=0))
            for name, series in self._runner.replay.items()
            if name in names
        }

    def _with_generator(self, values: dict[str, Any], method: str) -> dict[str, Any]:
        return self._runner.with_generator(self._actor, values, method, self._first, self._rows)


def shadowed(arrays: Mapping[str, Array], alive: Array) -> dict[str, Array]:
    """The arrays, with a running row's entries in place of those of the rows that are not `alive`."""
    running = int(alive.argmax())
    return {
        name: frozen(np.where(alive.reshape(-1, *[1] * (array.ndim - 1)), array, array[running : running + 1]))
        for name, array in arrays.items()
    }


def open_length(problem: "Problem") -> int:
    if problem.discount < 1:
        return math.ceil(math.log(NEGLIGIBLE_WEIGHT) / math.log(problem.discount)) if problem.discount else 1
    if problem.done is None:
        raise ValueError("this problem never ends, as it has no horizon, discount or `done`: give a horizon")
    return STEP_CAP


def _thinning(length: int) -> Integers:
    """Checkpoints for episodes of unknown length: every early step, then ever fewer."""
    return np.unique(np.geomspace(1, length, MAX_CHECKPOINTS).round().astype(np.int64))


def _replayed(problem: "Problem", name: str, series: Array) -> Array:
    if name not in problem.noise and name not in problem.state:
        raise ValueError(f"{name!r} cannot be replayed. {on_offer(name, [*problem.noise, *problem.state])}")
    space = problem.state.get(name)
    law = space or getattr(problem.dynamics.step[name], "law", None)
    if not series.ndim or not len(series) or (law is not None and series.shape[1:] != law.shape):
        raise ValueError(f"the replay of {name!r} has shape {series.shape}; it needs one value of {name!r} per step")
    wrong = space.misfits(series) if space else ~np.isfinite(series) if series.dtype.kind == "f" else series != series
    if wrong is not None and wrong.any():
        step = np.argwhere(wrong)[0][0]
        raise ValueError(f"the replay of {name!r} holds {series[step]} at step {step}, which cannot be its value")
    return space.cast(series) if space else widened(series)
