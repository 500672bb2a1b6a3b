"""From written or stored dates to a typed column, with its precision and its zone."""

from dataclasses import replace
from typing import Literal

import polars as pl

from tabwright.core.schema import UTC_OFFSET_SUFFIX
from tabwright.tables.format import ColumnFormat
from tabwright.tables.values.cell_text import lost
from tabwright.tables.values.context import Context, Typed
from tabwright.tables.values.dates import Moments, WrittenDates, iso_moments
from tabwright.tables.values.missing import without

_EXCEL_DAYS_BEFORE_1970 = 25_569


def to_dates(text: pl.Series, column: ColumnFormat, context: Context, trained: bool) -> Typed:
    if moments := iso_moments(text):
        return from_moments(moments, column, trained)
    return from_written_dates(context.written_dates(_serials_as_dates(text)), column, context, trained)


def from_stored_dates(cells: pl.Series, column: ColumnFormat, trained: bool) -> Typed:
    return from_moments(_stored_moments(cells), column, trained)


def _serials_as_dates(text: pl.Series) -> pl.Series:
    """A spreadsheet shows a date that has lost its format as a count of days, such as 45322."""
    is_serial = text.str.contains(r"^[1-7][0-9]{4}(\.[0-9]+)?$").fill_null(False)
    if not is_serial.any():
        return text
    days = without(text, ~is_serial).cast(pl.Float64) - _EXCEL_DAYS_BEFORE_1970
    moments = ((days * 86_400).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms"))
    return moments.dt.to_string("%Y-%m-%d %H:%M:%S").zip_with(is_serial, text)


def from_written_dates(written: WrittenDates, column: ColumnFormat, context: Context, trained: bool) -> Typed:
    order, findings = context.date_order(written, column.date_order)
    column = column if trained else replace(column, date_order=order)
    typed = from_moments(written.moments(order or "dmy"), column, trained)
    return replace(typed, unreadable=lost(written.text, typed.values), findings=tuple(findings))


def _stored_moments(cells: pl.Series) -> Moments:
    if not getattr(cells.dtype, "time_zone", None):
        return Moments(cells)
    offsets = (cells.dt.base_utc_offset() + cells.dt.dst_offset()).dt.total_minutes() / 60
    return Moments(cells.dt.replace_time_zone(None), offsets)


def from_moments(moments: Moments, column: ColumnFormat, trained: bool) -> Typed:
    clock, offsets = moments.clock, moments.offsets
    if not trained:
        column = _moment_format(moments, column)
    if column.time_unit is None:
        return Typed(clock.cast(pl.Date), column)
    unit: Literal["ns", "us"] = "ns" if column.time_unit == "ns" else "us"
    clock = clock.cast(pl.Datetime(unit))
    if column.utc_offset is None:
        return Typed(clock, column)
    offsets = pl.Series(dtype=pl.Float64).clear(len(clock)) if offsets is None else offsets
    offsets = without(offsets.fill_null(column.utc_offset), clock.is_null())
    shift = (offsets * 3_600_000).round().cast(pl.Int64).cast(pl.Duration("ms")).cast(pl.Duration(unit))
    instants = (clock - shift).dt.replace_time_zone("UTC")
    return Typed(
        instants, column, offsets=offsets.alias(column.offset_column) if column.offset_column else None
    )


def _moment_format(moments: Moments, column: ColumnFormat) -> ColumnFormat:
    clock, offsets = moments.clock, moments.offsets
    if clock.dtype == pl.Date:
        return column
    finer = getattr(clock.dtype, "time_unit", None) == "ns" and (clock.dt.nanosecond() % 1000 != 0).any()
    unit = "ns" if finer else "us"
    if offsets is None or not offsets.count():
        return replace(column, time_unit=unit if (clock.dt.time().cast(pl.Int64) != 0).any() else None)
    return replace(
        column,
        time_unit=unit,
        utc_offset=offsets.drop_nulls().mode().sort()[0],
        offset_column=column.name + UTC_OFFSET_SUFFIX if (offsets != 0).any() else None,
    )
