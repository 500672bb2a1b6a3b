"""Writing a table that arrives in parts, as one file."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import polars as pl

from tabwright.core.lazy import as_lazy
from tabwright.store.atomic import new_file
from tabwright.tables.urls import is_url
from tabwright.tables.writing import (
    LINE_FORMATS,
    Destination,
    check_destination,
    format_of,
    opened,
    standard_output,
    write_lines,
    write_table,
)

Frames = Callable[[Path], Iterator[pl.DataFrame]]
"""Gives the parts in order, and may use a scratch folder."""
_ROW_GROUP_CELLS = 4_000_000


def write_parts(
    frames: Frames,
    schema: pl.Schema,
    destination: Destination,
    *,
    table: str | None = None,
    overwrite: bool = False,
) -> None:
    """As `write_table`. A workbook, a JSON array and a database table are put together in memory."""
    check_destination(destination, table=table, overwrite=overwrite)
    path = Path(destination).expanduser()
    if str(destination) == "-":
        with tempfile.TemporaryDirectory() as folder, standard_output() as stream:
            _append(frames(Path(folder)), schema, stream, ".csv")
    elif is_url(destination) or (suffix := format_of(path)) in (".xlsx", ".json"):
        with tempfile.TemporaryDirectory() as folder:
            whole = pl.concat(list(frames(Path(folder))))
        write_table(whole, destination, table=table, overwrite=overwrite)
    else:
        with new_file(path, overwrite) as scratch, opened(scratch) as file:
            (_append if suffix in LINE_FORMATS else _sink)(frames(scratch.parent), schema, file, suffix)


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


def _append(frames: Iterator[pl.DataFrame], schema: pl.Schema, file: IO[bytes], suffix: str) -> None:
    write_lines(pl.DataFrame(schema=schema), file, suffix)
    for frame in frames:
        write_lines(frame, file, suffix, header=False)
