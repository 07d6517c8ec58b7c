"""The setting of Logé's thesis (2021, chapter 7)."""

from typing import NamedTuple

# The thesis ran a dose as a rate for three minutes, so it delivered three times the nominal size.
_DELIVERED = 3
# What the thesis multiplies mg/dL by before it divides by the correction factor.
_GLUCOSE_SCALE = 0.02586


class Published(NamedTuple):
    """A patient's basal rate in units a minute, and the baseline rule of Table 7.1 in the units really delivered."""

    basal: float
    carb_ratio: float
    correction_factor: float
    target: float


_NOMINAL = {
    "adult#001": Published(0.00265, 15, 2.533, 100),
    "adult#002": Published(0.00285, 12, 2.533, 125),
    "adult#003": Published(0.0, 15, 2.8, 150),
}


def published(name: str) -> Published:
    if name not in _NOMINAL:
        raise ValueError(f"The thesis has no setting for the patient {name!r}: it studies {', '.join(_NOMINAL)}")
    basal, ratio, factor, target = _NOMINAL[name]
    return Published(basal, ratio / _DELIVERED, factor / (_DELIVERED * _GLUCOSE_SCALE), target)
