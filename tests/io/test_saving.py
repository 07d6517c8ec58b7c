import io
import json
import os
import resource
import shutil
import signal
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import optant as op
from optant import bandits, beliefs, rl
from optant.io import saving
from optant.supervised import (
    CostMatrix,
    Imbalance,
    Newsvendor,
    Pinball,
    TaskBlend,
    TaskBoosting,
    TaskForest,
    TaskLearner,
    TaskLinear,
    TaskNeighbors,
    TaskTree,
)
from optant.supervised.by_column import TableModel

STORED = Path(__file__).with_name("version_1")
DAYS = pd.DataFrame({"day": ["mon", "sat"] * 20, "rain": np.tile([0, 1, np.nan, 3], 10)})
SALES = np.tile([10.0, 30.0], 20)
STEPS = op.Problem(
    state={"x": op.Real(0, 2, 3), "mood": op.Choice(["low", "high"])},
    decision={"step": op.Integer(0, 1)},
    initial={"x": 0, "mood": "low"},
    transition={"x": lambda x, step: np.minimum(x + step, 2), "mood": op.Markov(np.eye(2))},
    reward=lambda x, step, toll: x - toll * step,
    parameters={"toll": 0.25},
    done=lambda x: x == 2,
    horizon=3,
)
WALK = op.Rule(lambda x, until: 1 * (x < until), until=1)
TABLE = op.dp.MDP([[[0, 1]], [[0, 1]]], [[3], [1]], discount=0.5)
SURE = bandits.Bernoulli([0, 1], horizon=10)


def cost(decision, y, z):
    return z["weight"] * np.abs(y - decision)


