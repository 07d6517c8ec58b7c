"""Adjusting a patient's device during its run-in period (Logé 2021, chapter 8)."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from scipy.special import log_ndtr, ndtri, ndtri_exp

from optant.model.spaces import Integer, Real
from optant.problems.ready import ReadyProblem
from optant.support.checks import real_number, whole_number
from optant.support.types import Array, Floats

_MOST_OBSERVANCE = 480.0
_LONGEST = 3650
# By milestone, what quality loses when left alone and gains when adjusted.
_DECLINE, _GAIN = (0.1, 0.05, 0.0), (0.2, 0.1, 0.05)
_LEAST_AFTER_ACTION = 0.5
# Quality after a milestone is normal, truncated to 0.5 ± 0.45.
_QUALITY_SD, _QUALITY_REACH = 0.01, 0.45


class RunIn(ReadyProblem):
    """At each of three milestones, pay to adjust a device (`action` 1) or leave it (0), so that it gets used.

    The state is the service's `quality`, from 0 to 1, and that day's `observance`, the minutes of use. Both start
    uniform. Quality changes only at milestones, and each day

        observance' = clip(observance + rate (480 quality - observance) + noise_sd Z, 0, 480).

    Step t = 0 is the installation: its action is ignored, and it pays nothing. Steps 1 to 3 are the milestones. Each
    pays `mean_observance`, over the days up to the next milestone or to the end, less the cost of an action.

    Args:
        milestones, days: The three days on which to decide, and the last day that counts.
        quality_points, observance_points: The grid for `solve`.
    """

    def __init__(
        self,
        *,
        action_cost: float = 50.0,
        rate: float = 0.01,
        noise_sd: float = 5.0,
        milestones: Sequence[int] = (30, 60, 90),
        days: int = 270,
        quality_points: int = 51,
        observance_points: int = 13,
    ) -> None:
        days = whole_number("days", days, 4, _LONGEST)
        if np.shape(milestones) != (3,):
            raise ValueError(f"milestones must be three days, not {milestones!r}")
        periods = np.diff([0, *(whole_number("a milestone", day) for day in milestones), days])
        if periods.min() < 1:
            raise ValueError(f"milestones must rise from day 1 and come before day {days}, not {milestones!r}")
        super().__init__(
            state={
                "quality": Real(0, 1, points=whole_number("quality_points", quality_points, 2)),
                "observance": Real(0, _MOST_OBSERVANCE, points=whole_number("observance_points", observance_points, 2)),
            },
            decision={"action": Integer(0, 1)},
            noise={"luck": stats.norm()},
            initial={"quality": stats.uniform(), "observance": stats.uniform(0, _MOST_OBSERVANCE)},
            derived={
                "new_quality": _new_quality,
                "period": _period,
                "mean_observance": lambda period: period[:, 0],
            },
            transition={"quality": lambda new_quality: new_quality, "observance": lambda period: period[:, 1]},
            reward={
                "use": lambda mean_observance, t: mean_observance * (t > 0),
                "action": lambda action, action_cost, t: -action_cost * action * (t > 0),
            },
            horizon=len(periods),
            observed=["mean_observance"],
            parameters={
                "action_cost": real_number("action_cost", action_cost),
                "rate": real_number("rate", rate, 0, 1),
                "noise_sd": real_number("noise_sd", noise_sd, 0),
                "period_days": periods,
            },
        )


def _new_quality(quality: Floats, action: Array, luck: Floats, t: int) -> Floats:
    if t == 0:
        return quality
    centre = np.where(action, np.maximum(quality + _GAIN[t - 1], _LEAST_AFTER_ACTION), quality - _DECLINE[t - 1])
    # Only the nearer limit can be reached. Logarithms keep the digits when the centre lies far beyond it.
    room = (_QUALITY_REACH - np.abs(centre - 0.5)) / _QUALITY_SD
    outward = ndtri_exp(log_ndtr(_normals(luck, range(1))[0]) + log_ndtr(room))
    return np.asarray(centre + np.where(centre > 0.5, _QUALITY_SD, -_QUALITY_SD) * outward)


def _period(
    new_quality: Floats, observance: Floats, luck: Floats, rate: float, noise_sd: float, period_days: Array, t: int
) -> Floats:
    """Lives through the days, and returns two columns: the mean observance and the last."""
    distinct, which = np.unique(luck, return_inverse=True)
    shocks = noise_sd * _daily_shocks(distinct, period_days[t], rate)
    pull = rate * _MOST_OBSERVANCE * new_quality
    today, total = observance.astype(float), np.zeros(len(observance))
    for shock in shocks:
        today *= 1 - rate
        today += pull
        today += shock.take(which)
        today.clip(0, _MOST_OBSERVANCE, out=today)
        total += today
    return np.column_stack([total / len(shocks), today])


def _daily_shocks(luck: Floats, days: int, rate: float) -> Floats:
    """Independent standard normals (days, rows), all from the one standard normal `luck`.

    `solve` could not cut a noise per day into cells. So `luck` is the shocks' component along the direction that
    moves the mean observance, where cells average well, and its digits seed the components across that direction.
    """
    direction = np.cumsum((1 - rate) ** np.arange(days))[::-1, None]
    direction /= np.linalg.norm(direction)
    shocks = _normals(luck, range(1, days + 1))
    return np.asarray(shocks + direction * (luck - (direction * shocks).sum(axis=0)))


def _normals(luck: Floats, streams: range) -> Floats:
    """Standard normals (streams, rows) by SplitMix64. Opposite luck gives opposite values, so cells' errors cancel."""
    # Rounding lets two cells that mirror each other but for their last bits share a seed.
    seeds = np.rint(np.abs(luck) * 2.0**36).astype(np.uint64)
    bits = (seeds * np.uint64(_LONGEST + 1) + np.array(streams, np.uint64)[:, None]) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return np.asarray(np.sign(luck) * ndtri(((bits >> np.uint64(12)) + 0.5) * 2.0**-52))
