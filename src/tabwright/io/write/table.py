"""Writing a table, whole or in partitions, to a file, to standard output or to a database."""

import gzip
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Finding
from tabwright.core.lazy import as_lazy
from tabwright.core.schema import UTC_OFFSET_SUFFIX
from tabwright.io.files.atomic import check_free, new_file
from tabwright.io.formula_guard import about_guards, guarded
from tabwright.io.frames import unnamed_columns
from tabwright.io.urls import is_url, public_name

Destination = str | os.PathLike[str]

_LINE_FORMATS = (".csv", ".tsv", ".jsonl", ".ndjson")
_TEXT_FORMATS = (*_LINE_FORMATS, ".json")
_FORMATS = (*_TEXT_FORMATS, ".parquet", ".xlsx", ".arrow", ".feather")
Frames = Callable[[Path], Iterator[pl.DataFrame]]
"""Gives the partitions in order, and may use a scratch folder."""
_ROW_GROUP_CELLS = 4_000_000
_ZSTD_LEVEL = 1
"""Numbers hardly compress. The usual level takes twice as long, for files that are a little smaller."""


def check_destination(destination: Destination, *, table: str | None = None, overwrite: bool = False) -> None:
    """Refuse a place that is taken or cannot be written, before the work whose result would go there."""
    if is_url(destination):
        if not table:
            raise UsageError(f"Name the table to write in {public_name(str(destination))} with --table.")
        from tabwright.io.write.database import check_table_free

        check_table_free(str(destination), table, overwrite)
    elif str(destination) != "-":
        path = Path(destination).expanduser()
        _format_of(path)
        check_free(path, overwrite)


def write_table(
    frame: pl.DataFrame, destination: Destination, *, table: str | None = None, overwrite: bool = False
) -> list[Finding]:
    """Write in the format that the extension names, whole or not at all. Gives what to tell the user."""
    check_destination(destination, table=table, overwrite=overwrite)
    if table and is_url(destination):
        from tabwright.io.write.database import write_database

        is_sqlite = str(destination).startswith("sqlite")  # It has no type for a time with a zone.
        return write_database(
            with_written_offsets(frame) if is_sqlite else frame, str(destination), table, overwrite
        )
    if str(destination) == "-":
        return _write_standard_output([frame])
    path = Path(destination).expanduser()
    with new_file(path, overwrite) as scratch:
        return _write_file(frame, scratch, str(path))


