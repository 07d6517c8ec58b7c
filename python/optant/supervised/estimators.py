"""Trees and forests that learn the decision with the least expected loss (Logé 2021, section 1.3.2)."""

import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from optant._core import trees
from optant.supervised.candidates import Candidates, read_bounds, read_decisions
from optant.supervised.features import Features
from optant.supervised.grove import Grove
from optant.supervised.loss import Loss
from optant.supervised.rows import Rows, read_rows, read_table
from optant.supervised.training import CRITERIA, Model, Settings, Training
from optant.support.checks import on_offer, positive_number, whole_number
from optant.support.progress import Progress, part_of
from optant.support.seeds import key_for, resolve_seed
from optant.support.threads import thread_count
from optant.support.types import Array, Floats

Bounds = tuple[float | None, float | None]

_MAX_TREES = 100_000


class _TaskEstimator(BaseEstimator):  # type: ignore[misc]
    __metadata_request__fit: ClassVar = {"z": True}
    __metadata_request__score: ClassVar = {"z": True}

    reattaches: ClassVar = "loss"
    loss: Callable[..., Any]
    # The share of the regret that the spacing of the candidate decisions may cost.
    _tolerance: ClassVar[float]

    def fit(self, X: Any, y: Any, z: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from features X (rows, features), outcomes y (rows,) or (rows, k), and what z reveals afterwards.

        Whole-number weights count repeats of a row. Other weights are relative.
        """
        loss = Loss(self.loss)
        if self.bounds is not None and self.decisions is not None:
            raise ValueError(f"give bounds or decisions, not both: {self.bounds!r} and {self.decisions!r}")
        table = read_table(X)
        rows = read_rows(table, y, z, sample_weight, loss.names)
        seed = _read_seed(self.random_state)
        settings = self._settings(len(rows), round(rows.weights.sum()), table.shape[1], seed)
        with Progress(f"Fitting {type(self).__name__}") as progress:
            training = Training(loss, table, rows, settings, progress)
            if self.decisions is None:
                model = training.choose_between(*read_bounds(self.bounds))
            else:
                model = training.choose_among(read_decisions(self.decisions))
        self.model_, self.rows_, self.seed_, self.n_features_in_ = model, rows, seed, table.shape[1]
        return self

    def predict(self, X: Any) -> Array:
        """The decision with the least expected loss for each row. It needs neither y, z nor the loss."""
        codes, model = self._encode(X), self.model_
        with Progress("Predicting") as progress:
            minima = model.grove.minimise(codes, model.curves, thread_count(self.n_jobs), progress)
        return model.candidates.decide(minima)

    def expected_loss(self, X: Any, decisions: Iterable[Any]) -> Floats:
        """The expected loss of each decision for each row, as (rows, decisions).

        It is the mean, over the trees, of the mean loss of the training rows in the row's leaf. The loss is evaluated
        at these very decisions, so nothing is interpolated.
        """
        codes, threads = self._encode(X), thread_count(self.n_jobs)
        with Progress("Averaging the loss") as progress:
            report = part_of(progress, 0, 0.5)
            losses = Loss(self.loss).tabulate(read_decisions(decisions), self.rows_, threads, report, capped=False)
            return self.model_.grove.average(codes, losses, self.rows_.weights, threads, part_of(progress, 0.5, 0.5))

    def score(self, X: Any, y: Any, z: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the mean loss of the predicted decisions, so that higher is better."""
        loss, decisions = Loss(self.loss), self.predict(X)
        rows = read_rows(read_table(X), y, z, sample_weight, loss.names)
        return -float(np.average(loss(decisions[rows.positions], rows), weights=rows.weights))

    @property
    def candidates_(self) -> Array:
        """The decisions at which the leaves know the loss."""
        return self.model_.candidates.values

    @property
    def feature_names_in_(self) -> Array:
        names = self.model_.features.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("X had no column names in fit")
        return np.array(names, dtype=object)

    def saved_state(self) -> dict[str, Any]:
        check_is_fitted(self)
        settings = self.get_params(deep=False) | {"loss": None}
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = self.seed_
        for name in ("bounds", "decisions"):
            if not isinstance(settings[name], list | tuple | None):
                settings[name] = list(settings[name])
        parts = {name: vars(getattr(self.model_, name)) for name in ("features", "grove", "candidates")}
        return parts | {
            "settings": settings,
            "curves": self.model_.curves,
            "rows": vars(self.rows_),
            "seed": self.seed_,
        }

    @classmethod
    def from_saved(cls, state: dict[str, Any]) -> Self:
        estimator = cls(**state["settings"])
        features = Features(**state["features"])
        estimator.model_ = Model(features, Grove(**state["grove"]), Candidates(**state["candidates"]), state["curves"])
        estimator.rows_, estimator.seed_ = Rows(**state["rows"]), state["seed"]
        estimator.n_features_in_ = len(features.categories)
        return estimator

    def reattached(self, loss: Callable[..., Any]) -> Self:
        if unseen := set(Loss(loss).names) - {"decision", *self.rows_.values}:
            raise ValueError(f"this is not the loss that the model was fitted with, which did not name {min(unseen)}")
        self.loss = loss
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _encode(self, X: Any) -> Array:
        check_is_fitted(self)
        table, expected = read_table(X), self.n_features_in_
        if table.shape[1] != expected:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting {expected} features as input"
            )
        return self.model_.features.encode(table, thread_count(self.n_jobs))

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


class TaskTree(_TaskEstimator):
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


class TaskForest(_TaskEstimator):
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
        self.random_state = random_state
        self.n_jobs = n_jobs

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


def _read_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return resolve_seed(random_state, "random_state")
