"""Reading new rows as the training table was read."""
