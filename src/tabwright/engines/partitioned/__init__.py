"""The streaming and Spark engines."""
