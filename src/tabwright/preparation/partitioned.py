"""Reading all the rows of a large table, to the types that a sample of it settled."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from tabwright.core import stats
from tabwright.core.expr import col
from tabwright.core.findings import Finding
from tabwright.core.schema import Schema
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import Made
from tabwright.engines.partitioned.source import PartitionedSource
from tabwright.engines.partitioned.table import PartitionedTable
from tabwright.io.cells import Cells
from tabwright.io.new_rows.table import read_like, without_checks
from tabwright.io.options import ReadOptions, read_options
from tabwright.io.table_format import TableFormat
from tabwright.options import DataOptions
from tabwright.preparation.assembly import Assembled
from tabwright.recipe.runner import Fitting

_MOST_KEPT_LEVELS = 200_000
_COUNTED_IN_FULL = ("unreadable", "bad_rows", "skipped_rows")


def read_all(
    source: PartitionedSource, sample: Assembled, options: DataOptions
) -> tuple[PartitionedTable, TableFormat, list[Finding]]:
    """The well-formed rows, their format, and what was noticed in the sample and in all the rows."""
    table = sound_rows(source, without_checks(sample.format), read_options(options.read))
    findings = [f for f in sample.reading.findings if f.kind not in ("identifier", *_COUNTED_IN_FULL)]
    return (
        table,
        described(sample.format, table, sample.start.schema),
        [*findings, *table.partitions.findings],
    )


def sound_rows(
    source: PartitionedSource, format: TableFormat, how: ReadOptions, *added: Callable[[Cells], pl.Series]
) -> PartitionedTable:
    """Each of `added` makes one more column."""

    def typed(cells: Cells) -> Made:
        present = [name for name in format.names if name in cells.frame]
        reading = read_like(cells, format, how, needed=present, bad_rows_are="not to be trained on")
        frame = reading.frame.with_columns(*reading.markers, *(make(cells) for make in added))
        frame = frame.filter(~reading.bad_rows)
        return LocalTable.of(frame).frame, [f for f in reading.findings if f.kind in _COUNTED_IN_FULL]

    return PartitionedTable(source.map(typed))


def described(format: TableFormat, table: PartitionedTable, schema: Schema) -> TableFormat:
    """With the missing values, ranges and levels of all the rows, for comparing new rows with."""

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
