import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optant as op
from optant import rl
from optant.dp.sampled import as_problem
from optant.rl.ascent import advantages, gradient
from optant.rl.parametric import untrained
from optant.rl.rollouts import rollout
from optant.rl.task import Task

both = pytest.mark.parametrize("learn", [rl.reinforce, rl.actor_critic])


def random_model(discount=0.8, horizon=4, level=0, **parts):
    generator = np.random.default_rng(5)
    rewards = generator.normal(level, size=(4, 3))
    rewards[0, rewards[0].argmax()] = -np.inf
    return op.dp.MDP(generator.dirichlet(np.full(4, 0.4), (4, 3)), rewards, discount, horizon, **parts)


def exact_value(model, policy):
    """By backward induction over the policy's chances; without a horizon, for long enough."""
    values, rewards = np.array(model.final), np.where(np.isinf(model.rewards), 0, model.rewards)
    for t in reversed(range(model.horizon or 150)):
        if model.horizon or t == 149:
            chances = policy.probabilities(state=np.arange(4), t=t if model.horizon else 0)
            chances = chances if policy.stochastic else np.eye(3)[chances.argmax(axis=1)]
        values = (chances * (rewards + model.discount * model.transitions @ values)).sum(axis=1)
        values = values if model.done is None else np.where(model.done, model.final, values)
    return model.initial @ values


def optimum(model):
    values = op.solve(model).values
    return model.initial @ (values[0] if model.horizon else values)


def sampled_gradients(problem, policy, traces, episodes=200_000):
    steps, odds, _ = rollout(problem, policy, episodes, problem.horizon, 0, bootstrap=False)
    weights = problem.discount**steps.t
    for trace in traces:
        yield gradient(steps, odds, weights * advantages(steps, weights, problem.discount * trace)[0]) / episodes


def test_the_softmax_gradient_is_that_of_the_exact_value_at_any_trace():
    model = random_model(done=[3], final=[1, -2, 0, 3])
    problem = as_problem(model)
    policy = untrained(Task.of(problem), None, None, None)
    policy.weights[:] = np.random.default_rng(0).normal(size=policy.weights.shape)
    expected = np.zeros_like(policy.weights)
    for index in np.ndindex(expected.shape):
        nudged = policy.weights.copy()
        nudged[index] += 1e-6
        expected[index] = (exact_value(model, policy.replace(weights=nudged)) - exact_value(model, policy)) / 1e-6
    for found in sampled_gradients(problem, policy, [1.0, 0.5, 0.0]):
        np.testing.assert_allclose(found, expected, atol=0.03 * abs(expected).max())


def test_the_gaussian_gradient_has_its_closed_form():
    # With x = 2 (m + s z) and s = exp(w) / 2, the mean reward is -(2 m - 3)² - 4 s².
    problem = op.Problem(decision={"x": op.Real(-np.inf, np.inf)}, cost=lambda x: (x - 3) ** 2, horizon=1)
    policy = untrained(Task.of(problem), None, None, None)
    policy.weights[1:, 0] = 1, np.log(2)
    np.testing.assert_allclose(
        next(sampled_gradients(problem, policy, [1.0])).ravel(), [0, 4, -8], rtol=0.03, atol=1e-9
    )


@both
@pytest.mark.parametrize(
    "model",
    [random_model(), random_model(horizon=None), random_model(1, None, -3, done=[3], final=[0, 0, 0, 30.0])],
    ids=["horizon", "discounted", "until done"],
)
def test_it_comes_close_to_the_optimum(learn, model):
    policy = learn(model, episodes=6000, iterations=20, seed=0)
    best, gap = optimum(model), optimum(model) - exact_value(model, untrained(policy.task, None, None, None))
    assert best - 0.02 * gap < exact_value(model, policy) <= best + 1e-5
    assert policy.curve["episodes"].iloc[-1] == 6000
    assert policy.curve["mean"].iloc[0] < best - 0.7 * gap


def test_actor_critic_runs_the_inventory_within_two_percent_of_the_optimum(inventory):
    problem = inventory.replace(horizon=10)
    policy = rl.actor_critic(problem, episodes=6000, iterations=25, seed=0)
    result = op.compare(problem, {"best": op.solve(problem).policy, "learned": policy}, replications=2000, seed=0)
    assert result["learned"].mean > 0.98 * result["best"].mean


