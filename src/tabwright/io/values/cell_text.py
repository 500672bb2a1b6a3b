"""Moved."""

from tabwright.io.values.missing import as_text as as_text
