"""The Arrow types that Polars cannot work with: extensions such as pandas' periods, and zones like +05:30."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal
from zoneinfo import ZoneInfo

import polars as pl

_UNCHECKED_ZONES = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MICROSECONDS = {"h": 3_600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1000, "us": 1}
_BEFORE_PANDAS_2_2 = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}

_lock, _readers = threading.Lock(), 0


@contextmanager
def any_zone() -> Iterator[None]:
    """Polars panics at a zone that it cannot name, and only the environment can tell it not to check."""
    global _readers
    with _lock:
        is_ours = bool(_readers) or _UNCHECKED_ZONES not in os.environ
        if is_ours:
            os.environ.setdefault(_UNCHECKED_ZONES, "1")
            _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= is_ours
            if is_ours and not _readers:
                os.environ.pop(_UNCHECKED_ZONES, None)


def from_arrow(values: Any) -> pl.Series:
    with any_zone():
        return ordinary(pl.Series(values))


def ordinary(values: pl.Series) -> pl.Series:
    """Periods as their starts, other extensions as what they store, and bare offsets as ISO text."""
    dtype = values.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored = values.alias("").ext.storage()
        if dtype.ext_name() == "pandas.period" and stored.dtype == pl.Int64:
            return _period_starts(stored, dtype.ext_metadata() or "")
        return ordinary(stored)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        instants = values.alias("").to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
        if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])([0-9]{2}):?([0-9]{2})", dtype.time_zone):
            sign, hours, minutes = offset.groups()
            clock = instants.dt.offset_by(f"{sign.strip('+')}{hours}h{minutes}m")
            return clock.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{sign}{hours}:{minutes}")
        try:
            ZoneInfo(dtype.time_zone)
        except (KeyError, ValueError, OSError):
            return instants
    return values


def _period_starts(counts: pl.Series, metadata: str) -> pl.Series:
    """pandas counts periods from 1970. `Q-MAR` names the month that ends a year, and `W-SUN` a week's end."""
    found = re.search(r'"freq": *"[0-9]*([A-Za-z]+)(?:-([A-Z]+))?"', metadata)
    unit, end = (_BEFORE_PANDAS_2_2.get(found[1], found[1]), found[2]) if found else ("", None)
    if months := {"Y": 12, "Q": 3, "M": 1}.get(unit):
        since = counts * months + (_MONTHS.index(end) - 11 if end in _MONTHS else 0)
        iso = (1970 + since // 12).cast(pl.String) + "-" + (since % 12 + 1).cast(pl.String) + "-1"
        return iso.str.to_date("%Y-%m-%d", strict=False)
    if unit in ("W", "B", "D"):
        weeks = counts * 7 - 10 + (_WEEKDAYS.index(end) if end in _WEEKDAYS else 0)
        # The first day of 1970 was a Thursday.
        working_days = (counts + 3) // 5 * 7 + (counts + 3) % 5 - 3
        return {"W": weeks, "B": working_days, "D": counts}[unit].cast(pl.Int32, strict=False).cast(pl.Date)
    if unit == "ns" or unit in _MICROSECONDS:
        precision: Literal["ns", "us"] = "ns" if unit == "ns" else "us"
        return (counts * _MICROSECONDS.get(unit, 1)).cast(pl.Datetime(precision))
    return counts
