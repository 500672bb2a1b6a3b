"""Reading a column to a type that is already known, from training or from an option."""

from dataclasses import replace

import polars as pl

from tabwright.core.findings import Finding
from tabwright.tables.cells import shown
from tabwright.tables.format import ColumnFormat
from tabwright.tables.options import setting_for
from tabwright.tables.values.cell_text import as_text, lost
from tabwright.tables.values.context import Context, Typed
from tabwright.tables.values.date_columns import from_moments, from_stored_dates, to_dates
from tabwright.tables.values.dates import iso_moments, times_of_day
from tabwright.tables.values.missing import blanked, blanked_among_values, without
from tabwright.tables.values.numbers import (
    LIKE_THOUSANDS,
    WrittenNumbers,
    are_whole,
    finite,
    shows_decimal_point,
    to_numbers,
)
from tabwright.tables.values.words import nearest_known, to_booleans


def convert(cells: pl.Series, column: ColumnFormat, context: Context, trained: bool = True) -> Typed:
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


def _quickly(cells: pl.Series, column: ColumnFormat, context: Context, trained: bool) -> Typed | None:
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


def without_given_numbers(numbers: pl.Series, context: Context) -> pl.Series:
    """`--missing -1` also means -1.0."""
    if not (given := context.given_missing):
        return numbers
    codes = pl.Series(list(given)).cast(pl.Float64, strict=False).drop_nulls().to_list()
    return without(numbers, numbers.cast(pl.Float64).is_in(codes))


def assumed_thousands(written: WrittenNumbers, decimal: str, context: Context) -> tuple[Finding, ...]:
    """Say so where a column's own values do not show that its mark is for thousands."""
    name = context.name
    grouped = [shape for shape in written.ambiguous if decimal not in shape]
    if not grouped or written.votes() or setting_for(name, context.options.decimal):
        return ()
    example = written.text.filter(written.shapes.is_in(grouped))[0]
    other = "," if decimal == "." else "."
    message = (
        f"In {name!r}, the {other!r} of {shown(example)} is read as a thousands mark. "
        f"If it is a decimal mark, pass --decimal {name + '=' + other!r}."
    )
    return (Finding("thousands_mark", message, (name,)),)


def _to_words(cells: pl.Series, column: ColumnFormat, context: Context) -> Typed:
    text = blanked(as_text(cells), context.missing_words.union(column.missing_words))
    if column.categories:
        new = text.filter(~text.is_in(column.categories)).drop_nulls().unique()
        if len(new) and (matches := nearest_known(new, column.categories)):
            text = text.replace(matches)
    return Typed(text, column)


def _to_numbers(text: pl.Series, column: ColumnFormat, context: Context, trained: bool) -> Typed:
    numbers = to_numbers(text)
    findings: tuple[Finding, ...] = ()
    if numbers.null_count() > text.null_count() or text.str.contains(LIKE_THOUSANDS).any():
        written = context.written_numbers(text, column.multipliers if trained else None)
        decimal = context.decimal_mark(written, column.decimal)
        units = written.units()
        unit = column.unit or (max(units, key=units.__getitem__) if units and not trained else "")
        if trained and not unit and len(units) == 1:
            unit = next(iter(units))  # The same numbers, now shown with their unit.
        numbers = to_numbers(written.plain(decimal, unit))
        if unit == "%" and not column.unit and column.high is not None and 0 < column.high <= 1:
            # Training had fractions of 1, which a spreadsheet now shows as per cents.
            shares = (written.plain(decimal, unit) + "e-2").cast(pl.Float64, strict=False)
            numbers = shares.zip_with(written.rows_in("%").fill_null(False), numbers.cast(pl.Float64))
        if not trained:
            column = replace(column, decimal=decimal, unit=unit, multipliers=written.multipliers)
        if not column.decimal:
            findings = assumed_thousands(written, decimal, context)
        if trained and (column.low, column.high) == (0, 1) and column.whole:
            numbers = numbers.fill_null(to_booleans(text).cast(numbers.dtype))
    typed = _numbers_like(numbers, column, context, trained)
    return replace(typed, unreadable=lost(text, numbers), findings=findings)


def _numbers_like(numbers: pl.Series, column: ColumnFormat, context: Context, trained: bool) -> Typed:
    numbers = without_given_numbers(numbers, context)
    if not trained:
        return Typed(numbers, replace(column, whole=numbers.dtype.is_integer()))
    if not column.whole:
        return Typed(numbers.cast(pl.Float64), column)
    # A fraction in a column of whole numbers is kept, at the price of the column's exact type.
    fits = numbers.dtype.is_integer() or are_whole(numbers)
    return Typed(numbers.cast(pl.Int64) if fits else numbers, column)
