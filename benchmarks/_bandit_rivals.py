"""The bandit loops that a skilled Numba user would write. Ties go to the first arm, and no curve is kept.

Each loop plays one replication and returns its regret. Its `rng` is NumPy's Generator or, for the tuned rival,
the four words of a xoshiro256++ generator whose samplers are inlined.
"""

import math

import numba
import numpy as np
from numba.extending import overload

NOISE_SD = 0.5
EPSILON = 0.1
LINEAR_ARMS = 10

FAST = {"fastmath": True, "error_model": "numpy"}
# Without reference counts, passing an array to a helper is free.
INLINED = FAST | {"_nrt": False, "forceinline": True}
compiled = numba.njit(**FAST)
inlined = numba.njit(**INLINED)
word = np.uint64


def numpy_rng():
    return np.random.default_rng(0)


def tuned_rng():
    return np.random.SeedSequence(0).generate_state(4, word)


def sampler(method, tuned):
    """A function for compiled code, which calls `method` on a Generator and `tuned` on four words."""

    def name_only(*_): ...

    overload(name_only, jit_options=INLINED, strict=False)(
        lambda rng, *_: tuned if isinstance(rng, numba.types.Array) else method
    )
    return name_only


@inlined
def rotated(bits, by):
    return bits << word(by) | bits >> word(64 - by)


@inlined
def next_bits(state):
    a, b, c, d = state[0], state[1], state[2], state[3]
    state[0], state[1], state[2], state[3] = a ^ b ^ d, a ^ b ^ c, a ^ c ^ b << word(17), rotated(b ^ d, 45)
    return rotated(a + d, 23) + a


def ziggurat(layers=256, tail_start=3.6541528853610088):
    """The right edges of layers of equal area under exp(-x² / 2), from the bottom up, and the heights there."""
    height = math.exp(-(tail_start**2) / 2)
    area = tail_start * height + math.sqrt(math.pi / 2) * math.erfc(tail_start / math.sqrt(2))
    edges = [area / height, tail_start]
    while len(edges) < layers:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    edges = np.array([*edges, 0])
    return edges, np.exp(-(edges**2) / 2)


EDGES, HEIGHTS = ziggurat()
STRIDES, SURELY_INSIDE = EDGES / 2**52, (EDGES[1:] / EDGES[:-1] * 2**52).astype(np.int64)


def tuned_uniform(rng):
    return np.int64(next_bits(rng) >> word(11)) / 2.0**53


def tuned_normal(rng):
    while True:
        bits = next_bits(rng)
        layer, across = bits & word(255), np.int64(bits) >> 11
        x = across * STRIDES[layer]
        if abs(across) < SURELY_INSIDE[layer]:
            return x
        while layer == 0:
            excess = -math.log(1 - uniform(rng)) / EDGES[1]
            if excess * excess < -2 * math.log(1 - uniform(rng)):
                return math.copysign(EDGES[1] + excess, x)
        low, high = HEIGHTS[layer], HEIGHTS[layer + word(1)]
        if low + uniform(rng) * (high - low) < math.exp(-x * x / 2):
            return x


def tuned_gamma(rng, shape):
    """Marsaglia and Tsang's method, for a shape of at least 1. The first test nearly always spares the logarithms."""
    centre = shape - 1 / 3
    spread = 1 / math.sqrt(9 * centre)
    while True:
        z = normal(rng)
        shift, coin = spread * z, uniform(rng)
        root = 1 + shift
        if coin * min(root, 1.0) > 0.75 * centre * shift**4:
            return centre * root**3
        if root > 0 and math.log(1 - coin) < z * z / 2 + centre * (1 - root**3 + 3 * math.log(root)):
            return centre * root**3


uniform = sampler(lambda rng: rng.random(), tuned_uniform)
normal = sampler(lambda rng: rng.standard_normal(), tuned_normal)
gamma = sampler(lambda rng, shape: rng.standard_gamma(shape), tuned_gamma)


@compiled
def regret_of(pulls, means):
    return (pulls * (means.max() - means)).sum()


@compiled
def ucb1(means, horizon, rng):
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
        sums[chosen] += uniform(rng) < means[chosen]
        averages[chosen] = sums[chosen] / pulls[chosen]
        widths[chosen] = 1 / math.sqrt(pulls[chosen])
    return regret_of(pulls, means)


@compiled
def beta_thompson(means, horizon, rng):
    alphas, betas = np.ones(len(means)), np.ones(len(means))
    for _ in range(horizon):
        chosen, top = 0, -1.0
        for arm in range(len(means)):
            odds = gamma(rng, alphas[arm]) / gamma(rng, betas[arm])
            if odds > top:
                chosen, top = arm, odds
        won = uniform(rng) < means[chosen]
        alphas[chosen] += won
        betas[chosen] += 1 - won
    return regret_of(alphas + betas - 2, means)


@inlined
def kl_bound(average, allowance, bound):
    """Newton's method for the y = -ln(1 - q) at which the cross-entropy of `average` and q reaches `allowance`."""
    for _ in range(50):
        chance = 1 - math.exp(-bound)
        move = ((1 - average) * bound - average * math.log(chance) - allowance) / (1 - average / chance)
        bound -= move
        if abs(move) < 1e-4:
            break
    return bound


