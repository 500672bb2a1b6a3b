"""A join of two tables that are both shared out by their keys, so that no worker holds either whole."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.frames import only
from tabwright.core.operations import Across
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import Engine, Made, Partitions
from tabwright.engines.partitioned.table import ROW, PartitionedTable, by_bucket, in_order, with_positions

_BUCKET, _THEIRS = "\x1fbucket", "\x1ftheir "


def joined(
    table: LocalTable | PartitionedTable, other: PartitionedTable, operation: Across, context: Context
) -> Any:
    """The result is on the engine of `table`. Each bucket runs the very function that runs in memory."""
    matching, (name,) = operation.matching, operation.tables
    assert matching
    ours = _on(other.partitions.engine, table)
    count, own = len(ours.labels) + len(other.partitions.labels), list(ours.layout.schema)
    fresh = replace(context, findings=[])

    def left(frame: pl.DataFrame, start: int) -> Made:
        return with_positions(frame, start).with_columns(pl.Series(_BUCKET, matching.ours(frame) % count)), ()

    def right(frame: pl.DataFrame, _: int) -> Made:
        columns = [frame.get_column(each).alias(_THEIRS + each) for each in matching.reads]
        return pl.DataFrame([*columns, pl.Series(_BUCKET, matching.theirs(frame) % count)]), ()

    def join(frame: pl.DataFrame, _: int) -> Made:
        frame = pl.concat([frame, template], how="diagonal_relaxed")  # A bucket may lack either side.
        is_ours = frame[ROW].is_not_null()
        theirs = pl.DataFrame([frame.get_column(_THEIRS + each).alias(each) for each in matching.reads])
        here = replace(fresh, tables={name: theirs.filter(~is_ours)}, findings=[])
        return LocalTable(only(frame, [*own, ROW]).filter(is_ours)).run(operation, here).frame, here.findings

    sides = ours.map(left), other.materialized(right)
    both, template = (
        sides[0].followed_by(sides[1]),
        pl.DataFrame(schema={**sides[0].layout.schema, **sides[1].layout.schema}),
    )
    made = both.shuffle(lambda frame, _: by_bucket(frame, frame[_BUCKET].to_numpy()), join)
    context.findings.extend(made.findings)
    if isinstance(table, PartitionedTable):
        return PartitionedTable(in_order(made, max(ours.height // len(ours.labels), 1) + 1))
    frame = made.collect(lambda frame, _: frame)
    return LocalTable(frame[np.argsort(frame.drop_in_place(ROW).to_numpy())])


def _on(engine: Engine, table: LocalTable | PartitionedTable) -> Partitions:
    if isinstance(table, PartitionedTable) and type(table.partitions.engine) is type(engine):
        return table.materialized()
    frame = table.frame if isinstance(table, LocalTable) else table.materialized().collect(lambda f, _: f)
    size = max(engine.partition_cells // max(frame.width, 20), 1)
    starts = range(0, max(frame.height, 1), size)
    return engine.gather([partial(_as_made, frame.slice(start, size)) for start in starts])


def _as_made(frame: pl.DataFrame) -> Made:
    return frame, ()
