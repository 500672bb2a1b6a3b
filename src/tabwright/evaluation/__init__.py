"""Splits, cross-validation, metrics, confidence intervals and leak checks."""
