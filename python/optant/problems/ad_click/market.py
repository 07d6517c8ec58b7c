"""What follows the auction: clicks, sales and revenue, from the segments' hidden traits."""

from typing import Any

import numpy as np
from scipy import special, stats

from optant.problems.ad_click.auction import click_shares
from optant.support.types import Array, Floats

GENDERS, AGES = 2, 7
SEGMENTS = GENDERS * AGES
OBSERVED = ("auctions", "slot", "clicks", "spent", "conversions", "revenue")
# A row for arrivals, clicks, revenue and conversion; a column for each gender, then for each age.
TRAITS = stats.beta(np.full((4, GENDERS + AGES), 2.0), 2.0)
_SALE_SHAPE = 4


def market(players: int, shape: tuple[int, ...]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The noises and derived quantities that follow from `traits`, `slot` and `click_price`.

    `shape` is that of the bids whose outcomes are wanted: (SEGMENTS,) for one player's, (players, SEGMENTS) for all.
    A Poisson count split at random gives independent Poisson counts, so drawing each player's clicks and the other
    auctions apart has exactly the joint law of drawing the auctions, then the clicks, then each click's slot.
    """
    shares, several = click_shares(players), len(shape) > 1

    def summed(traits: Array, trait: int) -> Floats:
        sums = traits[:, trait, :GENDERS, None] + traits[:, trait, None, GENDERS:]
        return np.reshape(sums, (-1, 1, SEGMENTS) if several else (-1, SEGMENTS))

    def over_players(values: Array) -> Array:
        return values.sum(axis=1, keepdims=True) if several else values

    noise = {
        "clicks": lambda arrival_rate, click_chance: stats.poisson(arrival_rate * click_chance),
        "unclicked": lambda arrival_rate, click_chance: stats.poisson(arrival_rate * (1 - over_players(click_chance))),
        "conversions": lambda clicks, conversion_chance: stats.binom(clicks, conversion_chance),
        # A sum of gammas is a gamma. With no sale, a scale of 0 makes it 0.
        "revenue": lambda conversions, mean_sale: stats.gamma(
            _SALE_SHAPE * np.maximum(conversions, 1), scale=(conversions > 0) * (mean_sale / _SALE_SHAPE)
        ),
    }
    derived = {
        "arrival_rate": lambda traits: 100 * summed(traits, 0),
        "click_chance": lambda traits, slot: 0.5 * special.expit(-1.5 + 1.5 * summed(traits, 1)) * shares[slot],
        "mean_sale": lambda traits: 30 + 20 * summed(traits, 2),
        "conversion_chance": lambda traits: 0.075 * summed(traits, 3),
        "auctions": lambda clicks, unclicked: over_players(clicks) + unclicked,
        "spent": lambda clicks, click_price: clicks * click_price,
        "profit": lambda revenue, spent: (revenue - spent).sum(axis=-1),
    }
    return noise, derived
