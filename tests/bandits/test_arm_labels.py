import pandas as pd
import pytest

import optant as op
from optant import bandits

PROBLEMS = [
    bandits.Resampled({"red": [0], "blue": [1]}, horizon=5),
    bandits.RewardTable(pd.DataFrame({"red": [0] * 5, "blue": [1] * 5})),
]


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(
    "options",
    [
        {"available": pd.DataFrame({"blue": [True] * 5, "red": [False] * 5})},
        {"available": pd.DataFrame([[False, True]] * 5)},
        {"available": {"blue": 1, "red": 0}},
        {"arrivals": pd.Series({"blue": 0, "red": 9})},
    ],
)
def test_options_are_matched_to_arms_by_label(problem, options):
    assert op.simulate(problem.replace(**options), bandits.Greedy(), 3, seed=0).total.tolist() == [5] * 3


@pytest.mark.parametrize("problem", PROBLEMS)
def test_unknown_labels_are_refused(problem):
    with pytest.raises(ValueError, match=r"names the arms \['red', 'green'\]"):
        problem.replace(arrivals=pd.Series({"red": 0, "green": 0}))


@pytest.mark.parametrize("problem", PROBLEMS)
def test_results_show_the_labels_even_after_saving(problem, tmp_path):
    op.save(problem, tmp_path / "problem")
    op.save(op.compare(op.load(tmp_path / "problem"), {"second": lambda: 1}, 3, seed=0), tmp_path / "result")
    result = op.load(tmp_path / "result")
    assert result.pulls().loc["second"].to_dict() == {"red": 0, "blue": 5}
    assert [label.get_text() for label in result.plot().axes[2].get_xticklabels()] == ["red", "blue"]