@both
@pytest.mark.parametrize("scale", [1e-9, -1e12])
def test_the_units_and_sign_of_the_payments_change_nothing(learn, scale):
    model = random_model()
    other = op.dp.MDP(model.transitions, model.rewards * scale, 0.8, 4, maximize=scale > 0)
    first, second = (learn(each, episodes=300, iterations=4, seed=1) for each in (model, other))
    np.testing.assert_allclose(first.weights, second.weights, atol=1e-6)
    np.testing.assert_allclose(first.curve["mean"] * scale, second.curve["mean"], rtol=1e-6)


@both
def test_a_gaussian_policy_finds_the_riccati_gain_without_a_range_for_scale(learn):
    line = op.Real(-np.inf, np.inf)
    problem = op.Problem(
        state={"x": line},
        decision={"u": line},
        noise={"w": stats.norm(0, 30)},
        initial={"x": stats.norm(0, 100)},
        transition={"x": lambda x, u, w: x + u + w},
        cost=lambda x, u: x**2 + u**2,
        discount=0.5,
    )
    # P = 1 + P / (2 + P), so P is the root of 2, and the gain is P / (2 + P).
    policy = learn(problem, rl.LinearBasis(2), episodes=20_000, iterations=40, seed=0)
    np.testing.assert_allclose(policy.act(x=[-100, 100]), np.array([100, -100]) * (2**0.5 - 1), rtol=0.08)


def stall():
    return op.Problem(
        state={"cash": op.Real(0, 10)},
        decision={"buy": op.Real(0, 10), "site": op.Choice(["north", "south"])},
        noise={"demand": stats.uniform(0, 10)},
        initial={"cash": stats.uniform(2, 8)},
        transition={"cash": lambda cash: cash},
        reward=lambda buy, demand, site: 5 * np.minimum(buy, demand) - 2 * buy + (site == "south"),
        feasible=lambda buy, cash: buy <= cash,
        horizon=1,
    )


def test_a_gaussian_and_a_softmax_decision_together_stay_feasible():
    policy = rl.reinforce(stall(), episodes=30_000, iterations=30, seed=0)
    decided = policy.act(cash=[3, 9], t=0)
    assert decided["site"].tolist() == ["south", "south"]
    assert decided["buy"] == pytest.approx([3, 6], rel=0.1)
    runs = op.simulate(stall(), policy.replace(stochastic=True), replications=500, seed=0)
    assert runs.mean > 8


def test_the_policy_keeps_drawing_where_no_fixed_decision_would_do():
    # The short corridor of Sutton and Barto's example 13.1, in which the best chance of going right is 2 - root 2.
    corridor = op.Problem(
        state={"at": op.Integer(0, 3)},
        decision={"step": op.Choice([-1, 1])},
        initial={"at": 0},
        transition={"at": lambda at, step: np.maximum(at + np.where(at == 1, -step, step), 0)},
        cost=lambda at: np.ones(len(at)),
        done=lambda at: at == 3,
    )
    policy = rl.reinforce(corridor, state=[], episodes=20_000, iterations=10, steps=80, distance=0.005, seed=0)
    assert policy.stochastic
    assert policy.probabilities()[1] == pytest.approx(2 - 2**0.5, abs=0.04)
    assert op.simulate(corridor, policy, replications=4000, seed=0).mean == pytest.approx(6 + 4 * 2**0.5, rel=0.06)


