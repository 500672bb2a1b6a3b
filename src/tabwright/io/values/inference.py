"""Deciding a column's type from all of its cells."""

import math
import re
from dataclasses import replace

import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding
from tabwright.core.schema import Kind, kind_of
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values import conversion
from tabwright.io.values.categories import infer_declared, infer_words
from tabwright.io.values.context import ColumnContext, TypedColumn
from tabwright.io.values.date_columns import from_local_times, from_written_dates
from tabwright.io.values.date_spellings import NO_DATE
from tabwright.io.values.dates import WrittenDates, iso_times, times_of_day
from tabwright.io.values.durations import HOURS_FIRST, MINUTES_FIRST, are_durations, seconds, to_durations
from tabwright.io.values.identifiers import are_long_codes, words_of
from tabwright.io.values.marks import NO_AMOUNT, unmarked
from tabwright.io.values.missing import as_text, blanked, lost, spread_sample
from tabwright.io.values.number_columns import are_numbered, is_mostly, plain_numbers, written_numbers
from tabwright.io.values.numbers import WrittenNumbers, are_whole

_VALUE_TYPES: dict[str, Kind] = {"number": "number", "date": "date", "time": "time", "boolean": "boolean"}
_VALUE_TYPES |= dict.fromkeys(("duration", HOURS_FIRST, MINUTES_FIRST), "number")
_DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha", "dob", "birthdate"}
_SPAN_WORDS = {"to", "since", "per", "by", "diff", "id", "count"}
_LIKELY_SERIALS = (10_000, 60_000)
"""From 1927 to 2064."""
_POSTAL_NAME = re.compile(r"(?:^|[_ ])(?:zip|plz)$|(?:zip|post|postal)[_ ]?code$", re.IGNORECASE)


def infer(cells: pl.Series, context: ColumnContext) -> TypedColumn:
    given = context.options.types.get(context.name)
    is_declared = context.name in context.cells.declared
    if given is None and (is_declared or (not context.is_target and _holds_postcodes(context.name, cells))):
        given = "category"
    if given == "category":
        return infer_declared(cells, context)
    if given and given in _VALUE_TYPES:
        return _as_type(cells, given, context)
    if given:
        return infer_words(as_text(cells), context, "text" if given == "text" else "category")
    if cells.dtype == pl.String:
        typed = _from_text(cells, context)
    else:
        typed = conversion.convert(cells, ColumnFormat(context.name, kind_of(cells)), context)
    if typed.unreadable is None and are_long_codes(context.name, typed.values, repeating=True):
        return infer_declared(typed.values, context)
    if not context.is_target and (form := _date_form(context.name, typed.values)):
        message = (
            f"Read {context.name!r} as dates, written as {form}. "
            f"To keep the numbers, pass --type {context.name + '=number'!r} (types= in Python)."
        )
        finding = Finding("numeric_dates", message, (context.name,), changed=True, options=("types",))
        return replace(_as_type(cells, "date", context), findings=(finding,))
    return typed


def _from_text(cells: pl.Series, context: ColumnContext) -> TypedColumn:
    name, words = context.name, context.missing_words
    sample = spread_sample(cells)
    # Tidying changes nothing in such numbers, and takes most of the time where columns are many.
    are_bare = len(sample) >= 20 and not context.given_missing and _are_bare_numbers(sample)
    sample = sample if are_bare else context.value_text(sample).drop_nulls()
    if len(sample) < 20 and len(cells) > 1000:
        sample = spread_sample(context.value_text(cells))
    if sample.is_empty() and not blanked(cells, words | {"NA"}).count():
        return TypedColumn(pl.Series(dtype=pl.Float64).clear(len(cells)), ColumnFormat(name, "number"))
    # The sample only says what is worth trying. Each type is then judged on every cell.
    typed: TypedColumn | Finding | None = None
    has_digits = are_bare or sample.str.contains(f"[0-9]|{NO_AMOUNT}|{NO_DATE}").sum() * 3 >= len(sample) > 0
    are_telephones = has_digits and sample[0][0] == "+" and sample.str.contains(r"^\+[0-9 ]{9,}$").all()
    if has_digits and not are_telephones and not are_numbered(name, cells):
        typed = plain_numbers(cells, sample, context, are_bare) or _written_values(cells, sample, context)
    if not isinstance(typed, TypedColumn):
        as_words = infer_words(cells, context)
        return replace(as_words, findings=(typed, *as_words.findings)) if typed else as_words
    # Programs differ on 3 and 3.0, and the table should not. A target's classes keep their spelling.
    if typed.values.dtype.is_float() and not context.is_target and are_whole(typed.values):
        return replace(typed, values=typed.values.cast(pl.Int64), format=replace(typed.format, whole=True))
    return typed


