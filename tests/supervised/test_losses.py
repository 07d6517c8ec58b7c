import numpy as np
import pandas as pd
import pytest

from optant.supervised import CostMatrix, Imbalance, Newsvendor, Pinball, TaskTree

DECISION = np.array([10.0, 10.0])


def test_two_sided_losses():
    y = np.array([13.0, 6.0])
    assert Newsvendor(9, 1)(DECISION, y).tolist() == [27, 4]
    assert Pinball(0.25)(DECISION, y).tolist() == [0.75, 3]
    assert Imbalance()(DECISION, y, {"down": np.array([2, 0]), "up": np.array([0, -5])}).tolist() == [6, -20]


def test_several_periods_a_row():
    y = np.array([[13.0, 6.0], [10.0, 11.0]])
    z = {"long": np.array([[2, 100], [100, 4]]), "short": np.array([3, 100])}
    assert Imbalance("long", "short")(DECISION, y, z).tolist() == [9, 2]
    with pytest.raises(ValueError, match="no column 'down'"):
        Imbalance()(DECISION, y, z)


def test_a_cost_matrix_acts_from_its_break_even_chance():
    """Repairing costs 1, and a failure left alone 10: repair above a chance of 0.1."""
    costs = pd.DataFrame([[0, 10], [1, 1]], index=["leave", "repair"], columns=["sound", "fails"])
    group = np.repeat([0, 1], 100)
    y = np.where(np.arange(200) % 100 < 8 + 4 * group, "fails", "sound")
    for table in (costs, costs.iloc[::-1, ::-1]):
        model = TaskTree(CostMatrix(table)).fit(group[:, None], y)
        assert model.predict([[0], [1]]).tolist() == ["leave", "repair"]
    with pytest.raises(ValueError, match=r"y holds '(FAILS|SOUND)'"):
        TaskTree(CostMatrix(costs)).fit(group[:, None], np.char.upper(y))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Newsvendor(-1, 1),
        lambda: Pinball(90),
        lambda: CostMatrix([1, 2]),
        lambda: CostMatrix([[np.nan]]),
        lambda: CostMatrix(np.eye(2), outcomes=["a", "a"]),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(ValueError, match=r"must|need"):
        make()
