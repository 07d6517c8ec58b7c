"""Stating a problem and its policies."""
