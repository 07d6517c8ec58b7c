"""An evolution strategy for many settings on a noisy or stepwise objective: CMA-ES, as in Hansen's tutorial (2016)."""

import math

import numpy as np
from scipy.stats import qmc

from optant.experiments.candidates import Box, Point
from optant.experiments.objectives import Mean
from optant.experiments.race import Race
from optant.support.types import Floats

_FIRST_STEP, _LONGEST_STEP = 0.1, 0.5
_GENERATIONS_PER_AXIS, _LEAST_GENERATIONS = 10, 40
# Beyond this many axes, correlations take too long to learn and to hold.
_MOST_CORRELATED = 200
_MOST_SWEPT, _SWEEP_POINTS = 4, 16


def evolved(race: Race, box: Box, start: Point | None, budget: int, generator: np.random.Generator) -> list[Point]:
    """Finalists. Each generation shares new luck, so that no candidate can fit the noise of a fixed sample."""
    wanted = max(_GENERATIONS_PER_AXIS * len(box.upper), _LEAST_GENERATIONS)
    generations = min(max(math.isqrt(budget) // 2, 1), wanted)
    rows = budget // (generations + 2)
    least = race.objective.least_replications
    size = max(min(math.isqrt(rows), rows if isinstance(race.objective, Mean) else rows // least), 4)
    replications = max(rows // size, 1)

    spread = qmc.LatinHypercube(len(box.upper), rng=generator).random(2 * size - 1)
    race.extend([*([start] if start else []), *map(box.from_unit, spread)], replications)
    if not race.ranked():
        return []
    first = race.ranked()[0]
    searches = [(first, np.zeros(len(first)), box.upper)]
    low, high = _off_plateaus(race, box, replications, (budget - race.spent) // 4)
    if (high - low < box.upper).any():
        count = min((budget - race.spent) // (4 * replications), 8 * size)
        spread = qmc.LatinHypercube(len(box.upper), rng=generator).random(count)
        points = [box.snapped(point) for point in low + spread * (high - low)]
        race.extend(points, replications)
        # The plateau may be the best place, so the search from it keeps half of the budget.
        if others := [point for point in points if -math.inf < race.merit(point) != race.merit(first)]:
            searches.append((max(others, key=race.merit), low, high))

    each = min(generations, (budget - race.spent) // (size * replications * len(searches)))
    finalists: list[Point] = []
    for origin, low, high in searches:
        widths = np.where(high > low, high - low, 1)
        strategy = Strategy(((np.array(origin) - low) / widths).clip(0, 1), size)
        means: list[Floats] = []
        for _ in range(each):
            units = strategy.ask(generator)
            # Rounding at random keeps a whole axis moving once the steps are shorter than its own.
            dither = box.whole * generator.uniform(-0.5, 0.5, units.shape)
            points = [box.snapped(point) for point in low + units * widths + dither]
            strategy.tell(units, race.merits_on(points, replications, int(generator.integers(2**62))))
            means.append(strategy.mean)
        # Noise keeps the mean wandering around the best point, and an average of the last ones lies closer.
        averages = [np.mean(means[-math.ceil(share * each) :], axis=0) for share in (1e-9, 0.1, 0.3) if means]
        finalists += [*(box.snapped(low + mean * widths) for mean in averages), origin]

    finalists = list(dict.fromkeys(finalists))
    race.extend(finalists, replications)
    return [point for point in finalists if not race.entries[point].rejected] or [first]


def _off_plateaus(race: Race, box: Box, replications: int, budget: int) -> tuple[Floats, Floats]:
    """The box's corners, less the flat ends of any axis that is mostly flat on a line through the best point.

    Where a setting has no effect, as a level has none far above a cap, no local search can tell which way to go.
    """
    axes, best = len(box.upper), race.ranked()[0]
    low, high = np.zeros(axes), box.upper.astype(float)
    count = min(budget // (replications * axes), _SWEEP_POINTS)
    for axis in range(axes if axes <= _MOST_SWEPT and count > 4 else 0):
        line = np.tile(np.array(best, float), (count, 1))
        line[:, axis] = np.linspace(0, high[axis], count)
        points = [box.snapped(point) for point in line]
        race.extend(points, replications)
        merits = np.array([race.merit(point) for point in points])
        (steps,) = np.nonzero(merits[1:] != merits[:-1])
        if len(set(points)) > 4 and len(steps) and steps[-1] - steps[0] < count // 2:
            low[axis], high[axis] = line[[steps[0], steps[-1] + 1], axis]
    return low, high


class Strategy:
    """A normal distribution on the unit cube that moves, turns and shrinks towards the better half of its draws."""

    def __init__(self, mean: Floats, size: int) -> None:
        axes = len(mean)
        self.mean, self._size, self._step = mean, size, _FIRST_STEP
        weights = math.log(size // 2 + 0.5) - np.log(np.arange(1, size // 2 + 1))
        self._weights = weights / weights.sum()
        self._mass = mass = 1 / (self._weights**2).sum()
        self._step_rate = (mass + 2) / (axes + mass + 5)
        self._damping = 1 + 2 * max(math.sqrt((mass - 1) / (axes + 1)) - 1, 0) + self._step_rate
        self._path_rate = (4 + mass / axes) / (axes + 4 + 2 * mass / axes)
        self._from_path = 2 / ((axes + 1.3) ** 2 + mass)
        self._from_draws = min(1 - self._from_path, 2 * (mass - 1.75 + 1 / mass) / ((axes + 2) ** 2 + mass))
        self._usual_length = math.sqrt(axes) * (1 - 1 / (4 * axes) + 1 / (21 * axes**2))
        self._step_path, self._path = np.zeros(axes), np.zeros(axes)
        self._covariance = np.eye(axes) if axes <= _MOST_CORRELATED else None
        self._directions, self._lengths = np.eye(axes if axes <= _MOST_CORRELATED else 0), np.ones(axes)

    def ask(self, generator: np.random.Generator) -> Floats:
        moves = generator.standard_normal((self._size, len(self.mean)))
        if self._covariance is not None:
            moves = (moves * self._lengths) @ self._directions.T
        return np.clip(self.mean + self._step * moves, 0, 1)

    def tell(self, units: Floats, merits: Floats) -> None:
        if merits.min() == merits.max():
            # On a plateau, or where all is forbidden, only longer steps can find a slope.
            self._step = min(1.5 * self._step, _LONGEST_STEP / self._lengths.max())
            return
        moves = (units[np.argsort(-merits, kind="stable")[: len(self._weights)]] - self.mean) / self._step
        whitened = move = self._weights @ moves
        self.mean = self.mean + self._step * move
        if self._covariance is not None:
            whitened = self._directions @ (move @ self._directions / self._lengths)
            self._path = self._followed(self._path, move, self._path_rate)
            self._covariance *= 1 - self._from_path - self._from_draws
            self._covariance += self._from_path * np.outer(self._path, self._path)
            self._covariance += self._from_draws * (moves.T * self._weights) @ moves
            variances, self._directions = np.linalg.eigh(self._covariance)
            self._lengths = np.sqrt(np.maximum(variances, 1e-14 * variances.max()))
        self._step_path = self._followed(self._step_path, whitened, self._step_rate)
        excess = float(np.linalg.norm(self._step_path)) / self._usual_length - 1
        growth = math.exp(min(self._step_rate / self._damping * excess, 1))
        self._step = min(self._step * growth, _LONGEST_STEP / self._lengths.max())

    def _followed(self, path: Floats, move: Floats, rate: float) -> Floats:
        return (1 - rate) * path + math.sqrt(rate * (2 - rate) * self._mass) * move
