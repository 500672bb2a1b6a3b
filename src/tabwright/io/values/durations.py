"""Lengths of time, such as `41:02:00`, `2h 50m` and `PT1H5M`, which are held as seconds."""

from dataclasses import replace

import polars as pl

from tabwright.core.findings import Finding, Quote
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.context import TypedColumn
from tabwright.io.values.identifiers import words_of
from tabwright.io.values.missing import lost
from tabwright.io.values.numbers import are_whole

HOURS_FIRST, MINUTES_FIRST = "h:mm", "m:ss"

_WITH_COLONS = (
    r"^(?P<sign>[-−+])?(?:(?P<days>[0-9]{1,6})(?P<after_days> days?,? \+?|d |\.))?"
    r"(?P<first>[0-9]{1,7}):(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?(?P<fraction>\.[0-9]+)?$"
)
_UNITS = {"d(?:ays?)?": 86_400, "h(?:ours?|rs?)?": 3600, "m(?:in(?:ute)?s?)?": 60, "s(?:ec(?:ond)?s?)?": 1}
_WITH_UNITS = "^" + "".join(rf"(?:([0-9]{{1,9}}(?:\.[0-9]+)?) ?{unit}\.?,? ?)?" for unit in _UNITS) + "$"
_ISO_MARKS = r"^p(?:([0-9]+d)?t|([0-9]+d)$)"

_LENGTH_WORDS = {"duration", "elapsed", "length", "runtime", "lap", "pace", "spent", "worked", "overtime"}
_LENGTH_WORDS |= {"downtime", "uptime", "wait", "taken", "dauer", "duree", "durée", "duracion", "duración"}
_CLOCK_WORDS = {"start", "end", "arrival", "departure", "at", "clock", "open", "close", "begin", "timestamp"}
_HOUR_WORDS = {"hours", "hour", "hrs", "hh", "h", "shift", "worked", "overtime", "sleep", "flight", "stunden"}
_MINUTE_WORDS = {"minutes", "min", "mins", "ss", "lap", "pace"}


def seconds(text: pl.Series, layout: str = MINUTES_FIRST) -> pl.Series:
    """Null for other text. `layout` says how to read a value of two parts, such as 13:45."""
    text = _tidy(text)
    parts = text.str.extract_groups(_WITH_COLONS).struct.unnest()
    days, first, second, third, fraction = (
        pl.col(name).cast(pl.Float64) for name in ("days", "first", "second", "third", "fraction")
    )
    has_hours = third.is_not_null() | days.is_not_null() | (fraction.is_null() & (layout == HOURS_FIRST))
    clock = (
        pl.when(has_hours)
        .then(first * 3600 + second * 60 + third.fill_null(0))
        .otherwise(first * 60 + second)
    )
    clock, days = clock + fraction.fill_null(0), days.fill_null(0) * 86_400
    signed = (
        pl.when(pl.col("sign").fill_null("+") == "+")
        .then(days + clock)
        .when(pl.col("after_days").str.contains("day"))
        .then(clock - days)  # Python writes minus one hour as "-1 day, 23:00:00".
        .otherwise(0 - days - clock)
    )
    values = parts.select(signed).to_series()
    if values.null_count() > text.null_count():
        amounts = _amounts(text)
        scaled = (pl.nth(place) * size for place, size in enumerate(_UNITS.values()))
        total = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.sum_horizontal(scaled))
        values = values.fill_null(amounts.select(total).to_series())
    return values.round(9).alias("")


def _tidy(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().str.replace(r"([0-9]),([0-9])", "${1}.${2}")


def _amounts(text: pl.Series) -> pl.DataFrame:
    """The days, hours, minutes and seconds of values that are written with units."""
    plain = text.str.replace(_ISO_MARKS, "${1}${2}")
    return plain.str.extract_groups(_WITH_UNITS).struct.unnest().cast(pl.Float64)


def are_durations(name: str, text: pl.Series, is_target: bool) -> bool:
    """Whether something tells these from times of day, and from numbers with a unit."""
    text, words = _tidy(text.drop_nulls().unique()), set(words_of(name))
    parts = text.str.extract_groups(_WITH_COLONS).struct.unnest().drop_nulls("first")
    if parts.height * 2 < len(text):
        units = _amounts(text).select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
        return bool(((units > 1) | ((units > 0) & text.str.starts_with("p"))).any())
    first, is_short = parts["first"].cast(pl.Int64), parts["third"].is_null()
    if (first > 23).any() or parts["sign"].count() or parts["days"].count():
        return True
    if parts["fraction"].filter(is_short).count() or not words.isdisjoint(_LENGTH_WORDS):
        return True
    # A stopwatch shows hours only once there are some, while a clock that drops seconds does so all day.
    like_stopwatch = is_short.any() and not is_short.all() and (first.filter(~is_short) < 6).all()
    return (is_target or like_stopwatch) and words.isdisjoint(_CLOCK_WORDS)


def to_durations(name: str, text: pl.Series, layout: str | None = None) -> TypedColumn:
    """A first reading. Without `layout`, the name and the values suggest one."""
    short = text.filter(text.str.contains(r"^[-−+]?[0-9]+:[0-5][0-9]$"))
    chosen = layout or _likely_layout(name, text, short)
    values = seconds(text, chosen)
    bare = text.cast(pl.Float64, strict=False)  # A stopwatch shows 58.3 before 1:00.0.
    values = values.fill_null(
        bare.set(~bare.is_between(0, 60 * (chosen == MINUTES_FIRST)).fill_null(False), None)
    )
    whole = are_whole(values)
    column = ColumnFormat(name, "number", whole=whole, duration=chosen)
    finding = Finding("durations", f"Read {name!r} as durations, in seconds.", (name,), changed=True)
    if len(short):
        other = HOURS_FIRST if chosen == MINUTES_FIRST else MINUTES_FIRST
        remedy = (
            f" is taken as {chosen}. If it is {other}, pass --type {name + '=' + other!r}; "
            f"for times of day, --type {name + '=time'!r} (types= in Python)."
        )
        finding = replace(finding, options=("types",)).saying(finding, " ", Quote.of(short[0]), remedy)
    findings = () if layout else (finding,)
    return TypedColumn(
        values.cast(pl.Int64) if whole else values, column, lost(text, values), findings=findings
    )


def _likely_layout(name: str, text: pl.Series, short: pl.Series) -> str:
    words = set(words_of(name))
    if words & _MINUTE_WORDS and not words & _HOUR_WORDS:
        return MINUTES_FIRST
    if short.is_empty():  # Only new rows can have such values, and they will be of a like size.
        in_hours = (seconds(text) >= 3600).sum() * 2 > text.count()
    elif text.str.contains(":.*[:.,]").any():
        in_hours = False
    else:
        # Timesheets count in quarters of an hour, and a clock may run a little past midnight.
        first = short.str.extract("([0-9]+):").cast(pl.Int64, strict=False)
        is_round = short.n_unique() >= 8 and short.str.contains("(?:00|15|30|45)$").all()
        late = short.filter(first > 23)
        is_clock = (late == "24:00").all() or (len(late) <= 0.05 * len(short) and (first < 30).all())
        in_hours = is_round or (len(late) > 0 and is_clock)
    return HOURS_FIRST if in_hours or words & _HOUR_WORDS else MINUTES_FIRST
