"""Q-learning with a constant step, beside the same updates in Python and in Numba. Times are for one update.

optant's time includes reading and checking a DataFrame. The rivals start from arrays, and are compiled beforehand.
"""

import numba
import numpy as np
import pandas as pd

import optant as op
from benchmarks.timing import Timed, race, report
from optant import rl
from optant.rl.basis_learning import UPDATES_A_CALL
from optant.support.seeds import key_for

DISCOUNT, STEP, FREEZE = 0.9, 0.1, 1000


def table_in_python(states, actions, rewards, successors, shape, passes):
    q = [[0.0] * shape[1] for _ in range(shape[0])]
    rows = list(zip(states.tolist(), actions.tolist(), rewards.tolist(), successors.tolist(), strict=True))
    discount, step = DISCOUNT, STEP
    for _ in range(passes):
        for state, action, reward, successor in rows:
            row = q[state]
            row[action] += step * (reward + discount * max(q[successor]) - row[action])
    return np.array(q)


@numba.njit(fastmath=True)
def table_in_numba(states, actions, rewards, successors, shape, passes):
    q = np.zeros(shape)
    for _ in range(passes):
        for at in range(len(states)):
            row = q[successors[at]]
            best = row[0]
            for action in range(1, shape[1]):
                best = max(best, row[action])
            state, action = states[at], actions[at]
            q[state, action] += STEP * (rewards[at] + DISCOUNT * best - q[state, action])
    return q


def bumps(x, points):
    heights = 0.4 ** ((x[:, None] * (points - 1) - np.arange(points)) ** 2)
    return heights / heights.sum(axis=1, keepdims=True)


def radial_in_python(here, taken, rewards, there, candidates, order):
    """Q(s, a) = taken(a) weights here(s), and the frozen weights are multiplied out for each candidate decision."""
    weights = np.zeros((taken.shape[1], here.shape[1]))
    frozen = candidates @ weights
    for count, row in enumerate(order.tolist(), 1):
        error = rewards[row] + DISCOUNT * (frozen @ there[row]).max() - taken[row] @ weights @ here[row]
        weights += (STEP * error * taken[row])[:, None] * here[row]
        if count % FREEZE == 0:
            frozen = candidates @ weights
    return weights


@numba.njit(fastmath=True)
def radial_in_numba(here, taken, rewards, there, candidates, order):
    """As in Python, with the frozen values laid out so that the loop over decisions is vectorised."""
    weights = np.zeros((taken.shape[1], here.shape[1]))
    frozen, values = np.zeros((here.shape[1], len(candidates))), np.empty(len(candidates))
    for count, row in enumerate(order, 1):
        values[:] = 0
        for b in range(here.shape[1]):
            feature = there[row, b]
            for a in range(len(values)):
                values[a] += feature * frozen[b, a]
        best = values[0]
        for a in range(1, len(values)):
            best = max(best, values[a])
        error = rewards[row] + DISCOUNT * best
        for c in range(taken.shape[1]):
            for b in range(here.shape[1]):
                error -= taken[row, c] * weights[c, b] * here[row, b]
        for c in range(taken.shape[1]):
            amount = STEP * error * taken[row, c]
            for b in range(here.shape[1]):
                weights[c, b] += amount * here[row, b]
        if count % FREEZE == 0:
            frozen = weights.T @ candidates.T
    return weights


@numba.njit(fastmath=True)
def discrete_in_numba(here, actions, rewards, there, count_of_actions, order):
    """Each decision has its own weights."""
    weights = np.zeros((count_of_actions, here.shape[1]))
    frozen = weights.copy()
    for count, row in enumerate(order, 1):
        best = -1e300
        for a in range(count_of_actions):
            value = 0.0
            for b in range(here.shape[1]):
                value += frozen[a, b] * there[row, b]
            best = max(best, value)
        own, error = weights[actions[row]], rewards[row] + DISCOUNT * best
        for b in range(here.shape[1]):
            error -= own[b] * here[row, b]
        for b in range(here.shape[1]):
            own[b] += STEP * error * here[row, b]
        if count % FREEZE == 0:
            frozen[:] = weights
    return weights


def discrete_in_python(here, actions, rewards, there, count_of_actions, order):
    weights = np.zeros((count_of_actions, here.shape[1]))
    frozen = weights.copy()
    for count, row in enumerate(order.tolist(), 1):
        own, features = weights[actions[row]], here[row]
        own += STEP * (rewards[row] + DISCOUNT * (frozen @ there[row]).max() - own @ features) * features
        if count % FREEZE == 0:
            frozen = weights.copy()
    return weights


