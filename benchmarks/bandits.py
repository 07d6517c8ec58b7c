"""Bandit simulation through `simulate`, beside the loops that a skilled Numba user would write."""

import math
import statistics
from functools import partial

import numba
import numpy as np

import optant as op
from benchmarks.timing import race, report
from optant import bandits, beliefs

NOISE_SD = 0.5
EPSILON = 0.1

# Each loop plays one replication and returns the pulls of each arm. Ties go to the first arm, and no curve is kept.
compiled = numba.njit(fastmath=True, error_model="numpy")


@compiled
def ucb1_loop(means, horizon, rng):
    arms = len(means)
    pulls, sums, averages, widths = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
    for step in range(horizon):
        chosen, top = step, -1e300
        if step >= arms:
            level = math.sqrt(2 * math.log(step + 1))
            for arm in range(arms):
                score = averages[arm] + level * widths[arm]
                if score > top:
                    chosen, top = arm, score
        pulls[chosen] += 1
        sums[chosen] += rng.random() < means[chosen]
        averages[chosen] = sums[chosen] / pulls[chosen]
        widths[chosen] = 1 / math.sqrt(pulls[chosen])
    return pulls


@compiled
def beta_thompson_loop(means, horizon, rng):
    alphas, betas = np.ones(len(means)), np.ones(len(means))
    for _ in range(horizon):
        chosen, top = 0, -1.0
        for arm in range(len(means)):
            odds = rng.standard_gamma(alphas[arm]) / rng.standard_gamma(betas[arm])
            if odds > top:
                chosen, top = arm, odds
        won = rng.random() < means[chosen]
        alphas[chosen] += won
        betas[chosen] += 1 - won
    return alphas + betas - 2


@compiled
def normal_thompson_loop(means, horizon, rng):
    arms = len(means)
    pulls, sums, centres, spreads = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.ones(arms)
    for _ in range(horizon):
        chosen, top = 0, -1e300
        for arm in range(arms):
            draw = centres[arm] + spreads[arm] * rng.standard_normal()
            if draw > top:
                chosen, top = arm, draw
        pulls[chosen] += 1
        sums[chosen] += means[chosen] + NOISE_SD * rng.standard_normal()
        weight = NOISE_SD**2 + pulls[chosen]
        centres[chosen] = sums[chosen] / weight
        spreads[chosen] = NOISE_SD / math.sqrt(weight)
    return pulls


@compiled
def epsilon_greedy_loop(means, horizon, rng):
    arms = len(means)
    pulls, sums, averages = np.zeros(arms), np.zeros(arms), np.zeros(arms)
    for step in range(horizon):
        chosen, top = step, -1e300
        if step >= arms:
            coin = rng.random()
            if coin < EPSILON:
                chosen = min(int(coin / EPSILON * arms), arms - 1)
            else:
                for arm in range(arms):
                    if averages[arm] > top:
                        chosen, top = arm, averages[arm]
        pulls[chosen] += 1
        sums[chosen] += means[chosen] + NOISE_SD * rng.standard_normal()
        averages[chosen] = sums[chosen] / pulls[chosen]
    return pulls


@compiled
def regrets_of(loop, means, horizon, replications, rng):
    gaps = means.max() - means
    return np.array([(loop(means, horizon, rng) * gaps).sum() for _ in range(replications)])


def bernoulli(arms, horizon):
    return bandits.Bernoulli(np.linspace(0.1, 0.9, arms), horizon=horizon)


def gaussian(arms, horizon):
    return bandits.Gaussian(np.linspace(0, 1, arms), noise_sd=NOISE_SD, horizon=horizon)


POLICIES = {
    "UCB1": (bandits.UCB1(), bernoulli, ucb1_loop),
    "Thompson Beta": (bandits.Thompson(beliefs.Beta()), bernoulli, beta_thompson_loop),
    "Thompson normal": (bandits.Thompson(beliefs.Normal(0, 1, NOISE_SD)), gaussian, normal_thompson_loop),
    "epsilon-greedy": (bandits.EpsilonGreedy(EPSILON), gaussian, epsilon_greedy_loop),
}


def beside_numba(name, arms, horizon, replications):
    policy, make_problem, loop = POLICIES[name]
    problem = make_problem(arms, horizon)
    rival_run = partial(regrets_of, loop, np.array(problem.means), horizon, rng=np.random.default_rng(0))
    rival_run(0)  # compiles
    ours, rival = race(
        lambda: op.simulate(problem, policy, replications, seed=0, n_jobs=1).regret,
        lambda: rival_run(replications),
        rounds=3,
    )
    # A few long runs say little about their own spread, so they need only agree roughly.
    spread = math.sqrt((ours.answer.var() + rival.answer.var()) / replications)
    allowed = 5 * spread if replications >= 10 else 0.5 * rival.answer.mean()
    regrets = f"regret {ours.answer.mean():.1f} and {rival.answer.mean():.1f}"
    assert abs(ours.answer.mean() - rival.answer.mean()) < allowed, regrets
    note = f"{replications * horizon / ours.seconds / 1e6:5.1f}M decisions/s, {regrets}"
    return report(f"{name}, K={arms}, T={horizon:,}", ours, rival, "Numba", note)


def on_two_threads(name, arms, horizon, replications):
    policy, make_problem, _ = POLICIES[name]
    run = partial(op.simulate, make_problem(arms, horizon), policy, replications, seed=0)
    two, one = race(partial(run, n_jobs=2), partial(run, n_jobs=1), rounds=3)
    assert np.array_equal(two.answer.regret, one.answer.regret)
    assert np.array_equal(two.answer.curves["regret"].stderr, one.answer.curves["regret"].stderr)
    report(f"{name}, two threads", two, one, "one thread")


def main():
    ratios = [
        beside_numba("UCB1", 10, 10_000, 300),
        beside_numba("UCB1", 100, 10_000, 200),
        beside_numba("Thompson Beta", 10, 10_000, 64),
        beside_numba("Thompson Beta", 100, 10_000, 24),
        beside_numba("Thompson normal", 11, 1000, 1000),
    ]
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}x\n")
    beside_numba("epsilon-greedy", 11, 1000, 2000)

    print("\nOther sizes")
    for name in ("UCB1", "Thompson Beta", "Thompson normal"):
        beside_numba(name, 2, 20, 20_000)
        beside_numba(name, 5, 200, 2000)
        beside_numba(name, 10, 500_000, 1)
        beside_numba(name, 1000, 5000, 1 if name == "Thompson Beta" else 4)
    beside_numba("UCB1", 100, 1_000_000, 1)
    beside_numba("UCB1", 1000, 200_000, 1)

    print()
    on_two_threads("UCB1", 10, 1000, 30_000)
    on_two_threads("Thompson Beta", 10, 1000, 6000)


if __name__ == "__main__":
    main()
