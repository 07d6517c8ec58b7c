"""Q-learning on a basis, against the algorithm on dense features, closed forms and `solve`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optant as op
from optant import rl
from optant._core import support
from optant.support.seeds import key_for

UNIT = op.Real(0, 1)


def random_log(rows, continuous):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({name + axis: rng.random(rows) for name in ("", "next_") for axis in "xyz"})
    log["meal"], log["next_meal"] = rng.choice(["am", "pm"], (2, rows))
    log["a"] = rng.random(rows) if continuous else rng.integers(3, size=rows)
    return log.assign(reward=np.sin(3 * log.x + log.a) + rng.normal(0, 0.1, rows), done=rng.random(rows) < 0.1)


def regulator(**changes):
    settings = {
        "state": {"x": op.Real(-3, 3, points=61)},
        "decision": {"u": op.Real(-2, 2, points=17)},
        "noise": {"w": stats.norm(0, 0.3)},
        "initial": {"x": stats.uniform(-3, 6)},
        "transition": {"x": lambda x, u, w: np.clip(x + u + w, -3, 3)},
        "cost": lambda x, u: x * x + u * u,
        "discount": 0.8,
    }
    return op.Problem(**settings | changes)


@pytest.mark.parametrize(
    ("basis", "names", "continuous"),
    [
        (rl.RadialBasis(8, normalize=False), ["meal", "x"], True),
        (rl.RadialBasis(3), ["x", "y"], True),
        (rl.RadialBasis({"x": 2, "y": 3, "z": 2}), ["x", "y", "z"], True),
        (rl.RadialBasis({"x": 2, "y": 3, "z": 2}), ["x", "meal", "y", "z"], False),
        (rl.RadialBasis(11), ["x"], False),
        (rl.LinearBasis(2), ["x", "y", "meal"], False),
        (rl.LinearBasis(features=lambda x, y: [1, x * y]), ["x", "y"], False),
    ],
)
def test_a_constant_step_follows_the_algorithm(basis, names, continuous):
    log = random_log(6000, continuous)
    state = {name: op.Choice(["am", "pm"]) if name == "meal" else UNIT for name in names}
    decision = {"a": op.Real(0, 1, points=5) if continuous else op.Integer(0, 2)}
    here, there = (basis.over(state)({n: log[p + n].to_numpy() for n in names}) for p in ("", "next_"))
    taken, candidates = np.eye(3)[log.a.astype(int)], np.eye(3)
    if continuous:
        points = basis.points if isinstance(basis.points, int) else 8
        bumps = rl.RadialBasis(points, normalize=basis.normalize).over(decision)
        taken, candidates = bumps({"a": log.a.to_numpy()}), bumps({"a": np.linspace(0, 1, 5)})

    weights = np.zeros((taken.shape[1], here.shape[1]))
    frozen, rewards, done = weights.copy(), log.reward.to_numpy(), log.done.to_numpy()
    for k, row in enumerate(np.random.default_rng(key_for(7, "transitions")).integers(6000, size=6000), 1):
        target = rewards[row] + (0 if done[row] else 0.75 * (candidates @ frozen @ there[row]).max())
        weights += 0.1 * np.outer(taken[row], here[row]) * (target - taken[row] @ weights @ here[row])
        if k % 70 == 0:
            frozen = weights.copy()

    how = {"state": state, "decision": decision, "discount": 0.75, "step": 0.1, "passes": 1, "freeze": 70, "seed": 7}
    learned = rl.q_learning(log, basis, **how).q_values(**{name: log[name].to_numpy()[:50] for name in names})
    np.testing.assert_allclose(learned, here[:50] @ weights.T @ candidates.T, atol=1e-10)


@pytest.mark.parametrize("discount", [0.5, 0.999])
@pytest.mark.parametrize("basis", [rl.LinearBasis(1), rl.LinearBasis(features=lambda x: [1e-6, 1e6 * x, x])])
def test_values_in_the_span_are_found_exactly(basis, discount):
    x = np.linspace(0, 1, 40)
    log = pd.DataFrame({"x": x, "a": 0, "reward": 1 + x, "next_x": x / 2})
    learned = rl.q_learning(log, basis, state="x", decision="a", discount=discount)
    assert learned.q_values(x=x)[:, 0] == pytest.approx(1 / (1 - discount) + x / (1 - discount / 2), rel=1e-5)


@pytest.mark.parametrize(
    ("basis", "changes"),
    [
        (rl.RadialBasis(), {}),
        (rl.LinearBasis(), {}),
        (rl.RadialBasis(), {"horizon": 3, "discount": 1, "feasible": lambda x, u: np.abs(x + u) <= 2.5}),
    ],
)
def test_a_problem_is_learned_close_to_its_optimum(basis, changes):
    problem = regulator(**changes)
    learned = rl.q_learning(problem, basis, episodes=4000 if changes else 150, seed=0)
    result = op.compare(problem, {"best": op.solve(problem).policy, "learned": learned}, replications=300, seed=1)
    assert result["learned"].mean < 1.08 * result["best"].mean


@pytest.mark.parametrize("basis", [rl.RadialBasis(), rl.LinearBasis(1)])
@pytest.mark.parametrize("how", [{}, {"step": 0.05, "seed": 0}])
def test_a_dose_is_never_taken_far_from_its_data(basis, how):
    rng = np.random.default_rng(0)
    level = rng.random(3000)
    dose = np.where(level > 0.6, rng.choice([0.0, 1.0], 3000), 0.0)
    log = pd.DataFrame({"level": level, "dose": dose, "reward": dose - 2, "next_level": rng.random(3000)})
    learned = rl.q_learning(log, basis, state="level", decision={"dose": op.Real(0, 2, points=3)}, discount=0.5, **how)
    assert learned.act(level=np.array([0.1, 0.4, 0.8])).tolist() == [0, 0, 1]
    assert np.isnan(learned.q_values(level=3.0)).all()
    # The best that is known earns -2 below the level 0.6 and -1 above it, so about -1.6 a step.
    assert learned.q_values(level=0.1)[0] == pytest.approx(-2 - 1.6, abs=0.2)


@pytest.mark.parametrize("how", [{}, {"step": 0.05, "freeze": 50, "seed": 0}])
def test_divergence_raises(how):
    # Tsitsiklis and Van Roy's (1996) two states, on which the fit multiplies the weight by 6/5 of the discount.
    log = pd.DataFrame({"x": [1.0, 2.0], "a": 0, "reward": [1.0, 0.0], "next_x": [2.0, 2.0]})
    with pytest.raises(ValueError, match=r"diverge|do not settle"):
        rl.q_learning(log, rl.LinearBasis(features=lambda x: x), state="x", decision="a", discount=0.95, **how)


def test_too_large_a_step_raises():
    with pytest.raises(ValueError, match="step=40 may be too large"):
        rl.q_learning(random_log(500, False), rl.RadialBasis(), state="x", decision="a", discount=0, step=40, seed=0)


def test_a_radial_fit_is_smoothed_until_it_settles():
    # Every state leads to where least squares overshoots a jump in the values.
    x = np.linspace(0, 1, 2000)
    log = pd.DataFrame({"x": x, "a": 0, "reward": 1.0, "next_x": 0.58, "done": x < 0.43})
    learned = rl.q_learning(log, rl.RadialBasis(), state="x", decision="a", discount=0.99)
    assert learned.smoothing > 0
    assert 1 < learned.q_values(x=0.9)[0] < 300


def test_threads_simd_and_saving_leave_the_result_alone():
    log, how = random_log(20_000, False), {"state": ["x", "y"], "decision": "a", "discount": 0.5}
    first = rl.q_learning(log, rl.RadialBasis(5), **how, n_jobs=1)
    try:
        for level in support.simd_levels():
            support.use_simd_level(level)
            np.testing.assert_array_equal(rl.q_learning(log, rl.RadialBasis(5), **how, n_jobs=3).weights, first.weights)
    finally:
        support.use_simd_level(support.simd_levels()[-1])
    restored = type(first).from_saved(first.saved_state())
    np.testing.assert_array_equal(restored.q_values(x=0.3, y=0.6), first.q_values(x=0.3, y=0.6))
