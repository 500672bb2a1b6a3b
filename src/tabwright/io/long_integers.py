"""Moved."""

from tabwright.io.values.identifiers import LONG_TYPES as LONG_TYPES
from tabwright.io.values.identifiers import ROWS_JUDGED as ROWS_JUDGED
from tabwright.io.values.identifiers import codes_as_text as codes_as_text
from tabwright.io.values.identifiers import long_codes_in as long_codes_in
