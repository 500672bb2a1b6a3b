"""What the steps that bring in another table's columns share."""

from collections.abc import Sequence
from dataclasses import field

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, counted, quoted
from tabwright.core.findings import Tally
from tabwright.core.options import Names
from tabwright.core.record import Record
from tabwright.core.schema import Column, kind_of
from tabwright.core.step import Rows, TableStep
from tabwright.steps.helpers.keys import key_parts, other_columns
from tabwright.steps.refusals import key_columns


class JoinedColumn(Record):
    source: str | None
    """The other table's column. None stands for a count of rows, or a distance."""
    column: Column
    summary: str | None = None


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

    def sources(self, *theirs: str) -> tuple[str, ...]:
        return (*(f"{self.table}.{name}" for name in (*theirs, *self.other_keys)), *self.columns)

    def audit(self, keys: Sequence[pl.Series], matched: pl.Series, context: Context) -> None:
        keyless = pl.select(pl.any_horizontal([key.is_null() for key in keys])).to_series()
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
            if missing := theirs.null_count():
                message = f"{where} has {counted(missing, 'missing value')}, matched by nothing."
                context.note("missing_keys", message, name, count=missing)
            if (context.schema[name].kind == "number") != (kind_of(theirs) == "number"):
                message = f"only one of {name!r} and {where} holds numbers, so both were compared as numbers."
                context.note("key_types", message, name)
