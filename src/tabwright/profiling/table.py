"""The profile of a whole table."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import polars as pl

from tabwright.core.errors import counted
from tabwright.core.findings import Finding
from tabwright.core.frames import sample_of
from tabwright.core.result import Result
from tabwright.core.schema import Schema
from tabwright.engines.local.table import LocalTable
from tabwright.profiling.columns import ColumnProfile, describe, groups_of
from tabwright.profiling.geometry import Geometry, geometry_of
from tabwright.profiling.relations import Association, MissingPattern, Relations, missing_patterns

CELLS_IN_PASSING = 1_000_000
"""How many to describe when the profile is only a part of another job."""


class Advice(Finding):
    step: str = ""
    """The step that would deal with it."""


class Profile(Result, eq=False):
    source: str
    rows: int
    described_rows: int
    """Fewer than `rows` if the table is large: a random sample."""
    repeated_rows: int
    target: str | None
    columns: tuple[ColumnProfile, ...]
    gap_patterns: tuple[MissingPattern, ...]
    with_target: tuple[Association, ...]
    associations: tuple[Association, ...]
    geometry: Geometry | None
    findings: tuple[Advice, ...] = ()

    def __repr__(self) -> str:
        return f"Profile({counted(self.rows, 'row')}, {counted(len(self.columns), 'column')})"

    @cached_property
    def by_name(self) -> dict[str, ColumnProfile]:
        return {column.name: column for column in self.columns}

    @property
    def public(self) -> set[str]:
        """The names and levels that it shows, which a finding may therefore quote."""
        return {*self.by_name, *(level for column in self.columns for level, _ in column.levels)}

    def withholding(self, names: Collection[str]) -> "Profile":
        """Without any value of these columns."""
        hidden = {name: replace(self.by_name[name], withheld=True, levels=(), numbers=None) for name in names}
        return replace(self, columns=tuple((self.by_name | hidden).values()))


def for_pairs(frame: pl.DataFrame) -> pl.DataFrame:
    """Enough rows to estimate associations."""
    return sample_of(frame, 400_000, 500, 10_000)


def profile_of(frame: pl.DataFrame, schema: Schema, source: str, *, has_classes: bool, cells: int) -> Profile:
    """With no findings. It counts missing values and classes in all rows, and samples `cells` cells."""
    frame = LocalTable.of(frame).frame
    described, target = sample_of(frame, cells, 1000, 1_000_000), schema.with_role("target")
    columns = [
        describe(frame.get_column(column.name), column, as_classes=True)
        if column is target and has_classes
        else replace(
            describe(described.get_column(column.name), column),
            missing=frame.get_column(column.name).null_count(),
        )
        for column in schema
    ]
    relations = Relations(for_pairs(described), columns)
    with_target = relations.with_one(target.name) if target else []
    by_interest = dict.fromkeys([*(each.second for each in with_target), *schema.names])
    points = sample_of(described, 400_000, 500, 2000)
    groups = None
    if target and target.name in relations.columns:
        groups = groups_of(points.get_column(target.name), relations.columns[target.name], 5, 3)
    comparable = pl.DataFrame(
        [described.get_column(c.name).alias(str(i)) for i, c in enumerate(schema) if c.kind != "other"]
    )
    return Profile(
        source,
        frame.height,
        described.height,
        comparable.height - comparable.hash_rows().n_unique() if comparable.width else 0,
        target.name if target else None,
        tuple(columns),
        missing_patterns(described),
        tuple(with_target),
        tuple(relations.among([name for name in by_interest if not target or name != target.name])),
        geometry_of(points, columns, groups),
    )
