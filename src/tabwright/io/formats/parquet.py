"""Parquet and Arrow files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from tabwright.io import errors
from tabwright.io.arrow_types import any_zone
from tabwright.io.cells import Cells
from tabwright.io.declared_categories import declared_in_file
from tabwright.io.formats.typed_columns import from_columns
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import TableFormat

_BYTES_PER_CELL = 4


def read(
    name: str, data: bytes, options: ReadOptions, expected: TableFormat | None, packed_size: int
) -> Cells:
    """`expected` is the training table, for new rows. `packed_size` is the size before unpacking."""
    with _opening(name):
        if data.startswith(b"PAR1"):
            scan = pl.scan_parquet(io.BytesIO(data))
            rows, width = _shape(name, scan)
            errors.check_unpacked(name, rows * width * _BYTES_PER_CELL, packed_size)
            frame = scan.collect()
        else:
            frame = _read_arrow(data)
        declared = declared_in_file(data)
    return from_columns(name, frame.columns, frame.get_columns(), declared=declared)


def _read_arrow(data: bytes) -> pl.DataFrame:
    is_file = data.startswith(b"ARROW1")
    try:
        return (pl.read_ipc if is_file else pl.read_ipc_stream)(io.BytesIO(data))
    except pl.exceptions.PolarsError as error:
        # Polars refuses the missing values of a pandas category. Whoever saved one has pyarrow.
        if "dictionary key" in str(error):
            with suppress(ImportError, ValueError):
                import pyarrow as pa

                table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(data).read_all()
                table.validate(full=True)
                return pl.DataFrame(table)
        raise


def _shape(name: str, scan: pl.LazyFrame) -> tuple[int, int]:
    width = len(scan.collect_schema())
    errors.check_columns(name, width)
    return scan.select(pl.len()).collect().item(), width


@contextmanager
def _opening(name: str) -> Iterator[None]:
    try:
        with any_zone():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise errors.damaged(name, error) from None


def shape_of_file(file: Path) -> tuple[int, int]:
    with _opening(str(file)):
        return _shape(str(file), _scan(file))


def read_slice(name: str, file: Path, start: int, rows: int) -> Cells:
    errors.check_in_reach(name, file)
    with _opening(name):
        frame = _scan(file).slice(start, rows).collect()
        declared = None if rows else declared_in_file(file)
    cells = from_columns(name, frame.columns, frame.rechunk().get_columns(), declared=declared)
    return replace(cells, positions=pl.int_range(start + 1, start + frame.height + 1, eager=True))


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)
