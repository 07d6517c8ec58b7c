"""Learning the weights of a basis from logged transitions, against a frozen target."""

import contextlib
import functools
import math

import numpy as np

from optant._core import rl as native
from optant.model.spaces import Choice
from optant.rl import coverage
from optant.rl.approximation import BasisPolicy, Encoded, Layout
from optant.rl.bases import Basis, expanded
from optant.rl.experience import Experience
from optant.rl.settling import DivergenceError, passes_needed, reach, settle
from optant.rl.table import NOTHING_KNOWN
from optant.rl.task import rows_of
from optant.support.progress import Report
from optant.support.seeds import key_for
from optant.support.types import Array, Floats

FREEZE = 1000
UPDATES_A_CALL = 2**16
MAX_GRAM = 50_000_000
# Tried in turn before 1, where a normalised radial fit is an average of its targets, and so is sure to settle.
_SMOOTHINGS = (0.0, 0.01, 0.1)
# In rows of data, the pull between neighbouring radial weights, which holds those that have few rows.
_PRIOR = 0.02
# A fit may overshoot the largest possible value by this factor before it counts as diverged.
_OVERSHOOT = 3


class NothingKnownError(ValueError):
    """The transitions give no decision a value."""


class BasisLearner:
    """A log laid out for the native loops, whose last factor of the state and whose decisions are padded to lanes."""

    def __init__(self, experience: Experience, basis: Basis) -> None:
        task, count = experience.task, len(experience)
        seen = {**experience.states, **experience.decisions}
        extremes = {
            name: seen[name][[0, 0]] if isinstance(space, Choice) else np.stack([seen[name].min(0), seen[name].max(0)])
            for name, space in {**task.state, **task.decision}.items()
        }
        self._layout = layout = Layout(task, basis, extremes)
        ended, actions, rewards = (
            np.asarray(experience.ended | (task.discount == 0)),
            experience.actions,
            experience.rewards,
        )
        states = layout.encode(experience.states, count, experience.t)
        following = layout.encode(experience.next_states, count, experience.t + ~experience.ended)
        allowed = experience.next_allowed() if task.constrained else None
        decisions = experience.decisions
        while True:
            self._cover = layout.cover(states, actions)
            masks, numbers = self._open_decisions(following, allowed)
            if (kept := ended | np.asarray(masks.any(axis=1))[numbers]).all():
                break
            # Only an invented value could stand in for a next state that has none.
            if not kept.any():
                raise NothingKnownError(NOTHING_KNOWN.format(""))
            states, following, decisions = states.only(kept), following.only(kept), rows_of(decisions, kept)
            ended, actions, rewards = ended[kept], actions[kept], rewards[kept]
            allowed = None if allowed is None else allowed[kept]

        self._states, self._rows = states, len(rewards)
        self._mixes = [] if layout.decision is None else [layout.decision(decisions)]
        self._slots = states.groups * layout.shape[1] + (0 if self._mixes else actions)
        self._largest = _OVERSHOOT * reach(task) * float(np.abs(rewards).max())
        self._sizes = [*layout.state.sizes[:-1], _in_lanes(layout.state.sizes[-1])]
        gap = [np.zeros((self._rows, self._sizes[-1] - layout.state.sizes[-1]))]
        parts = [*following.factors, *gap, *states.factors, *gap, *self._mixes]
        self._log = native.BasisLog(
            self._sizes,
            layout.state.sizes[-1],
            *layout.shape[:2],
            np.stack([self._slots, following.groups, np.where(ended, -1, numbers)], axis=1, dtype=np.int32),
            rewards,
            np.concatenate(parts, axis=1, out=np.empty((self._rows, sum(part.shape[1] for part in parts)))),
            np.where(_padded(masks), 0, -np.inf),
            None if layout.candidates is None else _padded(layout.candidates),
        )

    def descend(self, step: float, passes: int | None, freeze: int, seed: int, progress: Report) -> BasisPolicy:
        """Updates on transitions drawn at random."""
        task, weights = self._layout.task, self._native_zeros()
        # A freeze passes on one step of the future, as does the time that a weight takes to follow its target.
        updates = self._rows * (passes or passes_needed(task, step, max(weights.size, int(freeze * step)), self._rows))
        frozen, rng = weights.copy(), np.random.default_rng(key_for(seed, "transitions"))
        for done in range(0, updates, UPDATES_A_CALL):
            order = rng.integers(self._rows, size=min(UPDATES_A_CALL, updates - done))
            self._log.descend(order, task.discount, step, freeze, done, weights, frozen)
            if not np.isfinite(weights).all():
                break
            progress(done / updates)
        remedy = f"step={step:g} may be too large, or freeze={freeze} too small. Without a step, it needs neither"
        return self._policy(self._unpadded(weights), remedy, 0.0, seed)

    def settle(self, tolerance: float, threads: int) -> BasisPolicy:
        """Rounds that each move the weights to where small steps would take them: the targets' least squares fit."""
        layout, grams = self._layout, self._grams()
        if not layout.radial:
            return self._settle_with(grams, 0.0, tolerance, threads)
        lumped = grams.sum(axis=2)[:, :, None] * np.eye(grams.shape[1])
        sizes = [*(layout.decision.sizes if layout.decision else ()), *layout.state.sizes]
        prior = _PRIOR * _grid_laplacian(sizes)
        for smoothing in _SMOOTHINGS:
            with contextlib.suppress(DivergenceError):
                return self._settle_with(grams + smoothing * (lumped - grams) + prior, smoothing, tolerance, threads)
        return self._settle_with(lumped + prior, 1.0, tolerance, threads)

    def _settle_with(self, grams: Floats, smoothing: float, tolerance: float, threads: int) -> BasisPolicy:
        task = self._layout.task
        # In units of its feature's size, each weight is comparable with the others.
        units = np.sqrt(np.einsum("nii->ni", grams))
        units[units == 0] = 1
        inverses = np.linalg.pinv(grams / units[:, :, None] / units[:, None, :], 1e-11, hermitian=True)
        remedy = "fitted values feed on their own errors. Try a lower discount, other features, or a RadialBasis"

        def next_round(scaled: Floats) -> Floats:
            sums, frozen = self._native_zeros(), self._native_zeros()
            self._unpadded(frozen)[...] = (scaled / units.ravel()).reshape(self._unpadded(frozen).shape)
            if not self._log.project(task.discount, frozen, sums, threads) <= 100 * self._largest:
                raise DivergenceError(f"the values diverge: {remedy}")
            fitted: Floats = np.einsum("nij,nj->ni", inverses, self._unpadded(sums).reshape(units.shape) / units)
            return fitted.ravel()

        with np.errstate(all="ignore"):
            scaled = settle(next_round, units.size, task, tolerance, 200, remedy)
        return self._policy(scaled / units.ravel(), remedy, smoothing, None)

    def _policy(self, weights: Floats, remedy: str, smoothing: float, seed: int | None) -> BasisPolicy:
        layout, frozen = self._layout, self._native_zeros()
        self._unpadded(frozen)[...] = weights.reshape(self._unpadded(frozen).shape)
        ahead = self._log.project(layout.task.discount, frozen, self._native_zeros(), 1)
        # Without a next state, only the weights can show a step that is too large.
        if not np.isfinite(weights).all() or not max(ahead, self._sampled_size(weights)) <= self._largest:
            raise DivergenceError(f"the values diverge beyond what the rewards can add up to: {remedy}")
        weights = weights.reshape(layout.shape)
        return BasisPolicy(layout.task, layout.basis, layout.extremes, weights, self._cover, smoothing, seed)

    def _sampled_size(self, weights: Floats) -> float:
        """The largest absolute value of some logged pairs."""
        rows = np.arange(0, self._rows, max(self._rows // 256, 1))
        features = expanded([factor[rows] for factor in (*self._mixes, *self._states.factors)])
        with np.errstate(all="ignore"):
            return float(np.abs((features * weights.reshape(-1, features.shape[1])[self._blocks[rows]]).sum(1)).max())

    @functools.cached_property
    def _blocks(self) -> Array:
        """Each row touches one block of the weights."""
        return self._states.groups if self._mixes else self._slots

    def _grams(self) -> Floats:
        shape = self._layout.shape
        width = shape[2] * (shape[1] if self._mixes else 1)
        if math.prod(shape) * width > MAX_GRAM or width > 2500:
            raise ValueError(f"{math.prod(shape):,} weights are too many to fit at once: use fewer, or give a step=")
        grams = np.zeros((math.prod(shape) // width, width, width))
        for block, rows in coverage.rows_by_key(self._blocks):
            for part in np.array_split(rows, len(rows) * width // 2**20 + 1):
                features = expanded([factor[part] for factor in (*self._mixes, *self._states.factors)])
                grams[block] += features.T @ features
        return grams

    def _open_decisions(self, states: Encoded, allowed: Array | None) -> tuple[Array, Array]:
        """Masks of the decisions that are known and feasible, and the number of each state's mask."""
        if self._layout.radial and allowed is None:
            return self._cover[1] > 0, coverage.cell_numbers(self._cover[0], states.cells)
        masks = self._layout.evidence(self._cover, states) > 0
        masks = masks if allowed is None else masks & allowed
        packed = np.ascontiguousarray(np.packbits(masks, axis=1))
        keys = packed[:, 0] if packed.shape[1] == 1 else packed.view(f"V{packed.shape[1]}")[:, 0]
        _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        return masks[firsts], numbers

    def _native_zeros(self) -> Floats:
        return np.zeros((*self._layout.shape[:2], *self._sizes))

    def _unpadded(self, weights: Floats) -> Floats:
        return weights[..., : self._layout.state.sizes[-1]]


def _in_lanes(size: int) -> int:
    return -(-size // native.lanes) * native.lanes


def _padded(matrix: Array) -> Array:
    return np.pad(matrix, [(0, 0), (0, _in_lanes(matrix.shape[1]) - matrix.shape[1])])


def _grid_laplacian(sizes: list[int]) -> Floats:
    """L such that w L w adds up the squared differences between neighbours on a grid."""
    numbers = np.arange(math.prod(sizes)).reshape(sizes)
    adjacent = np.zeros((numbers.size, numbers.size))
    for axis in range(len(sizes)):
        along = np.moveaxis(numbers, axis, 0)
        adjacent[along[1:], along[:-1]] = adjacent[along[:-1], along[1:]] = 1
    return np.asarray(np.diag(adjacent.sum(axis=1)) - adjacent)
