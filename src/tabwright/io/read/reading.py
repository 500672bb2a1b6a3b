"""A typed table, put together from its columns. First readings and new rows both end here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.schema import Column, Role, Schema
from tabwright.core.threads import parallel_map
from tabwright.io.cells import Cells
from tabwright.io.read.notes import Notes, note_changes
from tabwright.io.table_format import TableFormat
from tabwright.io.values.context import TypedColumn
from tabwright.io.values.missing import as_text, without
from tabwright.io.values.words import to_booleans


@dataclass(frozen=True)
class Reading:
    frame: pl.DataFrame
    """One row for each data row of the source, the bad ones included."""
    name: str
    """The source, for messages. It never holds a password."""
    schema: Schema
    findings: tuple[Finding, ...]
    bad_rows: pl.Series
    """Which rows are ragged or shifted, and so are not to be trained on."""
    notes: pl.Series
    markers: pl.DataFrame
    """Where the sentinels were, for each column that has empty cells as well."""
    format: TableFormat
    given_target: pl.Series | None = None
    """The target as a source with types held it, before any tidying."""


def in_parallel(job: Callable[[Any], TypedColumn], columns: list[Any], height: int) -> list[TypedColumn]:
    """Polars releases the interpreter while it works on a column, so threads pay on long ones."""
    return parallel_map(job, columns, 1 if height < 20_000 else pl.thread_pool_size())


def assemble(
    columns: list[TypedColumn],
    format: TableFormat,
    notes: Notes,
    bad: pl.Series,
    noted: Collection[str] | None = None,
) -> Reading:
    """`noted` names the columns whose changed cells get notes. By default, all do."""
    cells = notes.cells
    columns = [_without_sentinels(typed) for typed in columns]
    note_changes([typed for typed in columns if noted is None or typed.format.name in noted], notes)
    values, schema, markers = [], [], []
    for typed in columns:
        column = typed.format
        values.append(typed.values.alias(column.name))
        role: Role = "identifier" if column.identifier else "feature"
        own = Column(column.name, column.kind, role, sources=(column.name,), words=typed.words)
        schema.append(typed.declared.applied_to(own) if typed.declared else own)
        if column.marker and typed.marked is not None:
            markers.append(typed.marked.alias(column.marker))
        elif column.marker and column.sentinels:
            markers.append(typed.changed["sentinel"].alias(column.marker))
        if typed.offsets is not None and column.offset_column:
            values.append(typed.offsets.alias(column.offset_column))
            schema.append(Column(column.offset_column, "number", sources=(column.name,)))
        for name, side in ((column.below_flag, -1), (column.above_flag, 1)):
            if name:
                values.append(_limit_indicator(typed, side, name, cells))
                schema.append(Column(name, "boolean", sources=(column.name,)))
    return Reading(
        frame=pl.DataFrame({series.name: series for series in values}),
        name=cells.name,
        schema=Schema(tuple(schema)),
        findings=(*cells.findings, *notes.findings, *(f for typed in columns for f in typed.findings)),
        bad_rows=bad,
        notes=notes.series(),
        markers=pl.DataFrame(markers),
        format=format,
    )


def _without_sentinels(typed: TypedColumn) -> TypedColumn:
    if not typed.format.sentinels:
        return typed
    coded = typed.values.cast(pl.Float64).is_in(typed.format.sentinels).fill_null(False)
    return replace(typed, values=without(typed.values, coded), changed={**typed.changed, "sentinel": coded})


def _limit_indicator(typed: TypedColumn, side: int, name: str, cells: Cells) -> pl.Series:
    beyond = pl.repeat(False, len(typed.values), eager=True) if typed.beyond is None else typed.beyond == side
    if name in cells.frame.columns:  # The table has been read before, and holds its indicators apart.
        beyond |= to_booleans(as_text(cells.frame[name].alias("")))
    return beyond.fill_null(False).alias(name)
