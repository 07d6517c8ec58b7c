"""The total until done and the long-run average, against closed forms and published values."""

import numpy as np
import pytest
from scipy import sparse, stats

import optant as op
from optant.dp import equations
from optant.dp.chains import followed
from optant.dp.mdp import MDP
from optant.dp.stationary import expected_visits, stationary
from optant.problems.storage import Storage

each_method = pytest.mark.parametrize("method", [None, "value_iteration", "modified_policy_iteration"])
NO = -np.inf


def model(successors, chances, rewards, **settings):
    """successors[s, a, k] happens with chances[s, a, k]."""
    successors = np.asarray(successors)
    states, actions, width = successors.shape
    entries = np.broadcast_to(chances, successors.shape).ravel() * 1.0
    rows = np.repeat(np.arange(states * actions), width)
    transitions = sparse.csr_array((entries, (rows, successors.ravel())), shape=(states * actions, states))
    return MDP(transitions, np.broadcast_to(rewards, (states, actions)), **settings)


def certain(successors, rewards, **settings):
    return model(np.asarray(successors)[..., None], 1, rewards, **settings)


def grid_moves(side):
    row, column = np.divmod(np.arange(side * side)[:, None], side)
    down, right = np.array([[0, 1, 0, -1], [-1, 0, 1, 0]])
    return np.clip(row + down, 0, side - 1) * side + np.clip(column + right, 0, side - 1)


def lake(cells):
    cells = np.array(list(cells))
    moves = grid_moves(round(len(cells) ** 0.5))
    slipping = np.stack([np.roll(moves, turn, axis=1) for turn in (-1, 0, 1)], axis=-1)
    return model(slipping, 1 / 3, 0, done=np.isin(cells, ["H", "G"]), final=1.0 * (cells == "G"), initial=0)


def assert_within_bound(solution, expected):
    found = solution.values if solution.gains is None else solution.gains
    assert np.all(np.abs(found - expected) <= solution.error_bound + np.spacing(np.abs(expected)))


@each_method
@pytest.mark.parametrize(
    ("cells", "chance"),
    [("SFFFFHFHFFFHHFFG", 14 / 17), ("SFFFFFFFFFFFFFFFFFFHFFFFFFFFFHFFFFFHFFFFFHHFFFHFFHFFHFHFFFFHFFFG", 1)],
)
def test_the_frozen_lake_is_crossed_though_its_top_row_can_loop(cells, chance, method):
    mdp = lake(cells)
    solution = op.solve(mdp, 1e-10, method=method)
    assert abs(solution.values[0] - chance) <= solution.error_bound
    chain = followed(mdp, solution.choices).toarray()
    chain[-1, -1] = 1
    assert np.linalg.matrix_power(chain, 2**17)[0, -1] == pytest.approx(chance, abs=1e-9)


def test_a_lake_on_which_tied_policies_linger_almost_for_ever():
    cells = np.where(np.random.default_rng(0).random(900) < 0.1, "H", "F")
    mdp = lake(["S", *cells[1:-1], "G"])
    values = mdp.final
    for _ in range(10_000):
        values = np.where(mdp.done, mdp.final, (mdp.sparse @ values).reshape(-1, 4).max(axis=1))
    assert op.solve(mdp, 1e-8).values == pytest.approx(values, abs=1e-8)


def test_a_self_loop_that_ties_with_the_way_to_the_goal_is_not_taken():
    solution = op.solve(certain([[0, 1], [1, 2], [2, 2]], [[0, 0], [0, 5], [0, 0]]))
    assert solution.values.tolist() == [5, 5, 0]
    assert solution.choices.tolist() == [1, 1, -1]


def test_all_rewards_zero():
    solution = op.solve(certain([[0, 1], [0, 2], [2, 2]], 0, done=[2]))
    assert solution.values.tolist() == [0, 0, 0]
    assert solution.choices.tolist() == [1, 1, -1]
    assert op.solve(certain([[1], [0]], 0)).gain == 0


def test_a_free_loop_does_not_dodge_the_cost_of_finishing():
    assert op.solve(certain([[0, 1], [1, 1]], [[0, 3], [0, 0]], maximize=False)).values[0] == 3


