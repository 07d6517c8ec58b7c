"""Finding good candidates in a box too large to list, with SciPy's optimisers on a fixed set of replications."""

import contextlib
import math
from collections.abc import Callable

import numpy as np
from scipy import optimize
from scipy.stats import qmc

from optant.experiments.candidates import Box, Point
from optant.experiments.race import Race
from optant.support.types import Floats

_FINALISTS = 16


class _SpentError(Exception):
    """Stops an optimiser."""


class Search:
    """On common random numbers a candidate's estimate is a fixed function of its settings, which optimisers need."""

    def __init__(self, race: Race, box: Box, budget: int, generator: np.random.Generator) -> None:
        self._race = race
        self._box = box
        self._generator = generator
        axes = len(box.upper)
        self._replications = min(
            max(budget // (20 + 50 * axes), race.objective.least_replications), max(budget // 8, 1)
        )
        self._evaluations = min(budget // self._replications, 100 + 200 * axes)

    def finalists(self, start: Point | None) -> list[Point]:
        race, box = self._race, self._box
        spread = qmc.LatinHypercube(len(box.upper), rng=self._generator).random(max(self._evaluations // 3, 1))
        race.extend([*([start] if start else []), *map(box.from_unit, spread)], self._replications)
        with contextlib.suppress(_SpentError):
            if race.ranked():
                self._evolve() if box.whole.any() else self._climb()

        chosen: list[Point] = []
        for point in race.ranked():
            if len(chosen) < _FINALISTS and all(box.apart(point, other) for other in chosen):
                chosen.append(point)
        return chosen

    def _climb(self) -> None:
        """Quadratic models in a trust region, from the best candidates in turn."""
        loss, bounds = self._loss(), optimize.Bounds(0, self._box.upper)
        for start in self._race.ranked():
            options = {"initial_tr_radius": 0.15, "final_tr_radius": 1e-4}
            optimize.minimize(loss, np.array(start), method="COBYQA", bounds=bounds, options=options)

    def _evolve(self) -> None:
        """Differential evolution from the best candidates, since it takes whole numbers and choices."""
        size = max(min(5 * len(self._box.upper), self._evaluations // 10), 5)
        population = [
            *self._race.ranked(),
            *map(self._box.from_unit, self._generator.random((size, len(self._box.upper)))),
        ]
        optimize.differential_evolution(
            self._loss(),
            optimize.Bounds(np.zeros_like(self._box.upper), self._box.upper),
            init=np.array(population[:size]),
            integrality=self._box.whole,
            rng=self._generator,
            maxiter=self._evaluations,
            tol=0,
            polish=False,
        )

    def _loss(self) -> Callable[[Floats], float]:
        """Scaled by the first candidates' spread. A rejected candidate is a little worse than the worst of them."""
        race = self._race
        merits = [race.merit(point) for point in race.ranked()]
        best, scale = merits[0], merits[0] - merits[-1] or 1.0

        def loss(coordinates: Floats) -> float:
            point = self._box.snapped(coordinates)
            if point not in race.entries and len(race.entries) >= self._evaluations:
                raise _SpentError
            race.extend([point], self._replications)
            merit = race.merit(point)
            return (best - merit) / scale if math.isfinite(merit) else 1.5

        return loss
