"""Reading from databases."""
