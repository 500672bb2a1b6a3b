"""Where a fitted recipe's other tables came from, and finding them again for new rows."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding
from tabwright.core.operations import Across, Block
from tabwright.core.record import Record
from tabwright.core.schema import Schema
from tabwright.engines.local.table import LocalTable
from tabwright.io.options import DEFAULTS
from tabwright.io.table_format import TableFormat
from tabwright.io.urls import is_url
from tabwright.options import NewRowOptions
from tabwright.recipe.conform import conform_column
from tabwright.recipe.large_tables import OpenTables, run_operation
from tabwright.recipe.stage import Stage, blaming, prefixed
from tabwright.recipe.table_coverage import Coverage
from tabwright.recipe.table_reading import (
    TableRead,
    expanded,
    places_of,
    read_other_table,
    read_related_table,
)


class TableOrigin(Record, eq=False):
    """What a fitted recipe remembers about one of its other tables."""

    snapshot: pl.DataFrame
    """The table as it was read, before its own steps."""
    schema: Schema
    places: tuple[str, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    format: TableFormat | None = None
    stages: tuple[Stage, ...] = ()
    related: bool = False
    """Whether it is read anew for new rows, so that its snapshot is not saved."""
    coverage: Coverage | None = None
    given: Any = field(default=None, repr=False, metadata={"saved": False})
    """A related table's frame or URL, which serves until the recipe is saved."""

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self), given=None)  # Workers are sent the recipe, and must not get the table too.

    @property
    def prepared(self) -> Schema:
        return self.stages[-1].after if self.stages else self.schema

    def lineage(self, name: str) -> dict[str, tuple[str, ...]]:
        """Where each prepared column comes from, as `table.column`. `name` is this table's."""
        return {
            column.name: tuple(f"{name}.{each}" if each in self.schema else each for each in column.sources)
            for column in self.prepared
        }

    @property
    def is_local(self) -> bool:
        """A saved file may lead to files, but never to a database, a query, a pipe or a device."""
        return (
            bool(self.places)
            and not self.reading.get("query")
            and not any(is_url(place) or not os.path.isabs(place) for place in self.places)
            and all(os.path.isfile(file) or os.path.isdir(file) for file in expanded(self.places))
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
    origins: Mapping[str, TableOrigin],
    needed: Mapping[str, Collection[str]],
    given: Mapping[str, Any],
    options: NewRowOptions | None = None,
) -> tuple[OpenTables, list[Finding]]:
    """Each table as given, or else from its file, or else from its snapshot; then through its own steps."""
    tables, findings = OpenTables({}), list[Finding]()
    options = options or NewRowOptions()
    offered = None if options.related is None or not needed else _catalog(options.related)
    for name, columns in needed.items():
        origin = origins[name]
        try:
            if origin.related:
                read = _read_anew(name, origin, columns, given.get(name), offered, options)
            else:
                read = _find_again(name, origin, columns, given.get(name))
            table, noticed = _conformed(read, origin, columns), list(read.findings)
            for stage in origin.stages:
                context = Context(stage.step.title, stage.before, tables=tables, findings=noticed)
                with blaming(stage.step):
                    table = run_operation(table, stage.operation, context)
        except TabwrightError as error:
            raise prefixed(f"In the table {name!r}: ", error) from None
        tables.add(name, table)
        findings += about_table(name, noticed)
    return tables, findings


def _catalog(related: Any) -> Mapping[str, Any]:
    from tabwright.io.catalog import tables_in

    return tables_in(related)


def _read_anew(
    name: str,
    origin: TableOrigin,
    needed: Collection[str],
    given: Any,
    offered: Mapping[str, Any] | None,
    options: NewRowOptions,
) -> TableRead:
    from tabwright.io.catalog import find_table

    source, reading = origin.places if origin.is_local else origin.given, origin.reading
    if given is not None:
        source, reading = places_of(given) or given, _reading_for(places_of(given), origin)
    elif offered is not None:
        table = find_table(name, offered)
        source, reading = table.source, {**_reading_for((), origin), **table.reading}
    elif source is None:
        why = f", and {quoted(origin.places)} is gone" if origin.places else ""
        why = ", and a database is opened only on request" if any(map(is_url, origin.places)) else why
        raise TabwrightError(
            f"No copy of a related table is saved{why}. Say where it is with --related (related= in Python)."
        )
    read = read_related_table(source, reading, options.engine, options.master, origin.format, needed)
    if read.frame.is_empty():
        raise TabwrightError("It has no rows, though it had in training. Check the export that made it.")
    return read


def _find_again(name: str, origin: TableOrigin, needed: Collection[str], given: Any) -> TableRead:
    if given is None and not origin.is_local:
        why = f", since {quoted(origin.places)} is gone or is not a local file" if origin.places else ""
        message = (
            f"The copy saved at training was used{why}. "
            f"For newer rows, pass --with {name}=FILE (tables= in Python)."
        )
        note = Finding("table_snapshot", message, serious=bool(origin.places), options=("tables",))
        return TableRead(origin.snapshot, None, [note])
    source = origin.places if given is None else places_of(given) or given
    reading = _reading_for(source, origin) if isinstance(source, tuple) else origin.reading
    return read_other_table(source, reading, origin.format, needed)


def _reading_for(places: Sequence[str], origin: TableOrigin) -> Mapping[str, Any]:
    """A sheet, a table or a query means nothing to a source of another kind."""
    if places and _suffixes(places) == _suffixes(origin.places):
        return origin.reading
    return {key: value for key, value in origin.reading.items() if key not in ("sheet", "table", "query")}


def _conformed(read: TableRead, origin: TableOrigin, needed: Collection[str]) -> Any:
    if absent := [name for name in origin.schema.names if name in needed and name not in read.frame]:
        raise TabwrightError(f"The recipe needs {quoted(absent)}, which it lacks. Add the column.")
    columns = [origin.schema[name] for name in needed]

    def conformed(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([conform_column(frame.get_column(column.name), column) for column in columns])

    if read.large:
        return read.large.then(Block(list(needed), columns, (), conformed))
    return LocalTable.of(read.frame.with_columns(conformed(read.frame)))


def _suffixes(places: Sequence[str]) -> set[str]:
    return {"url" if is_url(place) else Path(place).suffix.lower() for place in places}


def about_table(name: str, findings: Sequence[Finding]) -> list[Finding]:
    def where(finding: Finding) -> str:
        is_of_reading = any(hasattr(DEFAULTS, option) for option in finding.options)
        return " For this table, such an option goes in the recipe, beside its path." if is_of_reading else ""

    about = (finding.saying(f"Table {name!r}: ", finding, where(finding)) for finding in findings)
    return [replace(f, columns=tuple(f"{name}.{c}" for c in f.columns), changed=False) for f in about]
