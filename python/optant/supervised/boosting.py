"""Gradient boosting under a loss whose gradient nobody derived."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optant.supervised.base import Bounds, TaskEstimator, read_seed
from optant.supervised.boosting_descent import BoundedLoss, Descent, Formula, best_shift, choose_start
from optant.supervised.boosting_pilot import fit_pilot
from optant.supervised.boosting_rounds import K, Rounds, Settings, TreeSum, coarsen
from optant.supervised.columns import is_numeric
from optant.supervised.features import Features
from optant.supervised.forests import _features_per_split
from optant.supervised.loss import Loss
from optant.supervised.optima import find_optima, weighted_quantiles
from optant.supervised.rows import Rows
from optant.support.progress import Report
from optant.support.threads import thread_count
from optant.support.types import Array


@dataclass(frozen=True)
class Model:
    features: Features
    forecasts: list[TreeSum]
    spreads: list[TreeSum]
    steps: TreeSum
    formula: Formula
    bounds: tuple[float, float]


class TaskBoosting(TaskEstimator):
    def __init__(
        self,
        loss: Callable[..., Any],
        *,
        bounds: Bounds | None = None,
        n_estimators: int = 1000,
        learning_rate: float = 0.1,
        max_depth: int | None = None,
        min_samples_leaf: float = 10,
        max_features: float | str | None = 0.5,
        subsample: float = 0.5,
        validation_fraction: float | None = 0.15,
        n_iter_no_change: int = 20,
        shuffle: bool = True,
        refit: bool | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.loss = loss
        self.bounds = bounds
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.subsample = subsample
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.refit = refit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, loss: Loss, table: Any, rows: Rows, report: Report) -> None:
        self.seed_ = read_seed(self.random_state)
        n = len(rows)
        settings = Settings(
            self.n_estimators,
            self.learning_rate,
            self.max_depth if self.max_depth is not None else 2 if n < 5000 else 4,
            self.min_samples_leaf - 1e-3,
            max(_features_per_split(self.max_features, table.shape[1]), min(table.shape[1], 3)),
            self.subsample,
            self.n_iter_no_change,
            self.seed_,
            thread_count(self.n_jobs),
        )
        decisions, bounds = self._decision_space()
        held = int(n * (self.validation_fraction or 0))
        is_held = np.arange(n) >= n - held
        if self.shuffle:
            np.random.default_rng(self.seed_).shuffle(is_held)
        order = np.argsort(is_held, kind="stable")
        rows = rows.take(order)
        picked, weights = rows.sample(K.get("sample", 512))
        sample = replace(rows.take(picked), weights=weights)
        optima = find_optima(loss, sample, *bounds)
        bounded = BoundedLoss(loss, bounds, settings.threads)
        slots = K.get("slots", 32 if n < 2000 else 64)
        lengths = {}
        features, codes = Features.learn(
            table,
            rows,
            np.empty((0, 0))
            if is_numeric(table)
            else loss.tabulate(weighted_quantiles(optima.decisions, weights, 16), rows, 1, report),
            10,
            settings.threads,
        )
        features, codes = coarsen(features, codes, slots)
        refit = held and (self.refit if self.refit is not None else n < 20000 or not self.shuffle)
        inflate = 1
        for taught in [n - held] + [n] * bool(refit):
            rounds = Rounds(rows, taught, codes, slots, settings, lengths)
            pilot = fit_pilot(rounds, report)
            forecast = pilot.forecast
            if K.get("inflate", 1):
                if taught < n:
                    e, e0 = np.abs(pilot.target - forecast) / pilot.spread, np.abs(pilot.target) / pilot.spread
                    inflate = np.clip(
                        rounds.held_mean(e)
                        / rounds.mean(e)
                        / (rounds.held_mean(e0) / rounds.mean(e0)) ** K.get("e0", 0),
                        1,
                        1.5,
                    )
                forecast = forecast.copy()
                forecast[:taught] -= (inflate - 1) * (pilot.target - forecast)[:taught]
            formula, losses = choose_start(
                bounded, sample, optima, pilot.target[picked], forecast[picked], pilot.spread[picked]
            )
            base, unit = formula(forecast, pilot.spread, 0), pilot.spread**formula.power
            emphasis = unit ** -K.get("p", 1.0)
            regret = np.average((losses - optima.losses) * emphasis[picked], weights=weights)
            width = np.average(np.abs(optima.decisions - base[picked]) / unit[picked], weights=weights) / 4
            descent = Descent(bounded, rounds, base, unit, emphasis, regret, width)
            position, steps = rounds.descend(
                "steps", descent, np.zeros(n), settings, K.get("ttol", 1e-4) * regret, report
            )
            if K.get("final", 0):
                shift, _ = best_shift(
                    lambda t: bounded(base + unit * (position + t), rows),
                    rows.weights * emphasis,
                    descent.width * np.linspace(-1, 1, 5),
                    1,
                    5,
                )
                formula = replace(formula, shift=formula.shift + shift)
        self.info_ = list(lengths.values()), round(float(inflate), 2), formula.power
        self.model_ = Model(features, pilot.forecasts, pilot.spreads, steps, formula, bounds)

    def _predict(self, table: Any, report: Report) -> Array:
        model, threads = self.model_, thread_count(self.n_jobs)
        codes = model.features.encode(table, threads)
        f, s, t = (
            sum(part(codes, threads, report) for part in parts)
            for parts in (model.forecasts, model.spreads, [model.steps])
        )
        return model.formula(f, np.exp(s), t).clip(*model.bounds)

    def _fitted_state(self) -> dict[str, Any]:
        model = self.model_
        parts = {name: vars(getattr(model, name)) for name in ("features", "steps", "formula")}
        lists = {name: [vars(part) for part in getattr(model, name)] for name in ("forecasts", "spreads")}
        return parts | lists | {"bounds": np.array(model.bounds), "seed": self.seed_}

    def _restore(self, state: dict[str, Any]) -> None:
        lists = ([TreeSum(**part) for part in state[name]] for name in ("forecasts", "spreads"))
        rest = TreeSum(**state["steps"]), Formula(**state["formula"]), tuple(state["bounds"])
        self.model_, self.seed_ = Model(Features(**state["features"]), *lists, *rest), state["seed"]
