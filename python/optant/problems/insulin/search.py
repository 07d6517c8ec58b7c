"""Policy search: the best doses of the built-in rules' form for a patient and a meal plan."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from optant.experiments.estimates import Estimate
from optant.experiments.evolution import Strategy
from optant.experiments.results import Result, Summary
from optant.experiments.runs import Runs
from optant.experiments.simulation import simulate
from optant.problems.insulin.dose_rule import DoseRule
from optant.problems.insulin.problem import Insulin
from optant.problems.insulin.rules import BolusRule, rule_table
from optant.support.blas import one_blas_thread
from optant.support.checks import whole_number
from optant.support.progress import Progress, Report, part_of
from optant.support.seeds import key_for, resolve_seed
from optant.support.types import Floats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_POPULATION = 32
# The days that each candidate lives in a generation, at least, and how many times as many each finalist does.
_DAYS, _FINAL = 45, 16
# Random meals and sensitivity bring rare failures. Ranks on few days overlook them, and would favour bold rules.
_CARE = 6
_CAUTIONS = (0.95, 0.9, 0.8, 0.7, 0.6)
_MULTIPLES = np.geomspace(1 / 16, 8, _POPULATION)
_LEAST_GRAMS = 20
_LOWEST_TARGET, _HIGHEST_TARGET, _USUAL_READING = 60, 260, 120
_LEVEL, _COUNTED, _SLOPE, _TARGET = range(4)


@dataclass(frozen=True, eq=False, repr=False)
class DoseSearch(Result):
    """The best rule that the search found.

    Attributes:
        policy: The rule.
        runs: Its runs on fresh replications, which played no part in choosing it.
        meals: The label of each meal.
        history: The best score in each generation, which is flattered by that generation's luck.
        seed: The seed that gives this search again.
    """

    policy: DoseRule
    runs: Runs
    meals: list[str]
    history: Floats
    seed: int

    @property
    def score(self) -> Estimate:
        """The mean score on the fresh replications."""
        return self.runs.estimate("score")

    @property
    def failed(self) -> float:
        """The share of the fresh replications in which glucose left [10, 600] mg/dL."""
        return float(self.runs.measure("failed").mean())

    def table(self) -> "pd.DataFrame":
        """A row per meal: the terms of dose = max(0, fixed + carbs / ratio + slope max(glucose - target, 0))."""
        import pandas as pd

        terms = {name: getattr(self.policy, name) for name in ("fixed", "ratio", "slope", "target")}
        return pd.DataFrame({"meal": self.meals, **terms})

    def plot(self) -> "Figure":
        """The best score in each generation, and the winner's on fresh replications."""
        from optant.support.figures import COLOURS, new_figure

        figure, (axes,) = new_figure()
        axes.plot(np.arange(1, len(self.history) + 1), self.history, color=COLOURS[0], label="best of the generation")
        axes.axhline(self.score, color=COLOURS[1], linestyle="--", label="the winner, on fresh replications")
        axes.set(xlabel="generation", ylabel="mean score")
        axes.legend()
        return figure

    def summary(self) -> Summary:
        return Summary(
            "Search for doses",
            f"The best rule scores {self.score} on {self.runs.replications:,} fresh replications, "
            f"and fails in {round(self.failed * self.runs.replications):,} of them.",
            {"generations": f"{len(self.history):,}", "seed": str(self.seed)},
            self.table(),
            "A dose is max(0, fixed + carbs / ratio + slope max(glucose - target, 0)) units.",
        )


def search_doses(
    problem: Insulin,
    *,
    seed: int | None = None,
    fixed: bool = False,
    generations: int = 100,
    replications: int = 32,
    n_jobs: int = -1,
) -> DoseSearch:
    """Maximise the mean score over dose = max(0, fixed + carbs / ratio + slope max(glucose - target, 0)).

    Each meal has its own four terms. An evolution strategy (CMA-ES) starts from the best multiple of the patient's own
    ratio, with 32 rules to a generation and new luck in each. It finds a local optimum, which then has to
    beat the standard rule and its own weaker versions.

    Args:
        seed: Fixes the result, whatever `n_jobs`. None draws one, which the result keeps.
        fixed: Search only for a fixed dose at each meal, whatever the reading and the carbohydrate.
        replications: The fresh replications on which the winner is scored.
    """
    check_problem(problem)
    seed = resolve_seed(seed)
    generations = whole_number("generations", generations, 1, 100_000)
    replications = whole_number("replications", replications, low=1)
    care = _CARE if problem.meals.random or problem.parameters["variation"] else 1
    with Progress("Searching for doses") as progress:
        policy, history = best_rule(problem, seed, generations, n_jobs, progress, fixed=fixed, care=care)
    runs = simulate(problem, policy, replications, fresh_seed(seed), n_jobs=n_jobs)
    return DoseSearch(policy, runs, problem.meals.labels, history, seed)


