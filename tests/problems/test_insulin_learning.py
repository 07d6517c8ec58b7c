import pickle

import numpy as np
import pandas as pd
import pytest

import optant
from optant import problems, rl
from optant.problems.insulin.learning import NearbyDoses, _transitions

QUICK = {"rounds": 3, "episodes": 60}


def score(problem, policy):
    return optant.simulate(problem, policy, 30, seed=99).measures["score"].mean()


@pytest.fixture(scope="module")
def learned():
    return problems.learn_doses(problems.Insulin(days=10), seed=1, **QUICK)


@pytest.mark.parametrize(("patient", "published"), [("adult#001", 0.909), ("adult#002", 0.966), ("adult#003", 0.703)])
def test_the_defaults_match_the_q_learning_of_the_thesis(patient, published):
    problem = problems.Insulin(patient, scenario="thesis")
    assert score(problem, problems.learn_doses(problem, seed=0).policy) >= published


def test_it_beats_the_standard_rule_on_the_correct_model(learned):
    assert score(problems.Insulin(), learned.policy) > score(problems.Insulin(), problems.BolusRule()) + 0.003


def test_every_learned_dose_was_tried_nearby_and_any_other_is_the_standard_rules(learned):
    log, patient = learned.log, problems.Insulin().patient
    standard = problems.BolusRule(patient.carb_ratio, patient.correction_factor)
    cell = np.ptp(log.glucose.quantile([0.005, 0.995])) / 4
    level = np.diff(learned.policy.decisions)[0]
    answers = []
    for meal, carbs in enumerate([50, 60, 15, 80]):
        for glucose in [0, *range(20, 620, 10), 1e6]:
            state = {"meal": meal, "carbs": carbs, "glucose": glucose}
            dose = learned.policy.act(**state)
            answers.append(learned.has_data(**state))
            if answers[-1]:
                near = (log.meal == meal) & (abs(log.glucose - glucose) <= cell) & (abs(log.dose - dose) <= level / 2)
                assert near.sum() >= 3
            else:
                assert dose == min(standard.act(**state), log.dose[log.meal == meal].max())
    assert 10 < sum(answers) < len(answers) / 2


@pytest.mark.parametrize("far", [{"glucose": 450}, {"glucose": 10}, *({"carbs": g} for g in (0, 30, 47, 53, 200))])
def test_far_from_the_data_it_can_refuse_instead(learned, far):
    usual, strict = {"meal": 0, "carbs": 50, "glucose": 125}, learned.policy.otherwise(None)
    assert strict.act(**usual) == learned.policy.act(**usual)
    with pytest.raises(ValueError, match="no feasible decision has a known value"):
        strict.act(**usual | far)


def test_exploration_stays_near_its_centre_and_never_raises_a_dose_at_a_low_reading():
    explorer = NearbyDoses(problems.FixedDoses(6), spread=0.5, usual_dose=2)
    for glucose, ends in {120.0: [4, 8], 69.0: [4, 6]}.items():
        doses = explorer.act(meal=0, carbs=50, glucose=np.full(2000, glucose), rng=0)
        assert ends[0] <= doses.min() < ends[0] + 0.05
        assert ends[1] - 0.05 < doses.max() <= ends[1]


def test_transitions_add_up_two_meals_and_stop_at_a_failure():
    log = pd.DataFrame(
        {
            "episode": [0, 0, 0, 1, 1],
            "reward": [-1, -2, -3, -1, -5],
            "minutes": [720, 360, 360, 720, 360],
            "next_glucose": [101, 102, 103, 104, 105],
            "done": [False, False, False, False, True],
        }
    ).assign(meal=0, glucose=0, carbs=0, dose=0, next_meal=0, next_carbs=0)
    transitions = _transitions(log, lookahead=2, discount=0.5)
    # Above the worst, the rewards are 4, 3, 2, 4 and 0, and they last a half or a quarter of a day.
    assert transitions.reward.tolist() == [4 / 2 + 0.5 * 3 / 4, 3 / 4 + 0.5 * 2 / 4, 4 / 2, 0]
    assert transitions.next_glucose.tolist() == [102, 103, 105, 105]
    assert transitions.done.tolist() == [False, False, True, True]


def test_a_seed_fixes_the_policy_and_pickling_keeps_it(learned):
    again = problems.learn_doses(problems.Insulin(days=10), seed=1, n_jobs=1, **QUICK)
    states = {"meal": 0, "carbs": 50, "glucose": np.arange(40, 600)}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(again.policy)).act(**states), learned.policy.act(**states))


@pytest.mark.parametrize(
    "bad",
    [{"rounds": 0}, {"episodes": 0}, {"spread": 0}, {"lookahead": 0}, {"discount": 1}, {"basis": rl.LinearBasis()}],
)
def test_bad_settings_are_named(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        problems.learn_doses(problems.Insulin(), **bad)


def test_too_little_data_is_not_passed_off_as_a_learned_policy():
    with pytest.raises(ValueError, match="more than episodes=1"):
        problems.learn_doses(problems.Insulin(days=1), seed=0, rounds=1, episodes=1)
