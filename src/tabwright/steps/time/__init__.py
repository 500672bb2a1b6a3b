"""Steps for dates, and for earlier and later rows."""
