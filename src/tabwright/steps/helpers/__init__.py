"""What several steps share. No step is defined here."""
