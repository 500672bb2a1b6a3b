"""Reading new rows to the types of training, and noting where they are unlike it."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding, Quote, Tally
from tabwright.core.schema import kind_of
from tabwright.io.cells import Cells, name_key
from tabwright.io.frames import index_hint
from tabwright.io.new_rows.conventions import Conventions
from tabwright.io.options import DEFAULTS, ReadOptions
from tabwright.io.read.load import laid_out_like, load
from tabwright.io.read.notes import Notes, examples
from tabwright.io.read.reading import Reading, assemble, in_parallel
from tabwright.io.read.shifted_rows import shifted_notes
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.values.context import ColumnContext, TypedColumn
from tabwright.io.values.conversion import convert
from tabwright.io.values.missing import as_text, blanked, spread_sample, without
from tabwright.io.values.numbers import ends
from tabwright.io.values.strays import with_strays_read

SCALE_JUMP = 8
"""How many times larger or smaller a column's typical value must be to suggest another unit."""
_SERIOUS = ("empty_column", "per_cent", "scale_jump")
_ROWS = object()
"""Stands in a message for the number of rows that it is about."""


def read_like(
    source: Any,
    format: TableFormat,
    options: ReadOptions = DEFAULTS,
    *,
    needed: Sequence[str],
    labels: Collection[str] = (),
    remedies: Mapping[str, str] | None = None,
    bad_rows_are: str = "whose results are unreliable",
    if_unreadable: str = "Correct them, or write them as in training.",
    chosen: Conventions | None = None,
) -> Reading:
    """Read rows as the training table was read. Only `needed` columns must be present, and get notes.

    `labels` are those of them that are needed only for scoring. `remedies` say what to do if one is absent,
    and `chosen` is told of each date order and decimal mark that was chosen.
    """
    options = replace(
        options,
        missing=(*format.missing, *options.missing),
        not_missing=(*format.not_missing, *options.not_missing),
    )
    required = format.only(needed)
    cells = load_like(source, format, options, needed)
    if absent := [column.name for column in required.columns if column.name not in cells.frame.columns]:
        raise _absent_error(cells, absent, format, labels, remedies or {})
    known = {column.name: column for column in format.columns}
    used = set(required.names)
    written = cells.columns()

    def read(context: ColumnContext) -> TypedColumn:
        name, values = context.name, written[context.name]
        if name in known:
            try:
                return _read_column(values, known[name], context)
            except TabwrightError:
                if name in used:
                    raise  # Doubt about a column that nothing uses is no reason to stop.
        return TypedColumn(values, ColumnFormat(name, kind_of(values)))

    columns = in_parallel(
        read, (chosen or Conventions()).contexts(cells, options, format), cells.frame.height
    )
    notes = Notes(cells)
    bad = notes.add_bad_rows(shifted_notes(cells, columns) | cells.bad_rows, bad_rows_are)
    for typed in columns:
        if typed.format.name in used and not typed.format.identifier:
            _compare(typed, notes, ~bad, if_unreadable)
    made = {name for typed in columns for name in typed.format.extras}
    columns = [
        typed if typed.format.name in used else replace(typed, findings=())
        for typed in columns
        if typed.format.name not in made
    ]
    reading = assemble(columns, format, notes, bad, noted=used)
    markers = {
        name: reading.markers.get_column(name, default=pl.repeat(False, len(bad), eager=True))
        for column in format.columns
        if (name := column.marker)
    }
    return replace(reading, markers=pl.DataFrame(markers))


def load_like(source: Any, format: TableFormat, options: ReadOptions, needed: Sequence[str] = ()) -> Cells:
    """The cells of new rows, under the names of training."""
    read, names = partial(load, source, expected=format), [c.name for c in format.only(needed).columns]
    # Standard input, like any pipe, can be read only once.
    is_file = isinstance(source, str | os.PathLike) and (os.path.isfile(source) or os.path.isdir(source))
    cells = laid_out_like(read, options, format, names or format.names) if is_file else read(options)
    if renames := trained_names(cells.name, cells.frame.columns, format):
        dtypes = {renames.get(name, name): dtype for name, dtype in cells.dtypes.items()}
        cells = replace(cells, frame=cells.frame.rename(renames), dtypes=dtypes)
    for name in names:
        if name not in cells.frame.columns and (hint := index_hint(source, name)):
            raise TabwrightError(f"{cells.name} lacks the column {name!r}, which the model needs. {hint}")
    return cells


