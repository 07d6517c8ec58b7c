"""Data on which a small sample of rows, or a column's type, could mislead a fit."""

import datetime

import numpy as np
import pandas as pd
import pytest

from optant.supervised import TaskForest, TaskNeighbors, TaskTree


def pinball(decision, y):
    return np.maximum(0.8 * (y - decision), 0.2 * (decision - y))


def squared(decision, y):
    return (y - decision) ** 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sizes", [[10, 100, 300, 1000, 10_000], [10_000, 1, 3000, 30_000, 300]])
def test_small_shops_among_many_rows_get_fine_decisions(seed, sizes):
    rng = np.random.default_rng(seed)
    shop = rng.permutation(np.repeat(np.arange(5), [49_600, 100, 100, 100, 100]))
    y = np.take(sizes, shop) * rng.normal(1, 0.1, len(shop))
    decisions = (
        TaskForest(pinball, n_estimators=20, random_state=0).fit(shop[:, None], y).predict(np.arange(5)[:, None])
    )
    for which, decision in enumerate(decisions):
        own = y[shop == which]
        assert pinball(decision, own).mean() < 1.1 * pinball(np.quantile(own, 0.8), own).mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("bounds", [None, (-10, 10)])
def test_exponential_utility_keeps_the_gain_that_the_forest_sees(seed, bounds):
    rng = np.random.default_rng(seed)
    X = rng.random((2000, 3))
    y = rng.normal(0.2 * (X[:, 0] - 0.5), 0.2)
    model = TaskForest(
        lambda decision, y: np.exp(-3 * decision * y), bounds=bounds, min_samples_leaf=50, random_state=0
    )
    decisions = model.fit(X, y).predict(X[:200])
    curves = model.expected_loss(X[:200], np.linspace(-2, 2, 201))
    best, constant = curves.min(axis=1).mean(), curves.mean(axis=0).min()
    assert np.diag(model.expected_loss(X[:200], decisions)).mean() - best < 0.05 * (constant - best)


STEPS = np.arange(400)
DAYS = pd.date_range("2020-01-01", periods=400)


@pytest.mark.parametrize(
    "column",
    [
        DAYS.to_period(),
        [datetime.time(step // 60, step % 60) for step in STEPS],
        pd.Series([datetime.timedelta(int(step)) for step in STEPS], dtype=object),
    ],
)
def test_every_kind_of_time_is_a_number(column):
    X = pd.DataFrame({"when": column})
    assert np.abs(TaskTree(squared).fit(X, STEPS).predict(X) - STEPS).max() < 25


@pytest.mark.parametrize("column", [DAYS.strftime("%d/%m/%Y"), STEPS.astype(str), ["n/a", *STEPS[1:]]])
def test_numbers_and_dates_as_text_are_refused(column):
    with pytest.raises(ValueError, match=r"column 'when'.*as text"):
        TaskTree(squared).fit(pd.DataFrame({"when": column}), STEPS)


@pytest.mark.parametrize(
    ("fitted", "changed"), [(pd.Categorical(STEPS % 3), (STEPS % 3).astype(str)), (DAYS, DAYS.asi8), (STEPS, DAYS)]
)
def test_a_column_cannot_change_its_type(fitted, changed):
    model = TaskTree(squared).fit(pd.DataFrame({"a": fitted}), STEPS)
    with pytest.raises(ValueError, match="column 'a'"):
        model.predict(pd.DataFrame({"a": changed}))


def test_a_masked_outcome_is_missing():
    with pytest.raises(ValueError, match="row 7"):
        TaskTree(squared).fit(STEPS[:, None], np.ma.masked_equal(STEPS, 7))


def test_a_share_of_rows_counts_repeats():
    model = TaskTree(squared, min_samples_leaf=0.2).fit(STEPS[:, None], STEPS, sample_weight=np.full(400, 100))
    assert len(set(model.predict(STEPS[:, None]))) <= 5


def test_weights_in_the_place_of_z_are_noticed():
    with pytest.raises(ValueError, match="sample_weight"):
        TaskTree(squared).fit(STEPS[:, None], STEPS, np.ones(400))


def test_one_column_of_outcomes_is_a_vector():
    plain, column = (TaskTree(squared).fit(STEPS[:, None], y).predict([[5]]) for y in (STEPS, STEPS[:, None]))
    assert plain == column


@pytest.mark.parametrize("kind", [TaskTree, TaskForest, TaskNeighbors])
def test_a_flat_loss_keeps_decisions_near_the_data(kind):
    """Any decision of the right sign is free."""
    x = np.linspace(-1, 1, 400)
    model = kind(lambda decision, y: np.maximum(-decision * np.sign(y), 0) + (np.sign(decision) != np.sign(y)))
    decisions = model.fit(x[:, None], x).predict([[-0.9], [0.9]])
    assert np.sign(decisions).tolist() == [-1, 1]
    assert np.abs(decisions).max() <= 1


def test_ordering_nothing_is_tried():
    def cost(decision, y):
        return np.where((decision < 0) | ((decision > 0) & (decision < 10)), np.inf, abs(y - decision))

    assert TaskTree(cost).fit(STEPS[:, None], 1 + STEPS % 3).predict([[5]]) == 0


def test_noise_columns_do_not_hide_a_narrow_tables_signal():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 12, 4000), rng.random((4000, 2))])
    y = 3.0 ** X[:, 0] * rng.normal(1, 0.05, 4000)
    decisions = TaskForest(squared, random_state=0).fit(X, y).predict(X[:200])
    assert decisions == pytest.approx(3.0 ** X[:200, 0], rel=0.1)
