"""What the steps that follow rows along a column share."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Tally
from tabwright.core.operations import Across, History
from tabwright.core.options import Names
from tabwright.core.schema import Column, Schema, series
from tabwright.core.step import TableStep
from tabwright.steps.helpers.keys import NOWHERE, Ints, columns_of, gathered, group_codes
from tabwright.steps.helpers.timeline import Timeline, as_clock, check_clock
from tabwright.steps.refusals import key_columns


class Ordering:
    """The rows that have a group and a time, sorted by both."""

    def __init__(self, frame: pl.DataFrame, by: Sequence[str], order_by: str) -> None:
        groups = group_codes(columns_of(frame, by), frame.height)
        times = as_clock(series(frame, order_by))
        self.frame = frame
        self.line = Timeline(groups, times)
        self.groups = groups[self.line.rows]
        self.times = times.gather(self.line.rows)

    @cached_property
    def earlier(self) -> Ints:
        """For each row, the position after the last row that is strictly earlier."""
        return self.line.before(self.groups, self.times)

    def values(self, name: str) -> pl.Series:
        return series(self.frame, name).gather(self.line.rows)


class OrderedStep(TableStep[None]):
    """Follows each group's rows along a column. They may come in any order, and they keep it."""

    order_by: str
    """The date or number column that puts the rows in order."""
    by: Names = ()
    """The columns that mark out separate series, such as a shop. A row that lacks one stands alone."""

    def select(self, schema: Schema) -> list[Column]:
        chosen = super().select(schema)
        if isinstance(self.columns, Sequence):
            return chosen
        return [column for column in chosen if column.name not in self.keys]

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.by, self.order_by)

    def check_keys(self, schema: Schema, *spans: float | str | None) -> None:
        check_clock(key_columns(schema, self.keys)[-1], *spans)

    def along(
        self,
        columns: Sequence[Column],
        outputs: Sequence[Column],
        make: Callable[[Ordering, Context], Iterable[pl.Series]],
        history: History | None,
    ) -> Across:
        """The operation in which `make` gives each output for the sorted rows."""
        reads = [*(column.name for column in columns), *self.keys]

        def function(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            ordering = self._ordering(frame, context)
            places = np.full(frame.height, NOWHERE)
            places[ordering.line.rows] = np.arange(len(ordering.groups))
            made = zip(outputs, make(ordering, context), strict=True)
            return frame.with_columns(
                self.restored(gathered(values, places), frame, column.name).alias(column.name)
                for column, values in made
            )

        return Across(reads, outputs, (), function, self.by or None, history=history)

    def restored(self, values: pl.Series, frame: pl.DataFrame, name: str) -> pl.Series:
        """An output in the table's order, which is missing for the rows that have no group or time."""
        return values

    def _ordering(self, frame: pl.DataFrame, context: Context) -> Ordering:
        ordering = Ordering(frame, self.by, self.order_by)
        if lost := frame.height - len(ordering.groups):
            message = f" with a missing value in {quoted(self.keys)} could not be put in order."
            context.note("unordered_rows", (Tally(lost, "row"), message), *self.keys)
        time = context.schema.with_role("time")
        if time and time.name != self.order_by and time.name in frame:
            moments = ordering.values(time.name)
            known = moments.is_not_null().to_numpy()
            ranks = group_codes([moments], len(moments))[known]
            steps_on = np.diff(ordering.times.to_physical().to_numpy()[known]) > 0
            if (steps_on & (np.diff(ranks) < 0) & (np.diff(ordering.groups[known]) == 0)).any():
                raise TabwrightError(
                    f"The order of {self.order_by!r} goes against that of the time column {time.name!r}, "
                    f"so later rows would be read. Use order_by={time.name!r}."
                )
        return ordering


def refuse_foreseen(columns: Iterable[Column]) -> None:
    for column in columns:
        if column.foreseen:
            raise TabwrightError(
                f"{column.name!r} was made by FutureTarget, so even its earlier values tell of the future. "
                "Use the column that it was made from, before FutureTarget."
            )
