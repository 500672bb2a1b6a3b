"""Parquet and Arrow files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import polars as pl

from tabwright.io import errors as faults
from tabwright.io import limits
from tabwright.io.arrow_types import any_zone
from tabwright.io.cells import Cells
from tabwright.io.declared_categories import declared_in_file
from tabwright.io.formats.typed_columns import from_columns

_BYTES_PER_CELL = 4


def is_columnar(data: bytes) -> bool:
    """Text has no zero byte, though its first column may be named PAR1."""
    return data.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")) and b"\0" in data


def from_columnar(name: str, data: bytes, packed_size: int) -> Cells:
    with opening(name):
        if data.startswith(b"PAR1"):
            scan = pl.scan_parquet(io.BytesIO(data))
            rows, width = shape_of(name, scan)
            limits.check_unpacked(name, rows * width * _BYTES_PER_CELL, packed_size)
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


def shape_of(name: str, scan: pl.LazyFrame) -> tuple[int, int]:
    width = len(scan.collect_schema())
    limits.check_columns(name, width)
    return scan.select(pl.len()).collect().item(), width


@contextmanager
def opening(name: str) -> Iterator[None]:
    try:
        with any_zone():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise faults.damaged(name, error) from None
