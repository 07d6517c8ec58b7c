"""The Princeton ad-click game (Donghun Lee), as one player sees it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from optant.experiments.comparison import Comparison
from optant.model.policies import Rule
from optant.model.spaces import Real
from optant.problems.ad_click.auction import HIGHEST_BID, click_prices, in_tenths, slots_won
from optant.problems.ad_click.contest import play
from optant.problems.ad_click.market import OBSERVED, SEGMENTS, TRAITS, market
from optant.problems.ready import ReadyProblem
from optant.support.checks import real_number, whole_number
from optant.support.types import Array, Integers

# An auction compares every pair of players.
_MOST_PLAYERS = 100


class AdClick(ReadyProblem):
    """Each hour, place `bids` per click on 14 segments (2 genders by 7 ages), from 0 to 9.9, rounded to tenths.

    Each gender and each age hides four draws B of Beta(2, 2), its `traits`: an arrival rate 100 B, a click logit
    -0.75 + 1.5 B, a mean sale 15 + 20 B and a conversion chance 0.075 B. Segment 7 gender + age adds up those of its
    two attributes. In each hour and segment,

        auctions ~ Poisson(rate),    all players' clicks ~ Binomial(auctions, 0.5 logistic(logit)).

    The best 8 bids take the slots, with ties at random, and a click goes to slot i with a chance in proportion to
    0.7^i. It costs the next lower distinct bid; the lowest bid pays itself. A click converts with the segment's chance,
    and then earns a gamma of shape 4 with the segment's mean. The reward is the revenue less what was spent.

    A policy observes, as arrays (n, 14), the `auctions` and its own `slot` (0 is the top, and 8 is none), `clicks`,
    `spent`, `conversions` and `revenue`. It sees neither the traits nor the others' bids.

    Args:
        rivals: The number of other players. They bid at random; in `leaderboard`, policies take their place.
        rival_low, rival_high: A rival's bid is one of the tenths in this range, drawn for each hour and segment.
    """

    def __init__(self, *, rivals: int = 5, rival_low: float = 0.0, rival_high: float = 4.0, horizon: int = 168) -> None:
        rivals = whole_number("rivals", rivals, 0, _MOST_PLAYERS - 1)
        rival_low = real_number("rival_low", rival_low, 0, HIGHEST_BID)
        low, high = in_tenths(np.array([rival_low, real_number("rival_high", rival_high, rival_low, HIGHEST_BID)]))

        def offers(bids: Array, lots: Array) -> Integers:
            tenths = low + (lots * (high - low + 1)).astype(np.int64)
            tenths[:, 0] = in_tenths(bids)
            return np.asarray(tenths)

        noise, derived = market(rivals + 1, (SEGMENTS,))
        uniform = stats.uniform(np.zeros((rivals + 1, SEGMENTS)))
        super().__init__(
            decision={"bids": Real(0, HIGHEST_BID, points=100, shape=(SEGMENTS,))},
            hidden={"traits": TRAITS},
            noise={"lots": uniform, "ties": uniform, **noise},
            derived={
                "offers": offers,
                "slot": lambda offers, ties: slots_won(offers, ties)[:, 0],
                "click_price": lambda offers: click_prices(offers)[:, 0],
                **derived,
            },
            reward=lambda profit: profit,
            horizon=whole_number("horizon", horizon, 1),
            observed=OBSERVED,
        )

    def leaderboard(
        self, policies: Mapping[str, Any], *, replications: int = 200, seed: int | None = None, n_jobs: int = -1
    ) -> Comparison:
        """Let the policies bid against each other, with no other rivals, and return their profits, the best first.

        All play in the same games, so the differences are paired. Each observes only its own outcomes.
        The problem's horizon, discount, parameters and hidden traits carry over.
        """
        if lost := {part for change in self._changes for part in change} - {"discount", "parameters", "hidden"}:
            raise ValueError(f"a leaderboard is played by the game's own rules, but {min(lost)!r} was replaced")
        if not isinstance(policies, Mapping):
            raise TypeError(f"policies must be a dict with a policy per name, not {policies!r}")
        players = whole_number("the number of policies", len(policies), 1, _MOST_PLAYERS)
        return play(self.replace(rivals=players - 1), policies, replications, seed, n_jobs)

    @staticmethod
    def fixed_bid(level: float) -> Rule:
        """The rule that bids its setting `level` on every segment."""
        return Rule(lambda level: np.full(SEGMENTS, level), level=real_number("level", level, 0, HIGHEST_BID))
