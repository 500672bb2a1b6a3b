"""Filling missing values from the rows around them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import OptionError, TabwrightError
from tabwright.core.findings import Tally
from tabwright.core.operations import Across, History
from tabwright.core.options import Positive
from tabwright.core.schema import Column, Kind, Measure, Schema, series
from tabwright.core.stats import Floats
from tabwright.core.step import ANY_KIND, NUMBERS
from tabwright.steps.helpers.keys import NOWHERE, Ints, gathered, group_codes
from tabwright.steps.helpers.ordered_step import OrderedStep, Ordering
from tabwright.steps.helpers.timeline import Span
from tabwright.steps.refusals import goes_with


class ImputeOrdered(OrderedStep):
    """Fill missing values from the same group's other rows, along a column, where that is possible.

    Every method but `carry_forward` reads later rows, and so is refused when there is a time column.

    >>> rows = dict(store=["S1", "S1", "S2"], week=[1, 2, 3], sales=[1000, None, None])
    >>> demo(ImputeOrdered(["sales"], order_by="week", by="store"), **rows)["sales"]
    [1000, 1000, None]
    >>> demo(ImputeOrdered(order_by="year", method="geometric"), year=[1, 2, 3], gdp=[100, None, 121])
    {'year': [1, 2, 3], 'gdp': [100.0, 110.0, 121.0]}
    >>> rows = dict(t=[1, 2, 3, 4, 5, 6], x=[1, 12, 3, 14, 5, None])
    >>> demo(ImputeOrdered(order_by="t", method="seasonal", season=2), **rows)["x"]
    [1.0, 12.0, 3.0, 14.0, 5.0, 16.0]
    """

    method: Literal["carry_forward", "linear", "geometric", "trend", "seasonal"] = "carry_forward"
    """The last known value; a straight line, or steady growth, between the values on either side; the
    group's least-squares line; or that line with a level for each season."""
    season: Literal["hour", "weekday", "month", "quarter"] | Positive | None = None
    """For `seasonal`: the part of a date that repeats, or the length of the cycle along a number column."""
    max_age: Span | None = None
    """For `carry_forward`: how old a value may be and still be carried."""

    @property
    def accepts(self) -> tuple[Kind, ...]:
        return ANY_KIND if self.method == "carry_forward" else NUMBERS

    @property
    def least_measure(self) -> Measure:
        needs: dict[str, Measure] = {"carry_forward": "nominal", "geometric": "ratio"}
        return needs.get(self.method, "interval")

    @property
    def reads_later_rows(self) -> bool:
        return self.method != "carry_forward"

    def validate(self) -> None:
        if (self.method == "seasonal") != (self.season is not None):
            raise OptionError(
                "method", "'seasonal' and season go together, as in season='month' or season=12."
            )
        goes_with(self, "method", max_age="carry_forward")

    def fit(self, columns: Sequence[Column], context: Context) -> None:
        if self.reads_later_rows and (time := context.name_of("time")):
            raise TabwrightError(
                f"method={self.method!r} reads later rows, which a split by the time column {time!r} must "
                "keep unseen. Use method='carry_forward'."
            )

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Across:
        self.check_keys(schema, self.max_age)
        if self.season and isinstance(self.season, str) != (schema[self.order_by].kind == "date"):
            raise TabwrightError(
                f"season={self.season!r} does not fit {self.order_by!r}. "
                "Name a part such as 'month' for dates, and a length for numbers."
            )
        for column in columns:
            if column.role == "target":
                raise TabwrightError(
                    f"{column.name!r} is the target, and a filled-in answer is not a true one. Leave it out."
                )

        def make(ordering: Ordering, context: Context) -> Iterator[pl.Series]:
            for column in columns:
                filled = self._filled(ordering.values(column.name), ordering)
                if missing := filled.null_count():
                    message = f" in {column.name!r} had nothing to be filled from."
                    context.note("unfilled", (Tally(missing, "missing value"), message), column.name)
                yield filled

        history = History(self.by, self.order_by, extent="series" if self.reads_later_rows else "last_known")
        outputs = [replace(column, sources=(column.name, *self.keys)) for column in columns]
        return self.along(columns, outputs, make, history)

    def restored(self, values: pl.Series, frame: pl.DataFrame, name: str) -> pl.Series:
        return values.fill_null(series(frame, name).cast(values.dtype))

    def _filled(self, values: pl.Series, ordering: Ordering) -> pl.Series:
        line, groups, times = ordering.line, ordering.groups, ordering.times
        known, positions = values.is_not_null().to_numpy(), np.arange(len(values))
        last = np.maximum.accumulate(np.where(known, positions, NOWHERE))
        oldest = line.since(groups, times, self.max_age)
        if not self.reads_later_rows:
            return gathered(values, np.where(last >= oldest, last, NOWHERE))
        y, ticks = values.cast(pl.Float64).to_numpy(), times.to_physical().to_numpy()
        t = (ticks - ticks[oldest]).astype(np.float64)
        with np.errstate(all="ignore"):
            if self.method in ("trend", "seasonal"):
                guess = _line(t, y, groups, groups)
                if self.season:
                    cells = group_codes([pl.Series(groups), self._seasons(ordering)], len(groups))
                    seasonal = _line(t, y, groups, cells)
                    guess = np.where(np.isnan(seasonal), guess, seasonal)
            else:
                following = np.minimum.accumulate(np.where(known, positions, len(y))[::-1])[::-1]
                between = (last >= oldest) & (following < line.end(groups))
                a, b = np.where(between, last, positions), np.where(between, following, positions)
                share = np.where(t[b] > t[a], (t - t[a]) / (t[b] - t[a]), 0.5)
                growth = np.where(y[b] / y[a] > 0, y[b] / y[a], np.nan)
                guess = y[a] + (y[b] - y[a]) * share if self.method == "linear" else y[a] * growth**share
        return pl.Series(np.where(known, y, guess), nan_to_null=True)

    def _seasons(self, ordering: Ordering) -> pl.Series:
        times = ordering.values(self.order_by)
        if isinstance(self.season, str):
            return getattr((times.cast(pl.Datetime) if times.dtype == pl.Date else times).dt, self.season)()
        return (times.cast(pl.Float64) % self.season).round(9) % self.season


def _line(t: Floats, y: Floats, groups: Ints, cells: Ints) -> Floats:
    """Least squares, with a slope for each group and a level for each cell."""
    known = ~np.isnan(y)

    def total(values: Any, codes: Ints) -> Any:
        return np.bincount(codes, np.where(known, values, 0.0))[codes]

    level, offset = total(y, cells) / total(1, cells), t - total(t, cells) / total(1, cells)
    spread = total(offset * offset, groups)
    return level + offset * np.where(spread > 0, total(offset * (y - level), groups) / spread, 0.0)
