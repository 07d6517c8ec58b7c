"""Random problems of every structure, against their written-out transition matrices."""

import inspect
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import optant as op


def look_up(table, names):
    def function(**values):
        return table[tuple(np.rint(values[name]).astype(int) for name in names)]

    function.__signature__ = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    )
    return function


def call(function, values):
    return function(**{name: values[name] for name in inspect.signature(function).parameters})


def random_problem(seed):
    """Each function is a random table over a random subset of names. Grids are 0, 1, 2, ..."""
    rng = np.random.default_rng(seed)
    states = {f"s{i}": int(rng.integers(1, 7)) for i in range(rng.integers(1, 4))}
    decisions = {f"a{i}": int(rng.integers(1, 4)) for i in range(rng.integers(1, 3))}
    noise = {f"w{i}": int(rng.integers(2, 4)) for i in range(rng.integers(0, 3))}
    horizon = int(rng.integers(1, 4)) if rng.random() < 0.5 else None
    sizes = states | decisions | noise | ({"t": horizon + 1} if horizon else {})

    def table(names, draw):
        chosen = [name for name in names if rng.random() < 0.45]
        return look_up(np.asarray(draw([sizes[name] for name in chosen])), chosen)

    spaces, transition = {}, {}
    for name, size in states.items():
        kind = rng.choice(["real", "integer", "markov"]) if size > 1 else "integer"
        spaces[name] = op.Real(0, size - 1, size) if kind == "real" else op.Integer(0, size - 1)
        if kind == "markov":
            weights = rng.random((size, size)) * (rng.random((size, size)) < 0.7) + 0.1 * np.eye(size)
            transition[name] = op.Markov(weights / weights.sum(axis=1, keepdims=True))
        elif kind == "real":
            transition[name] = table(sizes, lambda shape, size=size: rng.uniform(0, size - 1, shape))
        else:
            transition[name] = table(sizes, lambda shape, size=size: rng.integers(0, size, shape))

    allowed = rng.random((sizes["s0"], sizes["a0"])) < 0.6
    allowed[np.arange(sizes["s0"]), rng.integers(0, sizes["a0"], sizes["s0"])] = True
    whole = [name for name in states if isinstance(spaces[name], op.Integer)] + ["t"] * bool(horizon)
    return op.Problem(
        state=spaces,
        decision={name: op.Integer(0, size - 1) for name, size in decisions.items()},
        noise={name: np.arange(size).repeat(rng.integers(1, 4, size)) for name, size in noise.items()},
        initial=dict.fromkeys(states, 0),
        transition=transition,
        feasible=look_up(allowed, ["s0", "a0"]) if rng.random() < 0.5 else None,
        done=table(whole, lambda shape: rng.random(shape) < 0.2) if rng.random() < 0.4 else None,
        final=table(whole, lambda shape: rng.normal(size=shape)) if rng.random() < 0.5 else None,
        horizon=horizon,
        discount=1 if horizon and rng.random() < 0.5 else rng.choice([0, 0.5, 0.9, 0.99]),
        **{
            rng.choice(["reward", "cost"]): {
                str(i): table(sizes, lambda shape: rng.normal(size=shape)) for i in range(3)
            }
        },
    )


def points(spaces):
    return [dict(zip(spaces, values, strict=True)) for values in itertools.product(*(s.grid for s in spaces.values()))]


def written_out(problem, t):
    """Rewards (S, A) and chances (S, A, S), by plain loops."""
    states, decisions = points(problem.state), points(problem.decision)
    sign, terms = (1, problem.reward) if problem.reward else (-1, problem.cost)
    rewards, chances = np.zeros((len(states), len(decisions))), np.zeros((len(states), len(decisions), len(states)))
    tallies = [np.bincount(sample) / len(sample) for sample in problem.noise.values()]
    for (i, state), (j, decision) in itertools.product(enumerate(states), enumerate(decisions)):
        for outcome in itertools.product(*(range(len(tally)) for tally in tallies)):
            chance = np.prod([tally[k] for tally, k in zip(tallies, outcome, strict=True)])
            values = state | decision | dict(zip(problem.noise, outcome, strict=True)) | {"t": t}
            rewards[i, j] += chance * sign * sum(call(term, values) for term in terms.values())
            joint = np.ones(1)
            for name, space in problem.state.items():
                move = problem.transition[name]
                if isinstance(move, op.Markov):
                    joint = np.kron(joint, move.matrix[state[name]])
                else:
                    joint = np.kron(joint, np.maximum(1 - np.abs(space.grid - call(move, values)), 0))
            chances[i, j] += chance * joint
        if problem.feasible and not call(problem.feasible, state | decision):
            rewards[i, j] = -np.inf
    return rewards, chances


