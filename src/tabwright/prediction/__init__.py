"""The fitted model: all that `predict` needs."""
