"""Trees and forests that learn the decision with the least expected loss (Logé 2021, section 1.3.2)."""

import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from optant._core import trees
from optant.supervised.base import Bounds, TaskEstimator, read_seed
from optant.supervised.candidates import Candidates, read_decisions
from optant.supervised.features import Features
from optant.supervised.grove import Grove
from optant.supervised.loss import Loss
from optant.supervised.neighbours import neighbours_loss
from optant.supervised.pilots import OffsetLoss, Pilot
from optant.supervised.rows import Rows
from optant.supervised.training import CRITERIA, Model, Settings, Training
from optant.support.checks import on_offer, positive_number, whole_number
from optant.support.progress import Progress, Report, part_of
from optant.support.seeds import key_for
from optant.support.threads import thread_count
from optant.support.types import Array, Floats

_MAX_TREES = 100_000


class _TreeEstimator(TaskEstimator):
    # The share of the regret that the spacing of the candidate decisions may cost.
    _tolerance: ClassVar[float]

    def _fit(self, loss: Loss, table: Any, rows: Rows, report: Report) -> None:
        self.seed_ = read_seed(self.random_state)
        settings = self._settings(len(rows), round(rows.weights.sum()), table.shape[1], self.seed_)
        decisions, bounds = self._decision_space()
        self.pilot_: Pilot | None = None
        if (wanted := getattr(self, "pilot", None)) is not None:
            if decisions is not None:
                raise ValueError(f"a pilot needs a real decision, not one of {len(decisions)} listed decisions")
            self.pilot_, rows = Pilot.learn(
                wanted, loss, table, rows, bounds, self.seed_, settings.threads, part_of(report, 0, 0.3)
            )
            loss, guesses, report = OffsetLoss(loss, bounds), rows.values["guess"], part_of(report, 0.3, 0.7)
            bounds = bounds[0] - guesses.max(), bounds[1] - guesses.min()
        training = Training(loss, table, rows, settings, report)
        self.model_ = training.choose_between(*bounds) if decisions is None else training.choose_among(decisions)
        self.rows_ = rows

    def _predict(self, table: Any, report: Report) -> Array:
        model, threads = self.model_, thread_count(self.n_jobs)
        minima = model.grove.minimise(model.features.encode(table, threads), model.curves, threads, report)
        chosen, pilot = model.candidates.decide(minima), self.pilot_
        return chosen if pilot is None else np.clip(pilot.guess(table, threads) + chosen, *pilot.bounds)

    def expected_loss(self, X: Any, decisions: Iterable[Any]) -> Floats:
        """The expected loss of each decision for each row, as (rows, decisions).

        It is the mean, over the trees, of the mean loss of the training rows in the row's leaf. The loss is evaluated
        at these very decisions, so nothing is interpolated. With a pilot, each of those rows is judged at the same
        offset from its own guess as the decision has from this row's.
        """
        table, threads = self._read_new(X), thread_count(self.n_jobs)
        codes = self.model_.features.encode(table, threads)
        with Progress("Averaging the loss") as progress:
            if self.pilot_ is not None:
                offsets = self.pilot_.offsets(read_decisions(decisions), table, threads)
                loss = OffsetLoss(Loss(self.loss), self.pilot_.bounds)
                return neighbours_loss(loss, offsets, self.rows_, self.model_.grove, codes, threads, progress)
            report = part_of(progress, 0, 0.5)
            losses = Loss(self.loss).tabulate(read_decisions(decisions), self.rows_, threads, report, capped=False)
            return self.model_.grove.average(codes, losses, self.rows_.weights, threads, part_of(progress, 0.5, 0.5))

    @property
    def candidates_(self) -> Array:
        """The decisions at which the leaves know the loss or, with a pilot, the offsets from its guess."""
        return self.model_.candidates.values

    def _fitted_state(self) -> dict[str, Any]:
        parts = {name: vars(getattr(self.model_, name)) for name in ("features", "grove", "candidates")}
        pilot = self.pilot_ and self.pilot_.saved()
        return parts | {"curves": self.model_.curves, "rows": vars(self.rows_), "seed": self.seed_, "pilot": pilot}

    def _restore(self, state: dict[str, Any]) -> None:
        parts = Features(**state["features"]), Grove(**state["grove"]), Candidates(**state["candidates"])
        self.model_, self.rows_, self.seed_ = Model(*parts, state["curves"]), Rows(**state["rows"]), state["seed"]
        self.pilot_ = state["pilot"] and Pilot.restored(**state["pilot"])

    def _ensemble(self, rows: int) -> tuple[int, int]:
        """The number of trees, and of rows in each."""
        return 1, rows

    def _settings(self, rows: int, weight: int, features: int, seed: int) -> Settings:
        if self.criterion not in CRITERIA:
            raise ValueError(f"criterion cannot be {self.criterion!r}. {on_offer(self.criterion, CRITERIA)}")
        count, sample_size = self._ensemble(rows)
        if sample_size > trees.MAX_SAMPLE:
            raise ValueError(
                f"a tree takes at most {trees.MAX_SAMPLE:,} rows, not {sample_size:,}: lower a forest's max_samples"
            )
        depth = rows if self.max_depth is None else whole_number("max_depth", self.max_depth, low=0)
        return Settings(
            trees=count,
            sample_size=sample_size,
            max_depth=min(depth, rows),
            features_per_split=_features_per_split(self.max_features, features),
            # The margin is for weights that rounding left just short of a whole number.
            min_leaf_weight=_count_or_share("min_samples_leaf", self.min_samples_leaf, weight, math.inf) - 1e-3,
            criterion=self.criterion,
            tolerance=self._tolerance,
            key=key_for(seed, "trees"),
            threads=thread_count(self.n_jobs),
        )