def without_checks(format: TableFormat) -> TableFormat:
    """The types alone: a sample's levels, ranges and missing values are no basis for a comparison."""
    columns = (replace(c, categories=(), low=None, high=None, had_gaps=True) for c in format.columns)
    return replace(format, columns=tuple(columns))


def trained_names(source: str, given: Sequence[str], format: TableFormat) -> dict[str, str]:
    """The trained name of each column that differs from it only in case, spaces or underscores."""
    present, trained = set(given), set(format.names)
    spare: dict[str, list[str]] = {}
    for name in given:
        if name not in trained:
            spare.setdefault(name_key(name), []).append(name)
    renames: dict[str, str] = {}
    for name in format.names:
        matches = [] if name in present else spare.get(name_key(name), [])
        if len(matches) > 1 or (matches and matches[0] in renames):
            raise TabwrightError(
                f"{source}: it is not clear whether {quoted(matches)} is the column {name!r}. "
                "Spell the names as they were in training."
            )
        renames |= dict.fromkeys(matches, name)
    return renames


def _absent_error(
    cells: Cells, absent: list[str], format: TableFormat, labels: Collection[str], remedies: Mapping[str, str]
) -> TabwrightError:
    near = get_close_matches(absent[0], sorted(set(cells.frame.columns) - set(format.names)), n=1)
    needer, remedy = "the model", remedies.get(absent[0], "Add what is lacking, or train again with --drop.")
    if set(absent) <= set(labels):
        needer, remedy = "a score", "Give labelled rows, or use predict for these."
    hint = f"If {near[0]!r} is {absent[0]!r}, rename it." if near else remedy
    noun = "the column" if len(absent) == 1 else "the columns"
    return TabwrightError(f"{cells.name} lacks {noun} {quoted(absent)}, which {needer} needs. {hint}")


def _read_column(values: pl.Series, column: ColumnFormat, context: ColumnContext) -> TypedColumn:
    if column.identifier:  # New rows may have keys of a new form, and these must come out as they went in.
        text = blanked(as_text(values), context.missing_words)
        whole = text.cast(pl.Int64, strict=False)
        if column.kind == "number" and whole.cast(pl.String).equals(text):
            return TypedColumn(whole, column)
        return TypedColumn(text, replace(column, kind="category"))
    if context.options.keep_sentinels:
        column = replace(column, sentinels=())
    typed = with_strays_read(convert(values, column, context), values)
    if column.offset_column and not column.time_zone and column.offset_column in context.cells.frame.columns:
        # The table has been read before, and holds its offsets apart.
        held = context.cells.frame[column.offset_column].cast(pl.Float64, strict=False)
        return replace(typed, offsets=held, findings=())
    return typed


