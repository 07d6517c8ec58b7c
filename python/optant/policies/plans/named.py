"""Settings that have a value per name, which `tune` reaches as "shift.demand"."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from optant.support.checks import on_offer


class ByName(dict[str, Any]):
    def replace(self, **changes: Any) -> "ByName":
        return ByName(self | changes)


def by_name(
    setting: str, given: object, names: Iterable[str] | None = None, low: float = -np.inf, high: float = np.inf
) -> ByName:
    """A checked copy of a dict of numbers or arrays."""
    if not isinstance(given, Mapping):
        raise TypeError(f"{setting} must be a dict with a number per name, not {given!r}")
    offered, checked = list(given if names is None else names), ByName()
    for name, value in given.items():
        if name not in offered:
            raise ValueError(f"{setting} cannot name {name!r}. {on_offer(name, offered)}")
        array = np.array(value)
        if array.dtype.kind not in "iuf":
            raise TypeError(f"the {setting} of {name!r} must be a number, not {value!r}")
        if not (np.isfinite(array) & (array >= low) & (array <= high)).all():
            wanted = "finite" if low == -np.inf else f"from {low:g} to {high:g}"
            raise ValueError(f"the {setting} of {name!r} must be {wanted}, not {value}")
        checked[name] = array.astype(float) if array.ndim else float(array)
    return checked


def dotted(setting: str, given: Mapping[str, Any], names: Iterable[str], default: Any) -> dict[str, Any]:
    return {f"{setting}.{name}": given.get(name, default) for name in names}
