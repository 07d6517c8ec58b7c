"""Quantile bandits: the best arm has the highest 10% quantile, which here is the arm with the lowest mean."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import optant as op

LEVEL, STEPS = 0.1, 200
MEANS, SPREADS = np.array([1.0, 0.8, 0.6, 0.4]), np.array([2.0, 1.5, 1.0, 0.2])
QUANTILES = stats.norm(MEANS, SPREADS).ppf(LEVEL)

problem = op.Problem(
    decision={"arm": op.Integer(0, len(MEANS) - 1)},
    noise={"payoff": lambda arm: stats.norm(MEANS[arm], SPREADS[arm])},
    cost=lambda arm: QUANTILES.max() - QUANTILES[arm],
    horizon=STEPS,
)


@dataclass
class QuantileUCB(op.Policy):
    """Pulls the arm whose payoffs have the highest quantile, at a level that is raised while they are few."""

    optimism: float = 0.3

    def start(self, n):
        self.rows = np.arange(n)
        self.pulls = np.zeros((n, len(MEANS)), int)
        self.ordered = np.full((n, len(MEANS), STEPS + 1), np.inf)

    def decide(self, t):
        places = LEVEL * self.pulls + self.optimism * np.sqrt(self.pulls * np.log(t + 1))
        places = np.minimum(np.ceil(places).astype(int), self.pulls)
        return np.take_along_axis(self.ordered, places[:, :, None], axis=2)[:, :, 0].argmax(axis=1)

    def observe(self, arm, payoff):
        self.ordered[self.rows, arm, -1] = payoff
        self.ordered[self.rows, arm] = np.sort(self.ordered[self.rows, arm])
        self.pulls[self.rows, arm] += 1


def main(replications=2000):
    at_random = op.Rule(lambda rng: rng.integers(len(MEANS)))
    return op.compare(problem, {"random": at_random, "quantile UCB": QuantileUCB()}, replications, seed=0)


if __name__ == "__main__":
    print(main())
