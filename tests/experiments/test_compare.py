import numpy as np
import pytest
from scipy import stats

import optant as op


@pytest.fixture
def result(inventory, reorder):
    return op.compare(
        inventory, {"usual": reorder, "_more $ $": reorder.replace(high=13)}, 500, seed=0, record="demand"
    )


def test_policies_meet_the_same_luck(result):
    first, second = result.values()
    assert np.array_equal(first.paths["demand"], second.paths["demand"])


def test_the_table_holds_paired_intervals(result):
    first, second = result.values()
    row = result.table().loc["_more $ $"]
    assert row["mean"] == second.mean
    assert (row["mean_low"], row["mean_high"]) == pytest.approx(
        stats.ttest_1samp(second.total, 0).confidence_interval()
    )
    paired = stats.ttest_rel(second.total, first.total).confidence_interval()
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(paired)


def test_the_plot_shows_every_policy_as_named(result):
    figure = result.plot()
    figure.canvas.draw()
    assert [text.get_text().strip() for text in figure.axes[0].get_legend().texts] == ["usual", r"_more \$ \$"]
    assert figure.axes[0].lines[0].get_ydata()[-1] == pytest.approx(result["usual"].mean)
    assert sum(bar.get_height() for bar in result["usual"].plot().axes[1].patches) == 500


def test_unknown_names_are_explained(result):
    with pytest.raises(KeyError, match="Did you mean 'usual'"):
        result["usul"]
    with pytest.raises(ValueError, match="no measure 'regret'"):
        result.table("regret")


def test_an_error_names_its_policy(inventory, reorder):
    with pytest.raises(ValueError, match=r"(?s)not feasible.*the policy 'greedy'"):
        op.compare(inventory, {"usual": reorder, "greedy": lambda: 20}, 10)
