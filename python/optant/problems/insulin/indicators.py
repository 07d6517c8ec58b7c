"""Indicators of how well glucose was controlled."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from optant._core.glucose import score
from optant.problems.insulin.traces import Traces, named_traces

if TYPE_CHECKING:
    import pandas as pd

    from optant.experiments.runs import Runs

LOW, HIGH = 70, 180
_EDGES = (40, LOW, 112.5, HIGH, 350)
_MINUTES_AT_ONCE = 2**16
_BANDS = (f"below {_EDGES[0]}", *(f"{low} to {high}" for low, high in pairwise(_EDGES)), f"{_EDGES[-1]} and above")


def glucose_indicators(runs: "Runs | Mapping[str, Runs]") -> "pd.DataFrame":
    """A row per indicator and a column per policy, over every minute of runs made with `record="trace"`.

    - "failed" is the share of episodes in which glucose left [10, 600] mg/dL. For the rest of such an episode it
      counts as stuck at the limit that it crossed, so a policy gains nothing by failing early.
    - "time in range" is the share of minutes in [70, 180). The rows of time below it split all minutes into bands.
    - "low mean" and "high mean" are the mean glucose below 70 and from 180 up, or NaN if it never gets there.
    - The low and high glucose indices are the means of 10 min(f, 0)^2 and 10 max(f, 0)^2, where
      f = 1.509 (ln(glucose)^1.084 - 5.381) (Kovatchev and others, 1997).
    - The score is Kovatchev's, whatever the problem's reward. With the bands and the low and high means, its
      quartiles and mean make Table 7.1 of Logé's thesis (2021).
    """
    import pandas as pd

    columns = {name: _indicators(traces) for name, traces in named_traces(runs).items()}
    return pd.DataFrame(columns).rename_axis("indicator")


def _indicators(traces: Traces) -> dict[str, float]:
    scores = np.empty((traces.replications, traces.minutes))
    counts, sums, risks = np.zeros(len(_BANDS)), np.zeros(len(_BANDS)), np.zeros(2)
    rows_at_once = max(_MINUTES_AT_ONCE // traces.minutes, 1)
    for first in range(0, traces.replications, rows_at_once):
        rows = slice(first, first + rows_at_once)
        glucose = traces.part(rows).ravel()
        bands = np.digitize(glucose, _EDGES)
        counts += np.bincount(bands, minlength=len(_BANDS))
        sums += np.bincount(bands, glucose, len(_BANDS))
        risk = 1.509 * (np.log(glucose) ** 1.084 - 5.381)
        risks += np.bincount(risk > 0, 10 * risk**2, 2)
        scores[rows] = score(glucose).reshape(-1, traces.minutes)

    def mean_over(some: slice) -> float:
        return float(sums[some].sum() / counts[some].sum()) if counts[some].any() else np.nan

    above_low, above_high = _EDGES.index(LOW) + 1, _EDGES.index(HIGH) + 1
    mean_score, quartiles = scores.mean(), np.quantile(scores, [0.25, 0.5, 0.75], overwrite_input=True)
    return {
        "failed": float(traces.failed.mean()),
        "time in range": counts[above_low:above_high].sum() / scores.size,
        **{f"time {band}": count / scores.size for band, count in zip(_BANDS, counts, strict=True)},
        "mean glucose": mean_over(slice(None)),
        "low mean": mean_over(slice(above_low)),
        "high mean": mean_over(slice(above_high, None)),
        "low glucose index": risks[0] / scores.size,
        "high glucose index": risks[1] / scores.size,
        **dict(zip(("score, 25%", "score, median", "score, 75%"), quartiles, strict=True)),
        "score, mean": float(mean_score),
    }
