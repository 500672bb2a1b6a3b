"""The functions that users call, and the results that they return."""
