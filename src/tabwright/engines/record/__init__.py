"""The engine for one record."""
