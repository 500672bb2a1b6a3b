"""Other tables that stay in partitions, streamed or on Spark, and running a join on one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.frames import only
from tabwright.core.operations import Across, Matching, Operation
from tabwright.engines.local.table import LocalTable
from tabwright.engines.table import Rows

if TYPE_CHECKING:
    from tabwright.engines.partitioned.table import PartitionedTable

SAMPLED_ROWS = 200_000


class OpenTables(dict[str, pl.DataFrame]):
    """The other tables by name. For a large one this is a sample, which shows its columns to the steps."""

    def __init__(self, tables: Mapping[str, pl.DataFrame]) -> None:
        super().__init__(tables)
        self.large: dict[str, PartitionedTable] = dict(tables.large) if isinstance(tables, OpenTables) else {}
        self.hashes: dict[object, Any] | None = tables.hashes if isinstance(tables, OpenTables) else None
        """Where the tables serve many calls of a few rows: each join's hashes of its other table's keys."""

    def matching_rows(self, name: str, matching: Matching, rows: pl.DataFrame) -> pl.DataFrame:
        """The part of a table that a join of these rows can match."""
        assert self.hashes is not None
        if matching.theirs not in self.hashes:
            self.hashes[matching.theirs] = np.asarray(matching.theirs(self[name]))
        places = np.flatnonzero(np.isin(self.hashes[matching.theirs], matching.ours(rows)))
        return only(self[name], matching.reads)[places]

    def add(self, name: str, table: "LocalTable | PartitionedTable") -> None:
        if isinstance(table, LocalTable):
            self[name] = table.frame
        else:
            self[name], self.large[name] = table.sample(SAMPLED_ROWS), table

    def rows_of(self, name: str) -> "LocalTable | PartitionedTable":
        return self.large.get(name) or LocalTable(self[name])


def run_operation(table: Rows, operation: Operation, context: Context) -> Rows:
    """As `table.run`, whatever the size of the other tables that the operation reads."""
    tables = OpenTables(context.tables)
    names = operation.tables if isinstance(operation, Across) else ()
    large = [name for name in names if name in tables.large]
    # Workers are sent the context, so it holds no table that they do not read.
    small = {name: tables[name] for name in names or tables if name in tables and name not in tables.large}
    matching = operation.matching if isinstance(operation, Across) else None
    if matching and tables.hashes is not None and isinstance(table, LocalTable) and not large:
        small = {name: tables.matching_rows(name, matching, table.frame) for name in names}
    context = replace(context, tables=small) if names or tables.large else context
    if not large:
        return table.run(operation, context)
    from tabwright.engines.partitioned.joins import joined

    if not isinstance(operation, Across) or operation.matching is None:
        raise TabwrightError(
            f"This step needs all of the table {large[0]!r} in memory, where only joins do not. "
            "Pass --engine local."
        )
    rows: Any = table
    return joined(rows, tables.large[large[0]], operation, context)
