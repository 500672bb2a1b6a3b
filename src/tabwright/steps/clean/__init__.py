"""Steps that choose, type and tidy columns."""
