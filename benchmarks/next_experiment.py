"""`optant next` replayed on MOLTE's nine surfaces, beside measuring at random and taking the best result.

    python -m benchmarks.next_experiment [replays of each surface] [seed]

The opportunity cost is how far the final choice lies below the best candidate, as a share of the surface's range.
"""

import sys

import numpy as np
import pandas as pd

from optant.beliefs import rank_experiments
from optant.molte.surfaces import SURFACES

MEASUREMENTS = 30
NOISE = 0.2


def replayed(points, truth, rng):
    """The table grows by a row for each result, as a user's file would."""
    rows = np.column_stack([points, np.full(len(points), np.nan)])
    for done in range(MEASUREMENTS + 1):
        ranking = rank_experiments(pd.DataFrame(rows, columns=["x", "y", "yield"]), "yield")
        if done < MEASUREMENTS:
            (chosen,) = ranking.batch
            rows = np.vstack([rows, [*points[chosen], rng.normal(truth[chosen], NOISE)]])
    return 1 - truth[ranking.best]


def at_random(truth, rng, repeats=500):
    """No candidate is drawn twice, which favours this rival."""
    tried = truth[rng.random((repeats, len(truth))).argsort(axis=1)[:, :MEASUREMENTS]]
    return 1 - tried[np.arange(repeats), rng.normal(tried, NOISE).argmax(axis=1)].mean()


def main(replays=20, seed=2027):
    costs = np.empty((len(SURFACES), replays, 2))
    print(f"{'surface':<20}{'optant':>8}{'random':>8}")
    for place, (name, surface) in enumerate(SURFACES.items()):
        rng = np.random.default_rng([seed, place])
        for replay, drawn in enumerate(surface.draw(rng, replays)):
            # Shuffled, so that the order of the rows settles no tie in anyone's favour.
            order = rng.permutation(len(drawn))
            truth = drawn[order] / np.ptp(drawn)
            costs[place, replay] = replayed(surface.points[order], truth, rng), at_random(truth, rng)
        print(f"{name:<20}{costs[place, :, 0].mean():8.3f}{costs[place, :, 1].mean():8.3f}", flush=True)
    ours, rival = costs.mean(axis=(0, 1))
    error = costs[..., 0].mean(axis=0).std(ddof=1) / replays**0.5
    print(f"{'mean':<20}{ours:8.3f}{rival:8.3f}")
    print(f"Ratio {ours / rival:.2f} ± {1.96 * error / rival:.2f} (95%); the target is at most 0.5.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
