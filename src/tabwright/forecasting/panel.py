"""All series side by side: a row for each series, and a column for each period."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.record import Record
from tabwright.forecasting.calendar import Ints, SeriesCalendar

Array = NDArray[Any]
"""Most of the work is in single precision, which is twice as quick."""


class Panel(Record, eq=False):
    calendar: SeriesCalendar
    start: int
    """The period of the first column."""
    y: Array
    """NaN where there is no value."""
    known: Array
    """By column, series and period. It may reach further than `y`."""
    past: Array
    """By column, series and period."""
    static: Array
    """By series and column. A category is a code."""
    country: str | None = None

    @property
    def length(self) -> int:
        return self.y.shape[1]

    @cached_property
    def ends(self) -> Ints:
        """The column of each series' last value, or -1."""
        seen = ~np.isnan(self.y)
        return np.where(seen.any(axis=1), self.length - 1 - seen[:, ::-1].argmax(axis=1), -1)

    @cached_property
    def common(self) -> Array:
        """What the series share: their mean relative change, added up over the periods."""
        total, count = np.zeros(self.length), np.zeros(self.length)
        for first in range(0, len(self.y), 1000):
            y = self.y[first : first + 1000]
            with np.errstate(invalid="ignore", divide="ignore"):
                changes = np.diff(np.log(np.where(y > 0, y, np.nan)), axis=1)
            total[1:] += np.nansum(changes, axis=0)
            count[1:] += (~np.isnan(changes)).sum(axis=0)
        return np.where(count >= 3, np.cumsum(total / np.maximum(count, 1)), np.nan)

    def live(self, horizon: int) -> NDArray[np.bool_]:
        """Which series have not ended: their last value is recent, beside the horizon or their own gaps."""
        seen = ~np.isnan(self.y)
        usual_gap = (self.ends + 1 - seen.argmax(axis=1)) / np.maximum(seen.sum(axis=1), 1)
        return (self.ends >= 0) & (
            self.length - 1 - self.ends <= np.maximum(max(horizon // 2, 2), 5 * usual_gap - 5)
        )

    def recent(self, periods: int) -> "Panel":
        """With only the last `periods` of each series."""
        first = max(int(self.ends[self.ends >= 0].min()) + 1 - periods, 0)
        is_old = np.arange(first, self.known.shape[2]) <= self.ends[:, None] - periods

        def cut(values: Array) -> Array:
            return np.where(is_old[:, : values.shape[-1] - first], np.nan, values[..., first:])

        return replace(
            self, start=self.start + first, y=cut(self.y), known=cut(self.known), past=cut(self.past)
        )

    def extended(self, length: int) -> "Panel":
        """A copy with at least this many periods, for forecasts to be written into."""
        longer = replace(self, y=padded(self.y, length), known=padded(self.known, length))
        vars(longer)["common"] = padded(self.common, length)
        return longer


def padded(values: Array, length: int) -> Array:
    widths = [(0, 0)] * (values.ndim - 1) + [(0, max(length - values.shape[-1], 0))]
    return np.pad(values, widths, constant_values=np.nan)


def gathered(values: Array, rows: Ints, columns: Ints) -> Array:
    """`columns` has a row for each of `rows`. Those outside `values` give NaN."""
    width = values.shape[-1]
    taken = values[..., rows[:, None], columns.clip(0, width - 1)]
    return np.where((columns >= 0) & (columns < width), taken, np.nan)


def mean_of(values: Array, axis: int = -1, empty: float = 0.0) -> Array:
    """Of the values that are not NaN."""
    seen = ~np.isnan(values)
    count = seen.sum(axis=axis)
    return np.where(
        count > 0, np.where(seen, values, 0).sum(axis=axis) / np.maximum(count, 1).astype(values.dtype), empty
    )


def carried_forward(values: Array) -> Array:
    """Each NaN takes the last value before it, or else the first after it."""
    seen = ~np.isnan(values)
    if seen.all():
        return values
    latest = np.maximum.accumulate(np.where(seen, np.arange(values.shape[-1]), 0), axis=-1)
    return np.take_along_axis(values, np.maximum(latest, seen.argmax(axis=-1)[..., None]), axis=-1)
