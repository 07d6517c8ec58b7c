"""A forest's expected loss at decisions that differ from row to row, which no table of losses could hold."""

import numpy as np

from optant.supervised.grove import Grove
from optant.supervised.loss import Loss
from optant.supervised.rows import Rows
from optant.support.progress import Report
from optant.support.threads import map_in_order
from optant.support.types import Array, Floats

_PAIRS_AT_ONCE = 2**16


def neighbours_loss(
    loss: Loss, decisions: Floats, rows: Rows, grove: Grove, codes: Array, threads: int, report: Report
) -> Floats:
    """For each of decisions[new row], the mean over the trees of the mean loss of the `rows` in that row's leaf."""
    sizes, members, count = np.diff(grove.first_member), grove.members.ravel(), len(grove.members)
    # A row tends to fall in the larger leaves.
    step = int(_PAIRS_AT_ONCE / count / np.average(sizes, weights=sizes)) + 1
    means = np.empty(decisions.shape)

    def fill(start: int) -> float:
        block = slice(start, start + step)
        leaves = grove.leaves(codes[block], 1).ravel()
        lengths = sizes[leaves]
        starts = np.cumsum(lengths) - lengths
        near = rows.take(members[np.arange(lengths.sum()) + np.repeat(grove.first_member[leaves] - starts, lengths)])
        shares = near.weights / np.repeat(count * np.add.reduceat(near.weights, starts), lengths)
        pairs = lengths.reshape(-1, count).sum(axis=1)
        for column, own in enumerate(decisions[block].T):
            means[block, column] = np.add.reduceat(shares * loss(np.repeat(own, pairs), near), starts[::count])
        return min(block.stop / len(codes), 1.0)

    for done in map_in_order(fill, range(0, len(codes), step), threads if len(codes) > step else 1):
        report(done)
    return means