@compiled
def kl_ucb(means, horizon, rng):
    arms = len(means)
    pulls, sums, averages = np.zeros(arms), np.zeros(arms), np.zeros(arms)
    entropies, bounds = np.zeros(arms), np.zeros(arms)
    for step in range(horizon):
        chosen, top = step, -1e300
        if step >= arms:
            level = math.log(step + 1)
            for arm in range(arms):
                score = 1e300
                if averages[arm] < 1:
                    # From the last bound, one move is usually enough.
                    score = bounds[arm] = kl_bound(averages[arm], entropies[arm] + level / pulls[arm], bounds[arm])
                if score > top:
                    chosen, top = arm, score
        pulls[chosen] += 1
        sums[chosen] += uniform(rng) < means[chosen]
        average = averages[chosen] = sums[chosen] / pulls[chosen]
        if average < 1:
            least = -math.log(1 - average)
            entropies[chosen] = (1 - average) * least - average * math.log(max(average, 1e-300))
            bounds[chosen] = max(bounds[chosen], least + 0.01)
    return regret_of(pulls, means)


@compiled
def normal_thompson(means, horizon, rng):
    arms = len(means)
    pulls, sums, centres, spreads = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.ones(arms)
    for _ in range(horizon):
        chosen, top = 0, -1e300
        for arm in range(arms):
            draw = centres[arm] + spreads[arm] * normal(rng)
            if draw > top:
                chosen, top = arm, draw
        pulls[chosen] += 1
        sums[chosen] += means[chosen] + NOISE_SD * normal(rng)
        weight = NOISE_SD**2 + pulls[chosen]
        centres[chosen] = sums[chosen] / weight
        spreads[chosen] = NOISE_SD / math.sqrt(weight)
    return regret_of(pulls, means)


@compiled
def epsilon_greedy(means, horizon, rng):
    arms = len(means)
    pulls, sums, averages = np.zeros(arms), np.zeros(arms), np.zeros(arms)
    for step in range(horizon):
        chosen, top = step, -1e300
        if step >= arms:
            coin = uniform(rng)
            if coin < EPSILON:
                chosen = min(int(coin / EPSILON * arms), arms - 1)
            else:
                for arm in range(arms):
                    if averages[arm] > top:
                        chosen, top = arm, averages[arm]
        at = word(chosen)  # an unsigned index needs no test for wrapping round
        count, total = pulls[at] + 1, sums[at] + means[at] + NOISE_SD * normal(rng)
        pulls[at], sums[at], averages[at] = count, total, total / count
    return regret_of(pulls, means)


@inlined
def row_times(matrix, row, vector, features):
    total = 0.0
    for at in range(features):
        total += matrix[row, at] * vector[at]
    return total


@inlined
def learn(root, estimate, contexts, arm, reward, whitened, features):
    """Potter's update of a ridge estimate whose covariance is root root'. `whitened` is room to work in."""
    whitened[:] = 0
    error = reward
    for row in range(features):
        weight = contexts[arm, row]
        error -= weight * estimate[row]
        for column in range(features):
            whitened[column] += weight * root[row, column]
    variance = 1.0
    for at in range(features):
        variance += whitened[at] * whitened[at]
    surprise, shrink = error / variance, 1 / (variance + math.sqrt(variance))
    for row in range(features):
        gain = row_times(root, row, whitened, features)
        estimate[row] += gain * surprise
        gain *= shrink
        for column in range(features):
            root[row, column] -= gain * whitened[column]


def linear_loop(optimistic=False, sampling=False):
    """Greedy, LinUCB or Thompson sampling, on standard normal contexts with a ridge, noise and alpha of 1."""

    @compiled
    def loop(coef, horizon, rng):
        features = len(coef)
        contexts, spreads = np.empty((LINEAR_ARMS, features)), np.empty((LINEAR_ARMS, features))
        root, estimate, drawn, room = np.eye(features), np.zeros(features), np.empty(features), np.empty(features)
        believed, flat = drawn if sampling else estimate, contexts.ravel()
        means, regret = np.empty(LINEAR_ARMS), 0.0
        for _ in range(horizon):
            for at in range(len(flat)):
                flat[at] = normal(rng)
            if sampling:
                for at in range(features):
                    room[at] = normal(rng)
                for at in range(features):
                    drawn[at] = estimate[at] + row_times(root, at, room, features)
            if optimistic:
                np.dot(contexts, root, spreads)
            chosen, top, best = 0, -1e300, -1e300
            for arm in range(LINEAR_ARMS):
                score = mean = variance = 0.0
                for at in range(features):
                    score += contexts[arm, at] * believed[at]
                    mean += contexts[arm, at] * coef[at]
                    if optimistic:
                        variance += spreads[arm, at] ** 2
                score += math.sqrt(variance)
                best = max(best, mean)
                chosen = arm if score > top else chosen
                top, means[arm] = max(top, score), mean
            earned = means[chosen]
            regret += best - earned
            learn(root, estimate, contexts, word(chosen), earned + normal(rng), room, features)
        return regret

    return loop


linear_greedy, lin_ucb, linear_thompson = linear_loop(), linear_loop(optimistic=True), linear_loop(sampling=True)


@compiled
def regrets(loop, truth, horizon, replications, rng):
    return np.array([loop(truth, horizon, rng) for _ in range(replications)])
