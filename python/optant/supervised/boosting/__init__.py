"""Derivative-free gradient boosting."""
