"""A `Course` as the parts of a `Problem`, one step for each meal."""

from typing import Any

import numpy as np

from optant._core.glucose import STATE_SIZE
from optant.model.sampling import Distribution
from optant.problems.insulin.course import Course, Diary
from optant.problems.insulin.meals import DAY
from optant.support.seeds import key_for
from optant.support.types import Array, Floats

# The name of the hidden value that holds all the luck, which is also that of its random numbers.
LUCK = "diary"
# The columns of the hidden `body`: the simulator's states, of which the last flags a failure, and then these.
_FAILED, _READING, _COUNTED, _TIME, _STEPS, _REWARD, _EARNED = range(STATE_SIZE - 1, STATE_SIZE + 6)


def parts_of(course: Course) -> dict[str, Any]:
    def lived(states: Floats, diary: Array, places: Array, dose: Floats | float, earned: Floats | float) -> Floats:
        stretch = Diary(*np.array([own[place] for own, place in zip(diary, places.tolist(), strict=True)]).T)
        after, end = course.advance(states, stretch, dose), stretch.start + stretch.minutes
        reward = after["score"] / np.maximum(stretch.minutes, 1)
        earned = earned + after["score"] + after["failed"] * course.floor * (course.minutes - end)
        shown = (after["reading"], stretch.next_counted, end % DAY, places, reward, earned)
        return np.column_stack([after["states"], *shown])

    def at_first_meal(diary: Array) -> Distribution:
        return _Known(lived(course.fasting(len(diary)), diary, np.zeros(len(diary), int), 0.0, 0.0))

    def at_next_meal(body: Floats, diary: Array, dose: Floats) -> Floats:
        # A dose may be below 0 by a rounding error.
        places = body[:, _STEPS].astype(int) + 1
        return lived(body[:, :STATE_SIZE], diary, places, np.maximum(dose, 0), body[:, _EARNED])

    return {
        "hidden": {LUCK: _Diaries(course), "body": at_first_meal},
        "initial": {
            "glucose": lambda body: _Known(body[:, _READING]),
            "carbs": lambda body: _Known(body[:, _COUNTED]),
            "meal": 0,
            "time": lambda body: _Known(body[:, _TIME]),
        },
        "derived": {
            "later": at_next_meal,
            "failed": lambda later: later[:, _FAILED],
            "earned": lambda later: later[:, _EARNED],
        },
        "transition": {
            "body": lambda later: later,
            "glucose": lambda later: later[:, _READING],
            "carbs": lambda later: later[:, _COUNTED],
            "meal": lambda meal: (meal + 1) % course.meals_a_day,
            "time": lambda later: later[:, _TIME],
        },
        "reward": lambda later: later[:, _REWARD],
        "done": lambda body: (body[:, _FAILED] > 0) | (body[:, _STEPS] == course.steps),
        "final": (lambda body: course.floor * body[:, _FAILED] * (course.steps - body[:, _STEPS]))
        if course.floor
        else None,
        "horizon": course.steps,
        "observed": (),
    }


class _Diaries(Distribution):
    """Each row is a reference to its own array (stretches, fields), so that moving rows about copies no diary."""

    shape = ()
    numeric = False

    def __init__(self, course: Course) -> None:
        self._course = course

    def draw(self, key: int, first: int, count: int, step: int = 0, shape: tuple[int, ...] | None = None) -> Array:
        diary = self._course.diary(key_for(key, str(step)) if step else key, first, count)
        return np.fromiter(np.stack(diary, axis=-1), object, count)


class _Known(Distribution):
    """A value for each row that is left to no chance."""

    def __init__(self, values: Array) -> None:
        self._values, self.shape = values, values.shape[1:]

    def draw(self, key: int, first: int, count: int, step: int = 0, shape: tuple[int, ...] | None = None) -> Array:
        return self._values

    def draw_repeating(self, key: int, period: int, count: int, step: int, shape: tuple[int, ...] | None) -> Array:
        return self._values
