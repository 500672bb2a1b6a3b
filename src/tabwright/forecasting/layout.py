"""What each column of a dated table is for, and how its rows become a panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only
from tabwright.core.record import Record
from tabwright.core.schema import named
from tabwright.core.schema import series as column_of
from tabwright.core.stats import Floats
from tabwright.forecasting.calendar import DAY, HOUR, MONDAY, Ints, SeriesCalendar
from tabwright.forecasting.panel import Panel
from tabwright.forecasting.time_columns import TimeColumns

MOST_CELLS = 200_000_000
"""Series times periods times the columns that change."""
_NUMBER = "\x1fseries"


class Covariate(Record):
    name: str
    levels: tuple[Any, ...] = ()
    """For a category: its commonest levels."""

    @property
    def width(self) -> int:
        return len(self.levels) or 1

    def codes(self, frame: pl.DataFrame) -> Floats:
        """A number as it is, and a level as its place in the list. Any other level comes after those."""
        values = frame.get_column(self.name, default=pl.Series([None]).new_from_index(0, frame.height)).alias(
            ""
        )
        if self.levels:
            places = values.cast(pl.String).replace_strict(self.levels, range(self.width), default=self.width)
            values = places.scatter(values.is_null().arg_true(), None)
        return values.cast(pl.Float32).to_numpy()

    def indicators(self, frame: pl.DataFrame) -> list[Floats]:
        codes = self.codes(frame)
        return [np.where(np.isnan(codes), codes, codes == i) for i in range(len(self.levels))] or [codes]


@dataclass(frozen=True)
class Placed:
    """Where each row of a table belongs."""

    keys: pl.DataFrame
    """A row for each series."""
    series: Ints
    periods: Ints


class SeriesLayout(Record, eq=False):
    target: str
    time: TimeColumns
    calendar: SeriesCalendar
    series: tuple[str, ...]
    known: tuple[Covariate, ...] = ()
    past: tuple[Covariate, ...] = ()
    static: tuple[Covariate, ...] = ()
    combine: Literal["sum", "mean"] | None = None
    """How the rows of one period are combined. With None, there must be just one."""
    is_coarser: bool = False
    """Whether a period is longer than the table's own."""
    absent_is_zero: bool = False
    country: str | None = None

    def periods(self, moments: Ints) -> tuple[Ints, np.ndarray]:
        """The period of each moment, and whether it exists. A row that is a little early still counts."""
        calendar = self.calendar
        is_loose = calendar.unit == "second" and not self.is_coarser
        return calendar.periods_of(moments + calendar.step // 2 if is_loose else moments)

    def numbered(self, frame: pl.DataFrame, keys: pl.DataFrame) -> Ints:
        """Each row's place among the `keys`, or -1."""
        if not self.series:
            return np.zeros(frame.height, np.int32)
        found = []
        for rows in only(frame, self.series).iter_slices(2_000_000):  # A join needs several times its input.
            own, theirs = _comparable(rows, keys)
            joined = own.join(
                theirs.with_row_index(_NUMBER),
                on=own.columns,
                how="left",
                nulls_equal=True,
                maintain_order="left",
            )
            found.append(joined[_NUMBER].cast(pl.Int32).fill_null(-1).to_numpy())
        return np.concatenate(found or [np.zeros(0, np.int32)])

    def keys_of(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self.series:
            return pl.DataFrame({_NUMBER: [0]})
        parts = [rows.unique(maintain_order=True) for rows in only(frame, self.series).iter_slices(2_000_000)]
        keys = pl.concat(parts).unique().cast({pl.Categorical: pl.String})
        return keys.sort([named(name) for name in self.series], nulls_last=True)

    def label(self, keys: pl.DataFrame, series: int) -> str:
        """Such as `store 4, item bread`."""
        pairs = zip(self.series, keys.row(int(series)), strict=False)
        return (
            ", ".join(f"{name} {'(empty)' if value is None else value}" for name, value in pairs)
            or self.target
        )

    def date(self, period: int) -> str:
        """For a message."""
        moment = self.calendar.moments_of(np.array([period]))
        if not self.time.is_dated or "label" in self.time.parts:
            return str(self.time.columns(moment)[0][0])
        unit = "Y" if self.calendar.period == "year" and "date" not in self.time.parts else "D"
        unit = "m" if self.calendar.unit == "second" and self.calendar.step < DAY else unit
        return str(moment.astype("M8[s]").astype(f"M8[{unit}]")[0]).replace("T", " ")

    def panel(self, frame: pl.DataFrame, placed: Placed, source: str, findings: list[Finding]) -> Panel:
        """It ends at the last value of the target. Later rows give only known columns."""
        y = column_of(frame, self.target).cast(pl.Float64).to_numpy()
        seen = ~np.isnan(y)
        if not seen.any():
            raise TabwrightError(
                f"No dated row of {source} has a value of {self.target!r}. Fill that column in."
            )
        start, count = int(placed.periods.min(where=seen, initial=2**62)), placed.keys.height
        length = int(placed.periods.max(where=seen, initial=-(2**62))) + 1 - start
        reach = min(int(placed.periods.max()) + 1 - start, 2 * length + 1000)
        if count * reach * (1 + sum(each.width for each in (*self.known, *self.past))) > MOST_CELLS:
            raise TabwrightError(
                f"{source} has {count:,} series over {self.calendar.counted(length)}, which with its other "
                f"columns is over the limit of {MOST_CELLS:,} values. Choose a longer period with --every, "
                "fewer series with --series, or fewer columns with --drop."
            )
        cells = placed.series.astype(np.int64) * reach + (placed.periods - start)
        cells[(placed.periods < start) | (placed.periods >= start + reach)] = count * reach  # A spare cell.
        is_shared = self._check_one_each(
            cells[seen] if not seen.all() else cells, (count, reach), placed, start, source, findings
        )

        def grid(values: Floats, dtype: type, adds: bool = False) -> Any:
            has = ~np.isnan(values)
            made: Floats = np.full(count * reach + 1, np.nan, dtype)
            if is_shared:
                totals, rows = (np.bincount(cells[has], w, len(made)) for w in (values[has], None))
                np.divide(totals, 1 if adds else rows, out=made, where=rows > 0, casting="unsafe")
            elif has.all():
                made[cells] = values
            else:
                made[cells[has]] = values[has]
            return made[:-1].reshape(count, reach)

        def grids(covariates: Sequence[Covariate]) -> Any:
            made = [grid(values, np.float32) for each in covariates for values in each.indicators(frame)]
            return np.array(made, np.float32).reshape(len(made), count, reach)

        values = grid(y, np.float64, adds=self.combine == "sum")[:, :length]
        if self.absent_is_zero:
            has_row = np.zeros(count * reach + 1, bool)
            has_row[cells] = True
            begun = np.logical_or.accumulate(~np.isnan(values), axis=1)
            values[begun & ~has_row[:-1].reshape(count, reach)[:, :length]] = 0
        static = np.full((count, len(self.static)), np.nan, np.float32)
        for place, covariate in enumerate(self.static):
            has = ~np.isnan(codes := covariate.codes(frame))
            static[placed.series[has], place] = codes[has]
        return Panel(
            self.calendar,
            start,
            values,
            grids(self.known),
            grids(self.past)[..., :length],
            static,
            self.country,
        )

    def _check_one_each(
        self,
        cells: Ints,
        shape: tuple[int, int],
        placed: Placed,
        start: int,
        source: str,
        findings: list[Finding],
    ) -> bool:
        """Whether some period has several rows, which are then to be combined."""
        taken = np.zeros(shape[0] * shape[1] + 1, bool)
        taken[cells] = True
        if self.combine or np.count_nonzero(taken) == len(cells):
            return bool(self.combine)
        rows = np.bincount(cells)
        series, columns = np.divmod(shared := np.flatnonzero(rows > 1), shape[1])
        moments = self.calendar.moments_of(start + columns)
        is_night = (moments - MONDAY) % (7 * DAY) // HOUR - 6 * 24
        if (
            self.calendar.unit == "second"
            and self.calendar.step <= HOUR
            and np.isin(is_night, range(4)).all()
            and rows.max() == 2
        ):
            message = (
                "Took the mean of the two rows in ",
                Tally(len(shared), "period"),
                " when the clocks went back.",
            )
            findings.append(Finding.of("clock_change", *message, columns=tuple(self.time.names)))
            return True
        whose = f" of {self.label(placed.keys, series[0])}" if self.series else ""
        others = f", and {len(shared) - 1:,} more periods have several" if len(shared) > 1 else ""
        raise TabwrightError(
            f"{source} has {rows[shared[0]]} rows for {self.date(start + columns[0])}{whose}{others}. A "
            f"forecast needs one value of {self.target!r} for each {self.calendar.period}. If the rows are "
            "of different series, name the columns that tell them apart with "
            f"--series{_besides(self.series)}. To add them up or average them, train with --combine sum or "
            "--combine mean, and --every for a longer period. If they are duplicates, remove them."
        )


def _besides(series: Sequence[str]) -> str:
    return f" (these were taken: {quoted(series)})" if series else ""


def _comparable(rows: pl.DataFrame, keys: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both with plain names and the same types."""
    sides: tuple[list[pl.Series], list[pl.Series]] = [], []
    for place, pair in enumerate(zip(rows, keys, strict=True)):
        common = pl.Float64 if all(each.dtype.is_numeric() for each in pair) else pl.String
        for side, values in zip(sides, pair, strict=True):
            side.append(
                values.alias(str(place)).cast(values.dtype if pair[0].dtype == pair[1].dtype else common)
            )
    return pl.DataFrame(sides[0]), pl.DataFrame(sides[1])


def dated_rows(frame: pl.DataFrame, time: TimeColumns, findings: list[Finding]) -> tuple[pl.DataFrame, Ints]:
    """The rows that have a date, and their moments."""
    moments = time.moments(frame)
    if lost := moments.null_count():
        findings.append(
            Finding.of(
                "undated",
                "Set aside ",
                Tally(lost, "row"),
                f" with no date in {quoted(time.names)}.",
                changed=True,
            )
        )
        frame, moments = frame.filter(moments.is_not_null()), moments.drop_nulls()
    return frame, moments.to_numpy()


def panel_of(
    frame: pl.DataFrame, moments: Ints, layout: SeriesLayout, source: str, findings: list[Finding]
) -> tuple[pl.DataFrame, Panel]:
    """The keys of the series, and their panel."""
    periods, exists = layout.periods(moments)
    if not exists.all():
        fact = "Set aside ", Tally(int((~exists).sum()), "row"), " on days or hours that training never had."
        findings.append(Finding.of("closed_period", *fact, changed=True))
    if layout.is_coarser and layout.combine == "sum":
        exists &= _in_whole_periods(frame, moments, periods, layout, findings)
    if not exists.all():
        frame, periods = frame.filter(exists), periods[exists]
    keys = layout.keys_of(frame) if frame.height else pl.DataFrame()
    return keys, layout.panel(frame, Placed(keys, layout.numbered(frame, keys), periods), source, findings)


def _in_whole_periods(
    frame: pl.DataFrame, moments: Ints, periods: Ints, layout: SeriesLayout, findings: list[Finding]
) -> np.ndarray:
    """The sum of a period that the table starts or ends in would look like a fall."""
    seen, kept = column_of(frame, layout.target).is_not_null().to_numpy(), np.ones(len(moments), bool)
    distinct, first = np.unique(moments[seen], return_index=True)
    own, firsts = np.unique(periods[seen][first], return_index=True)
    if len(own) < 4:
        return kept
    lasts = np.append(firsts[1:], len(distinct)) - 1
    opening = distinct[firsts] - layout.calendar.moments_of(own)
    closing = layout.calendar.moments_of(own + 1) - distinct[lasts]
    for slack, end, word in ((opening, 0, "starts"), (closing, -1, "ends")):
        if slack[end] > np.quantile(slack[1:-1], 0.9, method="higher"):
            kept &= periods != own[end]
            message = (
                f"Left out the {layout.calendar.period} of {layout.date(own[end])}, since the table "
                f"{word} part of the way through it."
            )
            findings.append(Finding("part_period", message, tuple(layout.time.names), changed=True))
    return kept
