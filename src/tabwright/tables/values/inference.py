"""Deciding a column's type from all of its cells."""

import re
from dataclasses import replace

import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding
from tabwright.core.schema import Kind, kind_of
from tabwright.tables.format import ColumnFormat
from tabwright.tables.identifiers import is_named_like_code, words_of
from tabwright.tables.options import setting_for
from tabwright.tables.values import conversion
from tabwright.tables.values.categories import infer_words
from tabwright.tables.values.cell_text import as_text, lost
from tabwright.tables.values.context import Context, Typed
from tabwright.tables.values.date_columns import from_moments, from_written_dates
from tabwright.tables.values.dates import WrittenDates, iso_moments, times_of_day
from tabwright.tables.values.missing import blanked, blanked_among_values, spread_sample
from tabwright.tables.values.numbers import (
    WrittenNumbers,
    are_whole,
    finite,
    loses_digits,
    shows_decimal_point,
    to_numbers,
)

_VALUE_KINDS: dict[str | None, Kind] = {
    "number": "number",
    "date": "date",
    "time": "time",
    "boolean": "boolean",
}
_DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha", "dob", "birthdate"}
_SPAN_WORDS = {"to", "since", "per", "by", "diff", "id", "count"}
_LIKELY_SERIALS = (10_000, 60_000)
"""From 1927 to 2064."""
_POSTAL_NAME = re.compile(r"(?:^|[_ ])(?:zip|plz)$|(?:zip|post|postal)[_ ]?code$", re.IGNORECASE)
_PADDED = r"^0[0-9]"


def infer(cells: pl.Series, context: Context, is_target: bool = False) -> Typed:
    given = context.options.types.get(context.name)
    if given is None and not is_target and _holds_postcodes(context.name, cells):
        given = "category"
    if given in _VALUE_KINDS:
        return _as_told(cells, _VALUE_KINDS[given], context)
    if given:
        kind: Kind = "text" if given == "text" else "category"
        return infer_words(as_text(cells), context, is_target, kind, merge=given == "category")
    if cells.dtype == pl.String:
        typed = _from_text(cells, context, is_target)
    else:
        typed = conversion.convert(cells, ColumnFormat(context.name, kind_of(cells)), context, trained=False)
    if typed.format.kind == "number" and not is_target and (form := _date_form(context.name, typed.values)):
        message = (
            f"Read {context.name!r} as dates, written as {form}. "
            f"To keep the numbers, pass --type {context.name + '=number'!r} (types= in Python)."
        )
        return replace(
            _as_told(cells, "date", context), findings=(Finding("numeric_dates", message, (context.name,)),)
        )
    return typed


def _from_text(cells: pl.Series, context: Context, is_target: bool) -> Typed:
    name, words = context.name, context.missing_words
    sample = blanked_among_values(blanked(spread_sample(cells), words)).drop_nulls()
    if len(sample) < 20 and len(cells) > 1000:
        sample = spread_sample(blanked_among_values(blanked(cells, words)))
    if sample.is_empty() and not blanked(cells, words | {"NA"}).count():
        return Typed(pl.Series(dtype=pl.Float64).clear(len(cells)), ColumnFormat(name, "number"))
    # The sample only says what is worth trying. Each type is then judged on every cell.
    typed = None
    are_telephones = sample.str.contains(r"^\+[0-9 ]{9,}$").all()
    if sample.str.contains("[0-9]").sum() * 3 >= len(sample) > 0 and not are_telephones:
        typed = _plain_numbers(cells, sample, context) or _written_values(cells, sample, context)
    if typed is None:
        return infer_words(cells, context, is_target)
    if typed.values.dtype == pl.String:
        return replace(infer_words(cells, context, is_target), findings=typed.findings)
    # Programs differ on 3 and 3.0, and the table should not. A target's classes keep their spelling.
    if typed.values.dtype.is_float() and not is_target and are_whole(typed.values):
        return replace(typed, values=typed.values.cast(pl.Int64), format=replace(typed.format, whole=True))
    return typed


