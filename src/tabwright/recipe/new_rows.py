"""The one way in for new rows: read as in training, then prepared by a fitted recipe, on any engine."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.operations import Across
from tabwright.engines.choose import is_spark_frame, spark_engine
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import Made, Partitions, View
from tabwright.engines.partitioned.source import PartitionedSource, at_random, of_parts, typing_rows
from tabwright.engines.partitioned.table import PartitionedTable, random_positions
from tabwright.io.cells import Cells
from tabwright.io.format import ColumnFormat, TableFormat
from tabwright.io.new_rows.conventions import ABOUT_CONVENTIONS, Conventions, telling_rows
from tabwright.io.new_rows.passthrough import as_written, column_named
from tabwright.io.new_rows.table import load_like, read_like, unwatched
from tabwright.io.options import ReadOptions
from tabwright.io.read.load import load
from tabwright.io.read.table import DEFAULTS, read_table
from tabwright.io.values.missing import without
from tabwright.recipe.history import History

if TYPE_CHECKING:
    from tabwright.recipe.fitted import FittedRecipe

# Columns that travel beside the rows, under names that no step can choose.
_NOTES, _BAD, _KEPT = "\x1fnotes", "\x1fbad", "\x1fkept "
_UNSETTLED = Finding("unsettled", "This part cannot be read without the evidence of the others.")
_CELLS_SAMPLED = 500_000


@dataclass(frozen=True)
class NewRows:
    """Prepared rows in memory: all of them, or one part."""

    frame: pl.DataFrame
    name: str
    notes: pl.Series
    bad_rows: pl.Series
    findings: list[Finding]
    kept: Mapping[str, pl.Series]
    """The columns that were asked for as the source holds them."""
    lacks_history: pl.Series
    start: int = 0
    """The position of the first row in the whole table."""


@dataclass(frozen=True)
class Incoming:
    """Prepared rows, on the engine that holds them. Each result is a frame, or `Partitions`."""

    table: LocalTable | PartitionedTable
    name: str
    findings: list[Finding]
    leaving: Callable[[pl.DataFrame], pl.DataFrame]
    history: History

    def prepared(self) -> Any:
        """The recipe's outputs alone."""
        leaving = self.leaving
        return self._mapped(lambda frame, _: leaving(_own_columns(frame)))

    def each(self, work: Callable[[NewRows], pl.DataFrame]) -> Any:
        """The result of row-wise work."""
        opened = partial(_opened, self.name, self.leaving, self.history)
        return self._mapped(lambda frame, start: work(opened(frame, start)))

    def whole(self) -> NewRows:
        assert isinstance(self.table, LocalTable)
        return replace(
            _opened(self.name, self.leaving, self.history, self.table.frame, 0), findings=self.findings
        )

    def _mapped(self, work: View) -> Any:
        if isinstance(self.table, LocalTable):
            return work(self.table.frame, 0)
        return self.table.settled(lambda frame, start: (work(frame, start), ()))

    def count(self, chosen: Callable[[NewRows], pl.Series]) -> int:
        return self.each(lambda rows: chosen(rows).arg_true().to_frame("row")).height

    def sample(self) -> pl.DataFrame:
        if isinstance(self.table, LocalTable):
            return self.table.frame
        most = max(_CELLS_SAMPLED // self.table.parts.width, 5000)
        return self.table.rows_at(random_positions(self.table.height, most))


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
) -> Incoming:
    """`source` is anything that `tw.read` takes, a Spark frame, `Partitions` or a `PartitionedSource`.

    With `outputs`, only the inputs behind those are needed. `keys`, where the source has them, and `keep`
    come along as they are written. `history` says what becomes of rows that lack the earlier rows that a
    step reads.
    """
    target = recipe.outputs.with_role("target")
    labels = recipe.inputs_behind([target.name]) if target and target.name in (outputs or ()) else []
    recipe = recipe if outputs is None else recipe.for_outputs(outputs)
    others, opened = recipe.open_tables(tables)
    from_spark = is_spark_frame(source)
    source = spark_engine(source).take_in(source) if from_spark else source
    format, needed = recipe.format, recipe.needed
    if format is None and isinstance(source, Partitions | pl.DataFrame):
        # The recipe learned from a frame's values as they were, so it takes these as they are.
        source = (
            of_parts(source, plain=False) if isinstance(source, Partitions) else Cells("the table", source)
        )
    else:
        source = of_parts(source) if isinstance(source, Partitions) else source
        if not isinstance(source, PartitionedSource):
            source = load(source, options) if format is None else load_like(source, format, options, needed)
        format = _expecting_gaps(format or _own_format(recipe, source, options), recipe, labels)
    reader = _Reader(recipe, format, options, labels, keys, keep, from_spark)

    table: Any
    if isinstance(source, Cells):
        frame, findings = reader.read(source)
        name, table = source.name, LocalTable.of(frame)
        present = reader.present(source, frame.columns)
    else:
        parts, findings = reader.read_parts(source)
        name, table = source.model.name, PartitionedTable(parts)
        present = reader.present(source.model, list(parts.layout.schema))
    leaving, earlier = recipe.leaving(present), History.of(recipe) if history else History()
    table, noticed = recipe.run(table, others, earlier.checked)
    if history == "required":
        noticed += earlier.require(table, name)
    return Incoming(table, name, list(dict.fromkeys([*findings, *opened, *noticed])), leaving, earlier)


