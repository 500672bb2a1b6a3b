"""Steps that scale, transform, bin and reduce numbers."""
