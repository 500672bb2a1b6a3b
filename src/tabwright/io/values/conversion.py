"""Reading a column to a type that is already known, from training or from an option."""

from dataclasses import replace

import polars as pl

from tabwright.core.findings import Finding, Quote
from tabwright.io.format import ColumnFormat
from tabwright.io.options import setting_for
from tabwright.io.values.cell_text import as_text, lost
from tabwright.io.values.context import ColumnContext, Typed
from tabwright.io.values.date_columns import from_moments, from_stored_dates, to_dates
from tabwright.io.values.dates import iso_moments, times_of_day
from tabwright.io.values.durations import seconds
from tabwright.io.values.marks import unmarked
from tabwright.io.values.missing import blanked, blanked_among_values, without
from tabwright.io.values.numbers import (
    LIKE_THOUSANDS,
    WrittenNumbers,
    are_whole,
    finite,
    is_money,
    shows_decimal_point,
    to_numbers,
)
from tabwright.io.values.words import nearest_known, to_booleans


def convert(cells: pl.Series, column: ColumnFormat, context: ColumnContext, trained: bool = True) -> Typed:
    """Unless `trained`, only the kind is known, and the format that is returned says the rest."""
    if column.kind == "other":
        return Typed(cells, column)
    if column.kind in ("category", "text"):
        return _to_words(cells, column, context)
    if column.kind == "number" and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        numbers = finite(cells) if cells.dtype.is_float() else cells.cast(pl.Int64)
        return _numbers_like(numbers, column, context, trained)
    if column.kind == "date" and cells.dtype in (pl.Date, pl.Datetime):
        return from_stored_dates(cells, column, trained)
    if cells.dtype == {"boolean": pl.Boolean, "time": pl.Time}.get(column.kind):
        return Typed(cells, column)

    if cells.dtype == pl.String and (quick := _quickly(cells, column, context, trained)):
        return quick
    text = blanked_among_values(blanked(as_text(cells), context.missing_words))
    if column.kind == "number":
        return _to_numbers(text, column, context, trained)
    if column.kind == "date":
        return to_dates(text, column, context, trained)
    values = to_booleans(text) if column.kind == "boolean" else times_of_day(text)
    return Typed(values, column, lost(text, values))


def _quickly(cells: pl.Series, column: ColumnFormat, context: ColumnContext, trained: bool) -> Typed | None:
    """Text that needs no tidying, as programs write it."""
    if context.given_missing:
        return None
    if column.kind == "date" and (moments := iso_moments(cells)):
        return from_moments(moments, column, trained)
    if column.kind == "number" and column.whole:
        numbers = cells.cast(pl.Int64, strict=False)
        return Typed(numbers, column) if numbers.null_count() == cells.null_count() else None
    if column.kind == "number" and trained and setting_for(column.name, context.options.decimal) != ",":
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count() and shows_decimal_point(cells.head(1000)):
            return Typed(finite(numbers), column)
    return None


def without_given_numbers(numbers: pl.Series, context: ColumnContext) -> pl.Series:
    """`--missing -1` also means -1.0."""
    if not (given := context.given_missing):
        return numbers
    codes = pl.Series(list(given)).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return without(numbers, numbers.cast(pl.Float64).is_in(codes))


def assumed_thousands(written: WrittenNumbers, decimal: str, context: ColumnContext) -> tuple[Finding, ...]:
    """Say so where a column's own values do not show that its mark is for thousands."""
    name = context.name
    grouped = [shape for shape in written.ambiguous if decimal not in shape]
    if not grouped or written.votes() or setting_for(name, context.options.decimal):
        return ()
    example = written.text.filter(written.shapes.is_in(grouped))[0]
    other = "," if decimal == "." else "."
    remedy = f"If it is a decimal mark, pass --decimal {name + '=' + other!r}."
    parts = f"In {name!r}, the {other!r} of ", Quote.of(example), f" is read as a thousands mark. {remedy}"
    return (Finding.of("thousands_mark", *parts, columns=(name,), options=("decimal",)),)


