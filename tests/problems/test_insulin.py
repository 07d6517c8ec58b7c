import pickle

import numpy as np
import pytest

import optant as op
from optant import problems, rl
from optant.problems import BolusRule, FixedDoses, Insulin, MealPlan, Sensor

IRREGULAR = MealPlan(time_spread=40, size_spread=0.2, miscount=0.2, skip=0.1)
PATHS = ("glucose", "carbs", "meal", "time", "dose", "reward", "trace")
# The core samples the score once an integration step, which shifts a sum by up to a minute.
QUADRATURE = 1 / 2880


class InPython(BolusRule):
    """A subclass is run meal by meal."""


class FixedInPython(FixedDoses):
    pass


def kovatchev(glucose):
    return 1 - (4.0955978 * (np.log(np.clip(glucose, 40, 350)) ** 0.4937448 - 2.1495359)) ** 2


@pytest.mark.parametrize(("patient", "published"), [("adult#001", 0.884), ("adult#002", 0.964), ("adult#003", 0.715)])
def test_the_thesis_baselines_of_table_7_1(patient, published):
    runs = op.simulate(Insulin(patient, scenario="thesis"), BolusRule.published(patient), 10, seed=1)
    assert runs.measure("score").mean() == pytest.approx(published, abs=0.01)


@pytest.mark.parametrize(
    ("native", "python", "fails"),
    [
        (BolusRule(), InPython(), False),
        (
            BolusRule((9, 11, 20, 12), 30, (120, 130, 140, 150)),
            InPython((9, 11, 20, 12), 30, (120, 130, 140, 150)),
            False,
        ),
        (FixedDoses((4, 5, 0, 6)), FixedInPython((4, 5, 0, 6)), False),
        (FixedDoses(10), FixedInPython(10), True),
    ],
)
def test_the_native_runner_equals_the_meal_by_meal_path(native, python, fails):
    problem = Insulin(days=4, meals=IRREGULAR, variation=0.2)
    assert problem.runner(native, op.model.blocks.Settings(0)).native
    assert not problem.runner(python, op.model.blocks.Settings(0)).native
    fast, slow = (op.simulate(problem, policy, 21, seed=3, record=PATHS) for policy in (native, python))
    assert not fails or 0 < fast.measure("failed").mean() < 1
    assert fast.measures.keys() == slow.measures.keys() == {"total", "score", "failed"}
    for name in fast.measures:
        np.testing.assert_allclose(fast.measure(name), slow.measure(name), rtol=1e-12)
    for name in PATHS:
        np.testing.assert_array_equal(fast.paths[name], slow.paths[name])
    assert fast.curves["total"].mean[-1] == pytest.approx(slow.curves["total"].mean[-1])
    np.testing.assert_allclose(
        problem.score_rules([BolusRule(20), native], 21, 3)[1], slow.measure("score"), rtol=1e-12
    )


