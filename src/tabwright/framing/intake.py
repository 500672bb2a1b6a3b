"""The way from a file to the rows that a recipe or a model works on: the same in training and later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.record import Record
from tabwright.recipe.fitted import FittedRecipe
from tabwright.tables import ReadOptions, TableFormat, read_like


@dataclass(frozen=True)
class NewRows:
    frame: pl.DataFrame
    name: str
    notes: pl.Series
    bad_rows: pl.Series
    findings: list[Finding]


class Intake(Record, eq=False):
    format: TableFormat
    assembly: FittedRecipe
    """The leading steps that join, aggregate or make the target. They run before any split."""

    def sources(self, names: Sequence[str]) -> list[str]:
        """The columns of the file from which these assembled columns are made."""
        traced = set(self.assembly.outputs.sources_of(names))
        return [name for name in self.assembly.inputs.names if name in traced]

    def file_columns(self, names: Sequence[str]) -> list[str]:
        """`sources` as the user knows them: other tables' too, and a sentinel's marker as its own column."""
        own = [column.name for column in self.format.only(self.sources(names)).columns]
        return own + [
            name for name in self.assembly.outputs.sources_of(names) if name not in self.assembly.inputs
        ]

    def read(
        self,
        source: Any,
        needed: Sequence[str],
        options: ReadOptions,
        tables: Mapping[str, Any] | None = None,
    ) -> NewRows:
        target = self.assembly.outputs.with_role("target")
        labels = self.sources([target.name]) if target and target.name in needed else []
        reading = read_like(source, self.format, options, needed=self.sources(needed), labels=labels)
        frame = reading.frame.with_columns(reading.markers)
        notes, bad, findings = reading.notes, reading.bad_rows, list(reading.findings)
        if self.assembly.stages:
            others, opened = self.assembly.open_tables(tables)
            frame, noticed = self.assembly.for_outputs(needed).apply(frame, others)
            findings += opened + noticed
        if not self.assembly.keeps_rows:
            # The file's rows are gone, so only the summary of their notes remains.
            notes = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
            bad = pl.repeat(False, frame.height, eager=True)
        return NewRows(frame, reading.name, notes, bad, findings)


def as_fitted(recipe: FittedRecipe, options: ReadOptions) -> ReadOptions:
    """A recipe that was fitted on a frame knows its columns' kinds, though not how a file spells them."""
    kinds = {name: recipe.inputs[name].kind for name in recipe.needed if recipe.inputs[name].kind != "other"}
    return replace(options, types={**kinds, **options.types}, keep_sentinels=True)
