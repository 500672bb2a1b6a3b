"""From the columns that date a row to one moment, in seconds on the local clock, and back."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.core.record import Record
from tabwright.core.schema import UTC_OFFSET_SUFFIX, kind_of, series
from tabwright.forecasting.calendar import DAY, HOUR, MONDAY, WEEK, Ints, months_of, seconds_of

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PARTS = {
    "year": (r"year|yr|jahr|jaar|ann[ée]e|a[nñ]n?o", 1000, 2999),
    "quarter": (r"quarter|qtr|quartal|kwartaal|trimestre", 1, 4),
    "month": (r"month|mo?n?th|mon?|monat|maand|mois|mes", 1, 12),
    "week": (r"week|wk|kw|woche|semaine|semana", 1, 53),
    "day": (r"day|dom|tag|dag|jour|d[ií]a", 1, 31),
    "hour": (r"hour|hr|stunde|uur|heure|hora", 0, 24),
    "minute": (r"minute|min", 0, 59),
}
"""The names of each part of a date, and its range."""
_LABEL = re.compile(r"(\D*)(\d{4})(?:(\W*[Ww][a-z]*\W*)(\d\d?)|([/-])(\d\d|\d{4}))?")
"""Such as FY2019, 2019-W05 and 2019/20."""


class TimeColumns(Record, eq=False):
    parts: dict[str, str]
    """The column for each of `date`, `clock`, `year`, `month` and so on, or for one whole-date notation."""
    example: pl.DataFrame
    """Values of those columns, from which later dates take their type and their spelling."""
    offset: float = 0.0
    """The latest offset from UTC in hours, where times were written with several."""

    @property
    def names(self) -> list[str]:
        return list(self.parts.values())

    @property
    def is_dated(self) -> bool:
        return "number" not in self.parts

    def moments(self, frame: pl.DataFrame) -> pl.Series:
        """Missing where a row has no valid date."""
        given = {part: frame.get_column(name).alias("") for part, name in self.parts.items()}
        if "number" in given:
            return given["number"].cast(pl.Int64, strict=False)
        if "label" in given:
            labels = given["label"].cast(pl.String)
            return labels.replace_strict({t: _labelled(t) for t in labels.unique()}, return_dtype=pl.Int64)
        if "decimal_year" in given:
            return _from_parts(
                {"year": (months := (given["decimal_year"] * 12).round()) // 12, "month": months % 12 + 1}
            )
        for part in ("month", "week"):
            if (values := given.get(f"year_{part}")) is not None:
                return _from_parts({"year": values // 100, part: values % 100})
        numbers = {part: _numbers(values) for part, values in given.items() if part in _PARTS}
        if "date" not in given:
            moments = _from_parts(numbers)
        elif given["date"].dtype == pl.Date:
            moments = given["date"].cast(pl.Int64) * DAY
        else:
            moments = given["date"].dt.replace_time_zone(None).dt.epoch("s")
            if (
                offsets := frame.get_column(self.parts["date"] + UTC_OFFSET_SUFFIX, default=None)
            ) is not None:
                moments += (offsets.fill_null(self.offset) * HOUR).cast(pl.Int64)
        if "clock" in given:
            moments += given["clock"].cast(pl.Int64) // 10**9
        for part, size in (("hour", HOUR), ("minute", 60)):
            moments = moments + numbers[part] * size if part in numbers else moments
        return moments

    def columns(self, moments: Ints) -> list[pl.Series]:
        """As the training table held them."""
        return [
            self._column(part, self.example.get_column(name).alias(""), moments).alias(name)
            for part, name in self.parts.items()
        ]

    def _column(self, part: str, example: pl.Series, moments: Ints) -> pl.Series:
        if part == "number":
            return pl.Series(moments)
        # Where hours are counted from 1, midnight is hour 24 of the day before.
        late = HOUR * ("hour" in self.parts and _numbers(self.example[self.parts["hour"]]).max() == 24)
        times = pl.from_epoch(pl.Series(moments - late - round(self.offset * HOUR)), "s")
        if part == "date":
            zone = getattr(example.dtype, "time_zone", None)
            times = times.dt.truncate("1d") if len(self.parts) > 1 else times
            return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(
                example.dtype
            )
        if part == "clock":
            return times.dt.time()
        if part == "label":
            distinct, places = np.unique(moments, return_inverse=True)
            return pl.Series([_label(example[0], int(each)) for each in distinct], dtype=pl.String).gather(
                places
            )
        by_week = "week" in self.parts or part == "year_week"
        year = (times.dt.iso_year() if by_week else times.dt.year()).cast(pl.Int64)
        if part == "decimal_year":
            return year + (times.dt.month() - 1) / 12
        if part.startswith("year"):
            return year * 100 + getattr(times.dt, part[5:])() if part != "year" else year
        numbers = getattr(times.dt, part)().cast(pl.Int64) + (late > 0 and part == "hour")
        if example.dtype.is_numeric():
            return numbers
        spelt = dict(zip(_numbers(example), example.cast(pl.String), strict=True))
        return numbers.replace_strict(
            spelt, default=times.dt.strftime("%b") if part == "month" else numbers.cast(pl.String)
        )


def find_time_columns(frame: pl.DataFrame, time: str, taken: Sequence[str], source: str) -> TimeColumns:
    """`time` is one column, whose companions are found by their names, or several with commas between."""
    names = [time] if time in frame else [name.strip() for name in time.split(",")]
    for name in names:
        if name not in frame:
            raise TabwrightError(f"{source} has no column {name!r}. {suggestion(name, frame.columns)}")
    found: dict[str, str] = {}
    for name in (
        names if len(names) > 1 else [*names, *(n for n in frame.columns if n not in (*taken, *names))]
    ):
        found.setdefault(_part_of(frame.get_column(name), is_named=name in names), name)
    if len(names) > 1:
        parts = _together(found)
        if set(parts.values()) != set(names):
            raise UsageError(
                f"{quoted(names)} do not make a date. Give --time a date and an hour, or a year and its "
                "quarter, month or week, in columns that are named so."
            )
    elif time not in (parts := _together(found, first=next(iter(found)))).values():
        parts = {_notation(frame.get_column(time), source): time}
    levels = {
        name: frame.get_column(name).alias("").drop_nulls().unique().sort().tail(60)
        for name in parts.values()
    }
    offsets = frame.get_column(parts.get("date", "") + UTC_OFFSET_SUFFIX, default=None)
    offset = 0.0 if offsets is None else offsets[series(frame, parts["date"]).arg_max() or 0]
    example = pl.DataFrame({name: each.gather(np.arange(60) % len(each)) for name, each in levels.items()})
    return TimeColumns(parts, example, offset or 0.0)


def _together(found: dict[str, str], first: str = "") -> dict[str, str]:
    """The parts that make one date."""
    clock = ["clock"] if "clock" in found else ["hour", "minute"] if "hour" in found else []
    if "date" in found and first in ("", "date", *clock):
        chosen = ["date", *clock]
    elif "datetime" in found and first in ("", "datetime"):
        return {"date": found["datetime"]}
    elif "year" not in found:
        chosen = []
    elif (
        "month" in found
        and first not in ("week", "quarter")
        and ("day" in found or "week" not in found or first == "month")
    ):
        chosen = ["year", "month", *(["day", *clock] if "day" in found else [])]
    else:
        chosen = ["year", first if first in ("week", "quarter") else "week" if "week" in found else "quarter"]
    return {part: found[part] for part in chosen if part in found}


def _part_of(values: pl.Series, is_named: bool) -> str:
    name, values = values.name.casefold(), values.alias("")
    if values.null_count() == len(values):
        return ""
    if values.dtype == pl.Date:
        return "date"
    if values.dtype == pl.Datetime:
        return (
            "date"
            if values.dt.time().cast(pl.Int64).max() == 0 and not getattr(values.dtype, "time_zone", None)
            else "datetime"
        )
    words = re.sub(r"[\W_]+|\b(of|the)\b", " ", name).split()
    if values.dtype == pl.Time:
        return (
            "clock"
            if is_named or {"time", "hour", "zeit", "uhrzeit", "tijd", "heure", "hora"} & {"".join(words)}
            else ""
        )
    for part, (pattern, low, high) in _PARTS.items():
        plain = [
            w
            for w in words
            if w not in ("of", "the", "number", "no", "num", "name", "calendar", "fiscal", "iso")
        ]
        is_called = any(
            re.fullmatch(pattern, word) for word in (plain if is_named else plain[: len(plain) == 1])
        )
        if is_called or (is_named and part == "month" and not values.dtype.is_numeric()):
            distinct = values.drop_nulls().unique()
            numbers = _numbers(distinct)
            is_whole = not distinct.dtype.is_float() or (distinct == distinct.round()).all()
            if is_whole and not numbers.has_nulls() and numbers.is_between(low, high).all():
                # A "day" that stops at 7 is the day of the week.
                return "" if part == "day" and numbers.le(7).all() else part
    return ""


def _notation(values: pl.Series, source: str) -> str:
    """How one column that is not of dates writes the time."""
    name, distinct = values.name, values.alias("").drop_nulls().unique()
    if kind_of(values) == "number" and len(distinct):
        distinct = distinct.cast(pl.Float64)
        if not (distinct == distinct.round()).all():
            if (
                distinct.is_between(1000, 2999).all()
                and ((distinct * 12 - (distinct * 12).round()).abs() < 0.1).all()
            ):
                return "decimal_year"
        elif (distinct // 100).is_between(1800, 2199).all() and (distinct % 100).is_between(1, 53).all():
            return "year_month" if (distinct % 100).le(12).all() else "year_week"
        else:
            return "year" if distinct.is_between(1800, 2199).all() else "number"
    elif len(distinct) and all(_labelled(text) is not None for text in distinct.cast(pl.String)):
        return "label"
    raise TabwrightError(
        f"{name!r} in {source} holds neither dates nor whole numbers, so its periods are unknown. Read it as "
        f"dates with --type {name + '=date'!r}, or give --time the columns of a date, as in year,month."
    )


def _numbers(values: pl.Series) -> pl.Series:
    """Also from a month's name, and from text such as Q3."""
    if values.dtype.is_numeric():
        return values.cast(pl.Int64, strict=False)
    text = values.alias("").cast(pl.String).str.to_lowercase()
    named = text.str.head(3).replace_strict(MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)
    return named.fill_null(text.str.extract(r"^[a-z]*\W?(\d{1,4})$").cast(pl.Int64))


