"""Forecasts of many series at once, held as arrays. `model.py` is all that `predict` needs."""
