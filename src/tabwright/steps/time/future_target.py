"""A target from what happens next."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Tally
from tabwright.core.operations import Across
from tabwright.core.options import Names
from tabwright.core.schema import Column, Schema, kind_of, series
from tabwright.core.step import Rows
from tabwright.steps.helpers.keys import NOWHERE, Ints, columns_of, gathered, other_columns, shared_codes
from tabwright.steps.helpers.ordered_step import OrderedStep, Ordering, refuse_foreseen
from tabwright.steps.helpers.summaries import Summary, summarise, summary_column
from tabwright.steps.helpers.timeline import Span, Timeline, check_clock, moved, seconds_in, shared_clock
from tabwright.steps.refusals import refuse_taken
from tabwright.steps.values import Finite


class FutureTarget(OrderedStep):
    """Make the target from the window that follows each row. A split by time leaves a gap of that length.

    The window starts just after the row and includes its end. Where it runs past the end of the data, the
    target is missing. The new column is always the target, and no step may make a feature of it.

    >>> step = FutureTarget("sales", order_by="day", window=2, method="sum", name="coming")
    >>> demo(step, day=[1, 2, 3, 4], sales=[1, 2, 4, 8])["coming"]
    [6.0, 12.0, None, None]
    >>> step = FutureTarget("smell", table="reports", order_by="hour", window=8, method="sum", at_least=5)
    >>> reports = dict(hour=[3, 5, 12, 20], smell=[4, 3, 2, 1])
    >>> demo(step, tables={"reports": reports}, hour=[0, 8, 16])
    {'hour': [0, 8, 16], 'smell_next': [True, False, None]}
    """

    columns: Names = field(kw_only=False)
    """The one column to summarise: of the rows themselves, or of `table`."""
    window: Span
    """How far ahead to look, such as `8h`."""
    method: Summary = "mean"
    """How to summarise the window. If it holds no rows, a sum or a count is 0 and the rest are missing."""
    at_least: Finite | None = None
    """Make the target true or false, by whether the summary reaches this."""
    name: str | None = None
    """The target's name. By default, the column's with `_next` added."""
    table: str | None = None
    """Another table, of events, in which to look. Its last event marks the end of the data."""
    other_on: Names = ()
    """That table's names for `by` and then `order_by`, where they differ."""
    ends_by_group: bool = False
    """Take each group's data to end at its own last row, as for sensors that were switched off."""

    @property
    def horizon(self) -> float:
        """The window in seconds, or in the units of `order_by` if that is a number."""
        return seconds_in(self.window)

    @property
    def target(self) -> str:
        return self.name or f"{self.columns[0]}_next"

    def validate(self) -> None:
        if len(self.columns) != 1:
            raise UsageError("name exactly one column to summarise.")
        if self.other_on and (self.table is None or len(self.other_on) != len(self.keys)):
            raise UsageError("other_on goes with table, and has a name for each of by and order_by.")

    def select(self, schema: Schema) -> list[Column]:
        return [] if self.table else super().select(schema)

    def fit(self, columns: Sequence[Column], context: Context) -> Any:
        wanted = context.name_of("target")
        if wanted not in (None, self.target):
            raise TabwrightError(
                f"This makes the target {self.target!r}, which must never be a feature, but the target is "
                f"{wanted!r}. Make the two agree, with name= or with the target."
            )
        if self.table or self.target != self.columns[0]:
            refuse_taken(self.target, context.schema, "name")
        if not self.table:
            return columns[0]
        *_, times, values = other_columns(context, self.table, (*(self.other_on or self.keys), *self.columns))
        check_clock(Column(times.name, kind_of(times)), self.window)
        return Column(self.columns[0], kind_of(values))

    def describe(self, columns: Sequence[Column], state: Any) -> Rows:
        return [{"target": self.target, "from": state.name, "summary": self.method, "window": self.window}]

    def plan(self, columns: Sequence[Column], state: Any, schema: Schema) -> Across:
        self.check_keys(schema, self.window)
        refuse_foreseen(columns)
        theirs = (*self.columns, *(self.other_on or self.keys))
        sources = [f"{self.table}.{name}" for name in theirs] if self.table else self.columns
        made = summary_column(state, self.method, self.target, (*sources, *self.keys))
        if self.at_least is not None:
            if made.kind != "number":
                raise TabwrightError(f"at_least needs numbers, and {state.name!r} is a {state.kind} column.")
            made = Column(made.name, "boolean", sources=made.sources)

        def make(ordering: Ordering, context: Context) -> Iterator[pl.Series]:
            line, groups, times = ordering.line, ordering.groups, ordering.times
            if self.table:
                values, *keys, moments = other_columns(context, self.table, theirs)
                ours = [key.gather(line.rows) for key in columns_of(ordering.frame, self.by)]
                groups, codes = shared_codes(ours, keys, (len(times), len(values)))
                times, moments = shared_clock(ordering.values(self.order_by), moments)
                line = Timeline(codes, moments)
            else:
                values, moments = series(ordering.frame, state.name), times
            yield self._coming(values.gather(line.rows), line, groups, times, moments, context)

        operation = self.along(columns, [replace(made, role="target", foreseen=True)], make, None)
        if self.table:
            return replace(operation, together=(), tables=(self.table,))
        # The end of the data is known only from the whole table.
        return operation if self.ends_by_group else replace(operation, together=None)

    def _coming(
        self,
        values: pl.Series,
        line: Timeline,
        groups: Ints,
        times: pl.Series,
        seen: pl.Series,
        context: Context,
    ) -> pl.Series:
        earliest, latest = moved(times, self.window, 1)
        result = summarise(values, line.through(groups, times), line.through(groups, latest), self.method, 0)
        if self.ends_by_group:
            covered = line.before(groups, earliest) < line.end(groups)
        elif seen.count():  # As plain numbers, since Python's times have no nanoseconds.
            covered = (earliest.to_physical() <= seen.to_physical().max()).to_numpy()
        else:
            covered = np.zeros(len(times), bool)
        if unknown := int((~covered).sum()):
            message = ("the window runs past the end of the data for ", Tally(unknown, "row"), ".")
            context.note("open_window", message, self.target)
        result = gathered(result, np.where(covered, np.arange(len(result)), NOWHERE))
        return result if self.at_least is None else result.cast(pl.Float64) >= self.at_least
