"""Steps that filter or resample training rows."""
