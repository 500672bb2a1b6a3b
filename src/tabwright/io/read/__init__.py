"""Reading a table for the first time."""
