"""Dates and times as people write them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from tabwright.io.options import DATE_ORDERS
from tabwright.io.values.date_spellings import NO_DATE, OF_DATES, OF_TIMES, PACKED, parts_of

_MONTH_NAMES = (
    "january janvier januar enero gennaio janeiro januari jan janv ene gen jän",
    "february février februar febrero febbraio fevereiro februari feb févr fev febr",
    "march mars märz marzo março maart mar mär mrz mrt",
    "april avril abril aprile apr avr abr",
    "may mai mayo maggio maio mei mag maj",
    "june juin juni junio giugno junho jun giu",
    "july juillet juli julio luglio julho jul juil lug",
    "august août agosto augustus aug ago",
    "september septembre septiembre settembre setembro sep sept set",
    "october octobre oktober octubre ottobre outubro oct okt ott out",
    "november novembre noviembre novembro nov",
    "december décembre dezember diciembre dicembre dezembro dec déc dez dic",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, start=1) for name in names.split()}
_ENGLISH = [name for names in _MONTH_NAMES for name in (names.split()[0], names[:3])]
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_CLOCK = (
    r"(?<hour>[0-9]{1,2})(?:[:.h](?<minute>[0-9]{2})"
    r"(?:[:.](?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]{1,9}))?)?)?"
    r" ?(?:(?<half>[ap])\.? ?m\.?)?"
)
_ZONE = (
    rf" ?(?<zone>{'|'.join(_ZONES)})? ?"
    r"(?:(?<sign>[+-])(?<zone_hour>[0-9]{1,2}):?(?<zone_minute>[0-9]{2})?)?"
)
_PART = r"[0-9]{1,4}|\p{L}{3,10}"
_BETWEEN = r"(?:st|nd|rd|th)?(?: de | of |[-/., 年月년월] ?|\.[-/]|\., | ?'| ?’)"
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?<a>{_PART})(?<mark>{_BETWEEN})(?<b>{_PART})"
    rf"(?:{_BETWEEN}(?<c>[0-9]{{4}}|[0-9]{{1,2}})[日일]?)?(?:(?:t|,? | at |_){_CLOCK}{_ZONE})?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_BIRTH_NAME = re.compile(r"(?i)birth|born|(^|[\W_])dob($|[\W_])")
EARLIEST_SHORT_YEAR, EARLIEST_BIRTH_YEAR = 1950, 1930
"""A year of two digits lies in the hundred years from here."""


@dataclass(frozen=True)
class LocalTimes:
    clock: pl.Series
    """The date, or the date and time on the local clock."""
    offsets: pl.Series | None = None
    """Hours ahead of UTC, if any were written."""
    zone: str | None = None
    """The name of the zone, where a frame or a file stores one."""


def iso_times(text: pl.Series) -> LocalTimes | None:
    """The quick way, for a column that is all in one ISO form."""
    first = text.is_not_null().arg_max()
    found = _ISO.fullmatch(text[first] or "") if first is not None else None
    if not found:
        return None
    between, seconds, zone = found.groups()
    clock, offsets = text, None
    if zone:
        zones = text.str.tail(len(zone))
        hours = {each: _hours(each) for each in zones.drop_nulls().unique()}
        if None in hours.values():
            return None
        clock, offsets = text.str.head(-len(zone)), zones.replace_strict(hours, return_dtype=pl.Float64)
    if between is None:
        clock = clock.str.to_date("%Y-%m-%d", strict=False, cache=False)
    else:
        longest = clock.str.len_bytes().max()
        if not isinstance(longest, int) or longest > len("2024-01-31T09:05:00.123456"):
            return None
        form = f"%Y-%m-%d{between}%H:%M" + (":%S" if seconds else "") + ("%.f" if longest > 19 else "")
        clock = clock.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    # A short year, as in 24-01-31, would be taken for the year 24.
    ends = clock.gather([clock.arg_min() or 0, clock.arg_max() or 0]).dt.year()
    if clock.null_count() > text.null_count() or not ends.is_between(1000, 9999).all():
        return None
    return LocalTimes(clock, offsets)


def _hours(zone: str) -> float | None:
    if found := re.fullmatch(r"([+-])([01][0-9]):([0-5][0-9])", zone):
        return (int(found[2]) * 60 + int(found[3])) * (-1 if found[1] == "-" else 1) / 60
    return 0.0 if zone == "Z" else None


@dataclass(frozen=True, eq=False)
class WrittenDates:
    """A column's text, split into the parts of dates before an order is chosen for them."""

    text: pl.Series
    name: str = ""
    """The column's, which may say that these are dates of birth."""
    monthly: bool | None = None
    """Whether `Jan-19` is a month of 2019. By default, the other cells say."""
    _days_in: dict[str, pl.Series] = field(default_factory=dict, init=False)

    @cached_property
    def distinct(self) -> pl.Series:
        return self.text.drop_nulls().unique(maintain_order=True)

    @cached_property
    def parts(self) -> pl.DataFrame:
        return parts_of(self.distinct, _DATE, PACKED, OF_DATES)

    @cached_property
    def has_short_months(self) -> bool:
        """Whether cells such as `Jan-19` are months, and not days that lack a year, or codes."""
        named = self.parts.filter(
            pl.col("a").is_in(list(MONTHS)), pl.col("c").is_null(), pl.col("hour").is_null()
        )
        short = named.filter(pl.col("b").str.contains("^[0-9]{1,2}$"))
        if short.is_empty() or self.monthly is not None:
            return bool(self.monthly) and not short.is_empty()
        if short.height < self.parts["c"].count() or (short["b"].str.len_bytes() == 1).any():
            return False
        months, numbers = len({MONTHS[name] for name in short["a"]}), set(map(int, short["b"]))
        if months < 3 and (not short["a"].is_in(_ENGLISH).any() or (1 in numbers and len(numbers) > months)):
            return False
        if not numbers <= set(range(1, 32)) or short["mark"].str.contains("['’]").all():
            return True
        if short["mark"].str.ends_with(" ").any():
            return months > len(numbers)
        return max(numbers) < 28 or min(numbers) > 12

    def clues(self) -> tuple[Counter[str], dict[str, str]]:
        """How many dates fit only one order, with an example of each. `any` counts those left in doubt."""
        dmy, mdy, ymd = (self._days(order) for order in DATE_ORDERS)
        fitting = {
            "dmy": dmy.is_not_null() & mdy.is_null(),
            "mdy": mdy.is_not_null() & dmy.is_null(),
            "ymd": ymd.is_not_null() & dmy.is_null() & mdy.is_null(),
            "any": (dmy != mdy).fill_null(False),
        }
        found = {order: self.distinct.filter(rows) for order, rows in fitting.items() if rows.any()}
        return Counter({k: len(v) for k, v in found.items()}), {k: v[0] for k, v in found.items()}

    def readable(self) -> pl.Series:
        """Which cells are dates in some order, or stand for an empty date."""
        dmy, mdy, ymd = (self._days(order).is_not_null() for order in DATE_ORDERS)
        dates = dmy | mdy | ymd
        # With no date beside it, 00.00.00 is more likely midnight.
        empty = self._empty if dates.any() else self._empty & self.distinct.str.contains("0000[^0]|[^0]0000")
        return self._by_row(dates | empty).fill_null(False)

    def empty(self) -> pl.Series:
        """Which cells stand for an empty date, as `00.00.0000` does."""
        return self._by_row(self._empty).fill_null(False)

    @cached_property
    def _empty(self) -> pl.Series:
        return self.distinct.str.contains(f"(?i){NO_DATE}")

    @property
    def could_be_year_first(self) -> bool:
        """Whether dates such as 24/01/31 span a year or two with the year first, and decades with it last."""
        first, last = (self._days(order).dt.year() for order in ("ymd", "dmy"))
        return (
            first.count() >= last.count() > 0
            and first.n_unique() < min(4, last.n_unique())
            and (max(last.drop_nulls()) - min(last.drop_nulls()) > 10)
        )

    @property
    def dotted(self) -> bool:
        """Whether all are written like 01.02.2024, which no country uses for the month first."""
        return bool(self.parts["mark"].filter(~self._empty).str.starts_with(".").all())

    def local_times(self, order: str) -> LocalTimes:
        parts = self.parts.with_columns(day=self._days(order), since=_since_midnight(), offset=_offset())
        since = pl.when(pl.col("hour").is_null()).then(0).otherwise("since")
        micros = pl.col("day").cast(pl.Int64) * 86_400_000_000 + since // 1000
        clock = parts.select(micros.cast(pl.Datetime("us"))).to_series()
        finer = parts["since"].fill_null(0) % 1000
        if (finer > 0).any() and clock.dt.year().is_between(1678, 2261).all():
            clock = (clock.cast(pl.Int64) * 1000 + finer).cast(pl.Datetime("ns"))
        offsets = parts["offset"]
        return LocalTimes(self._by_row(clock), self._by_row(offsets) if offsets.count() else None)

    def _by_row(self, values: pl.Series) -> pl.Series:
        if len(self.distinct) == len(self.text):
            return values
        if self.distinct.is_empty():
            return values.clear(len(self.text))
        return self.text.replace_strict(self.distinct, values, default=None, return_dtype=values.dtype)

    def _days(self, order: str) -> pl.Series:
        if order not in self._days_in:
            self._days_in[order] = self._assembled(order)
        return self._days_in[order]

    def _assembled(self, order: str) -> pl.Series:
        a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
        named_a, named_b = (part.is_in(list(MONTHS)) for part in (a, b))
        long_a, long_b = (part.str.contains("^[0-9]{4}$") for part in (a, b))
        one = pl.lit("1")

        def date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
            return pl.struct(year=year, month=month, day=day)

        # Short parts between dots or spaces are more often a version, such as 1.2.10.
        short = (c.str.len_bytes() < 4) & ((a + b).str.len_bytes() < 4) & ~pl.col("mark").is_in(["/", "-"])
        chosen = (
            pl.when(
                long_a
                & c.is_null()
                & (named_b | (pl.col("mark").is_in(["-", "/"]) & (b.str.len_bytes() == 2)))
            )
            .then(date(a, b, one))
            .when(long_b & c.is_null() & (named_a | (pl.col("mark") == "/") & (a.str.len_bytes() == 2)))
            .then(date(b, a, one))
            .when(named_a & c.is_null() & self.has_short_months)
            .then(date(b, a, one))
            .when(long_a)
            .then(date(a, b, c))
            .when(named_a)
            .then(date(c, a, b))
            .when(named_b)
            .then(date(c, b, a))
            .when(~short)
            .then({"dmy": date(c, b, a), "mdy": date(c, a, b), "ymd": date(a, b, c)}[order])
        )
        year, month, day = pl.col("year"), pl.col("month"), pl.col("day")
        number = year.cast(pl.Int32, strict=False)
        earliest = EARLIEST_BIRTH_YEAR if _BIRTH_NAME.search(self.name) else EARLIEST_SHORT_YEAR
        full_year = (
            pl.when(year.str.len_bytes() == 2)
            .then(earliest + (number - earliest) % 100)
            .when((year.str.len_bytes() == 4) & (number > 0))
            .then(number)
        )
        iso = pl.concat_str(
            full_year.cast(pl.String).str.zfill(4),
            month.replace({name: str(number) for name, number in MONTHS.items()}),
            day,
            separator="-",
        )
        fields = self.parts.select(chosen.alias("date")).unnest("date")
        return fields.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series()


