import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import optant as op
from optant.cli import main
from optant.supervised import Newsvendor, Pinball, TaskTree

FIT = "fit sales.csv --target demand --underage 9 --overage 1"


def run(command, fails=False):
    finished = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert (finished.exit_code != 0) == fails, finished.output
    return finished.output


def decisions(command):
    return pd.read_csv(io.StringIO(run(command)))["decision"].to_numpy()


@pytest.fixture(autouse=True)
def sales(tmp_path, monkeypatch):
    """Demand is uniform over 20 units, from 10 on weekdays, plus 50 on Saturdays and 100 in shop B2."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Date": pd.date_range("2020-01-01", periods=400).repeat(2), "Shop": ["17", "B2"] * 400})
    table["Rain"] = rng.random(800).round(2)
    table["Demand"] = (
        10 + 50 * (table["Date"].dt.day_of_week == 5) + 100 * (table["Shop"] == "B2") + rng.integers(0, 21, 800)
    )
    table.to_csv("sales.csv", index=False)
    Path("new.csv").write_text("rain;SHOP;note;date\n0,5;17;=1+1;13.03.2021\n;17;@é;14.03.2021\n", encoding="utf-8")
    return table


def test_dates_become_weekdays_and_the_saving_is_held_out(sales):
    printed = run(f"{FIT} --time date")
    learned, plain = (float(number) for number in re.findall(r"([\d.]+) for ", printed))
    last = sales.tail(200)
    noise = (last["Demand"] - 10).to_numpy() % 50
    best, at_mean = (Newsvendor(9, 1)(np.full(200, order), noise).mean() for order in (18, 10))
    assert (learned, plain) == (pytest.approx(best, rel=0.25), pytest.approx(at_mean, rel=0.25))
    assert "the last 200 rows" in printed
    assert f"({1 - learned / plain:.1%})" in printed
    assert decisions("predict model.optant new.csv") == pytest.approx([78, 28], abs=2.5)


def test_text_stays_text_in_the_file_that_is_written():
    run(FIT)
    run("predict model.optant new.csv --out orders.csv")
    written = pd.read_csv("orders.csv", encoding="utf-8-sig")
    assert written["note"].tolist() == ["'=1+1", "'@é"]
    assert written["decision"].to_numpy() == pytest.approx(op.load("model.optant").predict(op.read_table("new.csv")))


def test_a_file_as_people_save_it_gives_the_same_result(sales):
    clean = run(f"{FIT} --time date")
    text = sales.sort_values("Date", ascending=False, kind="stable").to_csv(
        index=False, sep=";", decimal=",", date_format="%d.%m.%Y"
    )
    Path("sales.csv").write_text(f"Sales;;;\n\n{text}", encoding="utf-16")
    assert run(f"{FIT} --time date") == clean


def test_the_users_own_loss_with_z_and_a_list_of_decisions(sales):
    sales.assign(Fine=np.where(sales["Rain"] > 0.5, 1000, 0)).to_csv("sales.csv", index=False)
    Path("costs.py").write_text("def loss(decision, y, z):\n    return decision + z['fine'] * (decision < y)\n")
    Path("new.csv").write_text("date,shop,rain\n2021-03-14,17,0.1\n2021-03-14,17,0.9\n2021-03-14,B2,0.9\n")
    printed = run("fit sales.csv --target demand --loss costs.py:loss --z fine --decisions 0,100,200 --ignore date")
    assert "Features: Shop, Rain." in printed
    assert decisions("predict model.optant new.csv").tolist() == [0, 100, 200]


def test_a_text_target_is_compared_with_the_likeliest_label(sales):
    sales.assign(Demand=np.where(sales.index % 5 == 0, "busy", "calm")).to_csv("sales.csv", index=False)
    Path("costs.py").write_text(
        "from optant.supervised import CostMatrix\nloss = CostMatrix([[0, 1], [20, 0]], outcomes=['busy', 'calm'])"
    )
    printed = run("fit sales.csv --target demand --loss costs.py:loss --ignore date")
    assert [float(number) for number in re.findall(r"([\d.]+) for ", printed)] == pytest.approx([0.8, 4], rel=0.15)


def test_a_model_saved_from_python_predicts_too(sales):
    op.save(TaskTree(Pinball(0.5)).fit(sales[["Rain"]], sales["Rain"]), "model.optant")
    assert decisions("predict model.optant new.csv")[0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit sales.csv --target demnd --underage 9 --overage 1", "Did you mean 'Demand'"),
        ("fit sales.csv --target demand --underage 9", "both --underage and --overage"),
        ("fit sales.csv --target shop --underage 9 --overage 1", "'B2'.* is not a number"),
        ("fit sales.csv --target demand --loss sales.csv", "costs.py:my_loss"),
        (f"{FIT} --z rain", "must name z"),
        (f"{FIT} --out sales.csv", "would overwrite an input"),
        (f"{FIT} --out nowhere/model", "no folder"),
        (f"{FIT} --ignore date,shop,rain", "no column is left"),
        ("predict sales.csv new.csv", "not written by optant.save"),
    ],
)
def test_mistakes_are_named(command, message):
    before = Path("sales.csv").read_bytes()
    assert re.search(message, run(command, fails=True))
    assert Path("sales.csv").read_bytes() == before
    assert not Path("model.optant").exists()


def test_faults_in_the_new_table_are_named():
    run(FIT)
    faults = {
        "date,shop\n2021-03-13,17\n": "no column 'Rain'",
        "date,shop,rain\n2021-03-13,17,wet\n": "'wet'.* is not a number",
        "date,shop,rain\nsoon,17,0\n": "held dates in fit, but 'soon'",
        "date,shop,rain\n01/02/2021,17,0\n": "--dayfirst for the first or --monthfirst",
    }
    for text, message in faults.items():
        Path("new.csv").write_text(text)
        assert re.search(message, run("predict model.optant new.csv", fails=True))


def test_labels_match_in_any_case_and_new_ones_are_noted():
    run(FIT)
    Path("new.csv").write_text("date,shop,rain\n2021-03-14,B2,0\n2021-03-14,b2.,0\n")
    assert len(set(decisions("predict model.optant new.csv"))) == 1
    Path("new.csv").write_text("date,shop,rain\n2021-03-14,C3,0\n")
    assert "'Shop' has 1 new value(s), such as 'C3'" in run("predict model.optant new.csv")
