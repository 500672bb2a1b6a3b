"""Moved."""

from tabwright.io.cells import as_written as as_written
from tabwright.io.cells import column_named as column_named
