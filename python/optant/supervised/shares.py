"""Settings that may be a count or a share."""

import math
import numbers
from typing import Any

from optant.support.checks import positive_number, whole_number


def count_or_share(name: str, value: Any, total: int, most: float) -> int:
    """An int is a count, and a float a share of `total`, as in scikit-learn."""
    if isinstance(value, numbers.Integral):
        return whole_number(name, value, 1, most)
    return max(round(positive_number(f"{name}, as a share,", value, high=1) * total), 1)


def feature_count(max_features: Any, features: int, auto: int) -> int:
    if not isinstance(max_features, str):
        return features if max_features is None else count_or_share("max_features", max_features, features, features)
    if max_features == "auto":
        return min(auto, features)
    if max_features not in ("sqrt", "log2"):
        raise ValueError(f"max_features must be a number, 'auto', 'sqrt', 'log2' or None, not {max_features!r}")
    return max(int(math.sqrt(features) if max_features == "sqrt" else math.log2(features)), 1)
