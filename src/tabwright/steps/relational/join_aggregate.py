"""A child table summarised onto its parent."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from datetime import date, datetime
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.operations import Across
from tabwright.core.options import Names
from tabwright.core.schema import Column, Schema, kind_of, namer, series
from tabwright.core.target import label_of
from tabwright.core.threads import parallel_map
from tabwright.steps.helpers.child_rows import (
    NEED_A_CUT_OFF,
    ChildRows,
    ChildSummaries,
    RowSummaries,
    Window,
    in_days,
)
from tabwright.steps.helpers.join_step import JoinedColumn, LinkStep
from tabwright.steps.helpers.keys import NOWHERE, columns_of, other_columns, shared_codes
from tabwright.steps.helpers.summaries import summary_column
from tabwright.steps.helpers.timeline import (
    Span,
    Timeline,
    as_clock,
    check_clock,
    seconds_in,
    shared_clock,
)
from tabwright.steps.refusals import key_columns, refuse_siblings_of_target
from tabwright.steps.values import Scalar

_OF_ONE_ROW = ("first", "last", "since_first", "since_last")
_ROW_WORDS = {"count": "rows", "days": "active_days", "rate": "rows_rate", "change": "rows_change"}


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
    >>> step = step.replace(take=[], windows=[2, "all"], of_rows=["count", "since_last"])
    >>> demo(step, tables=lines, order=[1], asked=[9])
    {'order': [1], 'asked': [9], 'lines_rows_2': [1], 'lines_rows': [2], 'lines_since_last': [1.0]}
    """

    method: ChildSummaries = ("mean",)
    """One summary or several, for the columns of `take`, which by default are the child's numbers. Three need
    a cut-off. `rate` is the sum for each day, from the key's first row if that is within the window. `change`
    is the sum in the window's later half less that in its earlier half. `trend` is the least-squares slope
    for each day."""
    per_column: Mapping[str, ChildSummaries] = field(default_factory=dict)
    """Summaries for single columns. Given without `take`, only these columns are summarised."""
    shares: Mapping[str, tuple[Scalar, ...]] = field(default_factory=dict)
    """For single columns, the levels whose share of the rows is wanted."""
    of_rows: RowSummaries = ("count",)
    """Summaries of the rows themselves: their count, the days that have one, their rate and change, and the
    days since the first and the last. On a numeric clock, a day is one of its units."""
    time: str | None = None
    """The child's time column, which also gives `first` and `last` their order."""
    later_dates: Names = ()
    """Other dates, such as that of shipping. A row then counts only from the last of them and its time."""
    delay: Span | None = None
    """How long after its time a row becomes known. It is `1d` for a date that stands for a whole day."""
    rates_from: datetime | date | float | None = None
    """When the table starts. Rates then count from there, as suits rare events, and not from a first row."""
    before: str | datetime | date | float | None = None
    """The cut-off: a column of this table, or one fixed time. By default, the time column if there is one."""
    window: Span | None = None
    """Read only this far back from the cut-off."""
    windows: tuple[Literal["all"] | Span, ...] = ()
    """Or give each summary for several windows, whose lengths end the names. `all` is the whole past."""
    all_times: bool = False
    """Use no cut-off, though the rows are split by time: the child's rows came with their parent."""

    def validate(self) -> None:
        super().validate()
        if self.window and self.windows:
            raise UsageError("give window or windows, not both.")
        if self.before is not None or self._spans or self.later_dates:
            if self.time is None:
                raise UsageError("before and window need time, the name of the child table's time column.")
            if self.all_times:
                raise UsageError("all_times means no cut-off, so leave out before and window.")
        if "change" in self._methods and self._windows == [None]:
            raise UsageError("'change' compares the two halves of a window. Give a window.")

    def fit(self, columns: Sequence[Column], context: Context) -> tuple[JoinedColumn, ...]:
        cut_off = self._cut_off(context.schema)
        self._check_times(cut_off, context)
        listed = [*(self.take or ()), *self.per_column, *self.shares]
        named = listed if self.take is not None or listed else None
        offered = self.offered(context, named, only_past=isinstance(cut_off, str))
        self.audit_other(context)
        cutting = [cut_off] if isinstance(cut_off, str) else []
        brought, fresh = [], namer(context.schema.names)

        def add(column: Column | None, method: str, words: str, level: Any = None) -> None:
            source = column.name if column else None
            sources = (*self.sources(context, *filter(None, [source]), *self._clocks), *cutting)
            for window in self._windows_for(method):
                ending = f"_{label_of(window)}" if window and self.windows else ""
                name = fresh(f"{self.prefix or self.table}_{words}{ending}")
                made = Column(name, "number", sources=sources)
                if column and method != "share":
                    like: Any = "sum" if method in NEED_A_CUT_OFF else method
                    made = summary_column(column, like, name, sources)
                brought.append(JoinedColumn(source, made, method, window, level))

        for method in self.of_rows:
            add(None, method, _ROW_WORDS.get(method, method))
        for column in offered:
            if named is not None or (
                column.kind in ("number", "boolean") and column.name not in self._clocks
            ):
                usual = self.method if named is None or column.name in (self.take or ()) else ()
                for summary in self.per_column.get(column.name, usual):
                    add(column, summary, f"{column.name}_{summary}")
                for level in self.shares.get(column.name, ()):
                    word = re.sub(r"\W+", "_", label_of(level)).strip("_")
                    add(column, "share", f"{column.name}_{word}_share", level)
        refuse_siblings_of_target({each.column.name: each.source for each in brought}, context)
        return tuple(brought)

    def plan(self, columns: Sequence[Column], state: tuple[JoinedColumn, ...], schema: Schema) -> Across:
        cut_off = self._cut_off(schema)

        def join(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            if not state:
                return frame
            child, can_ask = self._child_rows(frame, cut_off, context)
            parts, places = child.in_parts()
            index = pl.Series(places).set(pl.Series(~can_ask), None)
            made = {each.column.name: v.gather(index) for each, v in self._made(state, parts, context)}
            return frame.with_columns(made[each.column.name].alias(each.column.name) for each in state)

        reads = [*self.columns, *([cut_off] if isinstance(cut_off, str) else [])]
        return self.across(reads, state, join, len(self.columns))

    def columns_read(self, state: tuple[JoinedColumn, ...]) -> set[str]:
        return super().columns_read(state) | set(self._clocks)

    def _made(
        self, state: tuple[JoinedColumn, ...], parts: list[ChildRows], context: Context
    ) -> Iterator[tuple[JoinedColumn, pl.Series]]:
        for source in dict.fromkeys(each.source for each in state):
            own = [each for each in state if each.source == source]
            wanted = [(each.summary or "count", each.window or self.window, each.level) for each in own]
            values = None if source is None else self.other(context, source).rechunk()
            made = parallel_map(partial(ChildRows.summaries, values=values, wanted=wanted), parts)
            for each, pieces in zip(own, zip(*made, strict=True), strict=True):
                yield each, pl.concat(pieces, rechunk=True)

    @property
    def _clocks(self) -> list[str]:
        return [name for name in (*self.later_dates, self.time) if name]

    @property
    def _windows(self) -> list[Window]:
        return [None if each == "all" else each for each in dict.fromkeys(self.windows)] or [self.window]

    @property
    def _spans(self) -> list[float | str]:
        return [span for span in (*self._windows, self.delay) if span]

    @property
    def _methods(self) -> set[str]:
        return {*self.of_rows, *self.method, *(each for own in self.per_column.values() for each in own)}

    def _windows_for(self, method: str) -> list[Window]:
        if method in _OF_ONE_ROW:  # The longest window has all that the others could say.
            return [max(self._windows, key=lambda window: seconds_in(window or np.inf))]
        return [window for window in self._windows if window or method != "change"]

    def _cut_off(self, schema: Schema) -> Any:
        time = schema.with_role("time")
        if self.before is None and time and self.time and not self.all_times:
            return time.name
        return self.before

    def _check_times(self, cut_off: Any, context: Context) -> None:
        for name in self._clocks:
            check_clock(Column(name, kind_of(self.other(context, name))), *self._spans)
        if isinstance(cut_off, str):
            check_clock(key_columns(context.schema, [cut_off])[0], *self._spans)
        if cut_off is not None:
            return
        if self._spans or self.later_dates:
            raise TabwrightError("A window needs a cut-off to count back from. Name one with before=.")
        if timed := [method for method in NEED_A_CUT_OFF if method in self._methods]:
            raise TabwrightError(f"{timed[0]!r} needs a cut-off. Name the two times with time= and before=.")
        child = context.table(self.table)
        dated = [s.name for s in child if kind_of(s) == "date" and s.name not in self.other_keys]
        if (time := context.name_of("time")) and (dated or self.time) and not self.all_times:
            raise TabwrightError(
                f"The rows are split by {time!r}, and the table {self.table!r} may hold later ones: it has "
                f"{quoted(dated or [self.time])}. Give time= and before=, or all_times=True if its rows "
                "were all known with their parent."
            )

    def _child_rows(self, frame: pl.DataFrame, cut_off: Any, context: Context) -> tuple[ChildRows, Any]:
        """What each row may see, and the rows that can ask: those with a key, and any time that is needed."""
        keys = columns_of(frame, self.columns)
        child_keys = other_columns(context, self.table, self.other_keys)
        ours, theirs = shared_codes(keys, child_keys, (frame.height, len(child_keys[0])))
        known = ours != NOWHERE
        self.audit(keys, pl.Series(np.isin(ours, theirs) & known), context)
        if cut_off is None:
            moments = self.other(context, self.time) if self.time else pl.Series(theirs)
            line = Timeline(theirs, as_clock(moments).rank("dense").fill_null(0))
            child = ChildRows(line, ours, moments)
        else:
            fixed = not isinstance(cut_off, str)
            times = pl.Series("before", [cut_off] * frame.height) if fixed else series(frame, cut_off)
            times, moments = self._on_one_clock(times, context)
            origin = None if self.rates_from is None else float(in_days(pl.Series([self.rates_from]))[0])
            child = ChildRows(Timeline(theirs, moments), ours, moments.rechunk(), times, self.delay, origin)
            known &= times.is_not_null().to_numpy()
        return child, known

    def _on_one_clock(self, times: pl.Series, context: Context) -> tuple[pl.Series, pl.Series]:
        """The cut-offs, and the time from which each of the child's rows counts."""
        sides = [times, *other_columns(context, self.table, self._clocks)]
        zoned = [getattr(side.dtype, "time_zone", None) is not None for side in sides]
        if not all(zoned) and isinstance(self.delay, str) and seconds_in(self.delay) >= seconds_in("1d"):
            # No two clocks are a day apart, so the delay makes up for an unknown zone.
            sides = [s.dt.replace_time_zone(None) if has else s for s, has in zip(sides, zoned, strict=True)]
        times, moments, *others = sides
        for other in others:
            later, earlier = shared_clock(moments, other)
            moments = earlier.zip_with(earlier > later, later).set(earlier.is_null(), None)
        return shared_clock(times, moments)