@each_method
def test_rewards_that_cancel_round_a_loop(method):
    rewards = [[0.1, -1], [0.2, -1], [-0.3, 2], [0, 0]]
    solution = op.solve(certain([[1, 3], [2, 3], [0, 3], [3, 3]], rewards), method=method)
    assert_within_bound(solution, [2.3, 2.2, 2, 0])
    assert solution.choices.tolist() == [0, 0, 1, -1]


@each_method
@pytest.mark.parametrize("back", [0, -0.999999])
@pytest.mark.parametrize("way_out", [0, NO])
def test_a_loop_that_pays_raises_only_if_it_can_be_reached(back, way_out, method):
    successors, rewards = (
        [[1, 3], [2, 3], [1, 3], [3, 3], [3, 3]],
        [[0, 0], [1, way_out], [back, way_out], [0, 0], [4, 5]],
    )
    with pytest.raises(ValueError, match=r"unbounded: a loop through state 1"):
        op.solve(certain(successors, rewards, initial=0), method=method)
    solution = op.solve(certain(successors, rewards, initial=4), method=method)
    np.testing.assert_array_equal(solution.values, [np.nan, np.nan, np.nan, 0, 5])


def test_a_trap_is_avoided_and_raises_only_if_it_cannot_be():
    successors = [[[1, 2], [2, 2]], [[1, 1], [1, 1]], [[2, 2], [2, 2]]]
    solution = op.solve(model(successors, 0.5, [[-1, -50], [-1, -1], [0, 0]], initial=0))
    np.testing.assert_array_equal(solution.values, [-50, np.nan, 0])
    with pytest.raises(ValueError, match="no policy is sure to reach `done` from state 0"):
        op.solve(model(successors, 0.5, [[-1, NO], [-1, -1], [0, 0]], initial=0))


def test_a_state_where_nothing_more_can_happen_is_worth_nothing():
    solution = op.solve(model([[[1, 2]], [[1, 1]], [[2, 2]]], 0.5, 0, done=[2], final=[0, 0, 8]))
    assert solution.values.tolist() == [4, 0, 8]


def test_an_error_names_the_state_of_a_problem():
    problem = op.Problem(
        state={"place": op.Integer(3, 5)},
        decision={"step": op.Integer(0, 1)},
        initial={"place": 3},
        transition={"place": lambda place, step: np.minimum(place + step, 5)},
        reward=lambda place: 1.0 * (place == 4),
        done=lambda place: place == 5,
    )
    with pytest.raises(ValueError, match="a loop through the state place=4"):
        op.solve(problem)


@pytest.mark.parametrize("cost", [1e-3, 1e6])
def test_shortest_paths_on_a_grid(cost):
    solution = op.solve(certain(grid_moves(60), cost, done=[0], maximize=False))
    assert_within_bound(solution, cost * np.add(*np.divmod(np.arange(3600), 60)))


@each_method
def test_a_slow_walk_lasts_as_long_as_theory_says(method):
    places = np.arange(1001)
    solution = op.solve(model(np.clip(places[:, None, None] + [-1, 1], 0, 1000), 0.5, 1, done=[0, 1000]), method=method)
    assert_within_bound(solution, places * (1000 - places))


def test_an_end_rarer_than_rounding_can_show_in_the_other_chance():
    assert_within_bound(op.solve(model([[[0, 1]], [[1, 1]]], [1, 2.0**-60], 1, done=[1])), [2.0**60, 0])


@pytest.mark.parametrize(("win", "expected"), [(0.5, [0.25, 0.5, 0.75]), (0.4, [0.16, 0.4, 0.64])])
def test_a_gambler_who_may_bet_nothing(win, expected):
    wealth, stake = np.arange(101)[:, None], np.arange(51)
    successors = np.clip(np.stack([wealth + stake, wealth - stake], axis=-1), 0, 100)
    allowed = np.where(stake <= np.minimum(wealth, 100 - wealth), 0, NO)
    solution = op.solve(model(successors, [win, 1 - win], allowed, done=[0, 100], final=1.0 * (wealth[:, 0] == 100)))
    assert solution.values[[25, 50, 75]] == pytest.approx(expected, abs=1e-13)
    assert (solution.choices[1:-1] > 0).all()


