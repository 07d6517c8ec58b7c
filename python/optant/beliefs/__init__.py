"""What is believed about unknown quantities, updated as observations arrive."""

from optant.beliefs.least_squares import RecursiveLeastSquares

__all__ = ["RecursiveLeastSquares"]
