import functools
import pickle

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.problems import ClinicalTrial
from optant.problems.clinical_trial import _BETA_BINOMIAL


def earnings(good, bad, confidence):
    return 1000 * (good / (good + bad) - 0.5) * (stats.beta.sf(0.5, good, bad) >= confidence)


def test_the_optimum_is_that_of_a_plain_recursion():
    @functools.cache
    def best(good, bad, room, months):
        options = [earnings(good, bad, 0.85)]
        for invite in range(1, min(3, room) + 1 if months else 0):
            total = -3.0
            for joined in range(invite + 1):
                chances = stats.betabinom.pmf(range(joined + 1), joined, good, bad)
                after = [best(good + s, bad + joined - s, room - joined, months - 1) for s in range(joined + 1)]
                total += stats.binom.pmf(joined, invite, 0.8) * (chances @ after - joined)
            options.append(total)
        return max(options)

    trial = ClinicalTrial(patients=7, cohort=3, prior_successes=1, confidence=0.85, horizon=4)
    assert best(1, 2, 7, 4) > 1
    assert op.solve(pickle.loads(pickle.dumps(trial))).initial_value == pytest.approx(best(1, 2, 7, 4), rel=1e-9)


def test_a_fixed_size_earns_what_it_would_with_a_success_rate_drawn_once():
    trial = ClinicalTrial(consent=1)
    runs = op.simulate(trial, trial.fixed_size(25), replications=20_000, seed=0)
    cured = np.arange(26)
    exact = stats.betabinom.pmf(cured, 25, 2, 2) @ earnings(2 + cured, 27 - cured, 0.95) - 25 - 3 * 3
    assert runs.mean == pytest.approx(exact, abs=4 * runs.stderr)


@pytest.mark.parametrize(("successes", "failures", "invite"), [(9, 1, 0), (1, 9, 0), (6, 4, 10), (25, 22, 3)])
def test_the_early_rule_enrols_only_while_in_doubt(successes, failures, invite):
    trial = ClinicalTrial()
    controller = op.Controller(trial, trial.stop_early(), seed=0)
    assert controller.decide(successes=successes, failures=failures, stopped=0) == invite


def test_the_batched_quantiles_are_scipys():
    rng = np.random.default_rng(0)
    n, (a, b), q = rng.integers(0, 30, 40), rng.uniform(0.1, 20, (2, 40)), rng.random(40)
    n[0], a[0], b[0] = 2000, 3000, 100  # the chance of no success underflows
    quantiles = _BETA_BINOMIAL.ppf(q, n, a, b)
    np.testing.assert_array_equal(quantiles, stats.betabinom.ppf(q, n, a, b))
    np.testing.assert_allclose(_BETA_BINOMIAL.cdf(quantiles, n, a, b), stats.betabinom.cdf(quantiles, n, a, b))


def test_no_more_patients_than_the_limit_can_be_invited():
    with pytest.raises(ValueError, match="not feasible"):
        op.simulate(ClinicalTrial(patients=15, consent=1), lambda: 10, replications=2, seed=0)


@pytest.mark.parametrize("name", ["patients", "cohort", "consent", "prior_failures", "horizon"])
def test_a_setting_of_zero_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        ClinicalTrial(**{name: 0})
