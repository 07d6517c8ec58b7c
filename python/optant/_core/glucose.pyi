"""The 13-state glucose-insulin model. Time is in whole minutes, glucose in mg/dL, meals in grams, doses in units."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS: tuple[str, ...]
"""The columns of a simulator's `parameters`, named as in the patient table (BW, Vg, Vi, ...)."""
STATE_SIZE: int
"""17: the model's 13 states, grams still to eat, the reference meal mass, grams eaten last minute, failed (0 or 1).

A start is the patient's 13 initial values followed by four zeros.
"""

def score(glucose: ArrayLike, /) -> NDArray[np.float64]:
    """The Kovatchev score in [0, 1] of each value, as the simulator sums it."""

class Sensor:
    """Noise that is autoregressive at knots 15 minutes apart and a spline between, held for `period` minutes."""

    def __init__(self, pacf: float, gamma: float, lambda_: float, delta: float, xi: float, period: int) -> None: ...
    def noise(self, key: int, replications: ArrayLike, minutes: ArrayLike, threads: int = 1) -> NDArray[np.float64]:
        """The noise of each replication at each minute since the start: two integer arrays of the result's shape."""

    def noise_from(self, normals: ArrayLike, minutes: ArrayLike) -> NDArray[np.float64]:
        """The same from given standard normals, one a knot."""

class Simulator:
    """Patients with a pump and a sensor's range.

    `parameters` is (patients, len(PARAMETERS)) and `basal` (patients,), in units a minute as delivered. `legacy` picks
    the stomach of the thesis. A dose is rounded to a multiple of `increment` (0: not at all), cut to `max_dose`, and
    runs for `duration` minutes from `delay` minutes after its meal starts, or earlier if the next meal would cut it
    short. A reading is glucose plus noise, clipped to [`lowest_reading`, `highest_reading`].
    """

    def __init__(
        self,
        parameters: ArrayLike,
        basal: ArrayLike,
        *,
        legacy: bool = False,
        increment: float = 0.0,
        max_dose: float = ...,
        delay: int = 3,
        duration: int = 3,
        lowest_reading: float = 39.0,
        highest_reading: float = 600.0,
    ) -> None: ...
    def advance(
        self,
        states: ArrayLike,
        *,
        patient: ArrayLike,
        grams: ArrayLike,
        minutes: ArrayLike,
        dose: ArrayLike,
        sensitivity: ArrayLike,
        noise: ArrayLike,
        trace: bool = False,
        threads: int = 1,
    ) -> dict[str, NDArray[np.float64]]:
        """Serve `grams`, give `dose`, and live `minutes` (0 is allowed) until the next meal.

        `states` is (rows, STATE_SIZE). The others are (rows,), or one number for all rows. `patient` is a row of
        `parameters`, `sensitivity` multiplies insulin's action (Vmx, and kp3 about the fasting level Ib) over the
        stretch, and `noise` is the sensor's at its END. The result holds:

        - "states" (rows, STATE_SIZE). A row that fails keeps the states it came with, but for the flag;
        - "glucose" and "reading" (rows,) at the end, or at the failure. They mean nothing in later calls;
        - "score" (rows,): the score summed over the minutes, which is 0 from a failure on;
        - "failed" (rows,): 1 if glucose has left [10, 600], now or earlier;
        - "delivered" (rows,): the dose after the pump's rounding and limit;
        - "trace" (rows, max(minutes)), if asked: glucose at the end of each minute, NaN past the end or a failure.

        Score and failure are judged at the end of each step of the solver, which lasts one minute or three.
        """

    def run(
        self,
        rules: ArrayLike,
        states: ArrayLike,
        *,
        patient: ArrayLike,
        grams: ArrayLike,
        minutes: ArrayLike,
        counted: ArrayLike,
        slot: ArrayLike,
        sensitivity: ArrayLike,
        noise: ArrayLike,
        record: bool = False,
        threads: int = 1,
    ) -> dict[str, NDArray[np.float64]]:
        """Whole episodes of every rule in every replication, with the same bits as `advance` meal by meal.

        `rules` is (rules, slots, 4), the last axis being fixed, ratio, slope and target:
        dose = max(0, fixed + counted / ratio + slope * max(reading - target, 0)), added in that order.
        `states` is (replications, STATE_SIZE) and `patient` (replications,) or one number. The others are
        (replications, meals), or (meals,) or one number if shared. `slot` picks the rule's row for a meal; -1 gives
        no dose, as for the stretch from midnight to the first meal. `noise` is the sensor's at each meal's START.

        The result holds "score" (rules, replications), summed over all minutes, and "failed" of the same shape.
        With `record` it also holds "readings", "doses" (as asked of the pump), "scores" (summed) and "failures"
        (1 from the meal that fails), each (rules, replications, meals).
        """

    def replay(self, state: ArrayLike, grams: ArrayLike, insulin: ArrayLike, patient: int = 0) -> NDArray[np.float64]:
        """Glucose at minutes 0 to n, given the grams served and all the insulin delivered in each of n minutes.

        It is NaN after a failure.
        """