def _are_bare_numbers(text: pl.Series) -> bool:
    numbers = text.cast(pl.Float64, strict=False)
    return not numbers.has_nulls() and math.isfinite(numbers.sum())


def _holds_postcodes(name: str, cells: pl.Series) -> bool:
    if not _POSTAL_NAME.search(name) or not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return False
    return bool(as_text(spread_sample(cells)).str.contains(r"^\s*[0-9]{3,}\s*$").any())


def _as_type(cells: pl.Series, kind: str, context: ColumnContext) -> TypedColumn:
    name = context.name
    typed = conversion.convert(cells, ColumnFormat(name, _VALUE_TYPES[kind]), context)
    if typed.format.kind == "number" and not cells.dtype.is_numeric():
        text = context.value_text(cells)
        if kind != "number" or (typed.unreadable is not None and are_durations(name, text, is_target=False)):
            typed = to_durations(name, text, kind if ":" in kind else None)
    if typed.unreadable is not None and not typed.values.count():
        raise TabwrightError(
            f"{context.cells.name}: no value of {context.name!r} is a {kind}; the first is "
            f"{quoted(cells.filter(typed.unreadable).head(1))}. Change its --type (types= in Python)."
        )
    return typed


def _date_form(name: str, values: pl.Series) -> str | None:
    """How numbers such as 20240131 or 45322 spell dates. It takes the column's name to say that they do."""
    words = words_of(name)
    if (
        _DATE_WORDS.isdisjoint((words[0], words[-1]))
        or not _SPAN_WORDS.isdisjoint(words)
        or not (values.dtype.is_numeric() or values.dtype == pl.String)
    ):
        return None
    # Zeros stand for an empty date, and 00000000 has kept the column as text.
    numbers = values.cast(pl.Float64, strict=False).drop_nulls()
    if len(numbers) < values.count() or (numbers := numbers.filter(numbers != 0)).is_empty():
        return None
    if numbers.is_between(*_LIKELY_SERIALS).all():
        return "a spreadsheet's count of days"
    days = as_text(numbers).str.to_date("%Y%m%d", strict=False)
    is_compact = numbers.is_between(19000101, 21001231).all() and days.count() == numbers.count()
    return "YYYYMMDD" if is_compact else None


def _written_values(
    cells: pl.Series, sample: pl.Series, context: ColumnContext
) -> TypedColumn | Finding | None:
    """Dates, durations, times or numbers. A finding says why numbers must stay as they are written."""
    name = context.name
    if iso_times(sample) and (iso := iso_times(cells)):
        return from_local_times(iso, ColumnFormat(name, "date"), context)
    few = spread_sample(sample, 100)
    could_be_date = few.str.contains(r"[-/. ][0-9_ ]+[-/.]|[0-9][-/][0-9]|\p{L}|[0-9]{8}[ _]").any()
    dates = WrittenDates(few).readable().sum() if could_be_date else 0
    times = times_of_day(few).count() if few.str.contains(r"(?i)[:hm]|\..*\.").any() else 0
    lengths = seconds(few).count() if few.str.contains(r"(?i)[0-9](?::| ?[dhms])").any() else 0
    numbers = WrittenNumbers(unmarked(few, ColumnFormat(name, "number", negative_side="DR")).text).readable
    if max(dates, times, lengths, numbers) * 3 < len(few):
        return None
    text = context.value_text(cells)
    if lengths * 3 >= len(few) and are_durations(name, text, context.is_target):
        typed = to_durations(name, text)
        if is_mostly(text, typed.values.is_not_null()):
            return typed
    # Some times, such as 12.30.45, also pass for dates; and all of the dates 01.02.24 pass for times.
    elif times > dates and times >= numbers:
        values = times_of_day(text)
        if is_mostly(text, values.is_not_null()):
            return TypedColumn(values, ColumnFormat(name, "time"), lost(text, values))
    elif dates and dates >= numbers:
        written = WrittenDates(text, name)
        if is_mostly(text, written.readable()):
            return from_written_dates(written, ColumnFormat(name, "date"), context)
    return written_numbers(text, context) if numbers else None
