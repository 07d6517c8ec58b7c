from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import optant as op
from optant.questionnaire import Questionnaire
from optant.questionnaire.online import OnlineQuestionnaire
from optant.rl.exploration import UCB, PosteriorSampling, Softmax
from optant.supervised import Pinball

STORED = Path(__file__).with_name("version_1") / "questionnaire.optant"
X = pd.DataFrame({"day": ["mon", "sat"] * 30, "age": pd.cut([10, 10, 50, 50] * 15, [0, 18, 99]), "rain": 1.5})
SALES = np.tile([10.0, 30.0], 30)
EXPLORATIONS = [Softmax(2), UCB(1), PosteriorSampling(1)]


def shortfall(decision, y):
    return np.abs(y - decision)


def online():
    learner = OnlineQuestionnaire(["weekend"], 1, random_state=0)
    learner.learn_from(pd.DataFrame({"weekend": [0, 1] * 30}), SALES)
    return learner


def everything():
    """Their predictions do not depend on luck, so `check` can state them."""
    terms = {"costs": pd.Series({"you": 2}), "known": X.columns[2:], "groups": {"you": {"age"}}}
    return {
        "numbers": Questionnaire(1, random_state=np.random.RandomState(0), **terms).fit(X, SALES + 0.5),
        "classes": Questionnaire(1, random_state=0).fit(X, np.where(SALES > 20, "busy", "calm")),
        "ready loss": Questionnaire(1, loss=Pinball(0.5), random_state=0).fit(X, SALES),
        "own loss": Questionnaire(1, loss=shortfall, decisions=range(0, 40, 10), random_state=0).fit(X, SALES),
    }


def stored():
    models = everything()
    return models | {"plan": models["classes"].plan_, "online": online(), "explorations": EXPLORATIONS}


def check(path):
    bare = op.load(path)
    assert bare["plan"].question[0] == 0
    assert bare["online"].predict({"weekend": 1}) == pytest.approx(30, abs=2)
    assert bare["explorations"] == EXPLORATIONS
    assert bare["numbers"].predict(X[:2]) == pytest.approx([10.5, 30.5], abs=0.5)
    assert bare["numbers"].next_question({"rain": 0, "age": pd.Interval(0, 18)}) == "day"
    assert bare["numbers"].summary().held_out == 60
    assert bare["classes"].predict_one({"day": "sat"}).value == "busy"
    assert bare["ready loss"].score(X, SALES) == pytest.approx(0, abs=0.5)
    assert bare["own loss"].predict(X[:2]).tolist() == [10, 30]
    for method in (bare["own loss"].score, bare["own loss"].fit):
        with pytest.raises(ValueError, match=r"load\(path, loss="):
            method(X, SALES)
    assert op.load(path, loss=shortfall)["own loss"].score(X, SALES + 1) == -1


def test_questionnaires_come_back(tmp_path):
    op.save(models := stored(), tmp_path / "all")
    check(tmp_path / "all")
    loaded = op.load(tmp_path / "all")
    for name in ("numbers", "classes", "ready loss", "own loss"):
        model = loaded[name]
        assert np.array_equal(model.expected_error(X), models[name].expected_error(X))
        assert str(model.summary()) == str(models[name].summary())


def test_the_stored_questionnaires_open():
    check(STORED)


def test_a_regressor_is_refused_before_anything_is_written(tmp_path):
    model = Questionnaire(1, planner="backward", regressor=DecisionTreeRegressor()).fit(X, SALES)
    with pytest.raises(TypeError, match=r"backward planner.*pickle"):
        op.save(model, tmp_path / "refused")
    assert not list(tmp_path.iterdir())