def test_a_tolerance_below_rounding_raises():
    with pytest.raises(ValueError, match="rounding allows a tolerance of about"):
        op.solve(lake("SFFFFHFHFFFHHFFG"), 1e-20)
    with pytest.raises(ValueError, match="rounding allows a tolerance of about"):
        op.solve(certain([[1], [0]], [[0.1], [0.7]]), 1e-20)


@each_method
def test_a_periodic_chain_with_a_transient_start(method):
    solution = op.solve(certain([[1], [2], [3], [1]], [[10], [1e6], [0], [2]]), method=method)
    gain = (1e6 + 2) / 3
    assert_within_bound(solution, gain)
    bias = np.array([10 - gain, 0, gain - 1e6, 2 - gain])
    assert solution.values == pytest.approx(bias - bias[1:].mean())


@each_method
def test_each_state_heads_for_the_best_class_that_it_can_reach(method):
    successors = [[[1, 1], [2, 3]], [[1, 1], [1, 1]], [[2, 2], [2, 2]], [[3, 3], [3, 3]], [[4, 4], [0, 0]]]
    solution = op.solve(model(successors, 0.5, [[100, 0], [2, 1], [1, 1], [4, 5], [2.5, -9]]), method=method)
    assert_within_bound(solution, [3, 2, 1, 5, 3])
    assert solution.choices.tolist() == [1, 0, 0, 1, 1]
    assert solution.values == pytest.approx([-3, 0, 0, 0, -15])


def test_of_two_ways_to_one_gain_the_richer_is_taken():
    solution = op.solve(certain([[2, 1], [2, 2], [2, 2]], [[0, 1], [7, 9], [1, 1]]))
    assert solution.choices[:2].tolist() == [1, 1]
    assert solution.values == pytest.approx([8, 8, 0])


@each_method
def test_a_slowly_mixing_walk(method):
    places = np.arange(2000)
    walk = model(np.clip(places[:, None, None] + [-1, 1], 0, 1999), 0.5, places[:, None] - 999.0)
    assert_within_bound(op.solve(walk, method=method), 0.5)


def test_a_queue_whose_poor_policies_take_for_ever_to_empty():
    length, service, price = np.arange(1500), np.array([0.2, 0.4, 0.6]), np.array([0, 4, 12])
    successors = np.clip(length[:, None, None] + np.tile([1, -1, 0], (3, 1)), 0, 1499)
    chances = np.column_stack([np.full(3, 0.35), service, 0.65 - service])
    solution = op.solve(model(successors, chances, length[:, None] + price, maximize=False))

    def cost(medium, fast):
        speed = (length >= medium) * 1 + (length >= fast)
        weights = np.cumprod(np.append(1, 0.35 / service[speed[1:]]))
        return weights @ (length + price[speed]) / weights.sum()

    assert solution.gain == pytest.approx(
        min(cost(low, high) for low in range(12) for high in range(low, 12)), abs=1e-9
    )


def test_a_large_random_model_agrees_with_plain_backups():
    rng = np.random.default_rng(0)
    mdp = model(rng.integers(3000, size=(3000, 3, 4)), 0.25, rng.random((3000, 3)))
    values = np.zeros(3000)
    for _ in range(100):
        last, values = values, (mdp.rewards + (mdp.sparse @ values).reshape(-1, 3)).max(axis=1)
    solution = op.solve(mdp)
    assert solution.gain == pytest.approx((values - last).mean(), abs=1e-11)
    assert solution.values == pytest.approx(values - solution.stationary @ values, abs=1e-9)


@pytest.mark.parametrize(
    ("mean", "low", "high", "cost"), [(10, 6, 40, 35.021555), (21, 15, 65, 50.40602), (64, 55, 74, 78.402321)]
)
def test_zheng_and_federgruen(mean, low, high, cost):
    solution = op.solve(inventory(mean))
    assert solution.gain == pytest.approx(cost, abs=2e-6)
    stock = np.arange(-100, 151)
    assert (solution.decisions == np.where(stock <= low, high, np.maximum(stock, 0)))[stock <= high].all()


