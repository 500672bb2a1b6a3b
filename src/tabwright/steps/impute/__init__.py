"""Steps for missing values."""
