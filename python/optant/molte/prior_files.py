"""A normal prior that is kept in a file."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from optant.support.blas import one_blas_thread
from optant.support.types import Floats

# Every repeat holds a covariance matrix.
MAX_ALTERNATIVES = 2000
_LARGEST = 1e100
# What writing a singular matrix with six digits can do to it.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class StoredPrior:
    mean: Floats
    covariance: Floats


def read_prior(path: str | os.PathLike[str]) -> StoredPrior:
    """Read a MATLAB file with `mu_0` and `covM`, or a CSV file whose rows are a mean and then its covariances."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise ValueError(f"the prior file {file} does not exist")
    try:
        return _checked(*(_read_matlab(file) if file.suffix.lower() == ".mat" else _read_table(file)))
    except (ValueError, OSError) as error:
        raise ValueError(f"the prior file {file} cannot be used: {error}") from error


def _read_table(file: Path) -> tuple[Any, Any]:
    with warnings.catch_warnings(action="ignore"):
        table = np.loadtxt(file, delimiter=",", ndmin=2, encoding="utf-8-sig", max_rows=MAX_ALTERNATIVES + 1)
    return table[:, :1], table[:, 1:]


def _read_matlab(file: Path) -> tuple[Any, Any]:
    from scipy.io import loadmat

    try:
        held = loadmat(file, variable_names=("mu_0", "covM"))
    # SciPy raises errors of many kinds for a damaged file.
    except Exception as error:
        raise ValueError(f"it is no MATLAB file of version 7 or earlier ({error})") from error
    for name in ("mu_0", "covM"):
        if not isinstance(held.get(name), np.ndarray) or held[name].dtype.kind not in "iuf":
            raise ValueError(f"it has no full array of real numbers named {name}")
    return held["mu_0"], held["covM"]


def _checked(given_mean: Any, given_covariance: Any) -> StoredPrior:
    mean, covariance = np.array(given_mean, float).ravel(), np.array(given_covariance, float)
    size = len(mean)
    if not 2 <= size <= MAX_ALTERNATIVES:
        raise ValueError(f"it must have from 2 to {MAX_ALTERNATIVES:,} means")
    if covariance.shape != (size, size):
        raise ValueError(f"its {size} means need a covariance of shape {(size, size)}, not {covariance.shape}")
    if not (np.all(np.abs(mean) <= _LARGEST) and np.all(np.abs(covariance) <= _LARGEST)):
        raise ValueError(f"its numbers must be finite, and at most {_LARGEST:g} in size")
    if np.abs(covariance - covariance.T).max() > _ROUNDING * np.abs(covariance).max():
        raise ValueError("its covariance is not symmetric")
    covariance = (covariance + covariance.T) / 2
    with one_blas_thread():
        variances, axes = np.linalg.eigh(covariance)
        if variances[0] < -_ROUNDING * variances[-1]:
            raise ValueError(f"its covariance is not positive semidefinite: it has the eigenvalue {variances[0]:.3g}")
        if variances[0] < 0:
            root = axes * np.sqrt(variances.clip(0))
            covariance = root @ root.T
    return StoredPrior(mean, covariance)