def write_partitions(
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
            return _write_standard_output(chain(heading, frames(Path(folder))))
    if is_url(destination) or (suffix := _format_of(path)) in (".xlsx", ".json"):
        with tempfile.TemporaryDirectory() as folder:
            whole = pl.concat(list(frames(Path(folder))))
        return write_table(whole, destination, table=table, overwrite=overwrite)
    with new_file(path, overwrite) as scratch, _opened(scratch) as file:
        if suffix in _LINE_FORMATS:
            return _write_lines(chain(heading, frames(scratch.parent)), file, suffix)
        _sink(frames(scratch.parent), schema, file, suffix)
    return []


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _format_of(path: Path) -> str:
    """The extension that names the format, without any `.gz`."""
    packed = _is_packed(path)
    suffix = (path.with_suffix("") if packed else path).suffix.lower()
    if suffix not in (_TEXT_FORMATS if packed else _FORMATS):
        raise UsageError(
            f"Cannot tell which format to write from the name {path}. "
            "End it in .csv, .tsv, .parquet, .xlsx, .jsonl, .json or .arrow. A database is a URL, such as "
            "sqlite:///new.db."
        )
    return suffix


def _write_file(frame: pl.DataFrame, path: Path, name: str) -> list[Finding]:
    suffix = _format_of(path)
    if suffix == ".xlsx":
        from tabwright.io.write.workbook import write_workbook

        write_workbook(with_written_offsets(frame), path, name)
        return []
    with _opened(path) as file:
        if suffix in _LINE_FORMATS:
            return _write_lines([frame], file, suffix)
        if suffix == ".json":
            with_written_offsets(frame).write_json(file)
        elif suffix == ".parquet":
            frame.write_parquet(file, compression_level=_ZSTD_LEVEL)
        else:
            frame.write_ipc(file)
    return []


def _opened(path: Path) -> Any:
    return gzip.open(path, "wb", compresslevel=6) if _is_packed(path) else path.open("wb")


def _write_standard_output(frames: Iterable[pl.DataFrame]) -> list[Finding]:
    sys.stdout.flush()
    stream = getattr(sys.stdout, "buffer", sys.stdout)  # A notebook's stdout takes only text.
    try:
        findings = _write_lines(frames, stream, ".csv")
        stream.flush()
    except OSError as error:
        if "Broken pipe" not in str(error):
            raise TabwrightError(f"Cannot write to standard output: {error}.") from error
        # The reader, such as `head`, has all that it wants. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return []
    return findings


def _write_lines(frames: Iterable[pl.DataFrame], file: IO[Any], suffix: str) -> list[Finding]:
    """Write the partitions of a table in one of `_LINE_FORMATS`."""
    guards = Counter[str]()
    for number, frame in enumerate(map(with_written_offsets, frames)):
        if suffix in (".jsonl", ".ndjson"):
            frame.write_ndjson(file)
        else:
            guards += _write_delimited(frame, file, suffix, header=not number)
    return about_guards(guards)


def _write_delimited(frame: pl.DataFrame, file: IO[Any], suffix: str, header: bool) -> Counter[str]:
    """Gives the number of guarded cells in each column."""
    names, _ = guarded(pl.Series(frame.columns, dtype=pl.String))
    columns, guards = [], Counter[str]()
    for written, (name, values) in zip(names, unnamed_columns(frame).items(), strict=True):
        if values.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum):
            values, guards[name] = guarded(values.cast(pl.String))
        guards[name] += header and written != name
        columns.append(values)
    # In a lone column, a missing value would be a blank line, which is no row.
    missing = "N/A" if frame.width == 1 else ""
    pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(
        file,
        include_header=header,
        separator="\t" if suffix == ".tsv" else ",",
        null_value=missing,
        datetime_format="%Y-%m-%dT%H:%M:%S%.f",
        time_format="%H:%M:%S%.f",
    )
    return guards


def with_written_offsets(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn times that have a zone into ISO text, at the offset with which each was read."""
    columns = unnamed_columns(frame)
    for name, values in list(columns.items()):
        if not getattr(values.dtype, "time_zone", None):
            continue
        offsets = columns.get(name + UTC_OFFSET_SUFFIX)
        if offsets is None or not offsets.dtype.is_numeric():
            columns[name] = values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
            continue
        del columns[name + UTC_OFFSET_SUFFIX]
        minutes = (offsets.fill_null(0) * 60).round().cast(pl.Int64)
        clock = values.dt.convert_time_zone("UTC").dt.offset_by(minutes.cast(pl.String) + "m")
        zones = {m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes.unique()}
        zone = minutes.replace_strict(zones, return_dtype=pl.String)
        columns[name] = clock.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + zone
    return pl.DataFrame(columns)


def _sink(frames: Iterator[pl.DataFrame], schema: pl.Schema, file: IO[bytes], suffix: str) -> None:
    failures: list[Exception] = []

    def watched() -> Iterator[pl.DataFrame]:
        try:
            yield from frames
        except Exception as error:  # Polars would raise its own kind of error in its place.
            failures.append(error)

    lazy = as_lazy(watched, schema)
    if suffix == ".parquet":
        rows = max(_ROW_GROUP_CELLS // max(len(schema), 30), 1000)
        lazy.sink_parquet(file, compression_level=_ZSTD_LEVEL, row_group_size=rows)
    else:
        lazy.sink_ipc(file)
    if failures:
        raise failures[0]
