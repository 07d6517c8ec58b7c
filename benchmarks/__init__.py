"""optant beside its rivals: `make bench`, or `make bench AREA=trees` for one area."""