def skewed_log(model, episodes, banned=None, **how):
    """Low actions are likelier, and one pair may never be tried."""
    chances = np.isfinite(model.rewards) * np.array([4.0, 2, 1])
    if banned:
        chances[banned] = 0
    chances /= chances.sum(axis=1, keepdims=True)
    rule = op.Rule(lambda state, rng: (chances[state].cumsum(axis=1) < rng.random()[:, None]).sum(axis=1))
    log = rl.collect(model, rule, episodes, seed=0, **how)
    return log.assign(probability=chances[log["state"], log["action"]]).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("learn", "horizon", "dropped"),
    [(rl.reinforce, 2, []), (rl.actor_critic, 3, []), (rl.actor_critic, None, ["probability"])],
)
def test_it_learns_from_a_skewed_log(learn, horizon, dropped):
    model = random_model(horizon=horizon)
    policy = learn(skewed_log(model, 2000, steps=3).drop(columns=dropped), problem=model, iterations=30)
    gap = optimum(model) - exact_value(model, untrained(policy.task, None, None, None))
    assert exact_value(model, policy) > optimum(model) - 0.03 * gap
    assert policy.curve["mean"].iloc[-1] == pytest.approx(optimum(model), abs=0.1 * gap)


@both
def test_a_decision_that_the_log_never_shows_at_a_state_is_not_taken(learn):
    model = random_model(horizon=2, level=-50)
    best = op.solve(model).decisions[0, 2]
    policy = learn(skewed_log(model, 500, banned=(2, best)), problem=model, iterations=5)
    assert policy.probabilities(state=2, t=0)[best] == 0


def test_reinforce_stops_before_its_weights_leave_too_few_episodes():
    model = random_model(horizon=12)
    policy = rl.reinforce(skewed_log(model, 300), problem=model)
    assert len(policy.curve) < 100
    assert policy.stochastic


def test_an_unsound_log_is_refused():
    model = random_model(horizon=3)
    log = skewed_log(model, 100)
    for changed, message in [
        (log.drop(columns="probability"), "column 'probability'.*actor_critic needs no"),
        (log.assign(probability=0.0), "holds 0.0 in row"),
        (log[log["t"] != 1], "needs whole episodes"),
        (log[log["episode"] < 10], "10 episodes are too few"),
        (log.assign(state=0), "is not feasible"),
    ]:
        with pytest.raises(ValueError, match=message):
            rl.reinforce(changed, problem=model)
    doses = pd.DataFrame({"dose": [0.1, 0.4], "reward": [1, 2], "done": True})
    with pytest.raises(ValueError, match="cannot train a Gaussian policy for 'dose'"):
        rl.actor_critic(doses, state=[], decision={"dose": op.Real(0, 1)})


def test_bad_settings_are_refused(inventory):
    for settings, message in [
        ({"episodes": 10, "iterations": 6}, "at least 12 episodes"),
        ({"distance": 0}, "distance must be above 0"),
        ({"trace": 2}, "trace must be at most 1"),
        ({"decision": {"order": op.Integer(0, 10**5)}}, "100,001 points"),
        ({"episodes": 10**9}, "too many"),
    ]:
        with pytest.raises(ValueError, match=message):
            rl.actor_critic(inventory, **settings)
    with pytest.raises(ValueError, match="no episode ends"):
        rl.reinforce(inventory.replace(horizon=None))


def test_rewards_that_are_all_zero_leave_the_policy_as_it_was(inventory):
    assert not rl.actor_critic(inventory.replace(reward=lambda: 0, horizon=2), episodes=20, seed=0).weights.any()


def test_a_seed_fixes_the_policy_and_it_survives_pickle():
    policy = rl.reinforce(stall(), episodes=100)
    np.testing.assert_array_equal(rl.reinforce(stall(), episodes=100, seed=policy.seed).weights, policy.weights)
    assert len(policy.plot().axes[0].lines[0].get_ydata()) == 10
    copy = pickle.loads(pickle.dumps(policy))
    np.testing.assert_equal(copy.act(cash=[1, 9], t=0, rng=0), policy.act(cash=[1, 9], t=0, rng=0))


def test_a_saved_policy_decides_alike_once_it_has_its_problem(tmp_path):
    policy = rl.reinforce(stall(), episodes=20, seed=0)
    op.save(policy, tmp_path / "policy")
    loaded = op.load(tmp_path / "policy", problem=stall())
    np.testing.assert_equal(loaded.act(cash=[1, 9], t=0, rng=0), policy.act(cash=[1, 9], t=0, rng=0))
    assert loaded.curve.equals(policy.curve)
    with pytest.raises(ValueError, match=r"load\(path, problem="):
        op.load(tmp_path / "policy").act(cash=1, t=0)
