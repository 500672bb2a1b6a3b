"""Reading and writing tables and saved files."""
