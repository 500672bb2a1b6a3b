"""`read_like` for one record. Only the values that are not already as training held them are read."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl

from tabwright.core.findings import warn_of
from tabwright.io.frames import series_of
from tabwright.io.new_rows.table import largest_fraction, read_like, trained_names
from tabwright.io.table_format import ColumnFormat, TableFormat


def record_reader(
    format: TableFormat, needed: Sequence[str]
) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    tests = {column.name: _tidy_test(column) for column in format.columns}
    unmarked = {column.marker: False for column in format.columns if column.marker}
    used = {column.name for column in format.only(needed).columns}

    def read(record: Mapping[str, Any]) -> dict[str, Any]:
        if not used <= record.keys():
            trained = trained_names("the record", list(map(str, record)), format)
            record = {trained.get(name, name): value for name, value in record.items()}
        untidy = {name: v for name, v in record.items() if name in tests and not tests[name](v)}
        if not untidy:
            return {**record, **unmarked}
        own = format.only(untidy)
        untidy |= {name: record[name] for name in own.names if name in record}
        reading = read_like(as_row(untidy), own, needed=[name for name in untidy if name in used])
        warn_of(reading.findings)
        return {**record, **unmarked, **reading.frame.with_columns(reading.markers).row(0, named=True)}

    return read


def as_row(record: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: series_of([value]) for name, value in record.items()})


def _tidy_test(column: ColumnFormat) -> Callable[[Any], bool]:
    if column.offset_column or column.limit_indicators:
        return lambda _: False
    if column.kind == "number":
        doubtful = largest_fraction(column)
        return lambda v: (
            v is None
            or (type(v) in (int, float) and v not in column.sentinels and not 0 < abs(v) <= doubtful)
        )
    if column.categories:
        known = frozenset(column.categories)
        return lambda v: v is None or (type(v) is str and v in known)
    usual = {"boolean": bool, "date": None if column.time_unit else date}.get(column.kind)
    return lambda v: v is None or type(v) is usual
