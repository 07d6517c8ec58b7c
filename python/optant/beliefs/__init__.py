"""What is believed about unknown quantities, updated as observations arrive."""

from optant.support.lazy import lazy_names

_MODULES = {
    name: module
    for module, names in {
        "conjugate": "Beta Gamma Normal NormalGamma",
        "least_squares": "RecursiveLeastSquares",
        "linear": "Linear",
    }.items()
    for name in names.split()
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
