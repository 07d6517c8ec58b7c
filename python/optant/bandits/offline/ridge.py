"""Ridge regressions that each leave out one fold, from one pass over the rows."""

import numpy as np

from optant.support.types import Floats, Integers

# For features with a variance of 1, a penalty is worth that many rows. A tie goes to the first.
_PENALTIES = np.logspace(7, -2, 19)[:, None, None]
# Plain generalised cross-validation now and then overfits badly. Charging more for each parameter stops that.
_PARAMETER_COST = 1.4
_WILD = 6  # standard deviations


def standardised(features: Floats) -> Floats:
    """A copy of (rows, features), as (features, rows). A wild value is pulled in, or its prediction would be wild."""
    columns = _scaled(np.array(features.T, order="C"))
    if (wild := np.maximum(columns.max(axis=1), -columns.min(axis=1)) > _WILD).any():
        from optant.supervised.rows import tamed

        columns[wild] = _scaled(tamed(columns[wild].T, np.ones(len(features))).T)
    return columns


def _scaled(columns: Floats) -> Floats:
    columns -= columns.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.einsum("fr,fr->f", columns, columns) / columns.shape[1])
    columns /= np.where(spreads > 0, spreads, 1)[:, None]
    return columns


def leave_folds_out(columns: Floats, targets: Floats, members: list[Integers]) -> Floats:
    """(folds, 1 + features): the intercept and slopes that the other folds give, each fold being some rows."""
    level = targets[np.concatenate(members)].mean()
    parts = (np.vstack([np.ones(len(rows)), columns.take(rows, axis=1), targets[rows] - level]) for rows in members)
    moments = np.array([part @ part.T for part in parts])
    moments = moments.sum(axis=0) - moments
    counts = np.maximum(moments[:, 0, 0], 1)
    means = moments[:, 0, 1:] / counts[:, None]
    scatter = moments[:, 1:, 1:] - means[:, :, None] * moments[:, :1, 1:]

    spreads, axes = np.linalg.eigh(scatter[:, :-1, :-1])
    spreads, along = spreads.clip(0), np.einsum("kfa,kf->ka", axes, scatter[:, :-1, -1])
    slopes = along / (spreads + _PENALTIES)
    residuals = scatter[:, -1, -1] - (slopes * (2 * along - spreads * slopes)).sum(axis=2)
    freedom = counts - 1 - _PARAMETER_COST * (spreads / (spreads + _PENALTIES)).sum(axis=2)
    scores = np.where(freedom >= 1, residuals / freedom.clip(1) ** 2, np.inf)
    best = np.einsum("kfa,ka->kf", axes, slopes[scores.argmin(axis=0), np.arange(len(members))])
    return np.column_stack([level + means[:, -1] - (best * means[:, :-1]).sum(axis=1), best])
