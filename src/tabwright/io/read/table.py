"""Reading a table for the first time: its types come from its own cells."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import Finding, folded
from tabwright.core.schema import UTC_OFFSET_SUFFIX, Column, Role, Schema, namer
from tabwright.core.threads import parallel_map
from tabwright.io.cells import Cells
from tabwright.io.format import ColumnFormat, TableFormat
from tabwright.io.options import ReadOptions
from tabwright.io.read.changes import note_changes
from tabwright.io.read.describe import described, doubtful_codes, doubtful_words
from tabwright.io.read.load import load
from tabwright.io.read.notes import Notes
from tabwright.io.read.shifted_rows import shifted_notes
from tabwright.io.values.cell_text import as_text
from tabwright.io.values.context import ColumnContext, Typed
from tabwright.io.values.conversion import convert
from tabwright.io.values.date_columns import with_held_offsets
from tabwright.io.values.inference import infer
from tabwright.io.values.missing import without
from tabwright.io.values.words import to_booleans

DEFAULTS = ReadOptions()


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
    """Where the sentinels were, for each column that has true gaps as well."""
    format: TableFormat
    given_target: pl.Series | None = None
    """The target as a source with types held it, before any tidying."""


def read_table(source: Any, options: ReadOptions = DEFAULTS, *, target: str | None = None) -> Reading:
    """Read a file, a folder, `-`, a database URL or a frame into a typed table."""
    cells = load(source, options)
    for name in options.named_columns:
        if name not in cells.frame.columns:
            raise TabwrightError(
                f"An option names the column {name!r}, which {cells.name} lacks. "
                + suggestion(name, cells.frame.columns)
            )
    bad_rows, columns = _type_sound_rows(cells, options, target)
    notes = Notes(cells)
    bad = notes.add_bad_rows(bad_rows, "not to be trained on")
    sound = cells.frame.filter(~bad) if bad_rows else cells.frame
    names = cells.frame.columns
    distinct_rows = cache(lambda: sound.hash_rows().n_unique() if sound.width > 1 else sound.height)
    columns = in_parallel(
        lambda typed: described(typed, options, target, distinct_rows, names), columns, sound.height
    )
    columns = _with_distinct_extras(columns)
    if bad_rows:
        contexts = {each.name: each for each in ColumnContext.for_each_column(cells.only_rows(bad), options)}
        columns = [_with_bad_rows(typed, bad, contexts[typed.format.name]) for typed in columns]
    columns = _with_held_offsets(columns)
    for typed in columns:
        if typed.unreadable is not None:
            name = typed.format.name
            remedy = f"To keep the column as written, pass --type {name + '=category'!r} (types= in Python)."
            notes.add_unreadable(name, typed.format.kind, typed.unreadable, remedy, "types")
    format = TableFormat(
        tuple(typed.format for typed in columns),
        tuple(options.missing),
        tuple(options.not_missing),
        cells.headerless,
        options.remembered(cells.encoding),
        cells.layout,
    )
    reading = assemble(
        cells, columns, format, notes, bad, [*doubtful_codes(columns, target), *doubtful_words(format)]
    )
    return replace(reading, findings=_folded_by_kind(reading.findings), given_target=cells.as_given(target))


def _folded_by_kind(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    alike: dict[object, list[Finding]] = {}
    for position, finding in enumerate(findings):
        # An identifier's finding is the reason why its column is left out, and each missing word has its own.
        apart = finding.kind in ("identifier", "possible_missing") or finding.serious
        alike.setdefault(position if apart or len(finding.columns) != 1 else finding.kind, []).append(finding)
    return tuple(folded(alike.values()))


def in_parallel(job: Callable[[Any], Typed], columns: list[Any], height: int) -> list[Typed]:
    """Polars releases the interpreter while it works on a column, so threads pay on long ones."""
    return parallel_map(job, columns, 1 if height < 20_000 else pl.thread_pool_size())


def assemble(
    cells: Cells,
    columns: list[Typed],
    format: TableFormat,
    notes: Notes,
    bad: pl.Series,
    findings: list[Finding],
    noted: Collection[str] | None = None,
) -> Reading:
    """`noted` names the columns whose changed cells get notes. By default, all do."""
    flags = {name for typed in columns for name in typed.format.limit_flags}
    columns = [_without_sentinels(typed) for typed in columns if typed.format.name not in flags]
    note_changes([typed for typed in columns if noted is None or typed.format.name in noted], notes)
    values, schema, markers = [], [], []
    for typed in columns:
        column = typed.format
        values.append(typed.values.alias(column.name))
        role: Role = "identifier" if column.identifier else "feature"
        own = Column(column.name, column.kind, role, sources=(column.name,))
        schema.append(typed.declared.applied_to(own) if typed.declared else own)
        if column.marker and column.sentinels:
            markers.append(typed.changed["sentinel"].alias(column.marker))
        if typed.offsets is not None and column.offset_column:
            values.append(typed.offsets.alias(column.offset_column))
            schema.append(Column(column.offset_column, "number", sources=(column.name,)))
        for name, side in ((column.below_flag, -1), (column.above_flag, 1)):
            if name:
                values.append(_limit_flag(typed, side, name, cells))
                schema.append(Column(name, "boolean", sources=(column.name,)))
    return Reading(
        frame=pl.DataFrame({series.name: series for series in values}),
        name=cells.name,
        schema=Schema(tuple(schema)),
        findings=(
            *cells.findings,
            *notes.findings,
            *(f for typed in columns for f in typed.findings),
            *findings,
        ),
        bad_rows=bad,
        notes=notes.series(),
        markers=pl.DataFrame(markers),
        format=format,
    )


def _without_sentinels(typed: Typed) -> Typed:
    if not typed.format.sentinels:
        return typed
    coded = typed.values.cast(pl.Float64).is_in(typed.format.sentinels).fill_null(False)
    return replace(typed, values=without(typed.values, coded), changed={**typed.changed, "sentinel": coded})


def _limit_flag(typed: Typed, side: int, name: str, cells: Cells) -> pl.Series:
    flag = pl.repeat(False, len(typed.values), eager=True) if typed.beyond is None else typed.beyond == side
    if name in cells.frame.columns:  # The table has been read before, and holds its flags apart.
        flag |= to_booleans(as_text(cells.frame[name].alias("")))
    return flag.fill_null(False).alias(name)


def _type_sound_rows(
    cells: Cells, options: ReadOptions, target: str | None
) -> tuple[dict[int, str], list[Typed]]:
    """Type the columns without the bad rows, whose misplaced cells would turn numbers into text."""

    def type_without(bad_rows: dict[int, str]) -> tuple[Cells, np.ndarray, list[Typed]]:
        kept = np.ones(cells.frame.height, dtype=bool)
        kept[list(bad_rows)] = False
        sound = cells.only_rows(pl.Series(kept)) if bad_rows else cells
        columns = sound.columns()

        def type_column(context: ColumnContext) -> Typed:
            return infer(columns[context.name], context, context.name == target)

        return sound, kept, in_parallel(type_column, ColumnContext.for_each_column(sound, options), len(kept))

    sound, kept, columns = type_without(cells.bad_rows)
    if shifted := shifted_notes(sound, columns):
        rows = np.flatnonzero(kept)
        bad_rows = cells.bad_rows | {int(rows[row]): note for row, note in shifted.items()}
        return bad_rows, type_without(bad_rows)[2]
    return cells.bad_rows, columns


def _with_distinct_extras(columns: list[Typed]) -> list[Typed]:
    """Keep the names of markers, offsets and flags clear of the table's own."""
    fresh = namer(typed.format.name for typed in columns)

    def renamed(column: ColumnFormat) -> ColumnFormat:
        fields = ("marker", "offset_column", "below_flag", "above_flag")
        names: dict[str, Any] = {each: fresh(name) for each in fields if (name := getattr(column, each))}
        return replace(column, **names)

    return [replace(typed, format=renamed(typed.format)) for typed in columns]