def _compare(typed: TypedColumn, notes: Notes, sound: pl.Series, if_unreadable: str) -> None:
    """Note each way in which a column is unlike it was in training. Bad rows have their note already."""
    column, values = typed.format, typed.values
    name = column.name

    def report(kind: str, where: pl.Series, note: pl.Series | str, *parts: object) -> None:
        if len(rows := (where & sound).arg_true()):
            notes.add(rows, note if isinstance(note, str) else note.gather(rows))
            parts = tuple(Tally(len(rows), "row") if part is _ROWS else part for part in parts)
            notes.findings.append(Finding.of(kind, *parts, columns=(name,), serious=kind in _SERIOUS))

    missing = values.is_null()
    if typed.unreadable is not None:
        notes.add_unreadable(name, column.kind, typed.unreadable & sound, if_unreadable)
        missing &= ~typed.unreadable
    was_filled = column.low is not None or column.categories or not column.had_gaps
    # A few empty rows are no surprise in a column that had missing values.
    if missing.all() and was_filled and len(missing) >= (20 if column.had_gaps else 2):
        message = (
            f"{name!r} is empty in every row, unlike in training. Check the export that made this table."
        )
        report("empty_column", missing, f"{name}: the whole column is empty", message)
    elif not column.had_gaps:
        said = f"{name!r} is missing in ", _ROWS, ", and never was in training."
        report("new_gaps", missing, f"{name}: missing, which it never was in training", *said)

    distinct = values if typed.distinct is None else typed.distinct
    if column.categories and not distinct.is_in(column.categories).all():
        unseen = sound & ~values.is_in(column.categories).fill_null(True)
        if unseen.any():
            what = "was rare or unseen in training" if column.pooled else "training did not have"
            note = unseen_note(column, values)
            said = f"{name!r} has a category that {what} in ", _ROWS, ", such as "
            report("unseen_category", unseen, note, *said, *examples(values.filter(unseen)), ".")
    if not (usual := usual_range(column)):
        return
    numbers = (values.dt.date() if column.kind == "date" else values).cast(pl.Float64)
    numbers = without(numbers, numbers.is_in(column.sentinels)) if column.sentinels else numbers
    if column.unit == "%" and (bare := _may_be_fractions(numbers, notes.cells, column)).any():
        note = f"{name}: " + as_text(values) + " is read as " + as_text(values) + "%, not as a fraction of 1"
        message = f"{name!r} was in per cents in training, so 0.5 is read as 0.5%, and "
        remedy = " may hold a fraction of 1. For a half, give 50 or '50%'."
        report("per_cent", bare, note, message, _ROWS, remedy)
        return
    if factor := _scale_jump(numbers, column):
        direction = "larger" if factor > 1 else "smaller"
        change = f"about {max(factor, 1 / factor):,.0f} times {direction} than in training"
        message = f"{name!r} is {change}. Check its unit and its decimal mark."
        report("scale_jump", numbers.is_not_null(), f"{name}: the column is {change}", message)
        return
    if numbers.count() and not usual[0] <= min(own := ends(numbers)) <= max(own) <= usual[1]:
        far = ~numbers.is_between(*usual).fill_null(True)
        both = pl.Series([column.low, column.high])
        low, high = (
            both.cast(pl.Int32).cast(pl.Date) if column.kind == "date" else (f"{end:g}" for end in both)
        )
        # Each end is the value of a training row.
        outside, span = "is far outside the training range of ", Quote(f"{low} to {high}")
        note = f"{name}: " + as_text(values) + f" {outside}{span}"
        report("out_of_range", far, note, f"{name!r} {outside}", span, " in ", _ROWS, ".")


def unseen_note(column: ColumnFormat, value: Any) -> Any:
    """For one text, or a series of them."""
    if column.pooled:
        return f"{column.name}: '" + value + "' was rare or unseen in training"
    return f"{column.name}: unseen category '" + value + "'"


def usual_range(column: ColumnFormat) -> tuple[float, float] | None:
    """A number or a day outside it is far from those of training."""
    if column.low is None or column.high is None:
        return None
    margin = (column.high - column.low) or abs(column.high)
    return column.low - margin, column.high + margin


def largest_fraction(column: ColumnFormat) -> float:
    """Up to this size, a bare number would fit a column of per cents if it were a fraction of 1."""
    return max(abs(column.low or 0), abs(column.high or 0)) / 50 if column.unit == "%" else 0


def _may_be_fractions(numbers: pl.Series, cells: Cells, column: ColumnFormat) -> pl.Series:
    """A workbook shows 0.5 as 50%, and other programs pass on the 0.5. One larger number settles it."""
    is_bare = ~as_text(cells.frame[column.name].alias("")).str.contains("[%％]")
    bare = (is_bare & (numbers != 0)).fill_null(False)
    return bare & (numbers.filter(bare).abs() <= largest_fraction(column)).all()


def _scale_jump(numbers: pl.Series, column: ColumnFormat) -> float | None:
    """The factor by which a column's typical size has changed, if it has left the sizes of training."""
    sizes = np.abs(spread_sample(numbers, 5000).to_numpy())
    sizes = sizes[sizes > 0]
    if not column.magnitudes or not len(sizes):
        return None
    small, typical, large = column.magnitudes
    median = float(np.median(sizes))
    factor = median / typical
    if 1 / SCALE_JUMP < factor < SCALE_JUMP:
        return None
    # A few rows can be small or large by chance, so they must lie further out.
    slack = 1 if len(sizes) >= 20 else 10
    if len(sizes) < 3:
        assert column.low is not None and column.high is not None
        beyond = median > slack * max(abs(column.low), abs(column.high)) or median * slack < column.low
    else:
        beyond = median > large * slack or median < small / slack
    return factor if beyond else None
