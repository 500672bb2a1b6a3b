"""Rows in order of time within their groups, and lengths of time."""

import math
import re
from contextlib import suppress
from copy import copy
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from tabwright.core.errors import OptionError, TabwrightError
from tabwright.core.options import Positive
from tabwright.core.schema import Column
from tabwright.steps.helpers.keys import NOWHERE, Ints, comparable

_DAY = 86_400
_UNITS = {  # The longest that each can be in seconds, and its other spellings.
    "ms": (0.001, "millisecond"),
    "s": (1, "sec second"),
    "m": (60, "min minute"),
    "h": (3600, "hr hour"),
    "d": (_DAY, "day"),
    "w": (7 * _DAY, "week"),
    "mo": (31 * _DAY, "month"),
    "q": (92 * _DAY, "quarter"),
    "y": (366 * _DAY, "year"),
}
_LONGEST = 200 * 366 * _DAY


def _as_span(given: Any) -> Any:
    if isinstance(given, timedelta):
        whole = not given.microseconds
        given = f"{given // timedelta(seconds=1)}s" if whole else f"{given // timedelta(milliseconds=1)}ms"
    if not isinstance(given, str):
        return given
    if match := re.fullmatch(r"([1-9][0-9]{0,14}) *([a-z]+)", given.strip()):
        for unit, (length, words) in _UNITS.items():
            named = match[2] == unit or match[2].removesuffix("s") in words.split()
            if named and int(match[1]) * length <= _LONGEST:
                return match[1] + unit
    raise PydanticCustomError("span", "should be a length of time such as '30m', '8h', '7d', '1mo' or '1y'")


Span: TypeAlias = Annotated[Positive | str, BeforeValidator(_as_span)]
"""A length of time such as `8h`, or a number in the units of a number column."""


def as_span(option: str, given: Any) -> float | str:
    """A length of time from a command's option, where a number too comes as text.

    >>> as_span("ahead", "90 days"), as_span("ahead", "3")
    ('90d', 3.0)
    """
    with suppress(ValueError, TypeError):
        if 0 < float(given) < math.inf:
            return float(given)
    with suppress(PydanticCustomError):
        if isinstance(span := _as_span(given), str):
            return span
    raise OptionError(option, f"takes a length of time such as 90d, 12h or 3mo, not {given!r}.")


def seconds_in(span: float | str) -> float:
    """Months and years count at their longest. A number is left as it is.

    >>> seconds_in("8h"), seconds_in(3)
    (28800.0, 3.0)
    """
    if not isinstance(span, str):
        return float(span)
    unit = span.lstrip("0123456789")
    return float(int(span.removesuffix(unit)) * _UNITS[unit][0])


def check_clock(column: Column, *spans: float | str | None) -> None:
    """Refuse a column that gives no order, or that is in other units than the spans."""
    if column.kind not in ("number", "date"):
        raise TabwrightError(
            f"{column.name!r} is a {column.kind} column, which does not put rows in order of time. "
            "Make it a date or a number with SetType."
        )
    for span in spans:
        if isinstance(span, str) and column.kind == "number":
            raise TabwrightError(
                f"{column.name!r} holds numbers, so {span!r} cannot be measured on it. "
                "Give a number in its own units, or make it a date with SetType."
            )
        if isinstance(span, int | float) and column.kind == "date":
            raise TabwrightError(f"{column.name!r} holds dates, so give {span:g} a unit, as in '{span:g}d'.")


def as_clock(values: pl.Series) -> pl.Series:
    """Times as instants or as 64-bit numbers."""
    if not values.dtype.is_temporal():
        whole = values.cast(pl.Int64, strict=False) if values.dtype.is_integer() else None
        return whole if whole is not None and whole.count() == values.count() else values.cast(pl.Float64)
    unit: Any = "ns" if getattr(values.dtype, "time_unit", None) == "ns" else "us"
    return values.cast(pl.Datetime(unit, "UTC" if getattr(values.dtype, "time_zone", None) else None))


def shared_clock(left: pl.Series, right: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The times of two tables, comparable in order."""
    numbers = [side.dtype.is_numeric() for side in (left, right)]
    if not all(numbers):
        if any(numbers) and left.count() and right.count():
            raise TabwrightError(
                f"Only one of {left.name!r} and the other table's {right.name!r} holds numbers. "
                "Make both dates with SetType."
            )
        left, right = comparable(left, right)
    return as_clock(left), as_clock(right)


def slack(times: pl.Series, span: float) -> pl.Series:
    """How far rounding may leave a float from a time that lies some spans away: 0.3 - 0.1 is not 0.2."""
    return pl.Series(2 * np.spacing(np.abs(_ticks(times)) + span) + 1e-9 * min(span, 1))


class Moved(NamedTuple):
    """The bounds within which a time counts as the very same. They differ only for floats."""

    earliest: pl.Series
    latest: pl.Series


def moved(times: pl.Series, span: float | str, sign: Literal[-1, 1]) -> Moved:
    if isinstance(span, str):
        then = times.dt.offset_by(span if sign > 0 else f"-{span}") if times.dtype.is_temporal() else times
    elif times.dtype.is_integer() and float(span).is_integer() and span < 2**53:
        then = times + sign * int(span)
    else:
        then, margin = times.cast(pl.Float64) + sign * span, slack(times, span)
        return Moved(then - margin, then + margin)
    return Moved(then, then)


class Timeline:
    """The rows that have a group and a time, sorted by both. Equal times keep the order of the table."""

    def __init__(self, groups: Ints, times: pl.Series) -> None:
        placed = np.flatnonzero((groups != NOWHERE) & times.is_not_null().to_numpy())
        self._moments, ranks = np.unique(_ticks(times)[placed], return_inverse=True)
        self._width = len(self._moments) + 1
        keys = groups[placed] * self._width + ranks
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self.rows: Ints = placed[order]
        """Each position's row in the table."""

    def before(self, groups: Ints, times: pl.Series) -> Ints:
        """The position after the group's last row that is strictly earlier."""
        return self._find(groups, np.searchsorted(self._moments, _ticks(times), "left"))

    def through(self, groups: Ints, times: pl.Series) -> Ints:
        """The position after the group's last row that is no later."""
        return self._find(groups, np.searchsorted(self._moments, _ticks(times), "right"))

    def since(self, groups: Ints, times: pl.Series, span: float | str | None) -> Ints:
        """The position of the group's first row that is at most `span` earlier, if there is a span."""
        return self.before(groups, moved(times, span, -1).earliest) if span else self.start(groups)

    def start(self, groups: Ints) -> Ints:
        return self._find(groups, 0)

    def end(self, groups: Ints) -> Ints:
        return self._find(groups + 1, 0)

    def part(self, start: int, end: int) -> "Timeline":
        """Of these positions alone, which then count from 0."""
        part = copy(self)
        part._keys, part.rows = self._keys[start:end], self.rows[start:end]
        return part

    def _find(self, groups: Ints, ranks: Any) -> Ints:
        return np.searchsorted(self._keys, groups * self._width + ranks)


def _ticks(times: pl.Series) -> Any:
    return times.to_physical().fill_null(0).to_numpy()
