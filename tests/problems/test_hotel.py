import functools

import numpy as np
import pytest
from scipy import special, stats

import optant as op
from optant.problems import Hotel


def test_a_known_market_nears_the_closed_form_of_continuous_time():
    # With exponential demand, n rooms earn w log(sum over i <= n of (V / e)^i / i!), where V is all the visitors.
    rooms, visitors, willingness, counts = 3, 20, 100, np.arange(4)
    exact = willingness * np.log(((visitors / np.e) ** counts / special.factorial(counts)).sum())
    hotel = Hotel(rooms=rooms, prior=1, strong_willingness=willingness, max_price=400, price_points=71, belief_points=2)
    coarse, fine = (op.solve(hotel.replace(horizon=n, visitors=visitors / n)).initial_value for n in (5, 100))
    assert coarse < fine < exact
    assert fine == pytest.approx(exact, rel=0.003)


def test_the_optimum_is_that_of_a_search_over_every_history():
    prices, willingness, counts = (60, 130, 200), np.array([60, 120]), np.arange(3)

    @functools.cache
    def best(rooms, weights, days):
        """Revenue summed over the two markets, each weighted by its prior and the history's likelihood."""
        if not rooms or not days:
            return 0.0
        options = []
        for price in prices:
            law = stats.poisson(4 * np.exp(-price / willingness))
            total = price * rooms * law.sf(rooms - 1) @ weights
            for sold in counts[:rooms]:
                after = law.pmf(sold) * weights
                total += price * sold * after.sum() + best(rooms - sold, tuple(after), days - 1)
            options.append(total)
        return max(options)

    hotel = Hotel(rooms=3, visitors=4, prior=0.3, min_price=60, max_price=200, price_points=3, horizon=3)
    solved = op.solve(hotel.replace(belief_points=1001)).initial_value
    assert solved == pytest.approx(best(3, (0.7, 0.3), 3), rel=1e-5)


def test_a_fixed_price_earns_what_it_would_in_a_market_drawn_once():
    hotel = Hotel()
    runs = op.simulate(hotel, hotel.fixed_price(130), replications=20_000, seed=0)
    totals = stats.poisson(8 * 20 * np.exp(-130 / np.array([[60], [120]])))
    exact = 130 * totals.sf(np.arange(30)).sum(axis=1).mean()
    assert runs.mean == pytest.approx(exact, abs=4 * runs.stderr)
    assert runs.total.max() == 130 * 30


def test_the_sell_out_price_expects_to_fill_the_hotel():
    hotel = Hotel(prior=1)
    price = op.Controller(hotel, hotel.sell_out(), seed=0).decide(rooms_left=30, belief=1.0)
    assert 8 * 20 * np.exp(-price / 120) == pytest.approx(30)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rooms": 0}, "rooms must be at least 1"),
        ({"prior": 1.5}, "prior must be at most 1"),
        ({"strong_willingness": 10}, "strong_willingness must be at least 60"),
        ({"max_price": 50}, "max_price must be above min_price"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Hotel(**settings)
