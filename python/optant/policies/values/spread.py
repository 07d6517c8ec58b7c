"""Luck that covers a step's outcomes evenly, for taking an expectation."""

import math
from collections.abc import Mapping

import numpy as np

from optant.model.quantities import Fixed, MarkovMove, Quantity
from optant.model.sampling import Distribution, Family, Outcomes
from optant.policies.luck import Scenarios
from optant.policies.values.distinct import distinct
from optant.support.seeds import key_for
from optant.support.types import Array, Floats, Integers


class Spread:
    """Every joint outcome of the `random` quantities, if there are at most `most`. Otherwise a Latin hypercube.

    Row i meets outcome i % count. Each `label` under a seed has a hypercube of its own.

    Attributes:
        chances: What each row counts for, once the quantities have been drawn.
    """

    def __init__(
        self, random: Mapping[str, Quantity], most: int, draws: int, seed: int, label: object, groups: int
    ) -> None:
        widths = [_width(quantity) for quantity in random.values()]
        self._listed = 0 < math.prod(widths) <= most
        self.count = self.size(random, most, draws)
        self._places = (
            dict(zip(random, np.indices(widths).reshape(-1, self.count), strict=True)) if self._listed else {}
        )
        self._groups, self._seed = groups, key_for(seed, f"spread {label}")
        self.chances = np.full((groups, self.count), 1.0 if self._listed else 1 / self.count)

    @staticmethod
    def size(random: Mapping[str, Quantity], most: int, draws: int) -> int:
        joint = math.prod(map(_width, random.values()))
        return joint if 0 < joint <= most else draws

    def drawn(self, name: str, law: Distribution, rows: int, t: int, shape: tuple[int, ...] | None) -> Array:
        if isinstance(law, Outcomes):
            if self._listed:
                self.chances *= law.chances[self._places[name]]
            places = self._places[name] if self._listed else _quantiles(law.chances, self._uniform(name))
            return law.values[np.tile(places, self._groups)]
        if not isinstance(law, Family) or law.shape:
            return Scenarios(self._seed, self.count).drawn(name, law, rows, t, shape)
        # A quantile is costly, so each is worked out once.
        strata, shapes = np.tile(np.arange(self.count), self._groups), [np.broadcast_to(v, rows) for v in law.shapes]
        varying = {str(at): value for at, value in enumerate(shapes) if law.shapes[at].ndim}
        chosen, places = distinct({"strata": strata, **varying}, rows)
        standard = law.standard.ppf(self._uniform(name)[strata[chosen]], *(value[chosen] for value in shapes))[places]
        return np.asarray(law.loc + (standard.astype(np.int64) if law.discrete else law.scale * standard))

    def moved(self, name: str, move: MarkovMove, positions: Floats, t: int) -> Array:
        starts, which = np.unique(positions[:: self.count], return_inverse=True)
        points, chances = move.markov.successors(starts)
        if self._listed:
            self.chances *= chances[:, self._places[name]][which]
            reached = points[:, self._places[name]]
        else:
            reached = np.take_along_axis(points, _quantiles(chances, self._uniform(name)), axis=1)
        return np.asarray(move.space.grid[reached][which].ravel())

    def _uniform(self, name: str) -> Floats:
        generator = np.random.default_rng(key_for(self._seed, name))
        # Mirrored strata leave no error in the mean of a symmetric noise.
        lower = (np.arange(self.count // 2) + generator.uniform(1e-9, 1, self.count // 2)) / self.count
        return generator.permutation(np.concatenate([lower, 1 - lower, [0.5] * (self.count % 2)]))


def _quantiles(chances: Floats, levels: Floats) -> Integers:
    return np.asarray((chances.cumsum(axis=-1)[..., None, :-1] < levels[:, None]).sum(axis=-1))


def _width(quantity: Quantity) -> int:
    """How many outcomes a quantity has, or 0 if they cannot be listed."""
    if isinstance(quantity, MarkovMove):
        return 0 if quantity.space.continuous else quantity.markov.most_successors
    return len(quantity.law.chances) if isinstance(quantity, Fixed) and isinstance(quantity.law, Outcomes) else 0
