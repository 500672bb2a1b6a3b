"""Numerical routines on plain arrays."""
