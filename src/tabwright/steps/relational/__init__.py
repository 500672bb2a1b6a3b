"""Steps that join, aggregate, stack and reshape tables."""
