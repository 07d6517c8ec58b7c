"""The auction for the slots of one segment in one hour. Arrays of bids are (rows, players, segments)."""

import numpy as np

from optant.support.types import Array, Floats, Integers

HIGHEST_BID = 9.9
SLOTS = 8
# Each slot gets this share of the clicks of the slot above.
_DECAY = 0.7


def in_tenths(bids: Array) -> Integers:
    return np.asarray(np.rint(bids * 10), dtype=np.int64)


def slots_won(tenths: Integers, ties: Floats) -> Integers:
    """Each player's slot: 0 is the top, and `SLOTS` is none. Of equal bids, the higher `ties` in [0, 1) goes first."""
    keys = tenths + ties
    above = np.zeros(keys.shape, np.int64)
    for player in range(keys.shape[1]):
        above += keys[:, player, None] > keys
    return np.minimum(above, SLOTS)


def click_prices(tenths: Integers) -> Floats:
    """What each player pays for a click: the next lower distinct bid, or their own if there is none."""
    bids = tenths.astype(np.int8)
    below = np.zeros_like(bids)  # one more than the next lower bid
    for player in range(bids.shape[1]):
        other = bids[:, player, None]
        np.maximum(below, (other + 1) * (other < bids), out=below)
    return np.where(below > 0, below - 1, bids) / 10


def click_shares(players: int) -> Floats:
    """The chance that a click goes to each slot, and last a 0 for no slot."""
    weights = _DECAY ** np.arange(SLOTS + 1.0) * (np.arange(SLOTS + 1) < min(players, SLOTS))
    return np.asarray(weights / weights.sum())
