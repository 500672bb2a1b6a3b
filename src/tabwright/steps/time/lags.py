"""Features from earlier rows."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.operations import FULL_HISTORY, NO_HISTORY, SOME_HISTORY, Across
from tabwright.core.options import Count
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.target import label_of
from tabwright.steps.helpers.keys import NOWHERE, Ints, gathered
from tabwright.steps.helpers.ordered_step import OrderedStep, Ordering, refuse_foreseen
from tabwright.steps.helpers.summaries import (
    Summaries,
    Summary,
    can_summarise,
    summarise,
    summary_column,
)
from tabwright.steps.helpers.timeline import Span, moved, seconds_in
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

        def positions(ordering: Ordering, earlier: Ints, lag: float | str) -> Ints:
            line, groups = ordering.line, ordering.groups
            if self.periods:
                early, late = moved(ordering.times, lag, -1)
                found, lowest = line.through(groups, late) - 1, line.before(groups, early)
            else:
                found, lowest = earlier - int(lag), line.start(groups)
            return np.where((found >= lowest) & (found < earlier), found, NOWHERE)

        def make(ordering: Ordering, context: Context) -> Iterator[pl.Series]:
            values = [ordering.values(column.name) for column in columns]
            earlier = _earlier(self, ordering, context)
            for lag in lags:
                found = positions(ordering, earlier, lag)
                yield from (gathered(each, found) for each in values)

        def lack(ordering: Ordering) -> Ints:
            earlier = ordering.line.before(ordering.groups, ordering.times)
            found = [positions(ordering, earlier, lag) for lag in lags]
            missed = np.any([each == NOWHERE for each in found], axis=0)
            # Within the history that was given, a time with no row may be a holiday.
            lacking = ~_reaches_back(ordering, longest) if self.periods else missed
            for known in _known_targets(columns, ordering):
                lacking = lacking | np.any([(each != NOWHERE) & ~known[each] for each in found], axis=0)
            return np.select([lacking, missed], [NO_HISTORY, SOME_HISTORY], FULL_HISTORY)

        longest = max(lags, key=seconds_in)
        history = _history(longest, by_rows=not self.periods)
        return self.along(columns, _outputs(wanted, self.keys, schema), make, history, lack)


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

        def windows(ordering: Ordering, ends: Ints | None) -> tuple[Ints, Ints]:
            line, groups, times = ordering.line, ordering.groups, ordering.times
            if ends is None:
                ends = line.through(groups, times) if self.window else np.arange(len(groups)) + 1
            if self.window and self.include_current:
                return line.through(groups, moved(times, self.window, -1).latest), ends
            if self.window:
                return line.since(groups, times, self.window), ends
            return np.maximum(ends - int(length), line.start(groups)), ends

        def make(ordering: Ordering, context: Context) -> Iterator[pl.Series]:
            earlier = None if self.include_current else _earlier(self, ordering, context)
            starts, ends = windows(ordering, earlier)
            for column, method, _ in wanted:
                yield summarise(ordering.values(column.name), starts, ends, method, self.min_count)

        def lack(ordering: Ordering) -> Ints:
            earlier = ordering.line.before(ordering.groups, ordering.times)
            starts, ends = windows(ordering, None if self.include_current else earlier)
            if self.window:  # Where rows come at odd times, a full window need not have one at its start.
                lacking = earlier == ordering.line.start(ordering.groups)
                partial = ~_reaches_back(ordering, self.window)
            else:
                lacking = partial = ends - starts < int(length)
            for known in _known_targets(columns, ordering):
                counts = np.append(0, known.cumsum())
                filled = counts[ends] - counts[starts]
                lacking, partial = (
                    lacking | ((filled == 0) & (ends > starts)),
                    partial | (filled < ends - starts),
                )
            return np.select([lacking, partial], [NO_HISTORY, SOME_HISTORY], FULL_HISTORY)

        history = _history(length, by_rows=not self.window)
        return self.along(columns, _outputs(wanted, self.keys, schema), make, history, lack)


def _reaches_back(ordering: Ordering, span: float | str) -> np.ndarray:
    """Whether each row's group has a row that is at least that much earlier."""
    line, groups = ordering.line, ordering.groups
    return line.through(groups, moved(ordering.times, span, -1).latest) > line.start(groups)


def _known_targets(columns: Sequence[Column], ordering: Ordering) -> list[np.ndarray]:
    """A row whose target is empty is itself to be predicted, and so is no history for the next."""
    return [ordering.values(c.name).is_not_null().to_numpy() for c in columns if c.role == "target"]


def _earlier(step: OrderedStep, ordering: Ordering, context: Context) -> np.ndarray:
    """For each row, the position after the last row that is strictly earlier."""
    ends = ordering.line.before(ordering.groups, ordering.times)
    if tied := int((ends != np.arange(len(ends))).sum()):
        context.note(
            "tied_times",
            f"the same {step.order_by!r} comes again in {counted(tied, 'row')}. If the table holds several "
            "series, name what tells them apart with by=.",
            step.order_by,
            serious=2 * tied >= len(ends),
        )
    return ends


def _outputs(
    wanted: Sequence[tuple[Column, Summary, str]], keys: Sequence[str], schema: Schema
) -> list[Column]:
    fresh = namer(schema.names)
    return [
        summary_column(column, method, fresh(f"{column.name}_{suffix}"), (column.name, *keys))
        for column, method, suffix in wanted
    ]


def _history(length: float | str, *, by_rows: bool) -> str:
    if by_rows:
        return f"the {counted(int(length), 'row')} before the first new one"
    return f"the rows of the {label_of(length)} before the first new one"
