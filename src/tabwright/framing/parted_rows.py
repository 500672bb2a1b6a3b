"""The apply and predict jobs for new rows that are read in parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import polars as pl

from tabwright.core.findings import Finding, warn_of
from tabwright.engines.local import LocalTable
from tabwright.engines.parted import PartedTable, random_positions
from tabwright.engines.parts import Made, Parts
from tabwright.framing.intake import Intake, NewRows, as_fitted
from tabwright.framing.parted_source import PartedSource, at_random, of_spark_frame
from tabwright.profiling.drift import DriftWatch
from tabwright.recipe.fitted import FittedRecipe
from tabwright.tables import Reading, ReadOptions, TableFormat, read_like, read_table
from tabwright.tables.cells import Cells
from tabwright.tables.format import ColumnFormat

_NOTES = "\x1fnotes"
_CELLS_WATCHED_FOR_DRIFT = 500_000


class Predictor(Protocol):
    @property
    def intake(self) -> Intake: ...

    @property
    def inputs(self) -> Sequence[str]: ...

    def predictions(self, rows: NewRows) -> pl.DataFrame: ...

    def drift_watch(self) -> DriftWatch: ...


@dataclass(frozen=True)
class PartedRows:
    parts: Parts
    findings: list[Finding]


def predict_in_parts(
    model: Predictor, source: PartedSource, options: ReadOptions, tables: Mapping[str, Any] | None = None
) -> PartedRows:
    intake, name = model.intake, source.model.name
    needed = intake.sources(model.inputs)
    table, leaving, findings = _assembled(
        intake.assembly.for_outputs(model.inputs),
        source,
        lambda cells: read_like(cells, intake.format, options, needed=needed),
        tables,
        with_notes=intake.assembly.keeps_rows,
    )
    watched = table.rows_at(
        random_positions(table.height, max(_CELLS_WATCHED_FOR_DRIFT // table.parts.width, 5000))
    )

    def predict(frame: pl.DataFrame, _: int) -> Made:
        notes = frame.get_column(_NOTES, default=pl.Series(dtype=pl.String).clear(frame.height))
        return model.predictions(NewRows(leaving(frame), name, notes, pl.Series(), [])), ()

    return PartedRows(table.settled(predict), [*findings, *model.drift_watch().see(watched).findings()])


def predict_on_spark(
    model: Predictor, frame: Any, options: ReadOptions, tables: Mapping[str, Any] | None
) -> Any:
    rows = predict_in_parts(model, of_spark_frame(frame), options, tables)
    warn_of(rows.findings)
    return rows.parts.to_frame()


def apply_in_parts(
    recipe: FittedRecipe, source: PartedSource, options: ReadOptions, tables: Mapping[str, Any] | None = None
) -> PartedRows:
    format = recipe.format or _format_of(recipe, source, options)
    features = [column.name for column in recipe.outputs.features]
    needed = Intake(format, recipe).sources(features) if recipe.format else recipe.needed
    table, leaving, findings = _assembled(
        recipe,
        source,
        lambda cells: read_like(cells, format, options, needed=needed),
        tables,
        with_notes=False,
    )
    return PartedRows(table.settled(lambda frame, _: (leaving(frame), ())), findings)


def _format_of(recipe: FittedRecipe, source: PartedSource, options: ReadOptions) -> TableFormat:
    """A recipe that was fitted on a frame knows no file, so a sample of this one shows how it is written."""
    if not source.rows:
        return TableFormat(tuple(ColumnFormat(name, recipe.inputs[name].kind) for name in recipe.needed))
    cells = source.sample(at_random(typing_rows(source) / source.rows, 0)).cells
    return unwatched(read_table(cells, as_fitted(recipe, options)).format)


def typing_rows(source: PartedSource) -> int:
    """How many rows show the columns' types, and what the automatic plan needs to know."""
    return max(3_000_000 // max(source.model.frame.width, 15), 5000)


def unwatched(format: TableFormat) -> TableFormat:
    """The types alone: a sample's levels, ranges and gaps are nothing to compare the other rows with."""
    columns = (replace(c, categories=(), low=None, high=None, had_gaps=True) for c in format.columns)
    return replace(format, columns=tuple(columns))


def _assembled(
    recipe: FittedRecipe,
    source: PartedSource,
    read: Callable[[Cells], Reading],
    tables: Mapping[str, Any] | None,
    with_notes: bool,
) -> tuple[PartedTable, Callable[[pl.DataFrame], pl.DataFrame], list[Finding]]:
    """The rows after the recipe, a function that puts their columns in order, and what was noticed."""
    others, opened = recipe.open_tables(tables)

    def enter(cells: Cells) -> Made:
        reading = read(cells)
        frame = recipe.entering(reading.frame.with_columns(reading.markers))
        return LocalTable.of(
            frame.with_columns(reading.notes.alias(_NOTES)) if with_notes else frame
        ).frame, reading.findings

    model = read(
        replace(source.model, frame=source.model.frame.clear(), positions=None, files=None, bad_rows={})
    )
    present = [*model.frame.columns, *model.markers.columns]
    leaving = recipe.leaving(present)
    parts = source.map(enter)
    table, noticed = recipe.run(PartedTable(parts), others)
    return table, leaving, list(dict.fromkeys([*source.model.findings, *parts.findings, *opened, *noticed]))
