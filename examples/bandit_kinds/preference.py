"""Preference-based bandits: find the order of all the arms, from comparisons of two at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import optant as op

ARMS, STEPS = 8, 200


def of_pair(values, pair):
    return np.take_along_axis(values, pair, axis=1)


def misordered(appeal, rating, t):
    """The pairs that the last step's `rating` has the wrong way round. A tie counts as half."""
    if t < STEPS - 1:
        return np.zeros(len(appeal))
    better = appeal[:, :, None] > appeal[:, None]
    return (better * (1 - np.sign(rating[:, :, None] - rating[:, None])) / 2).sum(axis=(1, 2))


problem = op.Problem(
    decision={"pair": op.Integer(0, ARMS - 1, shape=2), "rating": op.Real(-100, 100, shape=ARMS)},
    hidden={"appeal": stats.norm(np.zeros(ARMS), 3)},
    noise={"first_won": lambda appeal, pair: stats.bernoulli(special.expit(of_pair(appeal, pair) @ [1, -1]))},
    cost=misordered,
    observed=["first_won"],
    horizon=STEPS,
)


@dataclass
class Ratings(op.Policy):
    """Keeps a normal belief about the appeals, and compares the pair whose order is most in doubt, or a random one."""

    at_random: bool = False

    def start(self, n):
        self.rows = np.arange(n)
        self.mean, self.covariance = np.zeros((n, ARMS)), np.tile(9 * np.eye(ARMS), (n, 1, 1))

    def decide(self, n, rng):
        first, second = np.triu_indices(ARMS, 1)
        covariance = self.covariance
        variance = covariance[:, first, first] + covariance[:, second, second] - 2 * covariance[:, first, second]
        doubt = variance * special.ndtr(-np.abs(self.mean[:, first] - self.mean[:, second]) / np.sqrt(variance))
        chosen = rng.integers(len(first), size=n) if self.at_random else doubt.argmax(axis=1)
        return {"pair": np.column_stack([first[chosen], second[chosen]]), "rating": self.mean}

    def observe(self, pair, first_won):
        # A Kalman step on the logistic likelihood, whose slope is flattened for the doubt about the difference.
        along = self.covariance[self.rows, pair[:, 0]] - self.covariance[self.rows, pair[:, 1]]
        variance = of_pair(along, pair) @ [1, -1]
        slope = 1 / np.sqrt(1 + np.pi * variance / 8)
        chance = special.expit(slope * (of_pair(self.mean, pair) @ [1, -1]))
        learned = slope**2 * chance * (1 - chance)
        self.mean = self.mean + along * (slope * (first_won - chance))[:, None]
        self.covariance -= along[:, :, None] * along[:, None] * (learned / (1 + learned * variance))[:, None, None]


def main(replications=2000):
    return op.compare(problem, {"random": Ratings(at_random=True), "most in doubt": Ratings()}, replications, seed=0)


if __name__ == "__main__":
    print(main())