def everything():
    """One of each type. Their numbers do not depend on luck, so `check` can state them."""
    line = beliefs.RecursiveLeastSquares(2, forgetting=0.9)
    line.update_many([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    weights = pd.DataFrame({"weight": np.full(40, 2.0)})
    return {
        "forest": TaskForest(cost, n_estimators=2, min_samples_leaf=2, max_features=None, random_state=0).fit(
            DAYS, SALES, weights
        ),
        "tree": TaskTree(cost, decisions=range(0, 40, 10), random_state=np.random.RandomState(0)).fit(
            DAYS, SALES, weights
        ),
        "others": [
            model.fit(DAYS, SALES)
            for model in (
                TaskBoosting(Pinball(0.5), min_samples_leaf=2, random_state=0),
                TaskForest(Pinball(0.5), pilot="auto", n_estimators=2, random_state=0),
                TaskLinear(Pinball(0.5), alpha=0),
                TaskNeighbors(Pinball(0.5), n_neighbors=5),
                TaskBlend(Pinball(0.5), {"linear": TaskLinear(Pinball(0.5), alpha=0)}),
                TaskLearner(Pinball(0.5), random_state=0),
            )
        ],
        "table model": TableModel(
            {"day": "text"}, {"day": ["mon", "sat"]}, TaskTree(Pinball(0.5)).fit(DAYS[["day"]], SALES), dayfirst=True
        ),
        "line": line,
        "solution": op.solve(STEPS),
        "policy": op.solve(STEPS).policy,
        "comparison": op.compare(STEPS, {"one": WALK, "two": WALK.replace(until=2)}, 3, 0, record="mood"),
        "sweep": op.sweep(STEPS, {"walk": WALK, "bad": lambda: 2}, {"toll": [0, 1]}, 3, 0),
        "tuning": op.tune(STEPS, WALK, {"until": op.Integer(0, 2)}, seed=0, budget=200),
        "bandit tuning": op.tune(SURE, bandits.EpsilonGreedy(), {"epsilon": op.Choice([0, 1])}, seed=0, budget=200),
        "settings": settings(),
        "drawn": bandits.Gaussian(stats.norm(1, scale=2), noise_sd=1, n_arms=3, horizon=5),
        "markov": op.Markov([[0.5, 0.5], [0, 1]]),
        "table": [TABLE, op.dp.evaluate(TABLE, [0, 0])],
        "learned": learned(),
    }


def learned():
    """Policies that should all take the first step."""
    log = rl.collect(STEPS, episodes=200, seed=0)
    return [
        rl.q_learning(log, problem=STEPS),
        rl.q_learning(log, problem=STEPS, basis=rl.RadialBasis(3)),
        rl.q_learning(log, problem=STEPS, basis=rl.LinearBasis()),
        rl.model_policy(op.solve(rl.count_model(log, problem=STEPS))),
        rl.reinforce(STEPS, episodes=2000, seed=0),
    ]


def settings():
    thompsons = bandits.Thompson(beliefs.Beta(2, 3)), bandits.Thompson(beliefs.Normal(0, 1, 2))
    return [
        SURE,
        bandits.Greedy(),
        bandits.UCB1(2),
        *thompsons,
        op.CVaR(0.1),
        op.Quantile(0.9),
        op.Real(1, np.inf, [1, 5]),
        Newsvendor(9, 1),
        Pinball(0.5),
        Imbalance(),
        CostMatrix([[0, np.inf]], ["keep"], ["good", "bad"]),
    ]


def check(path):
    bare = op.load(path)
    for model in (bare["forest"], bare["tree"]):
        assert model.predict(DAYS[:2]).tolist() == [10, 30]
        with pytest.raises(ValueError, match=r"load\(path, loss="):
            model.expected_loss(DAYS, [10])
    for model in (*bare["others"], bare["table model"]):
        assert model.predict(DAYS[:2]) == pytest.approx([10, 30], abs=0.1)
    assert bare["line"].update([1, 3], 8) == pytest.approx(1)
    assert bare["solution"].value(x=0, mood="low") == bare["solution"].initial_value == 1.75
    assert bare["solution"].decisions[0, :, 0].tolist() == [1, 0, None]
    assert bare["policy"].act(x=0, mood="high", t=0) == 1
    with pytest.raises(ValueError, match=r"load\(path, problem="):
        bare["policy"].act(x=0.5, mood="high", t=0)
    assert bare["comparison"].table()["mean"].tolist() == [1.75, 0.5]
    assert bare["comparison"]["one"].curves["total"].mean[-1] == 1.75
    assert bare["comparison"]["two"].paths["mood"].tolist() == [["low", "low"]] * 3
    assert bare["sweep"].table()["mean"].fillna(-1).tolist() == [2, -1, 1, -1]
    assert (bare["tuning"].settings, bare["tuning"].score, bare["tuning"].policy) == ({"until": 1}, 1.75, None)
    assert bare["tuning"].table()["difference"].tolist() == [0, -1.25, -1.75]
    assert bare["bandit tuning"].policy == bandits.EpsilonGreedy(0)
    assert bare["settings"] == settings()
    assert bare["drawn"].means.stats() == (1, 4)
    assert bare["markov"].matrix.tolist() == [[0.5, 0.5], [0, 1]]
    assert op.solve(bare["table"][0]).values == pytest.approx([4, 2]) == bare["table"][1].values
    assert [policy.act(x=0, mood="low", t=0) for policy in bare["learned"]] == [1] * 5

    whole = op.load(path, loss=cost, problem=STEPS, policy=WALK)
    assert whole["tree"].expected_loss(DAYS[:2], [10]).tolist() == [[0], [40]]
    assert whole["policy"].act(x=0.5, mood="high", t=2) == 0
    assert whole["solution"].simulated == 1.75
    assert whole["tuning"].policy.act(x=[0, 1]).tolist() == [1, 0]


def test_everything_comes_back(tmp_path):
    op.save(everything(), tmp_path / "all.optant")
    check(tmp_path / "all.optant")


def test_files_of_format_version_1_open():
    check(STORED / "everything.optant")


def test_the_stored_files_hold_every_type():
    documents = ""
    for path in STORED.glob("*.optant"):
        with zipfile.ZipFile(path) as archive:
            documents += archive.read("optant.json").decode()
    assert [name for name in saving._TYPES if f'{{"{name}": ' not in documents] == []


def test_a_checkpoint_of_format_version_1_resumes(tmp_path):
    path = shutil.copy(STORED / "checkpoint.sweep", tmp_path)
    result = op.sweep(STEPS, {"walk": WALK, "bad": lambda: 2}, {"toll": [0, 1]}, 3, checkpoint=path)
    assert (result.seed, result.table()["mean"].fillna(-1).tolist()) == (7, [2, -1, 1, -1])


def test_the_wrong_functions_are_refused(tmp_path):
    op.save(op.solve(STEPS), tmp_path / "solution")
    with pytest.raises(ValueError, match=r"its parameters.toll changed \(0.25 then, 4 now\)"):
        op.load(tmp_path / "solution", problem=STEPS.replace(toll=4))
    rule = op.Rule(lambda x, until, size: size * (x < until), until=1, size=1)
    op.save(op.tune(STEPS, rule, {"until": op.Integer(0, 2)}, budget=50), tmp_path / "tuning")
    with pytest.raises(ValueError, match="size changed"):
        op.load(tmp_path / "tuning", policy=rule.replace(size=0))
    with pytest.raises(TypeError, match="no use for loss="):
        op.load(tmp_path / "solution", loss=cost)


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
PLAIN = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(LEAVES, inner), max_leaves=8
)


@given(PLAIN)
def test_plain_values_keep_their_types(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "plain"
    op.save([value], path)
    assert repr(op.load(path)) == repr([value])


class Mine(beliefs.Beta):
    pass


@pytest.mark.parametrize("obj", [STEPS, WALK, Mine(), [1, cost], bandits.Thompson(Mine()), np.array([Mine()])])
def test_code_is_refused_before_anything_is_written(obj, tmp_path):
    with pytest.raises(TypeError, match="pickle"):
        op.save(obj, tmp_path / "refused")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("on_limit", [signal.SIG_DFL, signal.SIG_IGN], ids=["killed", "full disk"])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, on_limit):
    path = tmp_path / "kept"
    op.save([1], path)
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGXFSZ, on_limit)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
            op.save(np.zeros(10**6), path)
        except OSError:
            os._exit(3)
        finally:
            os._exit(0)
    ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert ending == (3 if on_limit == signal.SIG_IGN else -signal.SIGXFSZ)
    assert op.load(path) == [1]
    assert on_limit == signal.SIG_DFL or list(tmp_path.iterdir()) == [path]


