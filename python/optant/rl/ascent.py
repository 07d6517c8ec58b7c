"""One iteration of a policy gradient method: a critic's advantages, and a step along the natural gradient."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optant.rl.odds import Drawn, Odds
from optant.support.types import Array, Floats

# Each grid point's step is shrunk as if it had been tried this often more per feature, to no advantage.
_DAMPING = 0.3
_MAX_CELLS = 10**8


class Pace(NamedTuple):
    """How far an update goes.

    Attributes:
        distance: The mean Kullback-Leibler divergence to move by.
        temperature: The softmax's entropy is worth this many standard deviations of advantage. Without it, a decision
            that only looks bad under an early policy is never tried again.
        longest: The most that a preference changes per standard deviation of advantage.
    """

    distance: float
    temperature: float = 0.0
    longest: float = 30.0


@dataclass(frozen=True)
class Steps:
    """Transitions, a row each.

    Attributes:
        onward: The features of the next state times the discount; 0 where nothing more is counted.
        links: Pairs of rows and the rows that follow them, from the last step back to the first.
    """

    features: Floats
    onward: Floats
    rewards: Floats
    t: Array
    drawn: Drawn
    links: list[tuple[Array | slice, Array | slice]]

    def accumulated(self, amounts: Floats, carry: float | Floats) -> Floats:
        """x_t + c_(t+1) x_(t+1) + c_(t+1) c_(t+2) x_(t+2) + ..., along each episode, in place."""
        for rows, later in self.links:
            share = carry if isinstance(carry, float) else carry[later].reshape(-1, *[1] * (amounts.ndim - 1))
            amounts[rows] += share * amounts[later]
        return amounts


def check_size(rows: int, weights: Floats, remedy: str) -> None:
    outputs, features = weights.shape
    if max(rows * (outputs + features), features**2) > _MAX_CELLS:
        raise ValueError(f"{rows:,} steps with {features:,} features and {outputs:,} outputs are too many: {remedy}")


def advantages(steps: Steps, weights: Floats, carry: float | Floats) -> tuple[Floats, Floats]:
    """The errors r + discount V(s') - V(s) accumulated with `carry`, and V(s), for the V of LSTD(lambda).

    With a carry of the discount, they are the return less its least-squares fit.
    """
    returns = steps.accumulated(steps.rewards.copy(), carry)
    differences = steps.accumulated(steps.features - steps.onward, carry)
    weighted = steps.features.T * weights
    system = weighted @ differences
    ridge = 1e-9 * _positive(np.einsum("fr,rf->f", weighted, steps.features))
    critic = np.linalg.solve(system + np.diag(ridge), weighted @ returns)
    return returns - differences @ critic, steps.features @ critic


def centred(amounts: Floats, t: Array, weights: Floats) -> Floats:
    """Less each step's mean. With a horizon the value falls with every step, which a few features follow badly."""
    means = np.bincount(t, weights * amounts) / np.maximum(np.bincount(t, weights), 1e-300)
    return np.asarray(amounts - means[t])


def gradient(steps: Steps, odds: Odds, credits: Floats) -> Floats:
    """The sum of credit times the gradient of log pi(a | s), in the shape of the policy's weights."""
    scores, spreads = odds.scores(steps.drawn), odds.layout.spreads
    scores *= credits
    slopes: Floats = scores @ steps.features
    slopes[spreads] = 0
    slopes[spreads, 0] = scores[spreads].sum(axis=1)
    return slopes


def natural_step(steps: Steps, odds: Odds, current: Floats, weights: Floats, gains: Floats, pace: Pace) -> Floats:
    """A change of the policy's `current` weights that raises the `gains` of the rows, which count by their `weights`.

    It does not depend on the scale of the gains.
    """
    weights = weights / weights.sum()
    peak = np.abs(gains).max()
    scale = peak * math.sqrt(weights @ (gains / peak) ** 2) if peak else 0
    if not scale:
        return np.zeros_like(current)
    slopes, distance = gradient(steps, odds, weights * gains / scale), pace.distance
    direction = _preconditioned(steps, odds, weights, slopes)
    # This is the natural gradient of the softmax's entropy.
    direction[: odds.layout.choices] -= pace.temperature * current[: odds.layout.choices]
    change = odds.layout.outputs(direction, steps.features)
    longest = pace.longest / (1 + pace.longest * pace.temperature)
    length = min(longest, math.sqrt(distance / max(weights @ odds.curvature(change), 1e-300)))
    while (moved := weights @ odds.divergence(odds.moved(length * change))) > 1.5 * distance:
        length *= max(math.sqrt(distance / moved), 0.3)
    return length * direction


def _preconditioned(steps: Steps, odds: Odds, weights: Floats, slopes: Floats) -> Floats:
    """Divide by the Fisher information's blocks, one per output.

    For a grid point this regresses the advantages of the rows that took it, so a rare decision is not slow to gain.
    """
    layout, choices = odds.layout, steps.drawn.choices
    rooted = steps.features * np.sqrt(weights)[:, None]
    whole = rooted.T @ rooted
    share = len(whole) * (weights @ weights)
    whole += np.diag(1e-3 * _positive(whole.diagonal()))
    # Features that the batch barely touches must not swing on a row or two.
    damping = _DAMPING * share * (whole + min(whole.diagonal().mean(), 1 / len(whole)) * np.eye(len(whole)))
    direction = np.zeros_like(slopes)
    for choice in range(layout.choices if layout.choices > 1 else 0):
        took = rooted[choices == choice]
        direction[choice] = np.linalg.solve(took.T @ took + damping, slopes[choice])
    if layout.count:
        means = slice(layout.choices, layout.spreads.start)
        direction[means] = odds.spreads[:, :1] ** 2 * np.linalg.solve(whole + damping, slopes[means].T).T
        direction[layout.spreads] = slopes[layout.spreads] / 2
    return direction


def _positive(diagonal: Floats) -> Floats:
    return np.where(diagonal > 1e-200, diagonal, 1.0)
