"""New values as the kind that a recipe was fitted on, where that loses nothing and guesses nothing."""

import math
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.expr import col
from tabwright.core.schema import Column, kind_of
from tabwright.engines.local.expressions import DTYPES
from tabwright.engines.local.table import LocalTable, on_entry
from tabwright.io.frames import plain_value

_STRINGS = ("category", "text")


def empty_column(column: Column, rows: int) -> pl.Series:
    return pl.Series(dtype=DTYPES[col(column).type]).clear(rows).alias(column.name)


def conform_column(values: pl.Series, column: Column) -> pl.Series:
    return _conformed(values.alias("value"), column).alias(column.name)


def _conformed(values: pl.Series, column: Column) -> pl.Series:
    if values.dtype == pl.String and column.kind in _STRINGS:
        return values
    if column.time_zone and getattr(values.dtype, "time_zone", None):
        return values.dt.convert_time_zone(column.time_zone)  # Steps read the clock.
    kind = kind_of(values)
    if values.dtype != pl.Null and (kind == column.kind or (kind in _STRINGS and column.kind in _STRINGS)):
        return values
    values = on_entry(values)
    if not values.count():
        return empty_column(column, len(values))
    # pandas reads the labels "1" and "2" as numbers, and booleans with missing values as 1.0 and 0.0.
    if column.kind in _STRINGS and values.dtype.is_integer():
        return values.cast(pl.String)  # As floats, long codes would lose digits.
    if column.kind in _STRINGS and kind == "number":
        return LocalTable(values.to_frame()).values(col(Column(values.name, kind)).as_text())
    if column.kind == "boolean" and kind == "number" and values.cast(pl.Float64).is_in([0.0, 1.0]).all():
        return values.cast(pl.Boolean)
    if column.kind == "number" and kind == "boolean":
        return values.cast(pl.Int8)
    raise TabwrightError(
        f"{column.name!r} was a {column.kind} column when the recipe was fitted, but now holds "
        f"{values.drop_nulls()[0]!r}. Convert it, or read the file with tw.read."
    )


def value_reader(column: Column) -> Callable[[Any], Any]:
    """`conform_column` for one value, quick for the usual types."""
    usual = {"number": (int,), "boolean": (bool,), "date": (date, datetime), "time": (time,)}.get(
        column.kind, (str,)
    )
    is_number = column.kind == "number"
    zone = ZoneInfo(column.time_zone) if column.time_zone and column.kind == "date" else None

    def read(value: Any) -> Any:
        if is_number and type(value) is float:
            return value if math.isfinite(value) else None
        if value is None or (type(value) in usual and not zone):
            return value
        if is_number and isinstance(value, Real | Decimal) and not isinstance(value, bool):
            return read(float(value))
        value = _iso_date(value) if isinstance(value, str) and column.kind == "date" else plain_value(value)
        if isinstance(value, datetime) and column.kind == "date":
            return value.astimezone(zone) if zone and value.tzinfo else value
        return None if value is None else conform_column(pl.Series(column.name, [value]), column)[0]

    return read


def _iso_date(text: str) -> datetime | str:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return text