def check_problem(problem: object) -> None:
    if not isinstance(problem, Insulin):
        raise TypeError(f"the search needs a problems.Insulin, not {problem!r}")


def fresh_seed(seed: int) -> int:
    return key_for(seed, "fresh replications") >> 1


def best_rule(
    problem: Insulin, seed: int, generations: int, n_jobs: int, report: Report, *, fixed: bool = False, care: int = 1
) -> tuple[DoseRule, Floats]:
    """The winner, and the best score in each generation. `care` multiplies the days that each rule lives."""
    generator = np.random.default_rng(key_for(seed, "search for doses"))
    replications = math.ceil(care * _DAYS / problem.days)

    def merits(rules: Floats, times: int = 1) -> Floats:
        luck = int(generator.integers(2**62))
        scores = problem.score_rules(rules, replications=times * replications, seed=luck, n_jobs=n_jobs)
        return np.asarray(scores.mean(axis=1))

    def evolve(form: _Form, start: Floats, free: list[int], count: int, report: Report) -> list[Floats]:
        strategy = Strategy(start[free].ravel(), _POPULATION)
        points, means = np.tile(start, (_POPULATION, 1, 1)), np.tile(start, (count, 1, 1))
        for generation in range(count):
            units = strategy.ask(generator)
            points[:, free] = units.reshape(_POPULATION, len(free), -1)
            scores = merits(form.rules(points))
            strategy.tell(units, scores)
            means[generation, free] = strategy.mean.reshape(len(free), -1)
            history.append(scores.max())
            report(generation / count)
        # Noise keeps the mean wandering around the best point, and an average of the last ones lies closer.
        return [means[-math.ceil(share * count) :].mean(axis=0) for share in (1e-9, 0.1, 0.3) if count]

    history: list[float] = []
    forms = [_Form(problem, multiple) for multiple in _MULTIPLES]
    start = forms[0].start(fixed)
    form = forms[int(merits(np.array([form.rules(start) for form in forms])).argmax())]
    # The usual doses decide most of the score, and are found much sooner on their own.
    first = generations if fixed else math.ceil(generations / 4)
    share = first / generations
    with one_blas_thread():
        points = evolve(form, start, [_LEVEL], first, part_of(report, 0, share))
        free = [_LEVEL, _SLOPE, _TARGET, *([_COUNTED] if problem.meals.random else [])]
        points += evolve(form, points[0], free, generations - first, part_of(report, share, 1 - share))
    finalists = form.rules(np.array([start, *points]))
    cautious = [finalists[-1] * [share, 1 / share, share, 1] for share in _CAUTIONS]
    standard = rule_table(
        BolusRule(), len(problem.meals), problem.patient.carb_ratio, problem.patient.correction_factor
    )
    finalists = np.array([*finalists, *cautious, *([] if fixed else [standard])])
    return DoseRule(*finalists[merits(finalists, _FINAL).argmax()].T), np.array(history)


class _Form:
    """Rules as points (4, meals) of the unit cube, on axes that suit the patient and have separate effects.

    The axes are the dose for the planned meal at a usual reading, the share of it that follows the counted grams, the
    slope and the target. Doses and slopes are squares, which gives small ones fine steps.
    """

    def __init__(self, problem: Insulin, multiple: float) -> None:
        self._grams = np.array(problem.meals.grams)
        self._most_grams = 2 * max(self._grams.sum(), _LEAST_GRAMS)
        self._most_dose = multiple * self._most_grams / problem.patient.carb_ratio
        self._most_slope = self._most_dose / 400

    def start(self, fixed: bool) -> Floats:
        point = np.zeros((4, len(self._grams)))
        # Even a fast starts with some insulin, or no multiple would be better than another.
        shortfall = max(_LEAST_GRAMS - self._grams.sum(), 0) / len(self._grams)
        point[_LEVEL] = np.sqrt((self._grams + shortfall) / self._most_grams)
        point[_COUNTED], point[_TARGET] = not fixed, 0.3
        return point

    def rules(self, points: Floats) -> Floats:
        """(..., meals, 4): fixed, ratio, slope and target."""
        level, counted, slope, target = np.moveaxis(points, -2, 0)
        dose, slope = self._most_dose * level**2, self._most_slope * slope**2
        target = _LOWEST_TARGET + (_HIGHEST_TARGET - _LOWEST_TARGET) * target
        covering = dose * counted * (self._grams > 0)
        ratio = np.divide(self._grams, covering, out=np.full_like(dose, np.inf), where=covering > 0)
        fixed = dose - covering - slope * np.maximum(_USUAL_READING - target, 0)
        return np.stack([fixed, ratio, slope, target], axis=-1)
