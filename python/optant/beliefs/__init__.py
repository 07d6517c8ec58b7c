"""What is believed about unknown quantities, updated as observations arrive."""

from optant.beliefs.conjugate import Beta, Normal
from optant.beliefs.least_squares import RecursiveLeastSquares

__all__ = ["Beta", "Normal", "RecursiveLeastSquares"]
