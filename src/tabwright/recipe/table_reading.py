"""Reading one of a recipe's other tables, in training and again for new rows."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tabwright.core.disclosure import FEW_LEVELS
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only
from tabwright.engines.choose import is_spark_frame, spark_engine
from tabwright.engines.local.table import LocalTable
from tabwright.io.cells import Cells
from tabwright.io.frames import as_polars, is_records
from tabwright.io.new_rows.table import load_like, read_like
from tabwright.io.options import ReadOptions
from tabwright.io.read.reading import Reading
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.urls import is_url
from tabwright.io.values.identifiers import codes_as_text, long_codes_in
from tabwright.recipe.large_tables import SAMPLED_ROWS

if TYPE_CHECKING:
    from tabwright.engines.partitioned.source import PartitionedSource
    from tabwright.engines.partitioned.table import PartitionedTable

SHARED_OUT_ABOVE_CELLS = 2_000_000
"""On Spark or when streaming, a smaller table is sent whole to every worker."""
_STREAMED_ABOVE_CELLS = 200_000_000


@dataclass(frozen=True)
class TableRead:
    frame: pl.DataFrame
    """All the rows, or a sample of a large table's."""
    format: TableFormat | None
    findings: Sequence[Finding] = ()
    large: "PartitionedTable | None" = None

    @property
    def rows(self) -> "LocalTable | PartitionedTable":
        return self.large or LocalTable.of(self.frame)


def read_other_table(
    source: Any, reading: Mapping[str, Any], trained: TableFormat | None = None, needed: Collection[str] = ()
) -> TableRead:
    if not isinstance(source, tuple) or is_records(source):
        frame = as_polars(source)
        return TableRead(codes_as_text(frame, long_codes_in(frame)), None)
    from tabwright.io.read.table import read_table

    files, options = expanded(source), ReadOptions(**reading)
    checked = list(needed) if len(files) == 1 else []  # Files that are stacked may differ in their columns.
    return _as_one_table(
        [
            read_table(file, options)
            if trained is None
            else read_like(file, trained, options, needed=checked)
            for file in files
        ],
        is_new=trained is None,
    )


def read_related_table(
    source: Any,
    reading: Mapping[str, Any],
    engine: str | None = None,
    master: str | None = None,
    trained: TableFormat | None = None,
    needed: Collection[str] = (),
) -> TableRead:
    """Frames are typed as files are, and a large table is left in partitions."""
    from tabwright.io.read.table import read_table

    options = ReadOptions(**reading)
    parts = expanded(source) if isinstance(source, tuple) and not is_records(source) else [source]
    if large := _in_partitions(parts, options, engine, master, trained):
        return _read_large(large, options, trained, needed)
    if trained is None:
        read = _as_one_table([read_table(part, options) for part in parts], is_new=True)
        return replace(read, format=read.format and _without_values(read.format))
    wanted = trained.only(needed)
    readings = [_read_again(load_like(p, trained, options, [*needed]), wanted, options) for p in parts]
    return _as_one_table(readings, is_new=False)


def _without_values(format: TableFormat) -> TableFormat:
    """No value of a related table is saved but the levels of a column that has few."""

    def bare(column: ColumnFormat) -> ColumnFormat:
        levels = column.categories if len(column.categories) <= FEW_LEVELS else ()
        sizes = tuple(float(f"{size:.3g}") for size in column.magnitudes)
        return replace(column, categories=levels, low=None, high=None, magnitudes=sizes)

    return replace(format, columns=tuple(map(bare, format.columns)))


def _read_again(cells: Cells, format: TableFormat, options: ReadOptions) -> Reading:
    """Where the levels were not saved, rare spellings are merged afresh, as they were in training."""
    from tabwright.io.read.table import read_table

    reading = _read_needed(cells, format, options)
    names = [c.name for c in format.columns if c.kind == "category" and not c.categories and not c.identifier]
    if not names or cells.frame.is_empty():
        return reading
    fresh = read_table(replace(cells, frame=only(cells.frame, names)), options).frame
    merged = [fresh.get_column(name) for name in names if fresh.schema[name] == pl.String]
    return replace(reading, frame=reading.frame.with_columns(merged))


def _read_needed(cells: Cells, format: TableFormat, options: ReadOptions) -> Reading:
    cells = load_like(cells, format, options)
    if all(column.name in cells.frame for column in format.columns):
        cells = replace(cells, frame=only(cells.frame, [n for n in format.names if n in cells.frame]))
    return read_like(cells, format, options, needed=format.names)


