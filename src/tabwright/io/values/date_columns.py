"""From written or stored dates to a typed column, with its precision and its zone."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.schema import UTC_OFFSET_SUFFIX
from tabwright.io.cells import Cells
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.context import ColumnContext, TypedColumn
from tabwright.io.values.dates import LocalTimes, WrittenDates, iso_times, times_of_day
from tabwright.io.values.missing import lost, without
from tabwright.io.values.zones import instants_of, offsets_at, offsets_on_clock, zone_of

_EXCEL_DAYS_BEFORE_1970 = 25_569
_DAYS_FROM_1900_TO_1904 = 1462
_SEASONS = pl.Series([datetime(2025, month, 1, tzinfo=UTC) for month in (1, 7)])


def to_times(cells: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    if cells.dtype == pl.Time:
        return TypedColumn(cells, column)
    values = times_of_day(text := context.value_text(cells))
    return TypedColumn(values, column, lost(text, values))


def to_dates(cells: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    if zone := getattr(cells.dtype, "time_zone", None):
        zoned = LocalTimes(cells.dt.replace_time_zone(None), offsets_at(cells, zone), zone)
        return from_local_times(zoned, column, context)
    if cells.dtype in (pl.Date, pl.Datetime):
        return from_local_times(LocalTimes(cells), column, context)
    if cells.dtype == pl.String and not context.given_missing and (times := iso_times(cells)):
        return from_local_times(times, column, context)
    text = context.value_text(cells)
    if times := iso_times(text):
        return from_local_times(times, column, context)
    # A few new rows cannot show what Jan-19 is, but training can: its dates were all firsts of months.
    ends = pl.Series([column.low, column.high], dtype=pl.Float64).cast(pl.Int32).cast(pl.Date)
    monthly = (ends.dt.day() == 1).all()
    written = WrittenDates(_serials_as_dates(text, context.cells), context.name, monthly)
    return from_written_dates(written, column, context)


def _serials_as_dates(text: pl.Series, cells: Cells) -> pl.Series:
    """A spreadsheet shows a date that has lost its format as a count of days, such as 45322."""
    is_serial = text.str.contains(r"^[1-7][0-9]{4}(\.[0-9]+)?$").fill_null(False)
    if not is_serial.any():
        return text
    days = without(text, ~is_serial).cast(pl.Float64) - _EXCEL_DAYS_BEFORE_1970
    if late := cells.files_from_1904:
        days += _DAYS_FROM_1900_TO_1904 * (
            1 if cells.files is None else cells.files.is_in(list(late)).cast(pl.Int64)
        )
    times = ((days * 86_400).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms"))
    return times.dt.to_string("%Y-%m-%d %H:%M:%S").zip_with(is_serial, text)


def from_written_dates(written: WrittenDates, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    order, findings = context.date_order(written, column.date_order)
    column = column if context.is_trained else replace(column, date_order=order)
    typed = from_local_times(written.local_times(order or "dmy"), column, context)
    if written.monthly is None and written.has_short_months:
        message = (
            f"Read {column.name!r} as months with years of two digits. If those are days, pass "
            f"--type {column.name + '=category'!r} (types= in Python)."
        )
        findings.append(Finding("short_years", message, (column.name,), options=("types",)))
    unreadable = lost(written.text, typed.values)
    if unreadable is not None:
        unreadable = lost(without(written.text, written.empty()), typed.values)
    return replace(typed, unreadable=unreadable, findings=(*findings, *typed.findings))


def with_held_offsets(typed: TypedColumn, name: str, offsets: pl.Series) -> TypedColumn:
    """UTC times, rejoined with the column of offsets that an earlier reading put beside them."""
    column = replace(typed.format, offset_column=name, time_zone=zone_of(typed.values, offsets))
    return replace(typed, format=replace(column, utc_offset=_usual(offsets)), offsets=offsets)


def from_local_times(times: LocalTimes, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    if not context.is_trained:
        column = _time_format(times, column)
    unit: Literal["ns", "us"] = "ns" if column.time_unit == "ns" else "us"
    clock = times.clock.cast(pl.Datetime(unit) if column.time_unit else pl.Date)
    written = pl.Series(dtype=pl.Float64).clear(len(clock)) if times.offsets is None else times.offsets
    if column.utc_offset is None:
        return TypedColumn(clock, column, findings=_zone_doubts(column, written, written))
    zone, offsets = column.time_zone, written
    if zone and written.count() < clock.count():
        offsets = offsets.fill_null(offsets_on_clock(clock, zone))
    offsets = without(offsets.fill_null(column.utc_offset), clock.is_null())
    instants = instants_of(clock, offsets)
    if zone and context.is_trained:
        offsets = offsets_at(instants, zone).zip_with(written.is_not_null(), offsets)
    return TypedColumn(
        instants,
        column,
        offsets=offsets.alias(column.offset_column) if column.offset_column else None,
        findings=_zone_doubts(column, written, offsets) if context.is_trained else (),
    )


def _zone_doubts(column: ColumnFormat, written: pl.Series, taken: pl.Series) -> tuple[Finding, ...]:
    """Where training does not settle the local time of new rows that have a zone."""
    name, usual, zone = column.name, column.utc_offset, column.time_zone
    if not written.count():
        return ()
    if usual is None:
        message = (
            f"{name!r} has a time zone, and had none in training, so its clock is taken as written. "
            "If the training times were those of another zone, convert these to it."
        )
    elif not zone and usual and (written == 0).all():
        message = (
            f"{name!r} is in UTC, but training had local times in no one zone, so UTC is taken for the "
            "local time. Give each row the offset of its own place."
        )
    elif zone and usual and (written == usual).all() and (taken != usual).any():
        message = (
            f"{name!r} keeps the offset {usual:+g}, but is put in the zone of the training times, {zone}, "
            "where the clocks have changed. If that is the wrong zone, train on a frame that names its zone."
        )
    else:
        return ()
    return (Finding("time_zone", message, (name,), serious=True),)


def _time_format(times: LocalTimes, column: ColumnFormat) -> ColumnFormat:
    clock, offsets = times.clock, times.offsets
    if clock.dtype == pl.Date:
        return column
    finer = getattr(clock.dtype, "time_unit", None) == "ns" and (clock.dt.nanosecond() % 1000 != 0).any()
    unit = "ns" if finer else "us"
    if offsets is None or not offsets.count():
        return replace(column, time_unit=unit if (clock.dt.time().cast(pl.Int64) != 0).any() else None)
    zone = times.zone or zone_of(instants_of(clock, offsets), offsets)
    # London is at UTC all winter, and new rows may come in the summer.
    is_utc = zone and not (offsets != 0).any() and not (offsets_at(_SEASONS, zone) != 0).any()
    return replace(
        column,
        time_unit=unit,
        utc_offset=_usual(offsets),
        offset_column=None if is_utc else column.name + UTC_OFFSET_SUFFIX,
        time_zone=zone,
    )


def _usual(offsets: pl.Series) -> float:
    return offsets.drop_nulls().mode().sort()[0] if offsets.count() else 0.0
