import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import optant as op
from optant import rl
from optant.problems import QuestionToy
from optant.questionnaire import OnlineQuestionnaire

TOY = QuestionToy(3, noise_sd=0.4**0.5)


def learned(X, y, **settings):
    model = OnlineQuestionnaire(X.columns, **{"random_state": 0, **settings})
    return model, model.learn_from(X, y)


def mixed(n, seed):
    """The plan, which is known, says whether the colour or the size matters. A tenth skip the size."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"plan": rng.choice(["a", "b"], n), "colour": rng.choice(["red", "green", "blue"], n)})
    X = X.assign(size=rng.normal(50, 10, n), noise=rng.random(n) < 0.5)
    y = np.where(X.plan == "a", 2.0 * (X.colour == "green"), (X["size"] - 50) / 10)
    return X.assign(size=X["size"].mask(rng.random(n) < 0.1)), y


def test_softmax_learns_to_ask_the_third_question_first_in_nine_of_ten_runs():
    models = [learned(*TOY.sample(2500, seed)[:2], random_state=seed)[0] for seed in range(10)]
    assert sum(model.next_question({}, explore=False) == "X3" for model in models) >= 9


def test_ucb_comes_near_the_noise():
    model, _ = learned(*TOY.sample(6000, 0)[:2], exploration=rl.UCB())
    X, y, _ = TOY.sample(2000, 1)
    # No fixed three questions get below 1.18.
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 0.8
    assert model.next_question({"X3": -1.0}, explore=False) in ("X1", "X2")
    assert model.next_question({"X3": 1.0}, explore=False) in ("X4", "X5")


def test_unasked_answers_change_neither_learning_nor_predictions():
    X, y, _ = TOY.sample(300, 0)
    other = 100 * TOY.sample(300, 1).X
    model, asked = learned(X, y)
    twin, twin_asked = learned(X.where(asked, other), y)
    pd.testing.assert_frame_equal(asked, twin_asked)
    np.testing.assert_array_equal(model.predict(X), twin.predict(X.where(model.asked(X), other)))


def test_each_respondent_spends_the_budget_and_no_more():
    X, y, _ = TOY.sample(300, 0)
    model, asked = learned(X, y, known=["X8"], groups={"pair": ["X1", "X2"]}, costs={"pair": 2, "X4": 0.5, "X5": 9})
    costs = np.array([2, 1, 0.5, 9, 1, 1])
    for table in (asked, model.asked(X)):
        assert table.columns.tolist() == ["pair", "X3", "X4", "X5", "X6", "X7"]
        left = 3 - table.to_numpy() @ costs
        assert (left >= 0).all()
        assert (table | (costs > left[:, None])).all(axis=None)
    assert model.next_question({"X8": 0, "pair": None, "X3": 1}) is None


def test_it_learns_from_one_respondent_at_a_time_with_text_and_skips():
    X, y = mixed(400, 0)
    model = OnlineQuestionnaire(X.columns, 1, known=["plan"], random_state=0)
    for row, outcome in zip(X.to_dict("records"), y, strict=True):
        answers = {"plan": row["plan"]}
        while (question := model.next_question(answers)) is not None:
            answers[question] = row[question]
        model.learn(answers, outcome)
    assert model.respondents == 400
    assert [model.next_question({"plan": plan}, explore=False) for plan in "ab"] == ["colour", "size"]
    for answers, mean in [
        ({"plan": "a", "colour": "green"}, 2),
        ({"plan": "a"}, 2 / 3),
        ({"plan": "b", "size": 60}, 1),
        ({"plan": "b", "size": None}, 0),
    ]:
        assert model.predict(answers) == pytest.approx(mean, abs=0.4)
    row = pd.DataFrame([{"plan": "b", "colour": "pink", "size": 41, "noise": None}])
    assert model.predict(row)[0] == pytest.approx(model.predict({"plan": "b", "size": 41}))


def test_probabilities_are_near_the_true_ones():
    X = TOY.sample(3000, 0).X
    chance = expit(2 * X.X1)
    y = np.where(np.random.default_rng(0).random(3000) < chance, "yes", "no")
    model, _ = learned(X, y, budget=1, classes=["yes", "no"])
    assert np.abs(model.predict_proba(X) - np.column_stack([chance, 1 - chance])).mean() < 0.04
    assert model.predict({"X1": 2}) == "yes"
    assert np.mean(model.predict(X) == np.where(X.X1 > 0, "yes", "no")) > 0.9


def test_units_do_not_matter():
    X, y, _ = TOY.sample(200, 0)
    model, asked = learned(X, y)
    scaled, scaled_asked = learned(X * 2.0**40, y / 2.0**30)
    pd.testing.assert_frame_equal(asked, scaled_asked)
    np.testing.assert_allclose(scaled.predict(X * 2.0**40) * 2.0**30, model.predict(X))


@pytest.mark.parametrize("budget", [0, 2, 30])
def test_a_constant_outcome_is_predicted_at_any_budget(budget):
    X = QuestionToy(3, questions=15).sample(12, 0).X.assign(X2=1, X4=None)
    np.testing.assert_allclose(learned(X, np.full(12, 7.0), budget=budget)[0].predict(X), 7)


@pytest.mark.parametrize("rule", [rl.Softmax(), rl.UCB(0.5)])
def test_a_saved_questionnaire_goes_on_as_it_would_have(rule, tmp_path):
    X, y = mixed(200, 0)
    model, _ = learned(X[:100], y[:100], budget=2, exploration=rule)
    op.save(model, tmp_path / "online.optant")
    copies = op.load(tmp_path / "online.optant"), pickle.loads(pickle.dumps(model))
    asked = model.learn_from(X[100:], y[100:])
    for copy in copies:
        pd.testing.assert_frame_equal(copy.learn_from(X[100:], y[100:]), asked)
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.learn({"sise": 1}, 0), ValueError, "Did you mean 'size'"),
        (lambda model: model.learn({"size": "big"}, 0), ValueError, "'size' of X held numbers"),
        (lambda model: model.learn({"colour": 3}, 0), ValueError, "have been text, but now one is 3"),
        (lambda model: model.learn({"size": np.inf}, 0), ValueError, "'size' is inf"),
        (lambda model: model.learn({"size": [1]}, 0), TypeError, "must be one number"),
        (lambda model: model.learn({"colour": "pink"}, None), ValueError, "outcome None must be a number"),
        (lambda model: model.learn({"plan": "a", "colour": "red", "size": 1}, 0), ValueError, "budget of 2"),
        (lambda model: model.learn_from(mixed(3, 0)[0], [1, 2]), ValueError, "each of the 3 respondents"),
        (lambda model: model.predict(pd.DataFrame({"plan": ["a"]})), ValueError, "no column 'colour'"),
        (lambda model: model.predict_proba({}), ValueError, "give classes="),
        (lambda _: OnlineQuestionnaire(["a"]).predict({}), ValueError, "no respondent yet"),
        (lambda _: OnlineQuestionnaire(["a"]).learn({"a": "54"}, 0), ValueError, "numbers as text"),
        (lambda _: OnlineQuestionnaire(["a"], classes=[0, 1]).learn({}, 2), ValueError, r"one of \[0, 1\]"),
        (lambda _: OnlineQuestionnaire(["a", "a"]), ValueError, "'a' occurs twice"),
        (lambda _: OnlineQuestionnaire(["a"], exploration="ucb"), TypeError, "exploration must be"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, error, message):
    model, _ = learned(*mixed(10, 0), budget=2)
    before = repr(model.saved_state())
    with pytest.raises(error, match=message):
        call(model)
    assert repr(model.saved_state()) == before
