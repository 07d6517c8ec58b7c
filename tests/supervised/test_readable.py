import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from optant.supervised import Pinball, TaskTree


def fit(column, y, **settings):
    X = pd.DataFrame({"v": column}).iloc[np.tile(np.arange(len(y)), 20)]
    return TaskTree(Pinball(0.5), decisions=sorted(set(y)), random_state=0, **settings).fit(X, np.tile(y, 20))


@pytest.mark.parametrize(
    ("column", "left", "right"),
    [
        ([1000001, 1000002, 1000003], "v <= 1000002.5 or missing", "v > 1000002.5"),
        ([np.nan, 1, 2], "v <= 1.5 or missing", "v > 1.5"),
        ([1, 2, np.nan], "v is not missing", "v is missing"),
        (["york", "bath", "hull"], "v is bath, york, other or missing", "v is hull"),
        (
            pd.date_range("2024-03-01", periods=3),
            "v <= 2024-03-02 12:00:00 UTC or missing",
            "v > 2024-03-02 12:00:00 UTC",
        ),
        (pd.to_timedelta([1, 2, 3], "h"), "v <= 02:30:00 or missing", "v > 02:30:00"),
    ],
)
def test_a_split_is_told_in_the_columns_own_terms(column, left, right):
    lines = fit(column, [1, 1, 5]).to_text().splitlines()
    assert set(lines) == {f"{left}: decide 1 (40 rows)", f"{right}: decide 5 (20 rows)"}


def test_following_the_text_gives_each_rows_decision(rng):
    X = pd.DataFrame(
        {"a": rng.normal(size=800).round(1), "b": rng.integers(0, 9, 800), "c": rng.choice(list("pqrs"), 800)}
    )
    y = X.a + X.b % 3 + 2 * (X.c == "q") + rng.normal(size=800)
    X = X.mask(rng.random(X.shape) < 0.15)
    tree = TaskTree(Pinball(0.8), random_state=0).fit(X, y)
    reached, told = {0: np.ones(800, bool)}, np.full(800, np.nan)
    for line in tree.to_text().splitlines():
        depth, (condition, _, outcome) = line.count("|"), line.strip("| ").partition(": ")
        name, test, rest = condition.split(" ", 2)
        missing = X[name].isna()
        if test == "is":
            holds = ~missing if rest == "not missing" else X[name].isin(re.split("[, ]+", rest))
        else:
            holds = X.eval(f"{name} {test} {rest.split()[0]}")
        here = reached[depth + 1] = reached[depth] & (holds | (missing & ("missing" in rest and "not" not in rest)))
        if outcome:
            assert f"({here.sum()} rows)" in outcome
            told[here] = float(outcome.split()[1])
    np.testing.assert_allclose(told, tree.predict(X), rtol=1e-5)


def test_a_cut_branch_sums_up_its_leaves():
    assert fit([1, 2, 3], [1, 2, 5]).to_text(0) == "all rows: decide 1 or 2 or 5 (60 rows in 3 leaves)"
    with pytest.raises(NotFittedError):
        TaskTree(Pinball(0.5)).to_text()


@pytest.mark.parametrize("max_depth", [0, 4])
def test_the_plot_tells_what_the_text_does(max_depth):
    tree = fit(["$a", "b$", "c", "d"], [1, 2, 5, 9])
    figure = tree.plot(max_depth)
    figure.canvas.draw()
    drawn = {text.get_text().replace("\\", "").replace("\n", " ") for text in figure.axes[0].texts}
    plt.close(figure)
    told = {part for line in tree.to_text(max_depth).splitlines() for part in line.strip("| ").split(": ")}
    assert drawn == told - {"all rows"}