class TaskTree(_TreeEstimator):
    """One tree, each of whose leaves takes the decision d with the least summed loss(d, y, x, z) over its rows.

    By default each split minimises min_d (loss on the left) + min_d (loss on the right), in float64, over the candidate
    decisions and up to 255 bins a feature. Where no split lowers that sum, the tree splits by slope, since later splits
    may still gain. The parameters are those of `TaskForest`.
    """

    _tolerance = 1e-5

    def __init__(
        self,
        loss: Callable[..., Any],
        *,
        bounds: Bounds | None = None,
        decisions: Iterable[Any] | None = None,
        criterion: str = "loss",
        max_depth: int | None = None,
        min_samples_leaf: float = 20,
        max_features: float | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.loss = loss
        self.bounds = bounds
        self.decisions = decisions
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs


class TaskForest(_TreeEstimator):
    """A forest that decides argmin_d of the mean, over its trees, of the mean loss(d, y, x, z) in the row's leaf.

    Averaging losses, not decisions, is right for non-convex losses too. A seed fixes the result bit for bit, for
    any `n_jobs`.

    Parameters
    ----------
    loss : A NumPy function that names `decision` and any of `y`, `x` and `z`, and returns one number per row.
    bounds : (low, high) for a real decision. None, for the pair or for one end, searches as far as needed.
    decisions : A list of the allowed decisions, in place of `bounds`.
    criterion : "slope" parts rows whose losses slope differently, "loss" is the rule of `TaskTree`, and
        "squared_error" parts rows whose y differs. The leaves minimise the loss in every case.
    n_estimators : The number of trees.
    max_depth : The most splits on the way to a leaf.
    min_samples_leaf : The fewest rows in a leaf: a count, or a share of all rows.
    max_features : The features tried at each split: a count, a share, "sqrt", "log2", or None for all.
    max_samples : The rows of each tree, drawn without replacement: a count, a share, or None for all.
    pilot : A first guess at the decision, so that the trees learn only the offset from it. "auto" is a quick additive
        regression. An estimator of this library, or a scikit-learn regressor, is cloned and fitted on three folds, so
        that no training row's guess has seen that row. A new row gets the mean of the three guesses.
    random_state : The seed. None draws one, which `seed_` records.
    n_jobs : The number of threads. -1 is every core.
    """

    _tolerance = 0.01

    def __init__(
        self,
        loss: Callable[..., Any],
        *,
        bounds: Bounds | None = None,
        decisions: Iterable[Any] | None = None,
        criterion: str = "slope",
        n_estimators: int = 100,
        max_depth: int | None = None,
        min_samples_leaf: float = 10,
        max_features: float | str | None = 1 / 3,
        max_samples: float | None = 0.5,
        pilot: Any = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.loss = loss
        self.bounds = bounds
        self.decisions = decisions
        self.criterion = criterion
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_samples = max_samples
        self.pilot = pilot
        self.random_state = random_state
        self.n_jobs = n_jobs

    def saved_state(self) -> dict[str, Any]:
        state = super().saved_state()
        # A file holds only fitted estimators, so loading clones the pilot from a fitted one.
        if not isinstance(self.pilot, str | None):
            state["settings"]["pilot"] = None
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if self.pilot_ is not None and isinstance(self.pilot_.models[0], TaskEstimator):
            self.pilot = clone(self.pilot_.models[0])

    def _ensemble(self, rows: int) -> tuple[int, int]:
        count = whole_number("n_estimators", self.n_estimators, 1, _MAX_TREES)
        wanted = rows if self.max_samples is None else _count_or_share("max_samples", self.max_samples, rows, math.inf)
        return count, min(wanted, rows)


def _count_or_share(name: str, value: Any, total: int, most: float) -> int:
    """An int is a count, and a float a share of `total`, as in scikit-learn."""
    if isinstance(value, numbers.Integral):
        return whole_number(name, value, 1, most)
    return max(round(positive_number(f"{name}, as a share,", value, high=1) * total), 1)


def _features_per_split(max_features: Any, features: int) -> int:
    if not isinstance(max_features, str):
        return features if max_features is None else _count_or_share("max_features", max_features, features, features)
    if max_features not in ("sqrt", "log2"):
        raise ValueError(f"max_features must be a number, 'sqrt', 'log2' or None, not {max_features!r}")
    return max(int(math.sqrt(features) if max_features == "sqrt" else math.log2(features)), 1)
