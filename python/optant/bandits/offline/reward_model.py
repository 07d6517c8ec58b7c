"""Predicted rewards, each from a model that never saw its row."""

from typing import Any, NamedTuple

import numpy as np

from optant.bandits.offline.chances import Chances
from optant.bandits.offline.logs import Log
from optant.bandits.offline.ridge import leave_folds_out, standardised
from optant.support.blas import one_blas_thread
from optant.support.seeds import key_for
from optant.support.types import Array, Floats, Integers

_FOLDS = 5
# An arm with fewer rows to learn from is predicted by its mean.
_LEAST_ROWS = 20


class Predictions(NamedTuple):
    logged: Floats  # by row: for the arm that was pulled
    direct: Floats  # by row: for the policy's choice, on average


def cross_fit(log: Log, chances: Chances, model: Any, seed: int) -> Predictions:
    folds = np.random.default_rng(key_for(seed, "folds")).integers(_FOLDS, size=len(log))
    cells = folds * log.n_arms + log.arms
    means = _means_of_other_folds(log, cells)
    contexts = log.contexts()
    if contexts is not None and model is None:
        with one_blas_thread():
            if contexts.ndim == 3:
                return _shared_ridge(log, contexts, chances, folds)
            return _ridge_by_arm(means, log, contexts, chances, folds, cells)
    predictions = Predictions(means.take(cells), chances.expected(means, folds))
    if contexts is not None:
        _refine(predictions, means, log, contexts, chances, folds, _regressor(model, seed))
    elif model is not None:
        raise ValueError("model has nothing to predict from. Name the log's columns for it as context=[...]")
    return predictions


def _means_of_other_folds(log: Log, cells: Integers) -> Floats:
    """(folds, arms). Each arm has one imagined reward at the mean of all, so that none is without a mean."""
    counts, sums = (
        np.bincount(cells, values, _FOLDS * log.n_arms).reshape(_FOLDS, -1) for values in (log.answered, log.rewards)
    )
    counts, sums = counts.sum(axis=0) - counts, sums.sum(axis=0) - sums
    overall = sums.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.asarray((sums + overall) / (counts + 1))


def _ridge_by_arm(
    means: Floats, log: Log, contexts: Floats, chances: Chances, folds: Integers, cells: Integers
) -> Predictions:
    columns = standardised(contexts)
    # NumPy sorts narrow integers in linear time. Rows without a reward come last.
    groups = np.where(log.answered, cells, means.size).astype(np.min_scalar_type(means.size))
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups, minlength=means.size)))
    coefficients = np.zeros((1 + len(columns), *means.shape))
    coefficients[0] = means
    for arm in range(log.n_arms):
        own = members[arm : means.size : log.n_arms]
        sizes = np.array([len(rows) for rows in own])
        if (enough := sizes.sum() - sizes >= _LEAST_ROWS).any():
            coefficients[:, enough, arm] = leave_folds_out(columns, log.rewards, own)[enough].T
    logged, direct = coefficients[0].take(cells), chances.expected(coefficients[0], folds)
    for slopes, column in zip(coefficients[1:], columns, strict=True):
        logged += slopes.take(cells) * column
        direct += chances.expected(slopes, folds) * column
    return Predictions(logged, direct)


def _shared_ridge(log: Log, contexts: Floats, chances: Chances, folds: Integers) -> Predictions:
    rows = np.arange(len(log))
    columns = standardised(contexts.reshape(-1, contexts.shape[2])).reshape(-1, len(log), log.n_arms)
    seen = columns[:, rows, log.arms]
    members = [np.flatnonzero(log.answered & (folds == fold)) for fold in range(_FOLDS)]
    coefficients = leave_folds_out(np.ascontiguousarray(seen), log.rewards, members)[folds]
    by_arm = coefficients[:, :1] + np.einsum("rf,fra->ra", coefficients[:, 1:], columns)
    direct = np.sum([chances.of(arm) * by_arm[:, arm] for arm in range(log.n_arms)], axis=0)
    return Predictions(by_arm[rows, log.arms], direct)


def _regressor(model: Any, seed: int) -> Any:
    from sklearn.base import is_regressor

    from optant.supervised.foreign import seeded

    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__") or not is_regressor(model):
        raise TypeError(f"model must be a scikit-learn regressor, such as Ridge(), not {model!r}")
    return seeded(model, seed % 2**32)


def _refine(
    predictions: Predictions, means: Floats, log: Log, contexts: Floats, chances: Chances, folds: Integers, model: Any
) -> None:
    """Put a regressor in place of the means: one for each arm, or one for all if each arm has its own features."""
    from sklearn.base import clone

    shared = contexts.ndim == 3
    seen = contexts[np.arange(len(log)), log.arms] if shared else contexts
    # A wild extrapolation would add variance, and nothing else.
    low, high = log.rewards[log.answered].min(), log.rewards[log.answered].max()

    def fit(usable: Array) -> list[Any]:
        rows = np.flatnonzero(usable)
        parts = (rows[folds[rows] != fold] for fold in range(_FOLDS))
        return [clone(model).fit(seen[part], log.rewards[part]) if len(part) >= _LEAST_ROWS else None for part in parts]

    common = fit(log.answered) if shared else []
    members = [np.flatnonzero(folds == fold) for fold in range(_FOLDS)]
    for arm in range(log.n_arms):
        shares, features = chances.of(arm), contexts[:, arm] if shared else contexts
        needed = (shares > 0) | (log.arms == arm)
        for fold, fitted in enumerate(common or fit(log.answered & (log.arms == arm))):
            rows = members[fold][needed[members[fold]]]
            if fitted is None or not len(rows):
                continue
            predicted = np.ravel(fitted.predict(features.take(rows, axis=0)))
            if not np.isfinite(predicted).all():
                raise ValueError(f"model predicts rewards that are not finite for {log.label(arm)!r}")
            predicted = predicted.clip(low, high)
            predictions.direct[rows] += shares[rows] * (predicted - means[fold, arm])
            pulled = log.arms[rows] == arm
            predictions.logged[rows[pulled]] = predicted[pulled]