def _own_columns(frame: pl.DataFrame) -> pl.DataFrame:
    own = [name for name in frame.columns if not name.startswith("\x1f")]
    return frame if len(own) == frame.width else only(frame, own)


def _opened(
    name: str,
    leaving: Callable[[pl.DataFrame], pl.DataFrame],
    history: History,
    frame: pl.DataFrame,
    start: int,
) -> NewRows:
    nothing = pl.Series(dtype=pl.String).clear(frame.height)
    notes, lacking = history.noted(frame, frame.get_column(_NOTES, default=nothing))
    bad = frame.get_column(_BAD, default=nothing.is_not_null())
    kept = {v.name.removeprefix(_KEPT): v for v in frame.iter_columns() if v.name.startswith(_KEPT)}
    return NewRows(leaving(_own_columns(frame)), name, notes, bad, [], kept, lacking, start)


@dataclass(frozen=True)
class _Reader:
    """From cells to the columns that the recipe was fitted on. Each part of a large table gets the same."""

    recipe: "FittedRecipe"
    format: TableFormat | None
    options: ReadOptions
    labels: Collection[str] = ()
    keys: Sequence[str] = ()
    keep: Sequence[str] = ()
    from_spark: bool = False
    chosen: Conventions | None = None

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
            remedies=History.remedies(recipe),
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

    def read_parts(self, source: PartitionedSource) -> tuple[Partitions, list[Finding]]:
        """If any part's dates or numbers are written otherwise than in training, all parts have their say."""
        findings: list[Finding] = []
        parts = source.map(self._read_if_usual)
        if self.format is None or _UNSETTLED not in parts.findings:
            return parts, [*source.model.findings, *parts.findings]
        format, options, chosen = self.format, self.options, Conventions()
        some = at_random(typing_rows(source) / max(source.rows, 1) / 10, 0)
        if source.rows:
            sample = source.sample(lambda c: telling_rows(load_like(c, format, options), format) | some(c))
            findings = replace(self, chosen=chosen).read(sample.cells)[1]
        parts = source.map(replace(self, options=chosen.imposed_on(options))._read_part)
        about = [finding for finding in findings if finding.kind in ABOUT_CONVENTIONS]
        return parts, [*source.model.findings, *about, *parts.findings]

    def _read_part(self, cells: Cells) -> Made:
        frame, findings = self.read(cells)
        return LocalTable.of(frame).frame, findings

    def _read_if_usual(self, cells: Cells) -> Made:
        chosen = Conventions()
        try:
            made = replace(self, chosen=chosen)._read_part(cells)
        except TabwrightError:
            if not chosen.unlike_training:
                raise
        return (pl.DataFrame(), [_UNSETTLED]) if chosen.unlike_training else made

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


def _expecting_gaps(format: TableFormat, recipe: "FittedRecipe", labels: Collection[str]) -> TableFormat:
    """A target that a lag reads is empty in the rows to predict, as a matter of course."""
    target = next(filter(None, (stage.before.with_role("target") for stage in recipe.stages)), None)
    if target is None or target.name in labels:
        return format
    columns = (replace(c, had_gaps=True) if c.name == target.name else c for c in format.columns)
    return replace(format, columns=tuple(columns))


def _own_format(
    recipe: "FittedRecipe", source: Cells | PartitionedSource, options: ReadOptions
) -> TableFormat:
    """A recipe that was fitted on a frame knows its columns' kinds. This file shows how they are written."""
    inputs = [recipe.inputs[name] for name in recipe.needed]
    if isinstance(source, PartitionedSource):
        if not source.rows:
            return TableFormat(tuple(ColumnFormat(column.name, column.kind) for column in inputs))
        source = source.sample(at_random(typing_rows(source) / source.rows, 0)).cells
    kinds = {column.name: column.kind for column in inputs if column.kind != "other"}
    options = replace(options, types={**kinds, **options.types}, keep_sentinels=True)
    format = unwatched(read_table(source, options).format)
    plain = {column.name for column in inputs if not column.time_zone}
    columns = (
        replace(c, utc_offset=None, offset_column=None, time_zone=None)
        if c.name in plain and c.offset_column and c.offset_column not in recipe.inputs
        else c
        for c in format.columns
    )
    return replace(format, columns=tuple(columns))
