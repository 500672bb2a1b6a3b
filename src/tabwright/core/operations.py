"""What a fitted step does to a table, described so that any engine can carry it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import UsageError, counted, quoted
from tabwright.core.expr import Expr
from tabwright.core.schema import Column, Schema
from tabwright.core.target import label_of

FOLD = Column("\x1ffold", "number")
"""The column in which an engine keeps each row's fold while a step is cross-fitted."""
FULL_HISTORY, SOME_HISTORY, NO_HISTORY = range(3)


@dataclass(frozen=True)
class Compute:
    """Set columns from expressions, which all read the columns as they were before, and drop others."""

    outputs: Mapping[str, Expr] = field(default_factory=dict)
    drop: Sequence[str] = ()
    declare: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Fields of `Column` to set, by column name."""

    @property
    def reads(self) -> Sequence[str]:
        return list({name: None for expr in self.outputs.values() for name in expr.columns})

    @property
    def writes(self) -> Sequence[str]:
        return list(self.outputs)

    def schema_after(self, before: Schema) -> Schema:
        made = [_described(name, x, before, self.declare.get(name, {})) for name, x in self.outputs.items()]
        after = before.without(self.drop).updated(made)
        others = [
            replace(after[name], **own) for name, own in self.declare.items() if name not in self.outputs
        ]
        return after.updated(others) if others else after


@dataclass(frozen=True)
class _Framed:
    """An operation given as a function of frames, which has to state its own outputs."""

    reads: Sequence[str]
    outputs: Sequence[Column]
    """Each column that is set. Its `sources` name the columns it is made from, as they reach this step, or
    `table.column` for another table's; left empty, they are all of `reads`."""
    drop: Sequence[str]

    @property
    def writes(self) -> Sequence[str]:
        return [column.name for column in self.outputs]

    def schema_after(self, before: Schema) -> Schema:
        def traced(names: Sequence[str]) -> tuple[str, ...]:
            found = (before[name].sources if name in before else (name,) for name in names)
            return tuple(dict.fromkeys(source for sources in found for source in sources))

        everything = traced(self.reads)
        made = (replace(c, sources=traced(c.sources) if c.sources else everything) for c in self.outputs)
        return before.without(self.drop).updated(made)


@dataclass(frozen=True)
class Block(_Framed):
    """Set columns from a function of a batch. No row's result depends on the other rows of the batch."""

    function: Callable[[pl.DataFrame], pl.DataFrame]
    """From the columns of `reads` to those of `outputs`, in order."""
    for_cell: Callable[[str, Any], Sequence[Any]] | None = None
    """A quicker way for one row, where each output has one source: from a column's name and its value, to
    the outputs that are made from it."""


@dataclass(frozen=True)
class History:
    """The other rows that a step reads for each row.

    >>> str(History(["shop"], "day", rows=3))
    "the 3 rows before the first new one, for each 'shop'"
    """

    by: Sequence[str] = ()
    """The keys of a series, or of a group."""
    order_by: str | None = None
    rows: int | None = None
    """How many rows back the window reaches."""
    duration: float | str | None = None
    """Or how long back: such as `7d`, or a number in the units of `order_by`. For a `group`, its bucket."""
    lags: Sequence[float | str] = ()
    """If not the whole window is read: just the rows that are this many rows, or this long, earlier."""
    includes_current: bool = False
    """Whether the window ends at the row itself, and not just before it."""
    extent: Literal["window", "last_known", "series", "group"] = "window"
    """Only a window has a known length, so only that is checked."""

    def __post_init__(self) -> None:
        if self.extent == "window" and (not self.order_by or (self.rows is None) == (self.duration is None)):
            raise UsageError("A window of history needs order_by, and either rows or duration.")

    def __str__(self) -> str:
        if self.extent == "group":
            return f"all the rows of each {quoted(self.by) if self.duration is None else 'group or bucket'}"
        if self.extent == "series":
            needed = "the whole series"
        elif self.extent == "last_known":
            needed = "the last row in which each column is known"
        elif self.rows is not None:
            needed = f"the {counted(self.rows, 'row')} before the first new one"
        else:
            needed = f"the rows of the {label_of(self.duration)} before the first new one"
        return f"{needed}, for each {quoted(self.by)}" if self.by else needed


@dataclass(frozen=True)
class Matching:
    """How to share out a join whose other table is too large for one worker."""

    ours: Callable[[pl.DataFrame], Any]
    theirs: Callable[[pl.DataFrame], Any]
    """A whole number for each row of either table. Rows that can match have the same one."""
    reads: Sequence[str]
    """The other table's columns that the join needs."""


@dataclass(frozen=True)
class Across(_Framed):
    """Replace the table by a function that reads other rows or other tables."""

    function: Callable[[pl.DataFrame, Context], pl.DataFrame]
    """From all the columns to all the columns."""
    together: Sequence[str] | None = None
    """Rows that agree in these columns must be passed together. None is the whole table, and an empty list
    lets each row stand alone, as in a join."""
    keeps_rows: bool = True
    """Whether the result has the same rows in the same order."""
    tables: Sequence[str] = ()
    """The other tables that it reads."""
    history: History | str | None = None
    """The earlier rows that must come with new ones. A sentence is only shown, and never checked."""
    for_new_rows: "Across | None" = None
    """What happens to new rows instead, if it differs: other sources are stacked only in training."""
    shortfall: Callable[[pl.DataFrame, Context], pl.Series] | None = None
    """A check of the step's own, in place of the one that a `History` gives. For each row, how much of its
    history is there: `FULL_HISTORY`, `SOME_HISTORY` or `NO_HISTORY`."""
    matching: Matching | None = None

    @property
    def checks_history(self) -> bool:
        """Whether it can be told which rows lack their history."""
        return bool(self.shortfall) or (isinstance(self.history, History) and self.history.extent == "window")


@dataclass(frozen=True)
class Keep:
    """Keep the training rows for which the condition is true."""

    condition: Expr


@dataclass(frozen=True)
class Resample:
    """Replace the training rows by a function of them, with the same columns."""

    function: Callable[[pl.DataFrame, Context], pl.DataFrame]
    together: Sequence[str] | None = None
    """As for `Across`."""


ColumnOperation: TypeAlias = Compute | Block | Across
Operation: TypeAlias = ColumnOperation | Keep | Resample


def _described(name: str, expr: Expr, before: Schema, declared: Mapping[str, Any]) -> Column:
    if expr.op == "column":
        return replace(before[expr.data[0]], name=name, **declared)
    kind = "category" if expr.type == "text" else expr.type
    fields: dict[str, Any] = {"name": name, "kind": kind}
    if name in before:
        old = before[name]
        # A lookup gives new values, to which the old levels' order and scale do not apply.
        is_alike = old.kind in (kind, expr.type) and not (expr.op == "lookup" and kind == "number")
        fields |= vars(old) if is_alike else {"role": old.role, "foreseen": old.foreseen}
    fields["sources"] = before.sources_of(expr.columns)
    return Column(**fields | dict(declared))
