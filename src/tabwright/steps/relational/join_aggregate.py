"""A child table summarised onto its parent."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.operations import Across
from tabwright.core.schema import Column, Schema, kind_of, namer, series
from tabwright.steps.helpers.join_step import JoinedColumn, LinkStep
from tabwright.steps.helpers.keys import (
    NOWHERE,
    Ints,
    columns_of,
    gathered,
    other_columns,
    shared_codes,
)
from tabwright.steps.helpers.summaries import Summaries, summarise, summary_column
from tabwright.steps.helpers.timeline import Span, Timeline, as_clock, check_clock, shared_clock
from tabwright.steps.refusals import key_columns, refuse_siblings_of_target


class JoinAggregate(LinkStep):
    """Summarise the matching rows of a child table onto each row, and count them.

    With no matching rows, counts and sums are 0 and other summaries are missing. With a cut-off, only the
    child's rows from strictly before it are read.

    >>> lines = {"lines": dict(order=[1, 1, 2], day=[3, 8, 4], price=[10, 30, 5])}
    >>> demo(JoinAggregate("order", table="lines", take="price", method="sum"), tables=lines, order=[2, 1, 9])
    {'order': [2, 1, 9], 'lines_rows': [1, 2, 0], 'lines_price_sum': [5.0, 40.0, 0.0]}
    >>> step = JoinAggregate("order", table="lines", time="day", before="asked")
    >>> demo(step, tables=lines, order=[1, 1], asked=[8, 9])
    {'order': [1, 1], 'asked': [8, 9], 'lines_rows': [1, 2], 'lines_price_mean': [10.0, 20.0]}
    """

    method: Summaries = ("mean",)
    """One summary or several, for the columns of `take`, which by default are the child's numbers."""
    per_column: Mapping[str, Summaries] = field(default_factory=dict)
    """Summaries for single columns. Given without `take`, only these columns are summarised."""
    time: str | None = None
    """The child's time column, which also gives `first` and `last` their order."""
    before: str | datetime | date | float | None = None
    """The cut-off: a column of this table, or one fixed time. By default, the time column if there is one."""
    window: Span | None = None
    """Read only this far back from the cut-off."""
    all_times: bool = False
    """Use no cut-off, though the rows are split by time: the child's rows came with their parent."""

    def validate(self) -> None:
        super().validate()
        if self.before is not None or self.window is not None:
            if self.time is None:
                raise UsageError("before and window need time, the name of the child table's time column.")
            if self.all_times:
                raise UsageError("all_times means no cut-off, so leave out before and window.")

    def fit(self, columns: Sequence[Column], context: Context) -> tuple[JoinedColumn, ...]:
        cut_off = self._cut_off(context.schema)
        self._check_times(cut_off, context)
        named = [*(self.take or ()), *self.per_column] if self.take is not None or self.per_column else None
        offered = self.offered(context, named, only_past=isinstance(cut_off, str))
        self.audit_other(context)
        clocks, cutting = [self.time] if self.time else [], [cut_off] if isinstance(cut_off, str) else []
        fresh = namer(context.schema.names)
        name = fresh(f"{self.table}_rows")
        brought = [JoinedColumn(None, Column(name, "number", sources=(*self.sources(*clocks), *cutting)))]
        for column in offered:
            if named is not None or (column.kind in ("number", "boolean") and column.name != self.time):
                sources = (*self.sources(column.name, *clocks), *cutting)
                for method in self.per_column.get(column.name, self.method):
                    name = fresh(f"{self.table}_{column.name}_{method}")
                    brought.append(
                        JoinedColumn(column.name, summary_column(column, method, name, sources), method)
                    )
        refuse_siblings_of_target({each.column.name: each.source for each in brought}, context)
        return tuple(brought)

    def plan(self, columns: Sequence[Column], state: tuple[JoinedColumn, ...], schema: Schema) -> Across:
        cut_off = self._cut_off(schema)

        def join(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            rows, starts, ends, places = self._stretches(frame, cut_off, context)
            made = []
            for each in state:
                values = pl.Series(ends - starts)
                if each.source is not None:
                    child = self.other(context, each.source).gather(rows)
                    values = summarise(child, starts, ends, each.summary, least=0)  # type: ignore[arg-type]
                made.append(gathered(values, places).alias(each.column.name))
            return frame.with_columns(made)

        reads = [*self.columns, *([cut_off] if isinstance(cut_off, str) else [])]
        return Across(reads, [each.column for each in state], (), join, (), tables=(self.table,))

    def _cut_off(self, schema: Schema) -> Any:
        time = schema.with_role("time")
        if self.before is None and time and self.time and not self.all_times:
            return time.name
        return self.before

    def _check_times(self, cut_off: Any, context: Context) -> None:
        if self.time:
            check_clock(Column(self.time, kind_of(self.other(context, self.time))), self.window)
        if isinstance(cut_off, str):
            check_clock(key_columns(context.schema, [cut_off])[0], self.window)
        if cut_off is not None or self.all_times:
            return
        if self.window:
            raise TabwrightError("A window needs a cut-off to count back from. Name one with before=.")
        child = context.table(self.table)
        dated = [s.name for s in child if kind_of(s) == "date" and s.name not in self.other_keys]
        if (time := context.name_of("time")) and (dated or self.time):
            raise TabwrightError(
                f"The rows are split by {time!r}, and the table {self.table!r} may hold later ones: it has "
                f"{quoted(dated or [self.time])}. Give time= and before=, or all_times=True if its rows "
                "were all known with their parent."
            )

    def _stretches(
        self, frame: pl.DataFrame, cut_off: Any, context: Context
    ) -> tuple[Ints, Ints, Ints, Ints]:
        """The child's rows in order, each parent's start and end among them, and the parents that can ask."""
        keys = columns_of(frame, self.columns)
        child_keys = other_columns(context, self.table, self.other_keys)
        ours, theirs = shared_codes(keys, child_keys, (frame.height, len(child_keys[0])))
        known = ours != NOWHERE
        self.audit(keys, pl.Series(np.isin(ours, theirs) & known), context)
        moments = self.other(context, self.time) if self.time else pl.Series(theirs)
        if cut_off is None:
            line = Timeline(theirs, as_clock(moments).rank("dense").fill_null(0))
            starts, ends = line.start(ours), line.end(ours)
        else:
            fixed = not isinstance(cut_off, str)
            times = pl.Series("before", [cut_off] * frame.height) if fixed else series(frame, cut_off)
            times, moments = shared_clock(times, moments)
            line = Timeline(theirs, moments)
            starts = line.since(ours, times, self.window)
            ends, known = line.before(ours, times), known & times.is_not_null().to_numpy()
        return line.rows, starts, ends, np.where(known, np.arange(frame.height), NOWHERE)
