"""When each row happened, and how far that is from the rows that a model learned from."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.errors import counted, quoted
from tabwright.core.expr import col
from tabwright.core.frames import only
from tabwright.core.record import Record
from tabwright.core.schema import Column, series
from tabwright.core.stats import Floats
from tabwright.engines.local.table import LocalTable

DAY = 86_400.0


class Timeline(Record):
    columns: tuple[Column, ...]
    """One date or number; or a year and a month or quarter, and perhaps a day."""
    months_in_part: int = 1

    def __str__(self) -> str:
        return quoted(self.names)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def has_dates(self) -> bool:
        """Whether its times are seconds from 1970."""
        return len(self.columns) > 1 or self.columns[0].kind == "date"

    def times(self, frame: pl.DataFrame) -> Floats:
        """NaN where the time is missing, or the frame lacks it."""
        if not all(name in frame for name in self.names):
            return np.full(frame.height, np.nan)
        if len(self.columns) == 1:
            table = LocalTable.of(only(frame, self.names))
            return table.values(col(self.columns[0]).as_number()).cast(pl.Float64).to_numpy()
        year, part, *day = (part_numbers(series(frame, name)) for name in self.names)
        months = np.clip((year - 1970) * 12 + (part - 1) * self.months_in_part, -1e6, 1e6)
        days = np.nan_to_num(months).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")
        return np.where(np.isnan(months), np.nan, days.astype(np.int64) + (day[0] - 1 if day else 0)) * DAY


def part_numbers(values: pl.Series) -> Floats:
    """Numbers, or the names of months, or quarters written as `Q1`."""
    if not values.dtype.is_numeric():
        from tabwright.io.values.dates import MONTHS  # Most models predict without the date parser.

        text = values.cast(pl.String).str.to_lowercase().str.strip_prefix("q")
        values = text.replace({name: str(month) for name, month in MONTHS.items()})
    return values.cast(pl.Float64, strict=False).to_numpy()


class Period(Record):
    """The time that the training rows span."""

    timeline: Timeline
    first: float
    last: float
    tested: float
    """The farthest ahead that any scored row lay."""

    def distances(self, frame: pl.DataFrame) -> Floats:
        return self.beyond(self.timeline.times(frame))

    def beyond(self, times: Floats) -> Floats:
        """0 inside the period. A row with no time is taken to be a usual later one."""
        beyond = np.maximum(np.maximum(times - self.last, self.first - times), 0)
        return np.where(np.isnan(beyond), self.tested / 2, beyond)

    def noted(self, frame: pl.DataFrame, notes: pl.Series) -> pl.Series:
        """`notes`, with one for each row that is dated far beyond the period."""
        if not (is_far := self.is_far(self.distances(frame))).any():
            return notes
        return (notes + f"; {self.note}").fill_null(self.note).zip_with(pl.Series(is_far), notes)

    def is_far(self, distances: Floats) -> NDArray[np.bool_]:
        return distances > 2 * self.tested

    @property
    def note(self) -> str:
        tested = (
            counted(int(np.ceil(self.tested / DAY)), "day") if self.timeline.has_dates else f"{self.tested:g}"
        )
        return f"{self.timeline} is far from the training rows: the model was tested up to {tested} ahead"
