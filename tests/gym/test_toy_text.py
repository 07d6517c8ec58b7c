import numpy as np
import pytest

import optant as op

gymnasium = pytest.importorskip("gymnasium")

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))


@pytest.mark.parametrize(
    ("name", "discount", "horizon", "expected"),
    [
        ("FrozenLake-v1", 1, None, 14 / 17),
        ("FrozenLake-v1", 0.99, None, 0.5420259319988024),
        ("FrozenLake-v1", 1, 100, 0.7441902878292697),
        ("FrozenLake8x8-v1", 1, None, 1),
        ("FrozenLake8x8-v1", 0.99, None, 0.4146403617987281),
        ("FrozenLake8x8-v1", 1, 200, 0.9132201502016296),
        ("CliffWalking-v1", 1, None, -13),
        ("CliffWalking-v1", 0.99, None, -12.247897700103202),
        (TAXI, 1, None, 7.93),
        (TAXI, 0.99, None, 6.327464314919367),
        (TAXI, 1, 200, 7.93),
    ],
)
def test_the_value_at_the_start(name, discount, horizon, expected):
    env = gymnasium.make(name)
    values = op.solve(op.gym.to_mdp(env, discount, horizon), tolerance=1e-10).values
    assert values.shape[-1] == env.observation_space.n
    start = (values[0] if horizon else values) @ env.unwrapped.initial_state_distrib
    assert start == pytest.approx(expected, abs=1e-8)


def test_the_policy_earns_its_value_in_the_environment_itself():
    env, best = gymnasium.make(TAXI), op.solve(op.gym.to_mdp(TAXI))
    for seed in range(5):
        (state, _), total, ended = env.reset(seed=seed), 0, False
        promised = best.values[state]
        while not ended:
            state, reward, terminated, truncated, _ = env.step(best.policy.act(state=state))
            total, ended = total + reward, terminated or truncated
        assert total == pytest.approx(promised, abs=1e-4)


def test_the_model_starts_where_the_environment_does():
    runs = op.simulate(op.gym.to_mdp("CliffWalking-v1", horizon=3), lambda state: 0 * state + 1, replications=2, seed=0)
    np.testing.assert_array_equal(runs.total, -300)


def test_an_environment_without_a_true_table_is_refused():
    with pytest.raises(ValueError, match="no table `P`"):
        op.gym.to_mdp("CartPole-v1")
    with pytest.raises(ValueError, match="fickle"):
        op.gym.to_mdp(gymnasium.make(TAXI, fickle_passenger=True))