def _holds_postcodes(name: str, cells: pl.Series) -> bool:
    if not _POSTAL_NAME.search(name) or not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return False
    return bool(as_text(spread_sample(cells)).str.contains(r"^\s*[0-9]{3,}\s*$").any())


def _as_told(cells: pl.Series, kind: Kind, context: Context) -> Typed:
    typed = conversion.convert(cells, ColumnFormat(context.name, kind), context, trained=False)
    if typed.unreadable is not None and not typed.values.count():
        raise TabwrightError(
            f"{context.cells.name}: no value of {context.name!r} is a {kind}; the first is "
            f"{quoted(cells.filter(typed.unreadable).head(1))}. Change its --type (types= in Python)."
        )
    return typed


def _date_form(name: str, numbers: pl.Series) -> str | None:
    """How numbers such as 20240131 or 45322 spell dates. It takes the column's name to say that they do."""
    words = words_of(name)
    if (
        _DATE_WORDS.isdisjoint((words[0], words[-1]))
        or not _SPAN_WORDS.isdisjoint(words)
        or not numbers.count()
    ):
        return None
    if numbers.is_between(*_LIKELY_SERIALS).all():
        return "a spreadsheet's count of days from 1900"
    days = as_text(numbers).str.to_date("%Y%m%d", strict=False)
    is_compact = numbers.is_between(19000101, 21001231).all() and days.count() == numbers.count()
    return "YYYYMMDD" if is_compact else None


