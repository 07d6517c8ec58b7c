import itertools

import numpy as np
import pytest
from scipy import stats


@pytest.fixture(scope="session")
def reorder_values():
    """The inventory problem's exact value under each (low, high) rule, from its Markov chain."""
    stocks = np.arange(21)
    left = stats.poisson.pmf(stocks[:, None] - stocks, 5)
    left[:, 0] = stats.poisson.sf(stocks - 1, 5)
    values = {}
    for low, high in itertools.product(range(10), range(10, 21)):
        held = np.where(stocks <= low, high, stocks)
        rewards = 8 * (held - left[held] @ stocks) - 3 * (held - stocks) - 10 * (held > stocks) - 0.2 * stocks
        values[low, high] = sum(np.linalg.matrix_power(left[held], t)[0] @ rewards for t in range(52))
    return values


@pytest.fixture
def same_bits():
    """Returns a function that says whether two sweeps agree in every number that they hold."""

    def bits(sweep):
        for outcome in sweep.outcomes:
            if isinstance(outcome, str):
                yield outcome
                continue
            curves = [array for curve in outcome.curves.values() for array in (curve.mean, curve.stderr)]
            yield [array.tobytes() for array in (*outcome.measures.values(), *outcome.paths.values(), *curves)]

    return lambda first, second: list(bits(first)) == list(bits(second))
