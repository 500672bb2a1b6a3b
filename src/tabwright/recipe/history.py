"""Whether new rows came with the earlier rows that steps such as `Lag` read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING

import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.expr import col, where
from tabwright.core.findings import Finding
from tabwright.core.operations import NO_HISTORY, SOME_HISTORY, Across, ColumnOperation, History
from tabwright.core.schema import Column, Schema
from tabwright.engines.table import Table
from tabwright.recipe.stage import Stage

if TYPE_CHECKING:
    from tabwright.recipe.fitted import FittedRecipe

REMEDY = (
    "Put those rows in the same table. For rows that have none, such as the first of a new series, pass "
    "--without-history (without_history=True in Python)."
)


@dataclass(frozen=True)
class HistoryCheck:
    columns: Mapping[Stage, Column] = field(default_factory=dict)
    """For each such step, the column that carries each row's shortfall."""

    @classmethod
    def of(cls, recipe: "FittedRecipe") -> "HistoryCheck":
        """For the steps behind the recipe's features."""
        live, columns = {column.name for column in recipe.outputs.features}, dict[Stage, Column]()
        for stage, operation in reversed(list(recipe.plan())):
            if not live.isdisjoint(operation.writes):
                live.update(operation.reads)
                if isinstance(operation, Across) and not operation.keeps_rows:
                    break
                if isinstance(operation, Across) and operation.checks_history:
                    columns[stage] = Column(f"\x1fhistory {len(columns)}", "number")
        return cls(columns)

    def added_to(self, stage: Stage, operation: ColumnOperation) -> ColumnOperation:
        """The operation, also writing each row's shortfall."""
        if stage not in self.columns:
            return operation
        assert isinstance(operation, Across)
        function, name = operation.function, self.columns[stage].name
        shortfall = operation.shortfall or _declared_check(operation, stage.before)

        def with_shortfall(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            short = shortfall(frame, replace(context, findings=[]))
            return function(frame, context).with_columns(short.alias(name))

        return replace(operation, function=with_shortfall)

    def require(self, table: Table, name: str) -> list[Finding]:
        """Refuse a table in which no row has its history, and warn if none is known to have all of it."""
        if not self.columns or not table.height:
            return []
        worst = reduce(lambda a, b: where(a > b, a, b), map(col, self.columns.values()))
        (best,) = table.answer([stats.minimum(worst)])
        needs = "; ".join(map(_need, reversed(list(self.columns))))
        if best == NO_HISTORY:
            raise TabwrightError(f"No row of {name} comes with its history: {needs}. {REMEDY}")
        message = f"The history of every row of {name} may be incomplete: {needs}. Add any earlier rows."
        return [Finding("some_history", message, serious=True)] if best == SOME_HISTORY else []

    def noted(self, frame: pl.DataFrame, notes: pl.Series) -> pl.Series:
        """The rows' notes, with any shortfall added."""
        for stage, column in self.columns.items():
            short = frame.get_column(column.name)
            words = {SOME_HISTORY: "history may be incomplete", NO_HISTORY: "no history"}
            note = short.replace_strict(words, default=None, return_dtype=pl.String) + f": {_need(stage)}"
            notes = (notes + "; " + note).fill_null(notes).fill_null(note)
        return notes

    def lacking(self, frame: pl.DataFrame) -> pl.Series:
        lacking = pl.repeat(False, frame.height, eager=True)
        for column in self.columns.values():
            lacking |= frame.get_column(column.name) == NO_HISTORY
        return lacking


def history_remedies(recipe: "FittedRecipe") -> dict[str, str]:
    """What to do where new rows lack a column that is read from earlier rows, as a target often is."""
    return {
        name: f"{_need(stage)}. Put those rows in the same table, and leave unknown cells empty."
        for stage, operation in recipe.plan()
        if isinstance(operation, Across) and operation.checks_history
        for name in stage.before.sources_of(stage.columns)
    }


def _declared_check(operation: Across, schema: Schema) -> Callable[[pl.DataFrame, Context], pl.Series]:
    from tabwright.steps.time.windows import shortfall

    history = operation.history
    assert isinstance(history, History)
    targets = [column.name for column in schema if column.role == "target" and column.name in operation.reads]
    return lambda frame, _: shortfall(history, frame, targets)


def _need(stage: Stage) -> str:
    assert isinstance(stage.operation, Across)
    return f"{stage.step.title} needs {stage.operation.history}"
