"""The rows of the prepare job, when they are read in parts.

A sample settles the columns' types, and a sample of the training rows the plan. The steps learn from all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.errors import TabwrightError
from tabwright.core.expr import col, where
from tabwright.core.findings import Finding
from tabwright.core.frames import only, row_hashes
from tabwright.core.operations import Block, Compute
from tabwright.core.schema import Column, Schema, series
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import Made, Partitions
from tabwright.engines.partitioned.source import PartitionedSource, at_random, typing_rows
from tabwright.engines.partitioned.table import ROW, PartitionedTable, random_positions, with_positions
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.splits import HoldOut
from tabwright.io.cells import Cells
from tabwright.io.format import TableFormat
from tabwright.io.new_rows.table import read_like, unwatched
from tabwright.io.options import read_options
from tabwright.options import DataOptions, PrepareOptions
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.problem import (
    COPIES,
    Problem,
    as_dataset,
    frame_problem,
    unlabelled_problem,
    usable_rows,
)
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.runner import Fitting
from tabwright.steps.refusals import is_reserved

_MOST_KEPT_LEVELS = 200_000
_COUNTED_IN_FULL = ("unreadable", "bad_rows", "skipped_rows")
Side = Callable[[pl.DataFrame], np.ndarray]


@dataclass(frozen=True)
class PartitionedSplit:
    assembled: Assembled
    sample: Dataset
    """Of the training rows."""
    training: PartitionedTable
    test: PartitionedTable
    findings: list[Finding]


def split_in_parts(source: PartitionedSource, options: PrepareOptions) -> PartitionedSplit:
    split, most = HoldOut(share=options.test_share) if options.test_share else None, typing_rows(source)
    cells = source.sample(at_random(most / max(source.rows, 1), options.seed), options.target).cells
    probe = (unlabelled_problem if options.target is None else frame_problem)(cells, options)
    assembled, fitting, findings = _assembled_in_full(source, probe.assembled, options)
    schema, name = assembled.fitting.schema, assembled.reading.name
    target = fitting.target() if options.target is not None else None

    # Where the probe has the same rows in the same order, the split is the one made in memory.
    if source.rows <= most and (assembled.assembly.keeps_rows or len(fitting.table.parts.labels) == 1):
        training, held_out = (
            split.folds_of(probe.data, options.seed)[0] if split else (np.arange(len(probe.data)), [])
        )
        usable = _usable(fitting.table, schema, name, lambda frame: np.ones(frame.height, dtype=bool))
        sample, table = probe.data.take(training), PartitionedTable(usable)
        if COPIES.name in sample.schema:
            units = probe.data.units
            table = table.then(
                Block([ROW], [COPIES], (), lambda frame: pl.DataFrame([units[frame[ROW].to_numpy()]]))
            )
        sides = [table.settled(_rows_in(np.asarray(rows, dtype=np.intp))) for rows in (training, held_out)]
        return PartitionedSplit(
            assembled, sample, PartitionedTable(sides[0]), PartitionedTable(sides[1]), probe.findings
        )

    trained_on, tested_on = _sides(fitting.table, probe, options.test_share, options.seed)
    parts = _usable(fitting.table, schema, name, trained_on)
    if not parts.height:
        raise TabwrightError(f"There are too few different times or groups in {name} to hold any out.")
    table, test = PartitionedTable(parts), PartitionedTable(_usable(fitting.table, schema, name, tested_on))
    sample = as_dataset(table.rows_at(random_positions(table.height, most)), schema, target, assembled, [])
    if COPIES.name in sample.schema:
        compared = _compared(probe)
        table = table.then(
            Block(compared, [COPIES], (), lambda frame: pl.DataFrame([row_hashes(frame, compared) >> 11]))
        )
    message = (
        f"The columns' types and the choice of steps come from about {most:,} of the "
        f"{fitting.table.height:,} rows, at random, and so do the counts in notes on them. "
        "The steps learned from all the training rows."
    )
    return PartitionedSplit(
        assembled, sample, table, test, [Finding("sampled", message), *findings, *parts.findings]
    )


def _rows_in(positions: np.ndarray) -> Callable[[pl.DataFrame, int], Made]:
    return lambda frame, start: (frame.filter(np.isin(np.arange(start, start + frame.height), positions)), ())


def _assembled_in_full(
    source: PartitionedSource, probe: Assembled, options: DataOptions
) -> tuple[Assembled, Fitting[PartitionedTable], list[Finding]]:
    format, how = unwatched(probe.format), read_options(options.read)

    def typed(cells: Cells) -> Made:
        present = [name for name in format.names if name in cells.frame]
        reading = read_like(cells, format, how, needed=present, bad_rows_are="not to be trained on")
        frame = reading.frame.with_columns(reading.markers).filter(~reading.bad_rows)
        return LocalTable.of(frame).frame, [f for f in reading.findings if f.kind in _COUNTED_IN_FULL]

    parts, inputs = source.map(typed), probe.assembly.inputs
    roles = {c.name: c.role for c in probe.fitting.schema if is_reserved(c)}
    start = Fitting(
        PartitionedTable(parts), inputs, task=options.task, seed=options.seed, tables=probe.fitting.tables
    )
    end = start.with_roles(roles).through(probe.recipe.steps[: probe.steps_done] if probe.recipe else ())
    assembly = FittedRecipe.of(inputs, end, probe.recipe)
    assembly = replace(assembly, format=_described(probe.format, start.table, inputs))
    own_sources = Schema(tuple(replace(column, sources=(column.name,)) for column in end.schema))
    findings = [f for f in probe.reading.findings if f.kind not in ("identifier", *_COUNTED_IN_FULL)]
    findings += parts.findings
    assembled = replace(probe, assembly=assembly, fitting=replace(probe.fitting, schema=own_sources))
    return assembled, end, [*findings, *assembly.findings]


def _described(format: TableFormat, table: PartitionedTable, schema: Schema) -> TableFormat:
    """With the gaps, ranges and levels of all the rows, since new rows will be compared with these."""

    def describe(name: str) -> stats.Learning[dict[str, object]]:
        x, column = col(schema[name]), known[name]
        if column.identifier or (column.low is None and not column.categories):
            return {}
        if column.categories:
            count, levels = yield stats.count(x), stats.counts(x, _MOST_KEPT_LEVELS)
            return {"had_gaps": count < table.height, "categories": tuple(levels or ())}
        number = (x.as_number() / 86_400).math("floor") if x.type == "date" else x
        count, low, high = yield stats.count(x), stats.minimum(number), stats.maximum(number)
        return {
            "had_gaps": column.had_gaps or (count < table.height and not column.sentinels),
            "low": low,
            "high": high,
        }

    known = {column.name: column for column in format.columns}
    changes = Fitting(table, schema).learn(stats.together([describe(name) for name in known]))
    columns = (replace(column, **own) for column, own in zip(format.columns, changes, strict=True))  # type: ignore[arg-type]
    return replace(format, columns=tuple(columns))


def _usable(table: PartitionedTable, schema: Schema, name: str, side: Side) -> Partitions:
    def work(frame: pl.DataFrame, start: int) -> Made:
        findings: list[Finding] = []
        frame = usable_rows(with_positions(frame, start), schema, name, {}, findings)[0]
        return only(frame.filter(side(frame)), schema.names), findings

    return table.settled(work)


def _compared(probe: Problem) -> list[str]:
    return [column.name for column in probe.data.schema if column.role in ("feature", "time")]


def _sides(table: PartitionedTable, probe: Problem, share: float, seed: int) -> tuple[Side, Side]:
    """Which rows are for training and which for the test: by time, by group, and keeping copies together."""
    schema, gap = probe.assembled.fitting.schema, probe.assembled.gap
    time, group, target = (schema.with_role(role) for role in ("time", "group", "target"))
    keys = _unit_keys(probe, group)

    def drawn(frame: pl.DataFrame) -> np.ndarray:
        hashes = row_hashes(frame, keys, seed)
        if group:  # A missing group binds no rows.
            hashes = np.where(series(frame, group.name).is_null(), row_hashes(frame, [ROW], seed), hashes)
        return hashes / 2.0**64 < share

    if time is None or not share:
        return lambda frame: ~drawn(frame), drawn
    moment = col(time).as_number()
    labelled = where(col(target).is_missing(), None, moment) if target else moment
    (first,) = table.values_at(
        labelled, lambda rows: np.minimum((rows * (1 - share)).round(), rows - 1)[:, None]
    )

    def earlier(frame: pl.DataFrame) -> np.ndarray:
        times = LocalTable(frame).values(moment).to_numpy()
        return (times + gap <= first) & (times < first) & (~drawn(frame) if group else True)

    def later(frame: pl.DataFrame) -> np.ndarray:
        return (LocalTable(frame).values(moment).to_numpy() >= first) & (drawn(frame) if group else True)

    return earlier, later


def _unit_keys(probe: Problem, group: Column | None) -> Sequence[str]:
    """Equal rows go to one side, unless there are so few values that rows are often equal by chance."""
    if group:
        return [group.name]
    if not (compared := _compared(probe)):
        return [ROW]
    patterns, units = (
        len(np.unique(each)) for each in (row_hashes(probe.data.frame, compared), probe.data.units)
    )
    return compared if patterns >= 0.99 * units else [ROW]


def with_columns_of(table: PartitionedTable, schema: Schema) -> PartitionedTable:
    return table.then(
        Compute(drop=[name for name in (*table.parts.layout.schema, COPIES.name) if name not in schema])
    )
