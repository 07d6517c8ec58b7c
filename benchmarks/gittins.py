"""Gittins indices beside bisection in Numba, and the Gittins policy beside a Numba loop over a ready table."""

from functools import partial

import numpy as np
from numba import njit

import optant as op
from benchmarks.timing import race, report
from optant import bandits, beliefs


@njit(fastmath=True, error_model="numpy")
def gain_of_playing(alpha, beta, discount, horizon, sure, later, now):
    for wins in range(horizon + 1):
        later[wins] = max(0.0, (alpha + wins) / (alpha + beta + horizon) - sure) / (1 - discount)
    for pulls in range(horizon - 1, 0, -1):
        share = 1 / (alpha + beta + pulls)
        for wins in range(pulls + 1):
            chance = (alpha + wins) * share
            now[wins] = max(0.0, chance - sure + discount * (later[wins] + chance * (later[wins + 1] - later[wins])))
        later, now = now, later
    chance = alpha / (alpha + beta)
    return chance - sure + discount * (later[0] + chance * (later[1] - later[0]))


@njit
def bisection_table(size, discount, horizon, tolerance):
    table, later, now = np.empty((size, size)), np.empty(horizon + 2), np.empty(horizon + 2)
    for row, column in np.ndindex(size, size):
        low, high = (row + 1) / (row + column + 2), 1.0
        while high - low > 2 * tolerance:
            middle = (low + high) / 2
            if gain_of_playing(row + 1.0, column + 1.0, discount, horizon, middle, later, now) > 0:
                low = middle
            else:
                high = middle
        table[row, column] = (low + high) / 2
    return table


@njit(fastmath=True)
def play_from_table(table, means, horizon, replications):
    regret = 0.0
    for _ in range(replications):
        wins, losses = np.zeros(len(means), np.int64), np.zeros(len(means), np.int64)
        indices = np.full(len(means), table[0, 0])
        order = np.random.permutation(means)  # noqa: NPY002, as Numba's own generator is its fastest
        for _ in range(horizon):
            arm = indices.argmax()
            won = np.random.random() < order[arm]  # noqa: NPY002
            wins[arm] += won
            losses[arm] += not won
            indices[arm] = table[wins[arm], losses[arm]]
        regret += ((wins + losses) * (means.max() - order)).sum()
    return regret / replications


def index_table(size, discount, n_jobs=1):
    counts = np.arange(1, size + 1)
    return beliefs.gittins_bernoulli(counts[:, None], counts, discount=discount, n_jobs=n_jobs)


def main():
    bisection_table(1, 0.5, 5, 0.1)
    # The rival gets shorter horizons than ours, which still agree to 1e-7.
    for size, discount, horizon in [(40, 0.95, 160), (40, 0.9, 80), (8, 0.99, 800)]:
        rival = partial(bisection_table, size, discount, horizon, 1e-7)
        ours, theirs = race(partial(index_table, size, discount), rival, rounds=3)
        gap = np.abs(ours.answer - theirs.answer).max()
        report(f"{size} x {size} table, discount {discount}", ours, theirs, "Numba bisection", f"apart by {gap:.1e}")

    means, horizon, replications = np.linspace(0.1, 0.7, 10), 300, 20_000
    table = index_table(horizon + 1, 0.9, n_jobs=-1)
    problem, policy = bandits.Bernoulli(means, horizon=horizon), bandits.Gittins(beliefs.Beta(), discount=0.9)
    ours, theirs = race(
        lambda: op.simulate(problem, policy, replications, seed=0, n_jobs=1).regret.mean(),
        partial(play_from_table, table, means, horizon, replications),
        rounds=3,
    )
    regrets = f"regret {ours.answer:.1f} and {theirs.answer:.1f}"
    report("policy, 10 arms, 300 steps", ours, theirs, "Numba, table given", regrets)


if __name__ == "__main__":
    main()
