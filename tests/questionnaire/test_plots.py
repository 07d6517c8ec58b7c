import io

import numpy as np
import pandas as pd
import pytest

from optant.questionnaire import Questionnaire


@pytest.fixture(scope="module")
def fitted():
    """A quarter of the rows depend on one column and the rest on another, and `$x_$` tells which."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=["a", "b", "unused"]).assign(
        **{"$x_$": np.arange(800) % 4 == 0}
    )
    y = np.where(X["$x_$"], 9 + 3 * X["a"], 3 * X["b"])
    return Questionnaire(2, random_state=0).fit(X, y), X, y


def test_the_bars_are_the_shares_asked(fitted):
    figure = fitted[0].plot_asked(fitted[1])
    figure.savefig(io.BytesIO(), dpi=20)
    (axes,) = figure.axes
    bars = [
        (label.get_text(), bar.get_width()) for label, bar in zip(axes.get_yticklabels(), axes.patches, strict=True)
    ]
    assert bars == [(r"\$x_\$", 1), ("b", 0.75), ("a", 0.25)]


def test_the_flow_shows_each_step_in_order(fitted):
    figure = fitted[0].plot_flow(fitted[1])
    figure.savefig(io.BytesIO(), dpi=20)
    (axes,) = figure.axes
    assert [text.get_text() for text in axes.texts] == [r"\$x_\$  100%", "b  75%", "a  25%"]
    assert [(box.get_x(), round(box.get_height(), 9)) for box in axes.patches] == [(0, 1), (1, 0.75), (1, 0.25)]
    assert len(axes.collections) == 2


def test_the_lines_are_the_summaries_at_each_budget(fitted):
    model, X, y = fitted
    lines = {line.get_label(): line for line in model.plot_budgets(X, y, [2, 1]).axes[0].lines}
    table = model.summary().table()["RMSE"].rename({model.planner_: "questionnaire"})
    assert len(lines) == 4
    assert {name: line.get_ydata()[1] for name, line in lines.items()} == table[list(lines)].to_dict()
    assert lines["questionnaire"].get_ydata()[0] == pytest.approx(3, rel=0.1)


def test_a_questionnaire_that_asks_nothing_can_be_plotted(fitted):
    _, X, y = fitted
    model = Questionnaire(0, random_state=0).fit(X, y)
    assert model.plot_flow(X).axes[0].get_title() == "No question is asked"
    assert model.plot_asked(X).axes[0].get_title() == "0 of 4 questions are asked"
