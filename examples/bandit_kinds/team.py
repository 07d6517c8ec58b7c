"""Vector-valued arms: field five of twelve players, one of 792 teams, and see only the team's score."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import optant as op

PLAYERS, PLACES = 12, 5

problem = op.Problem(
    decision={"team": op.Integer(0, 1, shape=PLAYERS)},
    hidden={"skill": stats.norm(np.zeros(PLAYERS))},
    noise={"score": lambda skill, team: stats.norm((skill * team).sum(axis=1))},
    feasible=lambda team: team.sum(axis=1) == PLACES,
    reward=lambda score: score,
    observed=["score"],
    horizon=60,
)


def best_team(skill):
    return (skill.argsort(axis=1).argsort(axis=1) >= PLAYERS - PLACES).astype(int)


@dataclass
class LinearThompson(op.Policy):
    """Fields the best team for skills drawn from their normal posterior."""

    def start(self, n):
        self.precision, self.weighted = np.tile(np.eye(PLAYERS), (n, 1, 1)), np.zeros((n, PLAYERS, 1))

    def decide(self, rng):
        shaken = self.weighted + np.linalg.cholesky(self.precision) @ rng.normal(size=self.weighted.shape)
        return best_team(np.linalg.solve(self.precision, shaken)[:, :, 0])

    def observe(self, team, score):
        self.precision += team[:, :, None] * team[:, None]
        self.weighted[:, :, 0] += team * score[:, None]


def main(replications=2000):
    at_random = op.Rule(lambda rng: best_team(rng.random(size=(rng.rows, PLAYERS))))
    return op.compare(problem, {"random": at_random, "linear Thompson": LinearThompson()}, replications, seed=0)


if __name__ == "__main__":
    print(main())