def brute_force(problem):
    sign = 1 if problem.reward else -1

    def on_states(function, t):
        return np.array([call(function, state | {"t": t}) if function else 0 for state in points(problem.state)])

    def backup(values, t, rewards, chances):
        best = (rewards + problem.discount * chances @ values).max(axis=1)
        return np.where(on_ended[t], sign * on_final[t], best)

    on_ended, on_final = (
        [on_states(f, t) for t in range((problem.horizon or 0) + 1)] for f in (problem.done, problem.final)
    )
    if problem.horizon:
        values = [sign * on_final[-1]]
        for t in reversed(range(problem.horizon)):
            values.insert(0, backup(values[0], t, *written_out(problem, t)))
        return sign * np.array(values)
    values, model = np.zeros(len(on_final[0])), written_out(problem, 0)
    for _ in range(3500 if problem.discount > 0.9 else 350):
        values = backup(values, 0, *model)
    return sign * values


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.sampled_from([1e-2, 1e-8]))
def test_values_are_within_their_bound(seed, tolerance):
    problem = random_problem(seed)
    best = op.solve(problem, tolerance=tolerance)
    exact = brute_force(problem)
    assert np.abs(best.values.ravel() - exact.ravel()).max() <= best.error_bound + 1e-11
    assert best.error_bound <= tolerance * max(1, np.abs(best.values).max())


@given(st.integers(0, 10**6))
def test_the_order_of_variables_does_not_matter(seed):
    problem = random_problem(seed)
    first = op.solve(problem, tolerance=1e-9).values
    second = op.solve(problem.replace(state=dict(reversed(problem.state.items()))), tolerance=1e-9).values
    steps = [0] if problem.horizon else []
    assert second.transpose(*steps, *range(second.ndim - 1, len(steps) - 1, -1)) == pytest.approx(first, abs=1e-6)


@given(st.integers(0, 10**6))
def test_looking_ahead_near_a_grid_point_agrees_with_the_table(seed):
    problem = random_problem(seed).replace(done=None, final=None)
    best = op.solve(problem, tolerance=1e-10)
    states = {name: np.array([point[name] for point in points(problem.state)]) for name in problem.state}
    rewards, chances = written_out(problem, 0)
    sign = 1 if problem.reward else -1
    later = best.values[1] if problem.horizon else best.values
    worth = rewards + problem.discount * chances @ (sign * later.ravel())
    decided = best.policy.lookahead.decide(states, len(worth), 0, later)
    places = np.ravel_multi_index(list(decided.values()), [space.size for space in problem.decision.values()])
    assert worth[np.arange(len(worth)), places] == pytest.approx(worth.max(axis=1), abs=1e-9)


def test_threads_and_simd_levels_give_the_same_bits(at_each_simd_level):
    rng = np.random.default_rng(0)
    problem = op.Problem(
        state={"level": op.Real(0, 1, 61), "price": op.Integer(0, 44), "wind": op.Integer(0, 36)},
        decision={"move": op.Real(-0.1, 0.1, 7)},
        initial={"level": 0, "price": 0, "wind": 0},
        transition={
            "level": lambda level, move: np.clip(level + move, 0, 1),
            "price": op.Markov(rng.dirichlet(np.ones(45), 45)),
            "wind": op.Markov(rng.dirichlet(np.ones(37), 37)),
        },
        reward=lambda level, price, wind, move: (wind / 400 - np.maximum(move, -level)) * price,
        discount=0.9,
    )
    results = [*at_each_simd_level(lambda: op.solve(problem, n_jobs=1)), op.solve(problem, n_jobs=3)]
    for other in results[1:]:
        assert np.array_equal(other.values, results[0].values)
        assert np.array_equal(other.decisions, results[0].decisions)