def test_scores_and_readings_follow_from_the_trace():
    problem = Insulin(days=2, meals=IRREGULAR, sensor=Sensor.exact())
    runs = op.simulate(problem, BolusRule(), 3, seed=0, record=PATHS)
    paths = runs.paths
    assert paths["trace"].shape == (3, 2880)
    np.testing.assert_allclose(runs.measure("score"), kovatchev(paths["trace"]).mean(axis=1), atol=QUADRATURE)
    for row, minutes in enumerate(paths["time"] + 1440 * (np.arange(8) // 4)):
        means = [part.mean() for part in np.split(kovatchev(paths["trace"][row]), minutes)[1:]]
        np.testing.assert_allclose(paths["reward"][row], means, atol=10 * QUADRATURE)
        np.testing.assert_allclose(paths["glucose"][row], paths["trace"][row, minutes - 1])
    ratio, factor = problem.patient.carb_ratio, problem.patient.correction_factor
    np.testing.assert_allclose(paths["dose"], paths["carbs"] / ratio + np.maximum(paths["glucose"] - 140, 0) / factor)
    np.testing.assert_allclose(runs.total, paths["reward"].sum(axis=1))


def test_a_replication_does_not_depend_on_its_block_or_on_threads(monkeypatch):
    problem = Insulin(days=2, meals=IRREGULAR, variation=0.3)
    whole = op.simulate(problem, BolusRule(), 40, seed=5).measure("score")
    monkeypatch.setattr("optant.problems.insulin.runner._STRETCHES_IN_A_BLOCK", 1)
    np.testing.assert_array_equal(op.simulate(problem, BolusRule(), 35, seed=5, n_jobs=1).measure("score"), whole[:35])
    np.testing.assert_array_equal(problem.score_rules([BolusRule()], 40, 5)[0], whole)
    assert len(set(whole)) == 40


def test_a_reward_of_glucose_and_time():
    problem = Insulin(days=2, reward=lambda glucose, time: -np.abs(glucose - 110) * (1 + (time < 360)))
    runs = op.simulate(problem, BolusRule(), 3, seed=0, record="trace")
    expected = (-np.abs(runs.paths["trace"] - 110) * (1 + (np.arange(2880) % 1440 < 360))).mean(axis=1)
    np.testing.assert_allclose(runs.measure("score"), expected)
    np.testing.assert_allclose(problem.score_rules([FixedDoses(1), BolusRule()], 3, 0)[1], expected)


@pytest.mark.parametrize(
    ("reward", "floor"), [(None, 0), (lambda glucose: -np.abs(glucose - 110), -490), (lambda: -1.0, -1)]
)
@pytest.mark.parametrize(("patient", "dose", "grams"), [("adult#001", 80, 50), ("child#001", 0, 900)])
def test_a_failure_ends_the_episode_and_earns_the_worst(reward, floor, patient, dose, grams):
    problem = Insulin(patient, days=3, meals={6: grams, 18: grams}, reward=reward)
    runs = op.simulate(problem, FixedDoses(dose), 2, seed=0, record=("trace", "reward"))
    trace, rewards = runs.paths["trace"], runs.paths["reward"]
    assert runs.measure("failed").all()
    assert np.isnan(trace[:, 1440:]).all()
    assert np.isnan(rewards[:, 2:]).all()
    assert np.nanmin(trace) >= 10
    assert np.nanmax(trace) <= 600
    worth = kovatchev(trace) if reward is None else reward(trace) if floor < -1 else -1
    np.testing.assert_allclose(
        runs.measure("score"), np.where(np.isnan(trace), floor, worth).mean(axis=1), atol=QUADRATURE
    )
    np.testing.assert_allclose(runs.total, np.nan_to_num(rewards, nan=floor).sum(axis=1))


@pytest.mark.parametrize("name", ["body", "diary", "later", "earned"])
def test_a_policy_cannot_name_the_body(name):
    class Spy(op.Policy):
        def decide(self, n, **everything):
            assert name not in everything
            assert "glucose" in everything
            return np.ones(n)

        def observe(self, **everything):
            assert not {name, f"next_{name}"} & everything.keys()
            assert "reward" in everything

    assert op.simulate(Insulin(days=1), Spy(), 2, seed=0).mean > 0


def test_gymnasium_sees_the_readings_alone_and_meets_the_same_luck():
    from optant.gym import Env

    problem, rule = Insulin(days=2, meals=IRREGULAR), BolusRule(10, 20)
    env = Env(problem)
    (observation, info), total, over = env.reset(seed=4), 0, False
    while not over:
        assert set(observation) == {"t", *info["state"]} == {"t", "glucose", "carbs", "meal", "time"}
        assert "observed" not in info
        observation, reward, over, _, info = env.step(env.action_for(rule.act(**info["state"])))
        total += reward
    assert total == pytest.approx(op.simulate(problem, rule, 1, seed=4).mean)


def test_rows_of_a_vector_environment_fail_and_begin_again_alone():
    from optant.gym import VectorEnv

    env = VectorEnv(Insulin(days=3), 2, rescale=False)
    env.reset(seed=0)
    steps = [env.step(np.array([[5.0], [80.0]])) for _ in range(12)]
    assert sum(step[2][1] for step in steps) > 1
    assert sum(step[1][0] for step in steps) == pytest.approx(op.simulate(env.problem, FixedDoses(5), 1, seed=0).mean)


def test_learners_see_the_readings_alone_and_beat_no_insulin():
    problem = Insulin(days=2)
    log = rl.collect(problem, BolusRule(), 5, seed=2)
    state = {"glucose", "carbs", "meal", "time"}
    assert set(log) == {"episode", "t", "dose", "reward", "done", *state, *(f"next_{name}" for name in state)}
    np.testing.assert_allclose(log.groupby("episode")["reward"].sum(), op.simulate(problem, BolusRule(), 5, 2).total)
    learned = rl.backward_q(problem, episodes=300, seed=0)
    learned = getattr(learned, "policy", learned)
    assert op.simulate(problem, learned, 20, 1).mean > op.simulate(problem, FixedDoses(0), 20, 1).mean + 1


def test_tuning_mends_a_bad_rule():
    problem, rule = Insulin(days=3), BolusRule(carb_ratio=50, correction_factor=200)
    tuned = op.tune(problem, rule, rule.spaces, seed=0, budget=3000)
    assert op.simulate(problem, tuned.policy, 20, 1).mean > op.simulate(problem, BolusRule(), 20, 1).mean - 0.05


def test_a_sweep_over_patients_gives_each_their_own_ratios():
    patients = ["adult#002", "child#003"]
    swept = op.sweep(Insulin(days=2), {"rule": BolusRule()}, {"patient": patients}, 5, seed=0)
    alone = [op.simulate(Insulin(patient, days=2), BolusRule(), 5, seed=0).mean for patient in patients]
    np.testing.assert_allclose(swept.table()["mean"], alone)


def test_a_horizon_of_whole_days_and_pickling():
    short = op.simulate(pickle.loads(pickle.dumps(Insulin(days=2))), BolusRule(), 3, seed=0)
    np.testing.assert_array_equal(op.simulate(Insulin(), BolusRule(), 3, seed=0, horizon=8).total, short.total)


@pytest.mark.parametrize("dose", [-1.0, np.nan, np.inf])
def test_a_bad_dose_raises(dose):
    with pytest.raises(ValueError, match="dose"):
        op.simulate(Insulin(days=1), lambda carbs: 0 * carbs + dose, 2, seed=0)
    with pytest.raises(ValueError, match="doses"):
        FixedDoses([1, dose, 1, 1])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Insulin("adult#011"), "no patient named"),
        (lambda: Insulin(meals={7: -5}), "grams"),
        (lambda: Insulin(meals={7: np.nan}), "grams"),
        (lambda: Insulin(days=0), "days"),
        (lambda: Insulin(scenario="theses"), "scenario"),
        (lambda: Insulin("child#001", scenario="thesis"), "thesis has no setting"),
        (lambda: Insulin(reward=lambda glucose: np.log(glucose - 50)), "must be finite"),
        (lambda: Insulin(reward=lambda glucose: glucose - glucose.mean()), "mixes rows"),
        (lambda: Insulin(reward=lambda dose: dose), "cannot be given"),
        (lambda: BolusRule(carb_ratio=0), "carb_ratio"),
        (lambda: BolusRule().act(glucose=150, carbs=50), "needs the patient's"),
        (lambda: BolusRule(10, 20).act(glucose=150, carbs=-5), "carbs"),
        (lambda: op.simulate(Insulin(), FixedDoses([1, 2]), 1), "the day has 4 meals"),
        (lambda: op.simulate(Insulin(), BolusRule(), 1, horizon=5), "whole days"),
        (lambda: op.simulate(Insulin(), BolusRule(), 1, record="body"), "cannot be recorded"),
        (lambda: problems.Insulin().score_rules(np.zeros((2, 4, 4))), "ratio above 0"),
        (lambda: problems.Insulin().score_rules(np.ones((2, 3, 4))), "shape"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


def test_tuning_raises_the_score():
    problem = Insulin(days=2)
    tuned = op.tune(problem, FixedDoses(1.0), {"doses": op.Choice([0.0, 4.0])}, seed=0, budget=60, objective="score")
    assert tuned.settings == {"doses": 4.0}


def test_a_planner_refuses_a_body_that_it_cannot_see():
    problem = Insulin(days=1)
    with pytest.raises(ValueError, match="cannot imagine"):
        op.simulate(problem, op.policies.Rollout(problem, BolusRule()), 1, seed=0)


@pytest.mark.parametrize("attempt", [op.solve, lambda problem: problem.to_mdp()])
def test_the_exact_solver_refuses_a_body_that_it_cannot_see(attempt):
    with pytest.raises(ValueError, match="needs the whole state"):
        attempt(Insulin(days=1))


def test_scoring_rules_heeds_replaced_parts():
    capped = Insulin(days=1).replace(feasible=lambda dose: dose <= 3)
    alone = op.simulate(capped, FixedDoses(2), 2, seed=0).measure("score")
    np.testing.assert_allclose(capped.score_rules([FixedDoses(2)], 2, seed=0), [alone])
    with pytest.raises(ValueError, match="not feasible"):
        capped.score_rules([FixedDoses(5)], 2, seed=0)
    with pytest.raises(ValueError, match="set by `days`"):
        Insulin(days=2).replace(horizon=4).score_rules([FixedDoses(2)], 2, seed=0)
