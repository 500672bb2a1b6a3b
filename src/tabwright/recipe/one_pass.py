"""Streamed rows that are read, prepared and handed on in one pass, with no copy on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.operations import Across
from tabwright.core.threads import ahead
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.findings import merged_findings
from tabwright.engines.partitioned.partitions import Made, common_schema, conformed
from tabwright.engines.partitioned.source import PartitionedSource
from tabwright.options import NewRowOptions
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.history import HistoryCheck
from tabwright.recipe.new_rows import NewRows, RowReader
from tabwright.recipe.partitioned_rows import UNSETTLED, read_if_as_in_training, with_format_of


class UnlikePartitionError(Exception):
    """A partition needs wider types than the first, or the evidence of the others. `take_in` can read it."""


@dataclass
class OnePass:
    """The same rows as `take_in` prepares. The first partition gives the types."""

    reader: RowReader
    source: PartitionedSource
    seen: list[tuple[int, list[Finding]]] = field(default_factory=list)

    @classmethod
    def of(cls, recipe: FittedRecipe, source: object, options: NewRowOptions) -> "OnePass | None":
        """None unless the rows are streamed, and each stands alone."""
        if not isinstance(source, PartitionedSource) or not source.readers:
            return None
        has_others = options.tables or options.related is not None or recipe.origins
        if has_others or any(isinstance(operation, Across) for _, operation in recipe.plan()):
            return None
        return cls(with_format_of(source, RowReader(recipe, options)), source)

    @cached_property
    def schema(self) -> pl.Schema:
        return self._prepared(self._first[0].head(1)).schema

    @property
    def height(self) -> int:
        return sum(height for height, _ in self.seen)

    @property
    def findings(self) -> list[Finding]:
        return list(dict.fromkeys([*self.source.model.findings, *merged_findings(self.seen)]))

    def frames(self, scratch: Path) -> Iterator[pl.DataFrame]:
        first, schema = self._first[0].schema, self.schema

        def made(number: int) -> Made:
            frame, findings = self._read(number) if number else self._first
            return _like(self._prepared(_like(frame, first)), schema), findings

        for frame, findings in ahead(made, range(len(self.source.readers))):
            self.seen.append((frame.height, list(findings)))
            yield frame

    @cached_property
    def _first(self) -> Made:
        return self._read(0)

    def _read(self, number: int) -> Made:
        frame, findings = read_if_as_in_training(self.reader, self.source.readers[number]())
        if UNSETTLED in findings or not frame.height:
            raise UnlikePartitionError
        return frame, findings

    def _prepared(self, frame: pl.DataFrame) -> pl.DataFrame:
        recipe, present = self.reader.recipe, self.reader.present(self.source.model, frame.columns)
        table = recipe.run(LocalTable(frame), {})[0]
        return NewRows(table, "", [], recipe.leaving(present), HistoryCheck()).frame


def _like(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    if frame.schema != schema and common_schema([pl.DataFrame(schema=schema), frame]) != schema:
        raise UnlikePartitionError
    return conformed(frame, schema, frame.height)
