"""Choosing and naming columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import field

from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.expr import col
from tabwright.core.operations import Compute
from tabwright.core.schema import Column, Schema
from tabwright.core.step import Columns, ExpressionStep, Rows
from tabwright.steps.refusals import refuse_reserved


class Drop(ExpressionStep[None]):
    """Remove columns.

    >>> demo(Drop(["b"]), a=[1], b=[2])
    {'a': [1]}
    """

    columns: Columns = field(kw_only=False)
    """Names or a selector."""

    learns = False

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute:
        for column in columns:
            refuse_reserved(column)
        return Compute(drop=[column.name for column in columns])

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{"dropped": column.name} for column in columns]


class Select(ExpressionStep[None]):
    """Keep only these features, in the table's order. Columns that only the new rows have are dropped too.

    The target, time, group, weight and identifier columns stay.

    >>> demo(Select(["a"]), target="y", a=[1], b=[2], y=[3])
    {'a': [1], 'y': [3]}
    """

    learns = False
    drops_unknown = True

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute:
        kept = {column.name for column in columns}
        return Compute(drop=[column.name for column in schema.features if column.name not in kept])

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{"kept": column.name} for column in columns]


class Rename(ExpressionStep[None]):
    """Give columns new names. They keep their roles and scales, and move to the end of the table.

    >>> demo(Rename({"size [cm]": "size"}), **{"size [cm]": [1]})
    {'size': [1]}
    """

    columns: Columns = None
    """Not used: `names` gives the columns."""
    names: Mapping[str, str] = field(kw_only=False)
    """Each old name and its new one."""

    learns = False

    def validate(self) -> None:
        if self.columns is not None:
            raise UsageError("names gives the columns. Leave columns out.")
        if repeated := [name for name, count in Counter(self.names.values()).items() if count > 1]:
            raise UsageError(f"two columns would be named {quoted(repeated)}. Give each its own name.")

    def select(self, schema: Schema) -> list[Column]:
        return [schema[name] for name in self.names]

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute:
        if taken := [new for new in self.names.values() if new in schema and new not in self.names]:
            raise TabwrightError(
                f"There is already a column {quoted(taken)}. Drop it, or choose another name."
            )
        return Compute({self.names[column.name]: col(column) for column in columns}, drop=list(self.names))

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{"column": old, "new name": new} for old, new in self.names.items()]
