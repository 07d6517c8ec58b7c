"""Graph feedback: pulling an arm also shows what its neighbours would have paid."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import optant as op

ARMS = 12
# A ring, on which each arm sees two neighbours on either side.
SEES = np.isin(np.subtract.outer(range(ARMS), range(ARMS)) % ARMS, [0, 1, 2, ARMS - 2, ARMS - 1])

problem = op.Problem(
    decision={"arm": op.Integer(0, ARMS - 1)},
    hidden={"means": stats.uniform(np.zeros(ARMS))},
    noise={"payoffs": lambda means: stats.bernoulli(means)},
    derived={"shown": lambda payoffs, arm: payoffs * SEES[arm]},
    reward=lambda payoffs, arm: payoffs[np.arange(len(arm)), arm],
    observed=["shown"],
    horizon=200,
)


@dataclass
class Thompson(op.Policy):
    heeds_neighbours: bool = True

    def start(self, n):
        self.wins, self.losses = np.ones((2, n, ARMS))

    def decide(self, rng):
        return rng.beta(self.wins, self.losses).argmax(axis=1)

    def observe(self, arm, shown):
        seen = SEES[arm] if self.heeds_neighbours else np.eye(ARMS)[arm]
        self.wins += seen * shown
        self.losses += seen * (1 - shown)


def main(replications=2000):
    policies = {
        "random": op.Rule(lambda rng: rng.integers(ARMS)),
        "own arm only": Thompson(heeds_neighbours=False),
        "with neighbours": Thompson(),
    }
    return op.compare(problem, policies, replications, seed=0)


if __name__ == "__main__":
    print(main())