def _plain_numbers(cells: pl.Series, sample: pl.Series, context: Context) -> Typed | None:
    """The quick way, for numbers as programs write them. None leaves the column to the thorough way."""
    name = context.name
    if sample.cast(pl.Float64, strict=False).has_nulls() or sample.str.contains(_PADDED).any():
        return None
    whole = not sample.cast(pl.Int64, strict=False).has_nulls()
    if not whole and not shows_decimal_point(sample):
        return None
    if setting_for(name, context.options.decimal) == ",":
        return None
    numbers = cells.cast(pl.Int64 if whole else pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        others = cells.filter(numbers.is_null()).drop_nulls().unique()
        if blanked_among_values(blanked(others, context.missing_words)).count():
            return None
    if whole:
        zeros = cells.filter(cells.str.starts_with("0"))
        if (zeros.str.len_bytes() > 1).any():
            return None
    elif loses_digits(cells, numbers := finite(numbers)):
        return None
    column = ColumnFormat(name, "number", whole=whole, decimal=None if whole else ".")
    return Typed(conversion.without_given_numbers(numbers, context), column)


def _written_values(cells: pl.Series, sample: pl.Series, context: Context) -> Typed | None:
    """Dates, times or numbers. Text with a finding means numbers that must stay as they are written."""
    name = context.name
    if iso_moments(sample) and (moments := iso_moments(cells)):
        return from_moments(moments, ColumnFormat(name, "date"), trained=False)
    few = spread_sample(sample, 100)
    could_be_date = few.str.contains(r"[0-9][-/. ][0-9]+[-/.]|[0-9][-/][0-9]|\p{L}|[0-9]{8}T").any()
    dates = WrittenDates(few).readable().sum() if could_be_date else 0
    times = times_of_day(few).count() if few.str.contains(r"(?i)[:hm]|\..*\.").any() else 0
    numbers = WrittenNumbers(few).readable
    if max(dates, times, numbers) * 3 < len(few):
        return None
    text = blanked_among_values(blanked(cells, context.missing_words))
    # Some times, such as 12.30.45, also pass for dates; and all of the dates 01.02.24 pass for times.
    if times > dates and times >= numbers:
        values = times_of_day(text)
        # Beside 25:10 or 61:30, the others are lengths of time and not times of day.
        are_lengths = text.filter(values.is_null()).str.contains("^[0-9]+:[0-5][0-9]").any()
        if _is_mostly(text, values.is_not_null()) and not are_lengths:
            return Typed(values, ColumnFormat(name, "time"), lost(text, values))
    elif dates and dates >= numbers:
        written = context.written_dates(text)
        if _is_mostly(text, written.readable()):
            return from_written_dates(written, ColumnFormat(name, "date"), context, trained=False)
    return _written_numbers(text, context) if numbers else None


def _written_numbers(text: pl.Series, context: Context) -> Typed | None:
    name = context.name
    written = context.written_numbers(text)
    readable = written.shapes.is_in(list(written.meanings)).fill_null(False)
    if written.padded and not written.votes():
        return None
    if not _is_mostly(text, readable) or _are_codes(name, text, readable):
        return None
    if is_named_like_code(name) and text.str.contains(r"[0-9] [0-9]|^\+|^\(").any():
        return None  # Telephone numbers.

    def kept_as_text(kind: str, reason: str) -> Typed:
        return Typed(text, ColumnFormat(name, "category"), findings=(Finding(kind, reason, (name,)),))

    units = written.units()
    if len(units) > 1:
        if len(units) > 8:
            return None
        reason = f"{name!r} mixes the units {quoted(units)}, so it stays text. Convert it to one unit."
        return kept_as_text("mixed_units", reason)
    unit = next(iter(units), "")
    decimal = context.decimal_mark(written)
    plain = written.plain(decimal)
    numbers = to_numbers(plain)
    if unit == "%" and _mixes_shares(
        numbers.filter(written.rows_in("")), numbers.filter(written.rows_in("%"))
    ):
        reason = f"{name!r} mixes per cents with fractions of 1, so it stays text. Convert it to one unit."
        return kept_as_text("mixed_units", reason)
    if loses_digits(plain, numbers):
        reason = (
            f"{name!r} has more digits than a number can hold, so it stays text. "
            f"To round it, pass --type {name + '=number'!r} (types= in Python)."
        )
        return kept_as_text("long_numbers", reason)
    marked = written.votes() or written.ambiguous
    column = ColumnFormat(
        name,
        "number",
        whole=numbers.dtype.is_integer(),
        decimal=decimal if marked else None,
        unit=unit,
        multipliers=written.multipliers,
    )
    findings = conversion.assumed_thousands(written, decimal, context)
    return Typed(
        conversion.without_given_numbers(numbers, context),
        column,
        lost(text, numbers),
        findings=findings,
    )


def _mixes_shares(bare: pl.Series, per_cents: pl.Series) -> bool:
    bare = bare.filter(bare != 0).abs()
    return len(bare) > 0 and bool((bare <= 1).all()) and (per_cents.abs() > 1).sum() * 2 > len(per_cents)


def _is_mostly(text: pl.Series, readable: pl.Series) -> bool:
    """Whether the cells that do not fit are slips or stand-ins, and not a part of what the column says."""
    strays = text.filter(~readable).drop_nulls()
    if len(strays) <= 0.02 * text.count():
        return True
    kinds = strays.n_unique()
    values = text.filter(readable).n_unique()
    if len(strays) <= 0.1 * text.count() and values >= 10 * kinds:
        return True
    # A few words among many values, such as "absent" among marks; but not 1, 2, 3, "more".
    wordy = not strays.str.contains("[0-9]").any()
    enough = values >= (4 if len(strays) == 1 else 10 * kinds)
    return (wordy or len(strays) == 1) and kinds <= 3 and enough and len(strays) * 2 <= text.count()


def _are_codes(name: str, text: pl.Series, readable: pl.Series) -> bool:
    """Whether whole numbers share a column with codes such as `C5363`, and so are codes themselves."""
    codes = text.filter(~readable & text.str.contains("[0-9]"))
    if codes.is_empty():
        return False
    digits_only = text.filter(readable).str.contains("^[0-9]{3,}$").all()
    return is_named_like_code(name) or (digits_only and codes.n_unique() >= 3)
