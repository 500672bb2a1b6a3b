"""The dates and times of SPSS, Stata and SAS: numbers, whose display format says what they count."""

import re
from datetime import date

import polars as pl

_DAY = 86_400
_SPSS_START, _START = ((day - date(1970, 1, 1)).days * _DAY for day in (date(1582, 10, 14), date(1960, 1, 1)))
_CALENDAR = (-62_135_596_800, 253_402_300_799)
"""The seconds from 1970 to the years 1 and 9999."""

# What a format counts, in seconds, and from when. A start of None is a time of day or a duration.
_FORMATS: dict[str, tuple[tuple[str, float, int | None], ...]] = {
    "SPSS": (
        (r"[DM]?TIME", 1, None),
        (r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS", 1, _SPSS_START),
    ),
    "Stata": (
        (r"%-?t[cC]_?[Hh]{2}[^DdNnYy]*$", 0.001, None),
        (r"%-?t[cC]", 0.001, _START),
        (r"%-?t?d", _DAY, _START),
    ),
    "SAS": (
        (r"TIME|TOD|HHMM|MMSS|HOUR|(?:E|B|IS)8601T[MZ]", 1, None),
        (
            r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|(?:E|B|IS)8601D[TNZX]",
            1,
            _START,
        ),
        (
            r"(?:NL)?DATE|DDMMYY|MMDDYY|MMYY|YYMM|YYMON|MONYY|YYQ|(?:WEEK|WORD)DAT|JULIAN|(?:E|B|IS)8601DA",
            _DAY,
            _START,
        ),
    ),
}
_STATA_PERIODS = {"m": 12, "q": 4, "h": 2, "w": 52}


def dated(numbers: pl.Series, program: str, shown_as: str) -> pl.Series:
    """Numbers of any other format stay as they are, and so do those that no date or time of day can hold."""
    if program == "Stata" and (period := re.match(r"%-?t([mqhw])", shown_as)):
        return _period_starts(numbers, _STATA_PERIODS[period[1]])
    for pattern, unit, start in _FORMATS[program]:
        if re.match(pattern, shown_as):
            seconds = numbers.cast(pl.Float64) * unit
            if start is None:
                within_day = seconds.is_between(0, _DAY, closed="left").all()
                return (_millis(seconds) * 10**6).cast(pl.Time) if within_day else seconds
            if (seconds + start).is_between(*_CALENDAR).all():
                return _millis(seconds + start).cast(pl.Datetime("ms"))
    return numbers


def _millis(seconds: pl.Series) -> pl.Series:
    return (seconds * 1000).round().cast(pl.Int64)


def _period_starts(counts: pl.Series, in_a_year: int) -> pl.Series:
    whole = counts.floor().cast(pl.Int64, strict=False)
    years, within = 1960 + whole // in_a_year, whole % in_a_year
    if not years.is_between(1, 9999).all():
        return counts
    step = pl.format("{}w", within) if in_a_year == 52 else pl.format("{}mo", within * (12 // in_a_year))
    return pl.select(pl.date(pl.lit(years), 1, 1).dt.offset_by(step)).to_series()