def _in_partitions(
    parts: list[Any],
    options: ReadOptions,
    engine: str | None,
    master: str | None,
    trained: TableFormat | None,
) -> "list[PartitionedSource]":
    """Empty for a table that is to be held in memory."""
    if engine == "local" or not (is_spark_frame(parts[0]) or isinstance(parts[0], str)):
        return []
    from tabwright.engines.partitioned.source import read_in_partitions, source_of

    if is_spark_frame(parts[0]):
        return [source_of(spark_engine(parts[0]).take_in(parts[0]))]
    spark = spark_engine(None, master) if engine == "spark" else None
    above = (SHARED_OUT_ABOVE_CELLS if engine else _STREAMED_ABOVE_CELLS) // len(parts)
    found = [read_in_partitions(part, options, trained, spark, above=above) for part in parts]
    if not any(found):
        return []
    every = (
        f or read_in_partitions(p, options, trained, spark, above=-1)
        for f, p in zip(found, parts, strict=True)
    )
    return list(filter(None, every))


def _read_large(
    sources: "list[PartitionedSource]",
    options: ReadOptions,
    trained: TableFormat | None,
    needed: Collection[str],
) -> TableRead:
    """A sample settles the types, to which every partition is then read."""
    from tabwright.engines.partitioned.partitions import Made, Partitions
    from tabwright.engines.partitioned.table import PartitionedTable
    from tabwright.io.read.table import read_table

    format = trained.only(needed) if trained else read_table(sources[0].typing_sample(), options).format
    lenient = replace(format, columns=tuple(replace(c, magnitudes=(), had_gaps=True) for c in format.columns))

    def typed(cells: Cells) -> Made:
        reading = _read_needed(cells, lenient, options)
        return LocalTable.of(reading.frame.filter(~reading.bad_rows)).frame, _about_rows(reading)

    partitions: Partitions = reduce(lambda a, b: a.followed_by(b), (each.map(typed) for each in sources))
    table, format = PartitionedTable(partitions), _without_values(format)
    if partitions.height * partitions.width <= SHARED_OUT_ABOVE_CELLS:
        return TableRead(partitions.collect(lambda frame, _: frame), format, partitions.findings)
    return TableRead(table.sample(SAMPLED_ROWS), format, partitions.findings, table)


def _about_rows(reading: Reading) -> list[Finding]:
    findings = [finding for finding in reading.findings if finding.serious or finding.changed]
    if bad := int(reading.bad_rows.sum()):
        rows = Tally(bad, "ragged or shifted row")
        findings.append(Finding.of("bad_rows", "Left out ", rows, f" of {reading.name}."))
    return findings


def _as_one_table(readings: Sequence[Reading], is_new: bool) -> TableRead:
    frames = [each.frame.filter(~each.bad_rows) if each.bad_rows.any() else each.frame for each in readings]
    columns: dict[str, ColumnFormat] = {}
    for each, frame in zip(readings, frames, strict=True) if is_new else ():
        for column in each.format.columns:
            if frame.get_column(column.name).count():
                _check_same_kind(columns.setdefault(column.name, column), column, each.name)
    for column in (column for each in readings for column in each.format.columns):
        columns.setdefault(column.name, column)
    format = replace(readings[0].format, columns=tuple(columns.values()))
    return TableRead(_stacked(frames), format, [found for each in readings for found in _about_rows(each)])


def _check_same_kind(first: ColumnFormat, later: ColumnFormat, file: str) -> None:
    if first.kind != later.kind and {first.kind, later.kind} != {"category", "text"}:
        raise TabwrightError(
            f"{later.name!r} is a {later.kind} column in {file}, but a {first.kind} column in an earlier "
            "file. Set its type with the table's option `types`."
        )


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One under another. A column that is empty in one file takes its type from the others."""
    filled = {values.name: values.dtype for frame in frames for values in frame if values.count()}
    retyped = []
    for frame in frames:
        empty = [values.name for values in frame if not values.count() and values.name in filled]
        retyped.append(frame.with_columns(pl.lit(None, filled[name]).alias(name) for name in empty))
    return pl.concat(retyped, how="diagonal_relaxed")


def places_of(source: Any) -> tuple[str, ...]:
    if is_records(source):
        return ()
    listed = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(place, str | os.PathLike) for place in listed) or not listed:
        if listed is source:
            raise UsageError("A table that is a list must hold one or more paths.")
        return ()
    return tuple(str(p) if is_url(p) else os.path.abspath(os.path.expanduser(p)) for p in listed)


def expanded(places: Sequence[str]) -> list[str]:
    """Only `*` is a pattern, only in a file's name, and only if no file has that very name."""
    files = []
    for place in places:
        path, matches = Path(place), []
        if "*" in path.name and not is_url(place) and not path.exists():
            pattern = re.compile(".*".join(map(re.escape, path.name.split("*"))))
            matches = sorted(str(file) for file in path.parent.glob("[!.]*") if pattern.fullmatch(file.name))
        files += matches or [place]
    return files
