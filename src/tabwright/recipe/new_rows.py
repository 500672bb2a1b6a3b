"""The one way in for new rows: read as in training, then prepared by a fitted recipe, on any engine."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.operations import Across
from tabwright.engines.choose import is_spark_frame
from tabwright.engines.local.table import LocalTable
from tabwright.engines.table import Partitioned, View
from tabwright.io.cells import Cells, as_written, column_named
from tabwright.io.new_rows.conventions import Conventions
from tabwright.io.new_rows.table import load_like, read_like, without_checks
from tabwright.io.options import DEFAULTS, ReadOptions
from tabwright.io.read.load import load
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.values.missing import without
from tabwright.options import NewRowOptions
from tabwright.recipe.history import HistoryCheck, history_remedies
from tabwright.recipe.table_coverage import coverage_findings

if TYPE_CHECKING:
    from tabwright.engines.partitioned.table import PartitionedTable
    from tabwright.recipe.fitted import FittedRecipe

# Columns that travel beside the rows, under names that no step can choose.
_NOTES, _BAD, _KEPT = "\x1fnotes", "\x1fbad", "\x1fkept "
_CELLS_SAMPLED = 500_000


@dataclass(frozen=True)
class NewRows:
    """Prepared rows, on the engine that holds them.

    `frame` and the series are for rows in memory. `each` and `count` reach them a partition at a time.
    """

    table: "LocalTable | PartitionedTable"
    name: str
    findings: list[Finding]
    leaving: Callable[[pl.DataFrame], pl.DataFrame]
    history: HistoryCheck
    start: int = 0
    """The position of the first row in the whole table."""

    def prepared(self) -> Any:
        """The recipe's outputs alone, as a frame or as `Partitions`."""
        return self.table.viewed(self._as_view(lambda rows: rows.frame))

    def each(self, work: Callable[["NewRows"], pl.DataFrame]) -> Any:
        """The result of row-wise work, as a frame or as `Partitions`."""
        return self.table.map_partitions(self._as_view(work))

    def _as_view(self, work: Callable[["NewRows"], pl.DataFrame]) -> View:
        # Spark sends the function to its executors, so it must not hold the whole table.
        empty = replace(self, table=LocalTable(pl.DataFrame()), findings=[])
        return lambda frame, start: work(replace(empty, table=LocalTable(frame), start=start))

    def count(self, chosen: Callable[["NewRows"], pl.Series]) -> int:
        return self.each(lambda rows: chosen(rows).arg_true().to_frame("row")).height

    def sample(self) -> pl.DataFrame:
        if isinstance(self.table, LocalTable):
            return self.table.frame
        return self.table.sample(max(_CELLS_SAMPLED // self.table.partitions.width, 5000))

    @cached_property
    def frame(self) -> pl.DataFrame:
        own = [name for name in self._all.columns if not name.startswith("\x1f")]
        return self.leaving(self._all if len(own) == self._all.width else only(self._all, own))

    @property
    def notes(self) -> pl.Series:
        nothing = pl.Series(dtype=pl.String).clear(self._all.height)
        return self.history.noted(self._all, self._all.get_column(_NOTES, default=nothing))

    @property
    def lacks_history(self) -> pl.Series:
        return self.history.lacking(self._all)

    @property
    def bad_rows(self) -> pl.Series:
        return self._all.get_column(_BAD, default=pl.repeat(False, self._all.height, eager=True))

    @property
    def kept(self) -> dict[str, pl.Series]:
        """The columns that were asked for, as the source holds them."""
        return {v.name.removeprefix(_KEPT): v for v in self._all.iter_columns() if v.name.startswith(_KEPT)}

    @property
    def _all(self) -> pl.DataFrame:
        assert isinstance(self.table, LocalTable)
        return self.table.frame


def take_in(
    recipe: "FittedRecipe",
    source: Any,
    options: ReadOptions = DEFAULTS,
    tables: Mapping[str, Any] | None = None,
    *,
    outputs: Collection[str] | None = None,
    keys: Sequence[str] = (),
    keep: Sequence[str] = (),
    history: Literal["required", "noted"] | None = None,
) -> NewRows:
    """`source` is anything that `tw.read` takes, a Spark frame, `Partitions` or a `PartitionedSource`.

    With `outputs`, only the inputs behind those are needed. `keys`, where the source has them, and `keep`
    come along as they are written. `history` says what becomes of rows that lack the earlier rows that a
    step reads.
    """
    target = recipe.outputs.with_role("target")
    labels = recipe.inputs_behind([target.name]) if target and target.name in (outputs or ()) else []
    roles, recipe = recipe.inputs, recipe if outputs is None else recipe.for_outputs(outputs)
    others, opened = recipe.open_tables(tables, options if isinstance(options, NewRowOptions) else None)
    if isinstance(options, NewRowOptions):  # Workers are sent the reader, which needs no other table.
        options = replace(options, tables=None, related=None)
    reader = RowReader(recipe, options, labels, keys, keep, from_spark=is_spark_frame(source))
    table: Any
    if reader.from_spark or isinstance(source, Partitioned):
        from tabwright.recipe.partitioned_rows import read_partitioned

        table, name, present, findings = read_partitioned(reader, source)
    else:
        table, name, present, findings = reader.read_whole(source)
    leaving, check = recipe.leaving(present), HistoryCheck.of(recipe) if history else HistoryCheck()
    opened += coverage_findings(recipe.origins, others, table, roles.without({*roles.names} - {*present}))
    table, noticed = recipe.run(table, others, check.added_to)
    if history == "required":
        noticed += check.require(table, name)
    return NewRows(table, name, list(dict.fromkeys([*findings, *opened, *noticed])), leaving, check)


@dataclass(frozen=True)
class RowReader:
    """From cells to the columns that the recipe was fitted on. All partitions are read alike."""

    recipe: "FittedRecipe"
    options: ReadOptions
    labels: Collection[str] = ()
    keys: Sequence[str] = ()
    keep: Sequence[str] = ()
    from_spark: bool = False
    format: TableFormat | None = None
    """None takes the values as they are, as a recipe that was fitted on a frame does for a frame."""
    chosen: Conventions | None = None

    def with_format(self, sample: Cells | None) -> "RowReader":
        """The format of training, or else the one that the sample shows."""
        format = self.recipe.format or _own_format(self.recipe, sample, self.options)
        target = next(filter(None, (stage.before.with_role("target") for stage in self.recipe.stages)), None)
        if target is not None and target.name not in self.labels:
            # A target that a lag reads is empty in the rows to predict, as a matter of course.
            columns = (replace(c, had_gaps=True) if c.name == target.name else c for c in format.columns)
            format = replace(format, columns=tuple(columns))
        return replace(self, format=format)

    def read_whole(self, source: Any) -> tuple[LocalTable, str, list[str], list[Finding]]:
        """The rows, the source's name, the columns that it gave, and what was noticed."""
        format, options = self.recipe.format, self.options
        if format is None and isinstance(source, pl.DataFrame):
            cells, reader = Cells("the table", source), self
        else:
            cells = (
                load_like(source, format, options, self.recipe.needed) if format else load(source, options)
            )
            reader = self.with_format(cells)
        frame, findings = reader.read(cells)
        return LocalTable.of(frame), cells.name, reader.present(cells, frame.columns), findings

    def read(self, cells: Cells) -> tuple[pl.DataFrame, list[Finding]]:
        recipe = self.recipe
        if self.format is None:
            return recipe.entering(cells.frame), []
        cells = load_like(cells, self.format, self.options)
        reading = read_like(
            self._with_plain_clocks(cells) if self.from_spark else cells,
            self.format,
            self.options,
            needed=recipe.needed if recipe.format else [c.name for c in self.format.columns],
            labels=self.labels,
            remedies=history_remedies(recipe),
            bad_rows_are="whose results are unreliable" if recipe.keeps_rows else "left out as in training",
            chosen=self.chosen,
        )
        frame, bad = recipe.entering(reading.frame.with_columns(reading.markers)), reading.bad_rows
        if not recipe.keeps_rows:
            return frame.filter(~bad), list(reading.findings)
        identifiers = {column.name for column in self.format.columns if column.identifier}
        names = [n for n in self.keys if n in cells.frame] + [column_named(n, cells) for n in self.keep]
        beside = [reading.notes.alias(_NOTES), bad.alias(_BAD)] + [
            (reading.frame[n] if n in identifiers else as_written(n, cells, self.format)).alias(_KEPT + n)
            for n in dict.fromkeys(names)
        ]
        if bad.any():  # As in training, a shifted cell must not reach other rows.
            beside += [without(frame[name].alias(""), bad).alias(name) for name in self._read_by_other_rows()]
        return frame.with_columns(beside), list(reading.findings)

    def present(self, cells: Cells, entered: Sequence[str]) -> list[str]:
        """The columns that the source gave, and not those that were added empty for a step to read."""
        if self.format is None:
            return cells.frame.columns
        given = load_like(cells, self.format, self.options).frame.columns
        extras = [name for column in self.format.only(given).columns for name in column.extras]
        return [name for name in dict.fromkeys([*given, *extras]) if name in entered]

    def _read_by_other_rows(self) -> list[str]:
        read = {
            name
            for stage, operation in self.recipe.plan()
            if isinstance(operation, Across) and operation.together not in ((), [])
            for name in stage.before.sources_of(operation.reads)
        }
        return [name for name in self.recipe.inputs.names if name in read]

    def _with_plain_clocks(self, cells: Cells) -> Cells:
        """Spark gives any time the session's zone, even one that never had a zone."""
        assert self.format
        written = cells.columns()
        plain = [
            written[column.name].dt.replace_time_zone(None).alias(column.name)
            for column in self.format.columns
            if column.utc_offset is None and getattr(cells.frame.schema.get(column.name), "time_zone", None)
        ]
        return replace(cells, frame=cells.frame.with_columns(plain))


def _own_format(recipe: "FittedRecipe", source: Cells | None, options: ReadOptions) -> TableFormat:
    """A recipe that was fitted on a frame knows its columns' kinds. This file shows how they are written."""
    from tabwright.io.read.table import read_table

    inputs = [recipe.inputs[name] for name in recipe.needed]
    if source is None:
        return TableFormat(tuple(ColumnFormat(column.name, column.kind) for column in inputs))
    kinds = {column.name: column.kind for column in inputs if column.kind != "other"}
    options = replace(options, types={**kinds, **options.types}, keep_sentinels=True)
    format = without_checks(read_table(source, options).format)
    plain = {column.name for column in inputs if not column.time_zone}
    columns = (
        replace(c, utc_offset=None, offset_column=None, time_zone=None)
        if c.name in plain and c.offset_column and c.offset_column not in recipe.inputs
        else c
        for c in format.columns
    )
    return replace(format, columns=tuple(columns))
