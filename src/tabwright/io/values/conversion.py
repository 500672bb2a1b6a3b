"""Reading a column to a type that is already known, from training or from an option.

The readers of dates, durations and marks load on use, so that predicting from plain cells starts quickly.
"""

from dataclasses import replace

import polars as pl

from tabwright.core.findings import Finding, Quote
from tabwright.io.options import setting_for
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.context import ColumnContext, TypedColumn
from tabwright.io.values.missing import as_text, blanked, finite, lost, without
from tabwright.io.values.numbers import (
    LIKE_THOUSANDS,
    WrittenNumbers,
    are_whole,
    is_money,
    shows_decimal_point,
    to_numbers,
)
from tabwright.io.values.words import nearest_known, to_booleans


def convert(cells: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    """In a first reading, only the kind is known, and the format that is returned says the rest."""
    if column.kind == "other":
        return TypedColumn(cells, column)
    if column.kind in ("category", "text"):
        return _to_words(cells, column, context)
    if column.kind in ("date", "time"):
        from tabwright.io.values.date_columns import to_dates, to_times

        is_date = column.kind == "date"
        return to_dates(cells, column, context) if is_date else to_times(cells, column, context)
    if column.kind == "boolean":
        if cells.dtype == pl.Boolean:
            return TypedColumn(cells, column)
        values = to_booleans(text := context.value_text(cells))
        return TypedColumn(values, column, lost(text, values))
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = finite(cells) if cells.dtype.is_float() else cells.cast(pl.Int64)
        return _numbers_like(numbers, column, context)
    quick = _quickly(cells, column, context)
    return quick or _to_numbers(context.value_text(cells), column, context)


def _quickly(cells: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn | None:
    """Numbers that need no tidying, as programs write them."""
    if cells.dtype != pl.String or context.given_missing:
        return None
    if column.whole:
        numbers = cells.cast(pl.Int64, strict=False)
        return TypedColumn(numbers, column) if numbers.null_count() == cells.null_count() else None
    if context.is_trained and setting_for(column.name, context.options.decimal) != ",":
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count() and shows_decimal_point(cells.head(1000)):
            return TypedColumn(finite(numbers), column)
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


def _to_words(cells: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    # A known level outranks a word that usually means a missing value.
    words = context.missing_words.difference(column.categories) | context.given_missing
    text = as_text(cells)
    # Labels repeat, so each is tidied once.
    written = text.unique() if column.kind == "category" else text
    tidy = blanked(written, words.union(column.missing_words))
    if column.categories:
        new = tidy.filter(~tidy.is_in(column.categories)).drop_nulls().unique()
        if len(new) and (matches := nearest_known(new, column.categories, column.case)):
            tidy = tidy.replace(matches)
    if written is text:
        return TypedColumn(tidy, column)
    changed = written.ne_missing(tidy)
    text = text.replace(written.filter(changed), tidy.filter(changed)) if changed.any() else text
    return TypedColumn(text, column, distinct=tidy)


def with_unit(typed: TypedColumn, written: WrittenNumbers, unit: str) -> TypedColumn:
    """A unit is the column's if most values have it. Zeros need none, as in a list of prices."""
    if not unit:
        return typed
    marked = written.rows_in(unit)
    if marked.sum() > (written.rows_in("") & (typed.values != 0)).sum():
        return replace(typed, format=replace(typed.format, unit=unit))
    return replace(typed, changed={"stray_unit": marked})


def _to_numbers(text: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    numbers = to_numbers(text)
    if column.duration:
        from tabwright.io.values.durations import seconds

        numbers = seconds(text, column.duration).fill_null(numbers)
    elif numbers.null_count() > text.null_count() or text.str.contains(LIKE_THOUSANDS).any():
        from tabwright.io.values.marks import unmarked

        marks = unmarked(text, column if context.is_trained else None)
        return marks.onto(_from_written(marks.text, column, context), context.is_trained)
    return replace(_numbers_like(numbers, column, context), unreadable=lost(text, numbers))


def _from_written(text: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    written = context.written_numbers(text, column.multipliers if context.is_trained else None)
    decimal = context.decimal_mark(written, column.decimal)
    if context.is_trained:
        numbers, strays = _in_trained_unit(written, decimal, column)
        typed = replace(_numbers_like(numbers, column, context), changed={"stray_unit": strays})
    else:
        units = written.units()
        unit = max(units, key=units.__getitem__, default="")
        numbers = to_numbers(written.plain(decimal, unit))
        column = replace(column, decimal=decimal, multipliers=written.multipliers)
        typed = with_unit(_numbers_like(numbers, column, context), written, unit)
    findings = () if column.decimal else assumed_thousands(written, decimal, context)
    return replace(typed, unreadable=lost(text, numbers), findings=findings)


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


def _numbers_like(numbers: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    numbers = without_given_numbers(numbers, context)
    if not context.is_trained:
        return TypedColumn(numbers, replace(column, whole=numbers.dtype.is_integer()))
    if not column.whole:
        return TypedColumn(numbers.cast(pl.Float64), column)
    # A fraction in a column of whole numbers is kept, at the price of the column's exact type.
    fits = numbers.dtype.is_integer() or are_whole(numbers)
    return TypedColumn(numbers.cast(pl.Int64) if fits else numbers, column)
