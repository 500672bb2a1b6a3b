"""The engine for a table in memory."""