def _with_held_offsets(columns: list[Typed]) -> list[Typed]:
    """Rejoin UTC times with the column of offsets that an earlier reading put beside them."""
    by_name = {typed.format.name: typed for typed in columns}
    for typed in columns:
        column, name = typed.format, typed.format.name + UTC_OFFSET_SUFFIX
        in_utc = column.utc_offset is not None and not column.offset_column
        if in_utc and name in by_name and by_name[name].format.kind == "number":
            offsets = by_name.pop(name).values.cast(pl.Float64)
            by_name[column.name] = with_held_offsets(typed, name, offsets)
    return list(by_name.values())


def _with_bad_rows(typed: Typed, bad: pl.Series, context: ColumnContext) -> Typed:
    """Put the bad rows back in their places, read as far as the types of the sound ones allow."""
    column = typed.format
    cells = context.cells.frame[column.name].alias("")
    try:
        extra = convert(cells, replace(column, categories=()), context)
    except TabwrightError:  # A misplaced cell is no reason to stop, and the row's note has its text.
        extra = convert(cells.clear(len(cells)), column, context)
    order = pl.concat([(~bad).arg_true(), bad.arg_true()]).arg_sort()

    def merged(sound: pl.Series, others: pl.Series) -> pl.Series:
        if others.dtype != sound.dtype:
            others = without(others, others != others.floor()).cast(sound.dtype, strict=False)
        return pl.concat([sound, others]).gather(order)

    nothing = pl.repeat(False, len(cells), eager=True)
    return replace(
        typed,
        values=merged(typed.values, extra.values),
        unreadable=None if typed.unreadable is None else merged(typed.unreadable, nothing),
        changed={kind: merged(rows, nothing) for kind, rows in typed.changed.items()},
        beyond=None if typed.beyond is None else merged(typed.beyond, nothing.cast(pl.Int8)),
        offsets=None
        if typed.offsets is None or extra.offsets is None
        else merged(typed.offsets, extra.offsets),
    )