def test_production_with_storage_costs_about_65_a_day():
    storage = Storage(discount=1, demand_points=18, storage_points=11)
    gain = op.solve(storage).gain
    assert gain == pytest.approx(op.solve(storage, noise_points=1000).gain, rel=0.02)
    assert gain == pytest.approx(65, abs=1)


def inventory(mean):
    return op.Problem(
        state={"stock": op.Integer(-100, 150)},
        decision={"level": op.Integer(0, 150)},
        noise={"demand": stats.poisson(mean)},
        initial={"stock": 0},
        transition={"stock": lambda level, demand: np.maximum(level - demand, -100)},
        feasible=lambda stock, level: level >= stock,
        cost={
            "order": lambda stock, level: 64.0 * (level > stock),
            "stock": lambda level, demand: np.maximum(level - demand, 9 * (demand - level)),
        },
    )


def test_long_run_shares_of_a_periodic_chain_with_two_classes():
    chain = [[0.5, 0.125, 0, 0.375, 0], [0, 0, 1, 0, 0], [0, 1, 0, 0, 0], [0, 0, 0, 0.9, 0.1], [0, 0, 0, 0.2, 0.8]]
    chain = sparse.csr_array(chain)
    assert stationary(chain, [1, 0, 0, 0, 0]) == pytest.approx([0, 0.125, 0.125, 0.5, 0.25])
    assert stationary(chain, [0, 1, 0, 0, 0]) == pytest.approx([0, 0.5, 0.5, 0, 0])


def test_long_run_shares_far_from_the_start():
    rising = model(np.clip(np.arange(5000)[:, None, None] + [-1, 1], 0, 4999), [0.25, 0.75], 1).sparse
    shares = stationary(rising, np.arange(5000) == 0)
    assert shares == pytest.approx(2 / 3 * np.exp(-np.log(3) * np.minimum(np.arange(5000), 99))[::-1], abs=1e-12)


def test_expected_visits():
    chain = sparse.csr_array([[0.5, 0.25, 0, 0], [0, 0, 0, 0], [0, 0, 0.5, 0.5], [0, 0, 0, 1]])
    assert expected_visits(chain, [1, 0, 0, 0]) == pytest.approx([2, 0.5, 0, 0])
    assert expected_visits(chain, [0, 0, 1, 0]) == pytest.approx([0, 0, 2, np.inf])


def test_a_chain_that_all_but_falls_apart_is_refused():
    places = np.arange(400)[:, None, None]
    wells = model(np.clip(places + np.array([-1, 1]), 0, 399), np.where(places < 200, [0.75, 0.25], [0.25, 0.75]), 1)
    with pytest.raises(ValueError, match="too many steps to mix"):
        stationary(wells.sparse, np.arange(400) == 0)


def test_a_bias_beyond_reach_is_not_invented():
    places = np.arange(60)[:, None, None]
    solution = op.solve(
        model(np.clip(places + np.array([-1, 1]), 0, 59) * (places > 0), [0.25, 0.75], 1 + places[:, 0])
    )
    assert_within_bound(solution, 1)
    assert np.isnan(solution.values[1:]).all()


@pytest.mark.parametrize("done", [[1599], []], ids=["until done", "average"])
def test_a_large_model_starts_from_a_good_guess(done, monkeypatch):
    slipping = np.stack([np.roll(grid_moves(40), turn, axis=1) for turn in (-1, 0, 1)], axis=-1)
    mdp = model(slipping, [0.1, 0.8, 0.1], -np.random.default_rng(0).random((1600, 4)), done=done)
    factored, calls = equations._factored, []
    monkeypatch.setattr(equations, "_factored", lambda *given, **named: calls.append(1) or factored(*given, **named))
    best = op.solve(mdp)
    guessed = len(calls)
    op.solve(mdp, method="policy_iteration")
    assert 2 * guessed <= len(calls) - guessed
    backed_up = (mdp.rewards + (mdp.sparse @ best.values).reshape(-1, 4)).max(axis=1) - (best.gain or 0)
    assert backed_up[:-1] == pytest.approx(best.values[:-1], abs=1e-9)
