"""The related tables, read, with the facts about their columns that links and times are found from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding
from tabwright.core.frames import only, row_hashes
from tabwright.core.schema import Schema, series
from tabwright.io.catalog import TableSource, is_same_table, name_of, tables_in
from tabwright.io.errors import EmptyTableError
from tabwright.io.urls import is_url
from tabwright.io.values.identifiers import words_of
from tabwright.options import DataOptions
from tabwright.recipe.stage import prefixed
from tabwright.recipe.table_reading import TableRead, places_of, read_related_table

MAIN = ""
"""Stands for the table of rows, whose own name a related table may have too."""
_NEARLY_UNIQUE = 0.9


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    source: TableSource
    read: TableRead
    schema: Schema
    is_the_rows: bool = False
    """Whether it is the table of rows once more, as their history."""
    _distinct: dict[tuple[str, ...], int] = field(default_factory=dict)

    @property
    def frame(self) -> pl.DataFrame:
        return self.read.frame

    @property
    def height(self) -> int:
        return self.read.large.height if self.read.large else self.frame.height

    def values(self, column: str) -> pl.Series:
        return series(self.frame, column)

    def distinct(self, *columns: str) -> int:
        """Missing values are not counted in a single column."""
        if columns not in self._distinct:
            one = self.values(columns[0]).drop_nulls()
            values = one if len(columns) == 1 else pl.Series(row_hashes(self.frame, columns))
            self._distinct[columns] = values.n_unique()
        return self._distinct[columns]

    def is_unique(self, *columns: str) -> bool:
        return self.distinct(*columns) >= self.values(columns[0]).count()

    def is_nearly_unique(self, *columns: str) -> bool:
        """Whether it names the table's rows, though some may have been entered twice."""
        distinct, filled = self.distinct(*columns), self.values(columns[0]).count()
        if self.read.large:  # Most keys of a table of events are unique in a thin sample of it.
            return distinct >= filled
        if distinct >= _NEARLY_UNIQUE * filled or (distinct >= 4 and distinct >= filled - 1):
            return True
        return (
            distinct * 4 >= filled and distinct >= self.different_rows > 0 and self.frame.width > len(columns)
        )

    @cached_property
    def different_rows(self) -> int:
        return self.distinct(*(column.name for column in self.schema if column.kind != "other"))


def read_tables(
    rows: pl.DataFrame, schema: Schema, source: Any, options: DataOptions
) -> tuple[dict[str, Table], list[Finding]]:
    """The rows under `MAIN`, and each related table by its name."""
    reading = {key: value for key, value in options.read.items() if key in ("sheet", "table") and value}
    own = TableSource(places_of(source) if isinstance(source, str | PathLike) else source, reading)
    offered = tables_in(options.related)
    itself = next((name for name, table in offered.items() if is_same_table(table, own)), None)
    main = Table(
        itself or _name_of(source, reading), offered[itself] if itself else own, TableRead(rows, None), schema
    )
    tables, findings = {MAIN: main}, []
    for name, table in offered.items():
        if name == itself and not _is_a_log(main):
            continue
        try:
            read = read_related_table(table.source, table.reading, options.engine, options.master)
        except EmptyTableError:
            message = f"The related table {name!r} has no rows, so it was left out."
            findings.append(Finding("empty_table", message, serious=table.is_named))
            continue
        except TabwrightError as error:
            if table.is_named:
                raise prefixed(f"In the table {name!r}: ", error) from None
            findings.append(
                Finding("unread_table", f"Left out the related table {name!r}: {error}", serious=True)
            )
            continue
        # An earlier row's target may not have been known yet, so it is no part of the rows' own history.
        known = Schema.of(read.frame).without([options.target or ""] if name == itself else [])
        found = Table(name, table, read, known, is_the_rows=name == itself)
        if name == itself or not _repeats_the_rows(found, main):
            tables[name] = found
    if len(tables) == 1:
        why = " ".join(finding.message for finding in findings) or "They hold only the rows themselves."
        raise TabwrightError(f"No related table can be used. {why} Name other tables with --related.")
    return tables, findings


def _is_a_log(main: Table) -> bool:
    """Whether the rows are records of the business, as orders are, and were not made for training."""
    is_made = not {"rows", "train", "training", "labels", "labelled", "data"}.isdisjoint(words_of(main.name))
    return main.schema.with_role("time") is not None and main.frame.width > 3 and not is_made


def _name_of(source: Any, reading: Mapping[str, Any]) -> str:
    is_file = isinstance(source, str | PathLike) and not is_url(source)
    return str(reading.get("table") or reading.get("sheet") or (name_of(Path(source)) if is_file else "rows"))


def _repeats_the_rows(table: Table, main: Table) -> bool:
    """A copy of the rows, or predictions, would bring in answers. A longer log of such rows is history."""
    theirs = set(table.schema.names)
    if {"prediction", "notes"} <= theirs:
        return True
    compared = [column.name for column in main.schema if column.role != "target"]
    if not {*compared} <= theirs <= {*main.schema.names}:
        return False
    if main.schema.with_role("time") is None:  # Like columns then mean a test set.
        return len(theirs) > 1
    dated = (only(each.frame, compared).cast({pl.Date: pl.Datetime("us")}) for each in (main, table))
    own, other = (row_hashes(frame, compared) for frame in dated)
    return bool(np.isin(other, own).mean() > 0.5)
