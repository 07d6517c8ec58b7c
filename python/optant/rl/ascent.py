"""One iteration of a policy gradient method: a critic's advantages, and a step along the natural gradient."""

import math
from dataclasses import dataclass

import numpy as np

from optant.rl.odds import Drawn, Odds
from optant.support.types import Array, Floats

# Each grid point's step is shrunk as if it had been tried this often more per feature, to no advantage.
_DAMPING = 0.3
# A preference changes by at most this much per standard deviation of advantage.
_LONGEST = 30.0
_MAX_CELLS = 10**8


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
    return np.asarray((odds.scores(steps.drawn) * credits) @ steps.features)


def natural_step(
    steps: Steps, odds: Odds, weights: Floats, gains: Floats, distance: float, longest: float = _LONGEST
) -> Floats:
    """A change of the policy's weights that raises the weighted `gains`, and moves it by a mean KL of `distance`.

    Neither depends on the scale of the rewards, nor, but for damping, on that of the features.
    """
    weights = weights / weights.sum()
    peak = np.abs(gains).max()
    scale = peak * math.sqrt(weights @ (gains / peak) ** 2) if peak else 0
    if not scale:
        return np.zeros((odds.layout.width, steps.features.shape[1]))
    direction = _preconditioned(steps, odds, weights, gradient(steps, odds, weights * gains / scale))
    change = direction @ steps.features.T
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
    damping = _DAMPING * share * (whole + np.diag(_floor(whole.diagonal())))
    direction = np.zeros_like(slopes)
    for choice in range(layout.choices if layout.choices > 1 else 0):
        took = rooted[choices == choice]
        direction[choice] = np.linalg.solve(took.T @ took + damping, slopes[choice])
    for number, spreads in enumerate(odds.spreads):
        scaled, output = rooted / spreads[:, None], layout.choices + number
        block = scaled.T @ scaled + damping * (weights @ spreads**-2)
        direction[output] = np.linalg.solve(block, slopes[output])
        direction[output + layout.count] = np.linalg.solve(2 * (whole + damping), slopes[output + layout.count])
    return direction


def _positive(diagonal: Floats) -> Floats:
    return np.where(diagonal > 1e-200, diagonal, 1.0)


def _floor(diagonal: Floats) -> Floats:
    """Features that the batch barely touches must not swing on a row or two."""
    return np.full(len(diagonal), np.median(diagonal[diagonal > 0]) * 0 + diagonal.mean())
