"""Reading a table for the first time: its types come from its own cells."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import Finding, folded
from tabwright.core.schema import UTC_OFFSET_SUFFIX, namer
from tabwright.io.cells import BadRow, Cells
from tabwright.io.options import DEFAULTS, ReadOptions
from tabwright.io.read.describe import described, doubtful_codes, doubtful_words
from tabwright.io.read.load import load
from tabwright.io.read.notes import Notes
from tabwright.io.read.reading import Reading, assemble, in_parallel
from tabwright.io.read.shifted_rows import shifted_notes
from tabwright.io.table_format import TableFormat
from tabwright.io.values.context import ColumnContext, TypedColumn
from tabwright.io.values.conversion import convert
from tabwright.io.values.date_columns import with_held_offsets
from tabwright.io.values.inference import infer
from tabwright.io.values.missing import without
from tabwright.io.values.strays import with_strays_learned


def read_table(
    source: Any, options: ReadOptions = DEFAULTS, *, target: str | None = None, for_model: bool = False
) -> Reading:
    """Read a file, a folder, `-`, a database URL or a frame into a typed table.

    `for_model` also reads what would else be missing among a feature's numbers: ranges, units and a word.
    """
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
    if bad_rows:
        contexts = ColumnContext.for_each_column(cells.only_rows(bad), options, is_trained=True)
        columns = [_with_bad_rows(typed, bad, each) for typed, each in zip(columns, contexts, strict=True)]
    if for_model:
        written, spared = cells.columns(), {target, *options.types}
        columns = [
            c if c.format.name in spared else with_strays_learned(c, written[c.format.name]) for c in columns
        ]
    columns = _with_distinct_extras(columns)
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
    reading = assemble(columns, format, notes, bad)
    findings = (*reading.findings, *doubtful_codes(columns, target), *doubtful_words(format))
    return replace(reading, findings=_folded_by_kind(findings), given_target=cells.as_given(target))


def _folded_by_kind(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    alike: dict[object, list[Finding]] = {}
    for position, finding in enumerate(findings):
        # An identifier's finding is the reason why its column is left out, and each missing word has its own.
        apart = finding.kind in ("identifier", "possible_missing") or finding.serious
        alike.setdefault(position if apart or len(finding.columns) != 1 else finding.kind, []).append(finding)
    return tuple(folded(alike.values()))


def _type_sound_rows(
    cells: Cells, options: ReadOptions, target: str | None
) -> tuple[dict[int, BadRow], list[TypedColumn]]:
    """Type the columns without the bad rows, whose misplaced cells would turn numbers into text."""

    def type_without(bad_rows: dict[int, BadRow]) -> tuple[Cells, np.ndarray, list[TypedColumn]]:
        kept = np.ones(cells.frame.height, dtype=bool)
        kept[list(bad_rows)] = False
        sound = cells.only_rows(pl.Series(kept)) if bad_rows else cells
        columns, contexts = sound.columns(), ColumnContext.for_each_column(sound, options, target)
        return sound, kept, in_parallel(lambda each: infer(columns[each.name], each), contexts, len(kept))

    sound, kept, columns = type_without(cells.bad_rows)
    if shifted := shifted_notes(sound, columns):
        rows = np.flatnonzero(kept)
        bad_rows = cells.bad_rows | {int(rows[row]): note for row, note in shifted.items()}
        return bad_rows, type_without(bad_rows)[2]
    return cells.bad_rows, columns


def _with_distinct_extras(columns: list[TypedColumn]) -> list[TypedColumn]:
    """Keep the names of markers, offsets and indicator columns clear of the table's own."""
    fresh = namer(typed.format.name for typed in columns)

    def renamed(typed: TypedColumn) -> TypedColumn:
        column = typed.format
        fields = ("marker", "offset_column", "below_flag", "above_flag")
        names: dict[str, Any] = {each: fresh(name) for each in fields if (name := getattr(column, each))}
        return replace(typed, format=replace(column, **names)) if names else typed

    return list(map(renamed, columns))


def _with_held_offsets(columns: list[TypedColumn]) -> list[TypedColumn]:
    """Rejoin UTC times with the column of offsets that an earlier reading put beside them."""
    by_name = {typed.format.name: typed for typed in columns}
    for typed in columns:
        column, name = typed.format, typed.format.name + UTC_OFFSET_SUFFIX
        in_utc = column.utc_offset is not None and not column.offset_column
        if in_utc and name in by_name and by_name[name].format.kind == "number":
            offsets = by_name.pop(name).values.cast(pl.Float64)
            by_name[column.name] = with_held_offsets(typed, name, offsets)
    return list(by_name.values())


def _with_bad_rows(typed: TypedColumn, bad: pl.Series, context: ColumnContext) -> TypedColumn:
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
