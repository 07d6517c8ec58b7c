"""Dueling bandits: each step shows two arms, and all that comes back is which one won."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

import optant as op

ARMS = 6


def of_pair(values, pair):
    return np.take_along_axis(values, pair, axis=1)


# The cost is the regret: how far the pair's mean appeal lies below the best arm's. The policy never looks at it.
problem = op.Problem(
    decision={"pair": op.Integer(0, ARMS - 1, shape=2)},
    hidden={"appeal": stats.norm(np.zeros(ARMS))},
    noise={"first_won": lambda appeal, pair: stats.bernoulli(special.expit(of_pair(appeal, pair) @ [1, -1]))},
    cost=lambda appeal, pair: appeal.max(axis=1) - of_pair(appeal, pair).mean(axis=1),
    observed=["first_won"],
    horizon=300,
)


@dataclass
class DoubleThompson(op.Policy):
    """Draws who beats whom from the tally. The arm that beats most others meets its likeliest conqueror."""

    def start(self, n):
        self.rows = np.arange(n)
        self.wins = np.ones((n, ARMS, ARMS))

    def decide(self, rng):
        drawn = rng.gamma(self.wins)
        beaten = (drawn > drawn.swapaxes(1, 2)).sum(axis=2)
        first = (beaten + rng.random(size=beaten.shape)).argmax(axis=1)
        upset = rng.beta(self.wins[self.rows, :, first], self.wins[self.rows, first])
        upset[self.rows, first] = 0.5  # with no likely conqueror, it meets itself
        return np.column_stack([first, upset.argmax(axis=1)])

    def observe(self, pair, first_won):
        self.wins[self.rows, pair[:, 0], pair[:, 1]] += first_won
        self.wins[self.rows, pair[:, 1], pair[:, 0]] += 1 - first_won


def main(replications=2000):
    at_random = op.Rule(lambda rng: rng.integers(ARMS, size=(rng.rows, 2)))
    return op.compare(problem, {"random": at_random, "double Thompson": DoubleThompson()}, replications, seed=0)


if __name__ == "__main__":
    print(main())