def zipped(content, version=1, **entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("optant.json", json.dumps({"version": version, "content": content}))
        for name, data in entries.items():
            archive.writestr(f"{name[1:]}.npy", data)
    return buffer.getvalue()


def npy(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


HUGE = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
BAD_FILES = {
    "empty": (b"", "not written by optant.save"),
    "text": (b"a,b\n1,2\n", "not written by optant.save"),
    "another zip": (npy(lambda file: np.savez(file, a=1)), "not written by optant.save"),
    "cut short": (zipped([1])[:-20], "cut short"),
    "newer": (zipped([1], version=2), "version 2.*upgrade"),
    "unknown type": (zipped({"system": {"command": "ls"}}), "holds a system"),
    "missing array": (zipped({"array": 0}), "damaged"),
    "pickled array": (zipped({"array": 0}, _0=npy(lambda file: np.save(file, np.array([{}])))), "damaged"),
    "absurd header": (
        zipped({"array": 0}, _0=npy(lambda file: np.lib.format.write_array_header_1_0(file, HUGE))),
        "damaged",
    ),
    "absurd size": (zipped({"array": 0}, _0=bytes(4 * 10**7)), "would unpack"),
    "invalid state": (zipped({"Beta": {"alpha": -1, "beta": 1}}), "a prior is out of range"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named(kind, tmp_path):
    content, message = BAD_FILES[kind]
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        op.load(tmp_path / "bad")


def test_a_flipped_bit_is_noticed(tmp_path):
    op.save(np.zeros(10_000), tmp_path / "file")
    content = bytearray((tmp_path / "file").read_bytes())
    content[60_000] ^= 1
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        op.load(tmp_path / "file")
