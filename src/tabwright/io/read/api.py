"""`tw.read`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import polars as pl

from tabwright.core.errors import UsageError, suggestion
from tabwright.core.findings import warn_of
from tabwright.io.options import ReadOptions
from tabwright.io.read.table import read_table


def read(source: Any, *, target: str | None = None, **options: Any) -> pl.DataFrame:
    """A file, a folder, a database URL or a frame as a tidy, typed table. The options are in `ReadOptions`.

    Values that were changed or blanked, and whatever else needs attention, are raised as warnings.
    """
    reading = read_table(source, read_options(options), target=target)
    warn_of(reading.findings)
    return reading.frame


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    known = [option.name for option in fields(ReadOptions)]
    for name in given.keys() - known:
        raise UsageError(f"There is no reading option {name!r}. {suggestion(name, known)}")
    return ReadOptions(**given)
