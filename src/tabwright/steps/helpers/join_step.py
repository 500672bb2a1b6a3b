"""What the steps that bring in another table's columns share."""

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, counted, quoted
from tabwright.core.findings import Tally
from tabwright.core.operations import Across, Matching
from tabwright.core.options import Names
from tabwright.core.record import Record
from tabwright.core.schema import Column, kind_of
from tabwright.core.step import Rows, TableStep
from tabwright.steps.helpers.keys import columns_of, key_hashes, key_parts, other_columns
from tabwright.steps.refusals import key_columns

_MANY_UNMATCHED = 200


class JoinedColumn(Record):
    source: str | None
    """The other table's column. None stands for a count of rows, or a distance."""
    column: Column
    summary: str | None = None
    window: float | str | None = None
    level: Any = None
    """The level whose share it is."""


class LinkStep(TableStep[tuple[JoinedColumn, ...]]):
    """Adds columns from another table. It never adds, drops or moves a row, and missing keys never match."""

    columns: Names = field(kw_only=False)
    """The key columns. A number matches the same number written as text, so `7` matches `007`."""
    table: str
    """The name of the other table in the recipe."""
    other_on: Names = ()
    """The other table's names for the keys, where they differ."""
    take: Names | None = None
    """The other table's columns to use. By default, all that suit but the keys."""
    prefix: str | None = None
    """Starts the name of every new column, in place of the table's name."""
    optional: bool = False
    """Rows that match nothing are to be expected, so they get no note unless no row matches."""

    @property
    def other_keys(self) -> Sequence[str]:
        return self.other_on or self.columns

    def validate(self) -> None:
        if not self.columns or len(self.other_keys) != len(self.columns):
            raise UsageError("name one or more key columns, and as many in other_on if their names differ.")

    def describe(self, columns: Sequence[Column], state: tuple[JoinedColumn, ...]) -> Rows:
        return [{"column": each.column.name, "table": self.table, "from": each.source} for each in state]

    def other(self, context: Context, name: str) -> pl.Series:
        """One column of the other table."""
        return other_columns(context, self.table, [name])[0]

    def offered(self, context: Context, named: Sequence[str] | None, *, only_past: bool) -> list[Column]:
        """The other table's columns that are named, or else all but the keys and the target."""
        key_columns(context.schema, self.columns)
        other_columns(context, self.table, self.other_keys)
        names = [name for name in context.table(self.table).columns if name not in self.other_keys]
        names = names if named is None else list(dict.fromkeys(named))
        target = context.schema.with_role("target")
        if target and target.name in names and (target.foreseen or not only_past):
            why = f"{target.name!r} of the table {self.table!r} may hold each row's own target"
            if named is not None:
                raise TabwrightError(f"{why}. Leave it out, or read only strictly earlier rows.")
            context.note("target_copy", f"{why}, so it was left out.", target.name)
            names.remove(target.name)
        return [Column(name, kind_of(self.other(context, name))) for name in names]

    def sources(self, context: Context, *theirs: str) -> tuple[str, ...]:
        traced = (
            source for name in (*theirs, *self.other_keys) for source in context.traced(self.table, name)
        )
        return (*dict.fromkeys(traced), *self.columns)

    def columns_read(self, state: tuple[JoinedColumn, ...]) -> set[str]:
        """Of the other table, for these outputs."""
        return {*self.other_keys, *(each.source for each in state if each.source)}

    def across(
        self,
        reads: Sequence[str],
        state: tuple[JoinedColumn, ...],
        join: Callable[[pl.DataFrame, Context], pl.DataFrame],
        exact: int,
    ) -> Across:
        """The operation, for a join that matches only rows that agree in the first `exact` keys."""
        matching = Matching(
            lambda frame: key_hashes(columns_of(frame, self.columns[:exact]), frame.height),
            lambda frame: key_hashes(columns_of(frame, self.other_keys[:exact]), frame.height),
            sorted(self.columns_read(state)),
        )
        outputs = [each.column for each in state]
        return Across(reads, outputs, (), join, (), tables=(self.table,), matching=matching)

    def audit(self, keys: Sequence[pl.Series], matched: pl.Series, context: Context) -> None:
        keyless = pl.select(pl.any_horizontal([key.is_null() for key in keys])).to_series()
        if self.optional and (matched.any() or (~keyless).sum() < _MANY_UNMATCHED):
            return
        if count := int(keyless.sum()):
            message = f" with a missing value in {quoted(self.columns)} matched nothing."
            context.note("missing_keys", (Tally(count, "row"), message), *self.columns)
        if len(unmatched := (~matched & ~keyless).arg_true()):
            tally, example = Tally(len(unmatched), "row", among=len(matched)), key_parts(keys, unmatched[0])
            context.note(
                "unmatched_keys",
                (tally, f" found no match in the table {self.table!r}, such as ", *example, "."),
                *self.columns,
                serious=len(unmatched) >= 10 and not matched.any(),
            )

    def audit_other(self, context: Context) -> None:
        """Say what is odd about the other table's keys."""
        for name, key in zip(self.columns, self.other_keys, strict=True):
            theirs = self.other(context, key)
            where = f"{key!r} of the table {self.table!r}"
            if (missing := theirs.null_count()) and not self.optional:
                message = f"{where} has {counted(missing, 'missing value')}, matched by nothing."
                context.note("missing_keys", message, name, count=missing)
            if (context.schema[name].kind == "number") != (kind_of(theirs) == "number"):
                message = f"only one of {name!r} and {where} holds numbers, so both were compared as numbers."
                context.note("key_types", message, name)
