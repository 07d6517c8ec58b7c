"""Extreme bandits: only the highest single payoff counts, so the arm with the widest spread beats the best mean."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import optant as op

MEANS, SPREADS = np.array([1.0, 0.8, 0.6, 0.4, 0.0]), np.array([0.3, 0.5, 0.8, 1.0, 2.0])

# Each step pays what it adds to the record, so the total is the highest payoff, or 0 if that is more.
problem = op.Problem(
    state={"record": op.Real(0, 20)},
    decision={"arm": op.Integer(0, len(MEANS) - 1)},
    noise={"payoff": lambda arm: stats.norm(MEANS[arm], SPREADS[arm])},
    initial={"record": 0},
    transition={"record": lambda record, payoff: np.maximum(record, payoff)},
    reward=lambda record, next_record: next_record - record,
    horizon=200,
)


@dataclass
class ChaseRecord(op.Policy):
    """After some pulls of each arm, pulls the one whose mean is the fewest standard deviations below the record."""

    first_pulls: int = 5

    def start(self, n):
        self.rows = np.arange(n)
        self.pulls, self.sums, self.squares = np.zeros((3, n, len(MEANS)))

    def decide(self, n, record, t):
        if t < self.first_pulls * len(MEANS):
            return np.full(n, t % len(MEANS))
        mean = self.sums / self.pulls
        spread = np.sqrt(self.squares / self.pulls - mean**2) * (1 + 2 / np.sqrt(self.pulls))
        return ((record[:, None] - mean) / spread).argmin(axis=1)

    def observe(self, arm, payoff):
        self.pulls[self.rows, arm] += 1
        self.sums[self.rows, arm] += payoff
        self.squares[self.rows, arm] += payoff**2


def main(replications=2000):
    at_random = op.Rule(lambda rng: rng.integers(len(MEANS)))
    return op.compare(problem, {"random": at_random, "chase the record": ChaseRecord()}, replications, seed=0)


if __name__ == "__main__":
    print(main())
