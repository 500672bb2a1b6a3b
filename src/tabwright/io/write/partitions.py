"""Writing a table that arrives in partitions, as one file."""

import tempfile
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.lazy import as_lazy
from tabwright.io.files.atomic import new_file
from tabwright.io.urls import is_url
from tabwright.io.write.table import (
    LINE_FORMATS,
    Destination,
    check_destination,
    format_of,
    opened,
    write_lines,
    write_standard_output,
    write_table,
)

Frames = Callable[[Path], Iterator[pl.DataFrame]]
"""Gives the partitions in order, and may use a scratch folder."""
_ROW_GROUP_CELLS = 4_000_000


def write_parts(
    frames: Frames,
    schema: pl.Schema,
    destination: Destination,
    *,
    table: str | None = None,
    overwrite: bool = False,
) -> list[Finding]:
    """As `write_table`. A workbook, a JSON array and a database table are put together in memory."""
    check_destination(destination, table=table, overwrite=overwrite)
    path, heading = Path(destination).expanduser(), [pl.DataFrame(schema=schema)]
    if str(destination) == "-":
        with tempfile.TemporaryDirectory() as folder:
            return write_standard_output(chain(heading, frames(Path(folder))))
    if is_url(destination) or (suffix := format_of(path)) in (".xlsx", ".json"):
        with tempfile.TemporaryDirectory() as folder:
            whole = pl.concat(list(frames(Path(folder))))
        return write_table(whole, destination, table=table, overwrite=overwrite)
    with new_file(path, overwrite) as scratch, opened(scratch) as file:
        if suffix in LINE_FORMATS:
            return write_lines(chain(heading, frames(scratch.parent)), file, suffix)
        _sink(frames(scratch.parent), schema, file, suffix)
    return []


def _sink(frames: Iterator[pl.DataFrame], schema: pl.Schema, file: IO[bytes], suffix: str) -> None:
    failures: list[Exception] = []

    def watched() -> Iterator[pl.DataFrame]:
        try:
            yield from frames
        except Exception as error:  # Polars would raise its own kind of error in its place.
            failures.append(error)

    lazy = as_lazy(watched, schema)
    if suffix == ".parquet":
        lazy.sink_parquet(file, row_group_size=max(_ROW_GROUP_CELLS // max(len(schema), 30), 1000))
    else:
        lazy.sink_ipc(file)
    if failures:
        raise failures[0]
