"""A patient's days: the luck that is drawn for them, and the body that lives through them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from optant._core import glucose as core
from optant._core.support import Draws
from optant.problems.insulin.devices import Pump, Sensor
from optant.problems.insulin.meals import DAY, MealPlan
from optant.problems.insulin.patients import SURVIVABLE, Patient
from optant.problems.insulin.rewards import OwnReward
from optant.problems.insulin.thesis import published
from optant.support.seeds import key_for
from optant.support.types import Array, Floats


class Diary(NamedTuple):
    """All that does not depend on the doses. Arrays are (replications, stretches), or (replications,) for one stretch.

    Stretch 0 runs from midnight to the first meal, and each later one from a meal to the next, or to the last midnight.
    """

    start: Array
    minutes: Array
    grams: Floats
    sensitivity: Floats
    next_counted: Floats
    next_noise: Floats

    def at(self, stretch: int) -> "Diary":
        return Diary(*(part[:, stretch] for part in self))


class Course:
    """The parts of an `Insulin` problem, put together for the C++ core.

    Attributes:
        floor: What each minute earns from a failure on.
    """

    def __init__(
        self,
        patient: Patient,
        days: int,
        meals: MealPlan,
        pump: Pump,
        sensor: Sensor,
        thesis: bool,
        reward: Callable[..., Any] | None,
        variation: float,
    ) -> None:
        self._arguments = (patient, days, meals, pump, sensor, thesis, reward, variation)
        self._days, self._meals, self._variation = days, meals, variation
        self.meals_a_day, self.steps, self.minutes = len(meals), days * len(meals), days * DAY
        self.own_reward = None if reward is None else OwnReward(reward)
        self.floor = self.own_reward.floor if self.own_reward else 0.0
        self._fasting = np.pad(patient.start, (0, core.STATE_SIZE - len(patient.start)))
        self._sensor = core.Sensor(
            sensor.correlation, sensor.gamma, sensor.scale, sensor.delta, sensor.xi, sensor.period
        )
        self._simulator = core.Simulator(
            [[patient.parameters[symbol] for symbol in core.PARAMETERS]],
            [pump.basal(published(patient.name).basal if thesis else patient.basal)],
            legacy=thesis,
            increment=pump.dose_step(sensor.period),
            max_dose=pump.max_bolus * sensor.period,
            delay=sensor.period,
            duration=sensor.period,
            lowest_reading=sensor.low,
            highest_reading=sensor.high,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Course, self._arguments

    def diary(self, key: int, first: int, count: int, threads: int = 1) -> Diary:
        """The luck of `count` replications from `first` on."""
        meals = self._meals.draw(key_for(key, "meals"), first, count, self._days)
        start = np.pad(meals.minutes, ((0, 0), (1, 0)))
        end = np.pad(meals.minutes, ((0, 0), (0, 1)), constant_values=self.minutes)
        sensitivity = np.ones(start.shape)
        if self._variation:
            variance = np.log1p(self._variation**2)
            normals = Draws(key_for(key, "sensitivity"), first, 0, count, self._days).normal().reshape(count, -1)
            sensitivity = np.take_along_axis(np.exp(np.sqrt(variance) * normals - variance / 2), start // DAY, axis=1)
        replications = np.broadcast_to(np.arange(first, first + count)[:, None], end.shape)
        noise = self._sensor.noise(key_for(key, "sensor"), replications, end, threads)
        grams, counted = np.pad(meals.grams, ((0, 0), (1, 0))), np.pad(meals.counted, ((0, 0), (0, 1)))
        return Diary(start, end - start, grams, sensitivity, counted, noise)

    def fasting(self, count: int) -> Floats:
        return np.tile(self._fasting, (count, 1))

    def advance(
        self, states: Floats, stretch: Diary, dose: Floats | float, trace: bool = False, threads: int = 1
    ) -> dict[str, Floats]:
        """Live through one stretch, as `Simulator.advance` does. The "score" is in the problem's own reward."""
        lived = self._simulator.advance(
            states,
            patient=0,
            grams=stretch.grams,
            minutes=stretch.minutes.astype(np.int64),
            dose=dose,
            sensitivity=stretch.sensitivity,
            noise=stretch.next_noise,
            trace=trace or self.own_reward is not None,
            threads=threads,
        )
        if "trace" in lived:
            # A failure is noticed at the end of an integration step, which may be a minute or two past the limit.
            lived["trace"] = lived["trace"].clip(*SURVIVABLE)
        if self.own_reward:
            lived["score"] = self.own_reward.summed(lived["trace"], stretch.start, stretch.minutes)
        return lived

    def run(self, rules: Floats, diary: Diary, record: bool, threads: int) -> dict[str, Floats]:
        """Whole episodes of rules (rules, meals, 4) under the Kovatchev score, as `Simulator.run` gives them."""
        return self._simulator.run(
            rules,
            self.fasting(len(diary.start)),
            patient=0,
            grams=diary.grams,
            minutes=diary.minutes,
            counted=np.roll(diary.next_counted, 1, axis=1),
            slot=np.append(-1, np.arange(self.steps) % self.meals_a_day),
            sensitivity=diary.sensitivity,
            noise=np.roll(diary.next_noise, 1, axis=1),
            record=record,
            threads=threads,
        )

    def trace(self, diary: Diary, doses: Floats, threads: int) -> Floats:
        """Glucose at the end of each minute, (replications, minutes), under doses (replications, steps)."""
        trace, states = np.full((len(doses), self.minutes), np.nan), self.fasting(len(doses))
        for place, dose in enumerate([0.0, *np.nan_to_num(doses).T]):
            stretch = diary.at(place)
            lived = self.advance(states, stretch, dose, True, threads)
            states, part = lived["states"], lived["trace"]
            rows, minutes = np.nonzero(~np.isnan(part))
            trace[rows, stretch.start[rows] + minutes] = part[rows, minutes]
        return trace
