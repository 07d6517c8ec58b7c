import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

import optant as op
from optant.problems import AdClick, ResponseBidder, ValueBidder
from optant.problems.ad_click.auction import click_prices, slots_won

TRAITS = np.random.default_rng(0).beta(2, 2, (4, 9))


def known_game(**settings):
    return AdClick(**settings).replace(hidden={"traits": TRAITS[None]})


def segment(number):
    """The arrival rate, click chance, mean sale and conversion chance, from the rules."""
    attributes = TRAITS[:, [number // 7, 2 + number % 7]].T
    rate, logit, sale, conversion = sum(
        np.array([100 * a, -0.75 + 1.5 * b, 15 + 20 * c, 0.075 * d]) for a, b, c, d in attributes
    )
    return rate, 0.5 * special.expit(logit), sale, conversion


def plain_hour(bids, number, rng):
    """The first player's auctions, clicks, spending and revenue in a segment, click by click."""
    rate, click_chance, sale, conversion = segment(number)
    seats = sorted(range(len(bids)), key=lambda seat: (-bids[seat], rng.random()))[:8]
    weights = 0.7 ** np.arange(len(seats))
    auctions = rng.poisson(rate)
    clicks = (rng.choice(seats, rng.binomial(auctions, click_chance), p=weights / weights.sum()) == 0).sum()
    price = max((bid for bid in bids if bid < bids[0]), default=bids[0])
    return auctions, clicks, clicks * price, rng.gamma(4, sale / 4, (rng.random(clicks) < conversion).sum()).sum()


def test_slots_and_prices_follow_the_rules():
    rng = np.random.default_rng(0)
    tenths, ties = rng.choice([0, 1, 7, 30, 98, 99], (20, 10, 3)), rng.random((20, 10, 3))
    slots, prices = slots_won(tenths, ties), click_prices(tenths)
    for row, seat, part in np.ndindex(tenths.shape):
        bids = tenths[row, :, part]
        order = sorted(range(10), key=lambda other: (bids[other], ties[row, other, part]), reverse=True)
        assert slots[row, seat, part] == min(order.index(seat), 8)
        assert prices[row, seat, part] == max(bids[bids < bids[seat]], default=bids[seat]) / 10


def test_an_hour_has_the_law_of_one_played_click_by_click():
    names, rng = ["auctions", "clicks", "spent", "revenue"], np.random.default_rng(1)
    game = known_game(rivals=9, rival_low=1.8, rival_high=2.2, horizon=1)
    paths = op.simulate(game, game.fixed_bid(2.0), replications=4000, seed=0, record=names).paths
    ours = np.array([paths[name][:, 0, 9] for name in names])
    plain = np.array([plain_hour([2.0, *rng.integers(18, 23, 9) / 10], 9, rng) for _ in range(4000)]).T
    for first, second in zip(ours, plain, strict=True):
        assert stats.ks_2samp(first.round(6), second.round(6), method="asymp").pvalue > 0.001
    np.testing.assert_allclose(np.corrcoef(ours), np.corrcoef(plain), atol=0.07)


def test_fixed_bids_earn_their_closed_form_on_the_leaderboard():
    bids = {"low": 1.0, "tied": 2.0, "tied too": 2.0, "high": 6.0}
    shares = np.array([0.7**3, (0.7 + 0.7**2) / 2, (0.7 + 0.7**2) / 2, 1]) / sum(0.7**slot for slot in range(4))
    policies = {name: AdClick.fixed_bid(bid) for name, bid in bids.items()}
    board = known_game(horizon=5).replace(discount=0.5).leaderboard(policies, replications=2000, seed=0)
    rate, click_chance, sale, conversion = np.array([segment(number) for number in range(14)]).T
    for name, share, price in zip(bids, shares, [1, 1, 1, 2], strict=True):
        exact = (2 - 0.5**4) * share * (rate * click_chance) @ (conversion * sale - price)
        assert board[name].mean == pytest.approx(exact, abs=4 * board[name].stderr)
        assert board[name].curves["total"].stderr[-1] == pytest.approx(board[name].stderr)
    assert list(board) == sorted(bids, key=lambda name: -board[name].mean)


def test_the_traits_are_beta_and_last_the_whole_game():
    game = AdClick(horizon=2)
    traits = op.simulate(game, game.fixed_bid(1), replications=100, seed=0, record=["traits"]).paths["traits"]
    np.testing.assert_array_equal(traits[:, 0], traits[:, 1])
    assert stats.kstest(traits[:, 0].ravel(), stats.beta(2, 2).cdf).pvalue > 0.001


def test_each_player_observes_its_own_outcomes():
    seen = []

    @dataclass
    class Witness(op.Policy):
        def decide(self, n):
            return np.full((n, 14), 3.0)

        def observe(self, bids, slot, auctions, clicks, spent, revenue, reward):
            assert ((bids == 3) & (slot == 1) & (clicks <= auctions)).all()
            np.testing.assert_allclose(spent, 0.5 * clicks)
            np.testing.assert_allclose(reward, (revenue - spent).sum(axis=1))
            seen.append(reward)

    policies = {"high": AdClick.fixed_bid(4), "low": AdClick.fixed_bid(0.5), "witness": Witness()}
    board = AdClick(horizon=3).leaderboard(policies, replications=14, seed=0)
    np.testing.assert_allclose(board["witness"].total, sum(seen))


@pytest.mark.parametrize("name", ["traits", "conversion_chance", "mean_sale", "click_chance", "offers", "lots"])
def test_a_policy_cannot_name_what_is_hidden(name):
    spy = type("Spy", (op.Policy,), {"decide": lambda self: 1.0, "observe": eval(f"lambda self, {name}: None")})()
    game = AdClick(horizon=1)
    with pytest.raises((TypeError, ValueError), match=name):
        op.simulate(game, spy, replications=2, seed=0)
    with pytest.raises((TypeError, ValueError), match=name):
        game.leaderboard({"spy": spy}, replications=2, seed=0)


def test_the_value_bidder_learns_what_a_click_is_worth():
    game = known_game(rivals=0, horizon=300)
    bids = op.simulate(game, ValueBidder(shading=1), replications=10, seed=0, record=["bids"]).paths["bids"]
    values = [sale * conversion for _, _, sale, conversion in map(segment, range(14))]
    np.testing.assert_allclose(bids[:, -1].mean(axis=0), values, rtol=0.1)


def test_the_response_bidder_learns_to_bid_little_when_alone():
    bids = op.simulate(known_game(rivals=0, horizon=40), ResponseBidder(), replications=10, seed=0, record=["bids"])
    values = [sale * conversion for _, _, sale, conversion in map(segment, range(14))]
    assert (bids.paths["bids"][:, 20:] / values).mean() < 0.4  # of the shares 0.3 to 1


def test_learners_beat_a_fixed_bid_and_a_seed_fixes_the_board():
    game = pickle.loads(pickle.dumps(AdClick(horizon=80)))
    policies = {"fixed": game.fixed_bid(2.5), "value": ValueBidder(), "response": ResponseBidder()}
    board, again = (game.leaderboard(policies, replications=30, seed=0, n_jobs=jobs) for jobs in (1, 2))
    assert board.difference("value", "fixed").interval()[0] > 0
    np.testing.assert_array_equal(board["response"].total, again["response"].total)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: AdClick(rival_low=5), "rival_high must be at least 5"),
        (lambda: AdClick(rivals=1000), "rivals must be at most 99"),
        (lambda: AdClick().leaderboard({}), "number of policies must be at least 1"),
        (lambda: AdClick().leaderboard({"rich": lambda: 10.0}, replications=2), "player 'rich'.*must be in Real"),
        (lambda: AdClick().replace(reward=lambda: 0).leaderboard({"one": ValueBidder()}), "'reward' was replaced"),
        (lambda: ResponseBidder(forgetting=0), "forgetting must be above 0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