def times_of_day(text: pl.Series) -> pl.Series:
    """Null for other text. `18.00` is a number, but `18.00.00` is a time."""
    parts = parts_of(text, f"^{_CLOCK}$", OF_TIMES)
    parts = parts.with_columns(clear=text.str.contains(r"(?i)[:hm]|^[0-9]{2}\.[0-9]{2}\.[0-9]{2}$"))
    since = pl.when(pl.col("clear") & (_since_midnight() < 86_400 * 10**9)).then(_since_midnight())
    return parts.select(since.cast(pl.Time)).to_series()


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _since_midnight() -> pl.Expr:
    """Nanoseconds, or null where the parts are no time of day."""
    hour, minute, second = _whole("hour"), _whole("minute").fill_null(0), _whole("second").fill_null(0)
    half = pl.col("half")
    on_dial = pl.when(half.is_null()).then(pl.col("minute").is_not_null()).otherwise(hour <= 12)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p").cast(pl.Int64) * 12)
    seconds = hour * 3600 + minute * 60 + second
    fraction = pl.col("fraction").str.pad_end(9, "0").cast(pl.Int64, strict=False).fill_null(0)
    return pl.when(on_dial & (minute < 60) & (second < 60) & (seconds <= 86_400)).then(
        seconds * 10**9 + fraction
    )


def _offset() -> pl.Expr:
    hours = _whole("zone_hour") + _whole("zone_minute").fill_null(0) / 60
    signed = pl.when(pl.col("sign") == "-").then(0 - hours).otherwise(hours)
    return signed.fill_null(pl.col("zone").replace_strict(_ZONES, default=None, return_dtype=pl.Float64))
