"""Policies for `AdClick` that learn what a click is worth from their own clicks and sales."""

from dataclasses import dataclass

import numpy as np

from optant.model.policies import Policy
from optant.model.spaces import Real, Space
from optant.problems.ad_click.auction import HIGHEST_BID
from optant.problems.ad_click.market import SEGMENTS
from optant.support.checks import positive_number, real_number
from optant.support.types import Array, Floats

# The game's rules fix the mean and variance of a segment's conversion chance and mean sale.
# Priors with those moments weigh as much as this many clicks and sales.
_PRIOR_CHANCE, _PRIOR_CLICKS = 0.075, 122
_PRIOR_SALE, _PRIOR_SALES = 50.0, 16
# The shares of a click's value that `ResponseBidder` tries. A bid above the value never pays.
_SHADINGS = np.linspace(0.3, 1, 8)


class _ClickValues:
    """Beliefs about each segment's conversion chance and mean sale, as arrays (n, SEGMENTS)."""

    def __init__(self, n: int) -> None:
        self._clicks, self._sales, self._revenue = np.zeros((3, n, SEGMENTS))

    def update(self, clicks: Array, conversions: Array, revenue: Array) -> None:
        self._clicks += clicks
        self._sales += conversions
        self._revenue += revenue

    def estimate(self, optimism: float = 0.0) -> Floats:
        """A click's value, with the conversion chance raised by `optimism` standard deviations."""
        weight = _PRIOR_CLICKS + self._clicks
        chance = (_PRIOR_CHANCE * _PRIOR_CLICKS + self._sales) / weight
        sale = (_PRIOR_SALE * _PRIOR_SALES + self._revenue) / (_PRIOR_SALES + self._sales)
        return np.asarray(sale * (chance + optimism * np.sqrt(chance * (1 - chance) / (weight + 1))))


@dataclass
class ValueBidder(Policy):
    """Bids `shading` times the estimated value of a click, conversion chance times mean sale, in each segment.

    The chance is taken `optimism` standard deviations above its mean, which buys clicks where little is known.
    """

    shading: float = 0.7
    optimism: float = 0.0

    def __post_init__(self) -> None:
        real_number("shading", self.shading, 0)
        real_number("optimism", self.optimism)

    def spaces(self) -> dict[str, Space]:
        return {"shading": Real(0.2, 1.2), "optimism": Real(0, 3)}

    def start(self, n: int) -> None:
        self._values = _ClickValues(n)

    def decide(self) -> Floats:
        return np.clip(self.shading * self._values.estimate(self.optimism), 0, HIGHEST_BID)

    def observe(self, clicks: Array, conversions: Array, revenue: Array) -> None:
        self._values.update(clicks, conversions, revenue)


@dataclass
class ResponseBidder(Policy):
    """Learns each segment's bid-response curve: the clicks and cost per auction at 0.3, 0.4, ..., 1 of a click's value.

    It bids the share with the highest

        (value clicks - spent) / auctions + exploration / sqrt(auctions),

    where the sums are over the hours with that share. They fade by `forgetting` each hour, since rivals learn too.
    """

    exploration: float = 0.5
    forgetting: float = 0.99

    def __post_init__(self) -> None:
        real_number("exploration", self.exploration, 0)
        positive_number("forgetting", self.forgetting, 1)

    def spaces(self) -> dict[str, Space]:
        return {"exploration": Real(0, 3), "forgetting": Real(0.9, 1)}

    def start(self, n: int) -> None:
        self._values = _ClickValues(n)
        self._sums = np.zeros((3, n, SEGMENTS, len(_SHADINGS)))

    def decide(self) -> Floats:
        value = self._values.estimate()
        auctions, clicks, spent = self._sums
        seen = np.maximum(auctions, 1)
        scores = (value[..., None] * clicks - spent) / seen + self.exploration / np.sqrt(seen)
        self._tried = np.where(auctions > 0, scores, np.inf).argmax(axis=-1)
        return np.asarray(np.minimum(_SHADINGS[self._tried] * value, HIGHEST_BID))

    def observe(self, auctions: Array, clicks: Array, spent: Array, conversions: Array, revenue: Array) -> None:
        self._values.update(clicks, conversions, revenue)
        self._sums *= self.forgetting
        rows, segments = np.indices(self._tried.shape, sparse=True)
        self._sums[:, rows, segments, self._tried] += np.stack([auctions, clicks, spent])