def _to_words(cells: pl.Series, column: ColumnFormat, context: ColumnContext) -> Typed:
    # A known level outranks a word that usually means a missing value.
    words = context.missing_words.difference(column.categories) | context.given_missing
    text = blanked(as_text(cells), words.union(column.missing_words))
    if column.categories:
        new = text.filter(~text.is_in(column.categories)).drop_nulls().unique()
        if len(new) and (matches := nearest_known(new, column.categories, column.case)):
            text = text.replace(matches)
    return Typed(text, column)


def with_unit(typed: Typed, written: WrittenNumbers, unit: str) -> Typed:
    """A unit is the column's if most values have it. Zeros need none, as in a list of prices."""
    if not unit:
        return typed
    marked = written.rows_in(unit)
    if marked.sum() > (written.rows_in("") & (typed.values != 0)).sum():
        return replace(typed, format=replace(typed.format, unit=unit))
    return replace(typed, changed={"stray_unit": marked})


def _to_numbers(text: pl.Series, column: ColumnFormat, context: ColumnContext, trained: bool) -> Typed:
    numbers = to_numbers(text)
    if column.duration:
        numbers = seconds(text, column.duration).fill_null(numbers)
    elif numbers.null_count() > text.null_count() or text.str.contains(LIKE_THOUSANDS).any():
        marks = unmarked(text, column if trained else None)
        return marks.onto(_from_written(marks.text, column, context, trained), trained)
    return replace(_numbers_like(numbers, column, context, trained), unreadable=lost(text, numbers))


def _from_written(text: pl.Series, column: ColumnFormat, context: ColumnContext, trained: bool) -> Typed:
    written = context.written_numbers(text, column.multipliers if trained else None)
    decimal = context.decimal_mark(written, column.decimal)
    units = written.units()
    if trained:
        numbers, strays = _in_trained_unit(written, decimal, column)
    else:
        unit = max(units, key=units.__getitem__, default="")
        numbers = to_numbers(written.plain(decimal, unit))
        column = replace(column, decimal=decimal, multipliers=written.multipliers)
    findings = () if column.decimal else assumed_thousands(written, decimal, context)
    typed = _numbers_like(numbers, column, context, trained)
    typed = replace(typed, unreadable=lost(text, numbers), findings=findings)
    return replace(typed, changed={"stray_unit": strays}) if trained else with_unit(typed, written, unit)


def _in_trained_unit(
    written: WrittenNumbers, decimal: str, column: ColumnFormat
) -> tuple[pl.Series, pl.Series]:
    """The numbers, and which of them have a unit that training did not name."""
    units = [] if column.unit else list(written.units())
    # CR and DR are signs, and training did not show which is negative.
    signs = written.rows_in(*{"cr", "dr"}.intersection(units))
    plain = without(written.plain(decimal, column.unit or None), signs)
    numbers = to_numbers(plain)
    if "%" in units and column.high is not None and 0 < column.high <= 1:
        # Training had fractions of 1, which a spreadsheet now shows as per cents.
        shares = (plain + "e-2").cast(pl.Float64, strict=False)
        numbers = shares.zip_with(written.rows_in("%"), numbers.cast(pl.Float64))
    if (column.low, column.high) == (0, 1) and column.whole:
        numbers = numbers.fill_null(to_booleans(written.text).cast(numbers.dtype))
    # A spreadsheet adds a currency or a per cent sign to the same numbers. Other units were typed in.
    return numbers, written.rows_in(*(unit for unit in units if unit != "%" and not is_money(unit))) & ~signs


def _numbers_like(numbers: pl.Series, column: ColumnFormat, context: ColumnContext, trained: bool) -> Typed:
    numbers = without_given_numbers(numbers, context)
    if not trained:
        return Typed(numbers, replace(column, whole=numbers.dtype.is_integer()))
    if not column.whole:
        return Typed(numbers.cast(pl.Float64), column)
    # A fraction in a column of whole numbers is kept, at the price of the column's exact type.
    fits = numbers.dtype.is_integer() or are_whole(numbers)
    return Typed(numbers.cast(pl.Int64) if fits else numbers, column)
