"""Decisions under uncertainty: learned from data, solved exactly, or tuned by simulation."""

from optant import _core as _core