def contest(workload, log, how, passes, learn, in_numba, in_python):
    """Each contender takes a count of passes and returns Q-values. Python is too slow for them all."""
    rows, experience = len(log), rl.Experience(log, **how)

    def ours(passes):
        return learn(rl.Experience(log, **how), passes)

    few = max(100_000 // rows, 1)
    np.testing.assert_allclose(in_numba(few), ours(few), atol=1e-9)
    mine, read, compiled, plain = race(
        lambda: ours(passes),
        lambda: learn(experience, passes),
        lambda: in_numba(passes),
        lambda: in_python(few),
        rounds=3,
    )
    np.testing.assert_allclose(compiled.answer, mine.answer, atol=1e-9)
    np.testing.assert_allclose(plain.answer, ours(few), atol=1e-9)
    each = Timed(mine.seconds / (rows * passes))
    note = f"{rows:,} rows, {passes:,} passes; {compiled.seconds / read.seconds:.2f}x once the log is read"
    report(workload, each, Timed(compiled.seconds / (rows * passes)), "Numba", note)
    report(workload, each, Timed(plain.seconds / (rows * few)), "Python")


def tabular(shape, rows, passes):
    rng = np.random.default_rng(0)
    pairs = rng.permutation(rows) % (shape[0] * shape[1])
    arrays = (*np.divmod(pairs, shape[1]), rng.random(rows), rng.integers(shape[0], size=rows))
    log = pd.DataFrame(dict(zip(["s", "a", "reward", "next_s"], arrays, strict=True)))
    contest(
        f"table, {shape[0]:,} x {shape[1]}",
        log,
        {"state": "s", "decision": "a", "discount": DISCOUNT},
        passes,
        lambda experience, passes: rl.q_learning(experience, step=STEP, passes=passes).table,
        lambda passes: table_in_numba(*arrays, shape, passes),
        lambda passes: table_in_python(*arrays, shape, passes),
    )


def radial(dimensions, points, decisions, continuous, rows, passes):
    rng = np.random.default_rng(0)
    names = [f"x{axis}" for axis in range(dimensions)]
    columns = {prefix + name: rng.random(rows) for prefix in ("", "next_") for name in names}
    taken = rng.random(rows) if continuous else rng.integers(decisions, size=rows)
    rewards = np.sin(3 * columns["x0"] + taken) + rng.normal(0, 0.1, rows)
    log = pd.DataFrame(columns | {"a": taken, "reward": rewards})
    how = {
        "state": dict.fromkeys(names, op.Real(0, 1)),
        "decision": {"a": op.Real(0, 1, points=decisions) if continuous else op.Integer(0, decisions - 1)},
        "discount": DISCOUNT,
    }

    def learn(experience, passes):
        return rl.q_learning(
            experience, rl.RadialBasis(points), step=STEP, passes=passes, freeze=FREEZE, seed=0
        ).weights[0]

    def features(prefix):
        products = bumps(columns[prefix + names[0]], points)
        for name in names[1:]:
            products = (products[:, :, None] * bumps(columns[prefix + name], points)[:, None]).reshape(rows, -1)
        return products

    def rival(loop):
        def run(passes):
            draws, updates = np.random.default_rng(key_for(0, "transitions")), rows * passes
            sizes = np.diff([*range(0, updates, UPDATES_A_CALL), updates])
            order = np.concatenate([draws.integers(rows, size=size) for size in sizes])
            if not continuous:
                return loop(features(""), taken, rewards, features("next_"), decisions, order)
            candidates = bumps(np.linspace(0, 1, decisions), points)
            return loop(features(""), bumps(taken, points), rewards, features("next_"), candidates, order)

        return run

    loops = (radial_in_numba, radial_in_python) if continuous else (discrete_in_numba, discrete_in_python)
    shape = " x ".join([str(points)] * (dimensions + continuous))
    contest(f"radial {shape}, {decisions} decisions", log, how, passes, learn, *map(rival, loops))


if __name__ == "__main__":
    tabular((48, 4), 10_000, 3000)
    tabular((1000, 4), 100_000, 300)
    tabular((1000, 20), 100_000, 300)
    tabular((100_000, 4), 1_000_000, 30)
    radial(1, 8, 32, True, 12_000, 200)
    radial(2, 8, 3, False, 20_000, 100)
    radial(3, 5, 8, False, 50_000, 20)
