"""Features from earlier rows."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Tally
from tabwright.core.operations import Across, History
from tabwright.core.options import Count
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.target import label_of
from tabwright.steps.helpers.keys import gathered
from tabwright.steps.helpers.ordered_step import OrderedStep, Ordering, refuse_foreseen
from tabwright.steps.helpers.summaries import (
    Summaries,
    Summary,
    can_summarise,
    summarise,
    summary_column,
)
from tabwright.steps.helpers.timeline import Span, seconds_in
from tabwright.steps.time.windows import lagged, window
from tabwright.steps.values import one_or_more

RowsBack = Annotated[int, Field(ge=1, le=10**12)]


class Lag(OrderedStep):
    """Add each column's value from some rows, or some time, earlier. It may be the target.

    Only strictly earlier rows are read: rows that share a time never see one another.

    >>> demo(Lag(["sales"], order_by="day"), day=[4, 1, 2], sales=[40, 10, 20])
    {'day': [4, 1, 2], 'sales': [40, 10, 20], 'sales_lag_1': [20, None, 10]}
    >>> demo(Lag(["sales"], order_by="day", periods=1), day=[4, 1, 2], sales=[40, 10, 20])
    {'day': [4, 1, 2], 'sales': [40, 10, 20], 'sales_lag_1': [None, None, 10]}
    """

    rows: Annotated[tuple[RowsBack, ...], BeforeValidator(one_or_more)] = ()
    """How many rows back: one number or several. It is 1 if no `periods` are given either."""
    periods: Annotated[tuple[Span, ...], BeforeValidator(one_or_more)] = ()
    """How long ago, such as `1h` or `7d`. The value is missing if no row has exactly that time."""

    def validate(self) -> None:
        if self.rows and self.periods:
            raise UsageError("give rows or periods, not both. Use two steps for both.")

    def suits(self, column: Column) -> bool:
        return column.kind == "number"

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Across:
        self.check_keys(schema, *self.periods)
        refuse_foreseen(columns)
        lags = self.periods or self.rows or (1,)
        wanted: list[tuple[Column, Summary, str]] = [
            (column, "last", f"lag_{label_of(lag)}") for lag in lags for column in columns
        ]
        longest = max(self.periods, key=seconds_in, default=None)
        history = History(self.by, self.order_by, None if longest else max(self.rows or (1,)), longest, lags)

        def make(ordering: Ordering, context: Context) -> Iterator[pl.Series]:
            values = [ordering.values(column.name) for column in columns]
            _note_ties(self, ordering, context)
            for lag in lags:
                found = lagged(history, ordering, lag)
                yield from (gathered(each, found) for each in values)

        return self.along(columns, _outputs(wanted, self.keys, schema), make, history)


class Rolling(OrderedStep):
    """Add summaries of each column over the rows, or the time, just before each row. It may be the target.

    >>> rows = dict(day=[1, 2, 3, 6], sales=[10, 20, 60, 5])
    >>> demo(Rolling(["sales"], order_by="day", rows=2), **rows)["sales_mean_2"]
    [None, 10.0, 15.0, 40.0]
    >>> demo(Rolling(["sales"], order_by="day", window=3, method="sum"), **rows)["sales_sum_3"]
    [None, 10.0, 30.0, 60.0]
    """

    rows: RowsBack | None = None
    """The length of the window in rows."""
    window: Span | None = None
    """The length of the window in time, such as `3h`."""
    method: Summaries = ("mean",)
    """One summary or several. Missing values are left out, and `std` is that of a sample."""
    min_count: Count = 1
    """With fewer values in the window, the result is missing. Counts are always given."""
    include_current: bool = False
    """End the window at the row itself, and not just before it. Refused for the target."""

    def validate(self) -> None:
        if (self.rows is None) == (self.window is None):
            raise UsageError("give the window's length as either rows=3 or window='3h'.")

    def suits(self, column: Column) -> bool:
        return column.kind == "number" and all(can_summarise(column, method) for method in self.method)

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Across:
        self.check_keys(schema, self.window)
        refuse_foreseen(columns)
        for column in columns:
            if self.include_current and column.role == "target":
                raise TabwrightError(
                    f"{column.name!r} is the target, so each row would hold its own answer. "
                    "Leave out include_current."
                )
        length = self.window or self.rows or 1
        wanted = [(c, method, f"{method}_{label_of(length)}") for c in columns for method in self.method]
        history = History(self.by, self.order_by, self.rows, self.window, (), self.include_current)

        def make(ordering: Ordering, context: Context) -> Iterator[pl.Series]:
            if not self.include_current:
                _note_ties(self, ordering, context)
            starts, ends = window(history, ordering)
            for column, method, _ in wanted:
                yield summarise(ordering.values(column.name), starts, ends, method, self.min_count)

        return self.along(columns, _outputs(wanted, self.keys, schema), make, history)


def _note_ties(step: OrderedStep, ordering: Ordering, context: Context) -> None:
    rows = len(ordering.groups)
    if tied := int((ordering.earlier != np.arange(rows)).sum()):
        remedy = ". If the table holds several series, name what tells them apart with by=."
        context.note(
            "tied_times",
            (f"the same {step.order_by!r} comes again in ", Tally(tied, "row"), remedy),
            step.order_by,
            serious=2 * tied >= rows,
        )


def _outputs(
    wanted: Sequence[tuple[Column, Summary, str]], keys: Sequence[str], schema: Schema
) -> list[Column]:
    fresh = namer(schema.names)
    return [
        summary_column(column, method, fresh(f"{column.name}_{suffix}"), (column.name, *keys))
        for column, method, suffix in wanted
    ]