def _from_parts(numbers: dict[str, pl.Series]) -> pl.Series:
    plain = {part: values.fill_null(-1).cast(pl.Int64).to_numpy() for part, values in numbers.items()}
    valid = np.all([(v >= _PARTS[part][1]) & (v <= _PARTS[part][2]) for part, v in plain.items()], axis=0)
    month = (plain["year"] - 1970) * 12 + plain.get("month", 1) - 1 + 3 * (plain.get("quarter", 1) - 1)
    moments = seconds_of(month * valid) + (plain.get("day", 1) - 1) * DAY
    valid &= months_of(moments) == month
    if "week" in plain:  # Week 1 is the one with 4 January.
        moments = (moments + 3 * DAY - MONDAY) // WEEK * WEEK + MONDAY + (plain["week"] - 1) * WEEK
    return pl.Series(moments).scatter(np.flatnonzero(~valid), None)


def _labelled(text: str | None) -> int | None:
    if not (found := _LABEL.fullmatch(text or "")) or (
        found[6] and int(found[6]) % 100 != (int(found[2]) + 1) % 100
    ):
        return None
    week = {"week": pl.Series([int(found[4])])} if found[4] else {}
    return _from_parts({"year": pl.Series([int(found[2])]), **week})[0]


def _label(example: str, moment: int) -> str:
    found, day = _LABEL.fullmatch(example), date.fromordinal(date(1970, 1, 1).toordinal() + moment // DAY)
    assert found
    if found[4]:
        return f"{found[1]}{day.isocalendar().year}{found[3]}{day.isocalendar().week:02}"
    return f"{found[1]}{day.year}" + (found[5] + str(day.year + 1)[-len(found[6]) :] if found[6] else "")
