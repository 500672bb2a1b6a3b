"""Steps that make new features."""
