"""The exact values of policies with gaps, and of tables."""

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.dp import MDP, evaluate

ENDINGS = [{"discount": 0.9}, {"horizon": 6}, {}]


def walk(**parts):
    """From 0, only the even places up to 4 can be reached."""
    usual = {
        "state": {"x": op.Integer(0, 7)},
        "decision": {"jump": op.Integer(1, 3)},
        "noise": {"back": stats.bernoulli(0.5)},
        "initial": {"x": 0},
        "transition": {"x": lambda x, jump, back: np.where(back, 0, 2 * ((x + jump) % 3))},
        "reward": lambda x, jump: x - 0.5 * jump,
    }
    return op.Problem(**usual | parts)


@pytest.mark.parametrize("ending", ENDINGS[:2])
def test_a_learned_policy_needs_no_decision_where_it_never_comes(ending):
    problem = walk(**ending)
    learned = op.rl.q_learning(problem, episodes=300, seed=0)
    with pytest.raises(ValueError, match="known value"):
        learned.act(x=1, t=0)
    whole = evaluate(problem, learned.otherwise(1), 1e-10)
    for model in (problem, problem.to_mdp()):
        found = evaluate(model, learned, 1e-10)
        assert found.initial_value == pytest.approx(whole.initial_value)
        assert np.isnan(found.value(x=1))
    with pytest.raises(ValueError, match=r"(?s)x=1.*otherwise"):
        evaluate(problem.replace(initial={"x": 1}), learned)


@pytest.mark.parametrize("ending", ENDINGS)
def test_nor_does_a_solved_one(ending):
    faulty = walk(**ending, feasible=lambda x: x != 7)
    for best in (op.solve(faulty), op.solve(faulty.to_mdp())):
        found = evaluate(walk(**ending), best.policy)
        assert found.initial_value == pytest.approx(best.initial_value, rel=1e-5)
        assert np.isnan(found.value(x=7))


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_table_holds_decisions_and_not_their_places(ending):
    problem = walk(**ending)
    for model in (problem, problem.to_mdp()):
        assert evaluate(model, [1] * 8).values == pytest.approx(evaluate(problem, lambda: 1).values, abs=1e-4)


@pytest.mark.parametrize("ending", [*ENDINGS, {"discount": 0.9, "done": lambda x: x == 4}])
def test_the_optimal_decisions_have_the_optimal_value(ending):
    problem = walk(
        decision={"jump": op.Integer(1, 3), "shoes": op.Choice(["old", "new"])},
        reward=lambda x, jump, shoes: x - jump * np.where(shoes == "old", 0.5, 0.1) - (shoes == "new"),
        feasible=lambda x: x != 7,
        **ending,
    )
    best = op.solve(problem)
    for model in (problem, problem.to_mdp()):
        assert evaluate(model, best.decisions).initial_value == pytest.approx(best.initial_value, rel=1e-5)
    with pytest.raises(TypeError, match="pass its"):
        evaluate(problem, best)


@pytest.mark.parametrize("ending", [{"discount": 0.9}, {"horizon": 20}, {}])
@pytest.mark.parametrize("table", [[3] * 8, [[0.5, 0, 0.5]] * 8], ids=["decisions", "chances"])
def test_a_table_that_leaves_the_grid_raises(ending, table):
    problem = walk(transition={"x": lambda x, jump: x + jump - 1}, reward=lambda x: -x, **ending)
    assert evaluate(problem, [[1.0, 0, 0]] * 8).initial_value == pytest.approx(0, abs=1e-6)
    with pytest.raises(ValueError, match="'x' leaves its grid"):
        evaluate(problem, table)


def test_a_state_named_t_is_the_step_here_too():
    spaces = {"t": op.Integer(0, 1), "x": op.Integer(0, 0)}
    mdp = MDP(np.eye(3)[[[1, 1], [2, 2], [2, 2]]], [[1, 2], [5, 3], [0, 0]], initial=0, done=[2], state=spaces)
    best = op.solve(mdp)
    assert best.value(t=1, x=0) == 5
    assert best.q_values(t=1, x=0).tolist() == [5, 3]
    policies = (best.policy, best.decisions, lambda t: t)
    assert [evaluate(mdp, policy).initial_value for policy in policies] == [7, 7, 4]


def test_rewards_are_not_taken_for_the_costs_that_were_solved():
    tables = np.ones((1, 2, 1)), [[1, 2]], 0.5
    with pytest.raises(ValueError, match="not the problem that was solved"):
        op.solve(MDP(*tables, maximize=False)).reattached(MDP(*tables))
