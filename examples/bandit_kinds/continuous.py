"""Continuous arms: choose a dose between 0 and 1, whose effect peaks at an unknown place."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import optant as op

NOISE = 0.3

problem = op.Problem(
    decision={"dose": op.Real(0, 1)},
    hidden={"peak": stats.uniform(0, 1)},
    noise={"effect": lambda dose, peak: stats.norm(np.exp(-(((dose - peak) / 0.2) ** 2)), NOISE)},
    reward=lambda effect: effect,
    observed=["effect"],
    horizon=100,
)


@dataclass
class KernelUCB(op.Policy):
    """Lets each result speak for the doses near it, and takes the most promising of some doses drawn afresh."""

    width: float = 0.07
    optimism: float = 1.0

    def start(self, n):
        self.doses, self.effects = np.zeros((2, n, 1, 0))

    def decide(self, n, rng):
        doses = rng.random(size=(n, 16))
        nearness = np.exp(-(((doses[:, :, None] - self.doses) / self.width) ** 2))
        weight = nearness.sum(axis=2) + 0.01
        promise = (nearness * self.effects).sum(axis=2) / weight + self.optimism * NOISE / np.sqrt(weight)
        return doses[np.arange(n), promise.argmax(axis=1)]

    def observe(self, dose, effect):
        self.doses = np.dstack([self.doses, dose[:, None]])
        self.effects = np.dstack([self.effects, effect[:, None]])


def main(replications=2000):
    at_random = op.Rule(lambda rng: rng.random())
    return op.compare(problem, {"random": at_random, "kernel UCB": KernelUCB()}, replications, seed=0)


if __name__ == "__main__":
    print(main())
