"""Running policies on problems, and reading the results."""
