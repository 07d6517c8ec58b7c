import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import bandits
from optant.bandits import Switching

OWN = np.array([[1.0, 2], [3, 4], [5, 6]])


def paths(problem, replications):
    return op.simulate(problem, lambda t: t % 3, replications, seed=0, record=("reward", "context"))


@pytest.mark.parametrize("replications", [1, 37])
@pytest.mark.parametrize("coef", [OWN[0], OWN])
def test_a_table_gives_the_coefficients_in_turn(coef, replications, tmp_path):
    drift = Switching(every=4, to=[-coef, 2 * coef])
    problem = bandits.Linear(coef, n_arms=3, noise_sd=0, drift=drift, delay=2, horizon=16)
    op.save(problem, tmp_path / "problem")
    assert op.load(tmp_path / "problem") == problem
    runs = paths(problem, replications)
    means = runs.paths["context"] @ coef.T * np.repeat([1, -1, 2, -1], 4)[:, None]
    pulled = means[:, np.arange(16), np.arange(16) % 3]
    np.testing.assert_allclose(runs.paths["reward"], pulled)
    np.testing.assert_allclose(runs.regret, (means.max(axis=2) - pulled).sum(axis=1))


def test_arms_trade_whole_coefficients():
    problem = bandits.Linear(OWN, contexts=[[10, 1]], noise_sd=0, drift=Switching(at=3), horizon=6)
    paid = paths(problem, 600).paths["reward"]
    assert (paid[:, :3] == [12, 34, 56]).all()
    assert (np.sort(paid[:, 3:]) == [12, 34, 56]).all()
    counts = np.unique(paid, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 1e-3


def test_each_coefficient_is_drawn_afresh():
    drift = Switching(rate=1, to=stats.norm(1, 2))
    paid = paths(bandits.Linear(OWN, contexts=[[3, 4]], noise_sd=0, drift=drift, horizon=4), 500).paths["reward"]
    assert stats.kstest(paid[:, 1:].ravel(), stats.norm(7, 10).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("coef", "to", "message"),
    [(OWN[0], None, "cannot trade places"), (OWN, OWN, r"\(switches, 3, 2\)"), (OWN[0], [1, np.nan], "must lie in")],
)
def test_switches_that_do_not_fit_are_named(coef, to, message):
    with pytest.raises(ValueError, match=message):
        bandits.Linear(coef, n_arms=3, drift=Switching(every=2, to=to), horizon=5)
