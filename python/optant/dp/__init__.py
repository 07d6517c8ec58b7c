"""Exact solutions of problems on a grid, by dynamic programming."""
