"""What a model needs to turn a file into the rows that it works on: the same in training and later."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tabwright.core.record import Record
from tabwright.io.format import TableFormat
from tabwright.io.options import ReadOptions
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.new_rows import Incoming, take_in
from tabwright.recipe.new_rows import NewRows as NewRows


class Intake(Record, eq=False):
    format: TableFormat
    assembly: FittedRecipe
    """The leading steps that join, aggregate or make the target. They run before any split."""
    numbered: bool = False
    """Whether the training table had no key, so that only its position tells which row is which."""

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
        **wishes: Any,
    ) -> Incoming:
        """New rows with the `needed` assembled columns. The other options are those of `take_in`."""
        target = self.assembly.outputs.with_role("target")
        labels = self.sources([target.name]) if target and target.name in needed else []
        recipe = replace(self.assembly.for_outputs(needed), format=self.format)
        return take_in(recipe, source, options, tables, labels=labels, **wishes)
