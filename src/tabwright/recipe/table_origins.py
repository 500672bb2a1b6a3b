"""Where a fitted recipe's other tables came from, and finding them again for new rows."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.findings import Finding, Tally
from tabwright.core.operations import Across
from tabwright.core.record import Record
from tabwright.core.schema import Schema
from tabwright.engines.local.table import LocalTable
from tabwright.io.frames import as_polars, is_records
from tabwright.io.new_rows.table import read_like
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.urls import is_url
from tabwright.io.values.identifiers import codes_as_text, long_codes_in
from tabwright.recipe.conform import conform_column
from tabwright.recipe.stage import Stage, blaming, prefixed


class TableOrigin(Record, eq=False):
    """What a fitted recipe remembers about one of its other tables."""

    snapshot: pl.DataFrame
    """The table as it was read, before its own steps."""
    schema: Schema
    places: tuple[str, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    format: TableFormat | None = None
    stages: tuple[Stage, ...] = ()

    @property
    def prepared(self) -> Schema:
        return self.stages[-1].after if self.stages else self.schema

    @property
    def is_local(self) -> bool:
        """A saved file may lead to files, but never to a database, a query, a pipe or a device."""
        return (
            bool(self.places)
            and not self.reading.get("query")
            and not any(is_url(place) or not os.path.isabs(place) for place in self.places)
            and all(os.path.isfile(file) or os.path.isdir(file) for file in _expanded(self.places))
        )


def tables_read(
    stages: Sequence[Stage], origins: Mapping[str, TableOrigin], unused: Collection[str] = ()
) -> dict[str, set[str]]:
    """The tables that new rows need, directly or through another, each with the columns that it must have.

    The `unused` outputs of the stages need none.
    """
    operations = [stage.for_new_rows for stage in stages]
    links = [
        replace(op, outputs=[column for column in op.outputs if column.name not in unused])
        for op in operations
        if isinstance(op, Across)
    ]
    wanted = {}
    for name, origin in reversed(list(origins.items())):
        if reading := [op for op in links if name in op.tables]:
            taken = {source for op in reading for column in op.outputs for source in column.sources}
            used = {*origin.prepared.sources_of(n for n in origin.prepared.names if f"{name}.{n}" in taken)}
            for stage in origin.stages:
                used.update(stage.before.sources_of(stage.reads))
            wanted[name] = used & set(origin.schema.names)
            links += [op for stage in origin.stages if isinstance(op := stage.operation, Across)]
    return dict(reversed(wanted.items()))


def open_for_new_rows(
    origins: Mapping[str, TableOrigin], needed: Mapping[str, Collection[str]], given: Mapping[str, Any]
) -> tuple[dict[str, pl.DataFrame], list[Finding]]:
    """Each table as given, or else from its file, or else from its snapshot; then through its own steps."""
    frames: dict[str, pl.DataFrame] = {}
    findings: list[Finding] = []
    for name, columns in needed.items():
        origin = origins[name]
        try:
            frame, noticed = _find_again(name, origin, columns, given.get(name))
            table = LocalTable.of(frame)
            for stage in origin.stages:
                context = Context(stage.step.title, stage.before, tables=frames, findings=noticed)
                with blaming(stage.step):
                    table = table.run(stage.operation, context)
        except TabwrightError as error:
            raise prefixed(f"In the table {name!r}: ", error) from None
        frames[name] = table.frame
        findings += about_table(name, noticed)
    return frames, findings


def _find_again(
    name: str, origin: TableOrigin, needed: Collection[str], given: Any
) -> tuple[pl.DataFrame, list[Finding]]:
    if given is None and not origin.is_local:
        why = f", since {quoted(origin.places)} is gone or is not a local file" if origin.places else ""
        message = (
            f"The copy saved at training was used{why}. "
            f"For newer rows, pass --with {name}=FILE (tables= in Python)."
        )
        note = Finding("table_snapshot", message, serious=bool(origin.places), options=("tables",))
        return origin.snapshot, [note]
    source, reading = origin.places if given is None else places_of(given) or given, origin.reading
    if isinstance(source, tuple) and _suffixes(source) != _suffixes(origin.places):
        reading = {key: value for key, value in reading.items() if key not in ("sheet", "table", "query")}
    frame, _, findings = read_other_table(source, reading, origin.format, needed)
    if absent := [column for column in origin.schema.names if column in needed and column not in frame]:
        raise TabwrightError(f"The recipe needs {quoted(absent)}, which it lacks. Add the column.")
    return frame.with_columns(conform_column(frame.get_column(n), origin.schema[n]) for n in needed), findings


def read_other_table(
    source: Any, reading: Mapping[str, Any], trained: TableFormat | None = None, needed: Collection[str] = ()
) -> tuple[pl.DataFrame, TableFormat | None, list[Finding]]:
    if not isinstance(source, tuple) or is_records(source):
        frame = as_polars(source)
        return codes_as_text(frame, long_codes_in(frame)), None, []
    from tabwright.io.read.table import read_table

    files, options = _expanded(source), ReadOptions(**reading)
    checked = list(needed) if len(files) == 1 else []  # Files that are stacked may differ in their columns.
    readings = [
        read_table(file, options) if trained is None else read_like(file, trained, options, needed=checked)
        for file in files
    ]
    findings = [finding for each in readings for finding in each.findings if finding.serious]
    for each in readings:
        if bad := int(each.bad_rows.sum()):
            rows = Tally(bad, "ragged or shifted row")
            findings.append(Finding.of("bad_rows", "Left out ", rows, f" of {each.name}."))
    frames = [each.frame.filter(~each.bad_rows) for each in readings]
    columns: dict[str, ColumnFormat] = {}
    for each, frame in zip(readings, frames, strict=True) if trained is None else ():
        for column in each.format.columns:
            if frame.get_column(column.name).count():
                _check_same_kind(columns.setdefault(column.name, column), column, each.name)
    for column in (column for each in readings for column in each.format.columns):
        columns.setdefault(column.name, column)
    return _stacked(frames), replace(readings[0].format, columns=tuple(columns.values())), findings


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


def _expanded(places: Sequence[str]) -> list[str]:
    """Only `*` is a pattern, only in a file's name, and only if no file has that very name."""
    files = []
    for place in places:
        path, matches = Path(place), []
        if "*" in path.name and not is_url(place) and not path.exists():
            pattern = re.compile(".*".join(map(re.escape, path.name.split("*"))))
            matches = sorted(str(file) for file in path.parent.glob("[!.]*") if pattern.fullmatch(file.name))
        files += matches or [place]
    return files


def _suffixes(places: Sequence[str]) -> set[str]:
    return {"url" if is_url(place) else Path(place).suffix.lower() for place in places}


def about_table(name: str, findings: Sequence[Finding]) -> list[Finding]:
    about = (finding.saying(f"Table {name!r}: ", finding) for finding in findings)
    return [replace(f, columns=tuple(f"{name}.{c}" for c in f.columns), changed=False) for f in about]
