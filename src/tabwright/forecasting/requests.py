"""The rows that a forecast is asked for, and what is said about each."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only
from tabwright.core.schema import namer
from tabwright.core.stats import Floats
from tabwright.forecasting.calendar import DAY, Ints
from tabwright.forecasting.layout import SeriesLayout
from tabwright.forecasting.panel import Array, Panel
from tabwright.recipe.new_rows import NewRows

VALUES = ("prediction", "low", "high")
_DIGITS = 4
"""A forecast is rounded as its interval's width would be to this many, whatever the series' level."""


@dataclass
class Request:
    series: Ints
    """-1 for a series that is unknown."""
    periods: Ints
    columns: list[pl.Series]
    """What identifies each row in the result."""
    answered: Array
    """Which rows get a forecast."""
    notes: list[pl.Series]
    findings: list[Finding]

    @classmethod
    def next_periods(
        cls, layout: SeriesLayout, keys: pl.DataFrame, history: Panel, horizon: int
    ) -> "Request":
        live, findings = history.live(horizon), []
        if ended := int((~live & (history.ends >= 0)).sum()):
            fact = "Left out ", Tally(ended, "series that has", "series that have"), " ended. "
            remedy = "To forecast one, give predict a table of its dates."
            findings.append(Finding.of("ended_series", *fact, remedy))
        series = np.repeat(np.flatnonzero(live), horizon)
        periods = np.tile(history.start + history.length + np.arange(horizon), live.sum())
        times = layout.time.columns(layout.calendar.moments_of(periods))
        exists = times[0].alias("").is_not_null().to_numpy()  # An hour is skipped when the clocks go forward.
        frame = pl.DataFrame([*(only(keys, layout.series)[series] if layout.series else ()), *times])
        columns = frame.filter(exists).get_columns()
        return cls(series[exists], periods[exists], columns, exists[exists], [], findings)

    @classmethod
    def of_rows(cls, new: NewRows, layout: SeriesLayout, keys: pl.DataFrame) -> "Request":
        given, calendar = layout.time.moments(new.frame), layout.calendar
        moments = given.fill_null(0).to_numpy()
        periods, exists = layout.periods(moments)
        own = {name: new.frame.get_column(name) for name in (*layout.series, *layout.time.names)} | new.kept
        columns = [values.alias(name) for name, values in own.items()]
        answered = np.ones(len(periods), bool)
        request = cls(layout.numbered(new.frame, keys), periods, columns, answered, [new.notes], new.findings)
        request.refuse(new.bad_rows.to_numpy(), "the row is malformed")
        request.refuse(given.is_null().to_numpy(), "the date is missing")
        request.refuse(~exists, "the table never had a row on that day or at that hour")
        if layout.is_coarser or (calendar.unit == "second" and calendar.step > DAY):
            request.note(calendar.moments_of(periods) != moments, f"this is for the whole {calendar.period}")
        return request

    def note(self, rows: Array, text: str) -> Tally:
        """Only rows that get a forecast are noted, and counted."""
        rows = rows & self.answered
        self.notes.append(pl.Series([None, text]).gather(rows.astype(np.uint32)))
        return Tally(int(rows.sum()), "row")

    def warn(self, kind: str, before: str, rows: Tally, after: str) -> None:
        if rows.count:
            self.findings.append(Finding.of(kind, before, rows, after, serious=True))

    def refuse(self, rows: Array, why: str) -> None:
        self.warn("no_forecast", "There is no forecast for ", self.note(rows, why), f", since {why}.")
        self.answered &= ~rows

    def result(self, made: Floats) -> pl.DataFrame:
        """`made` has the forecast, low and high of the rows that are answered."""
        size = 10.0 ** (
            _DIGITS - 1 - np.floor(np.log10(np.fmax(made[2] - made[1], 1e-9 * np.abs(made[0]) + 1e-200)))
        )
        values = np.full((len(VALUES), len(self.answered)), np.nan)
        values[:, self.answered] = np.round(made * size) / size
        notes = pl.concat_str(map(pl.lit, self.notes), separator="; ", ignore_nulls=True).replace("", None)
        fresh = namer([*VALUES, "notes"])
        columns = [each.alias(fresh(each.name)) for each in self.columns]
        columns += [
            pl.Series(*each, nan_to_null=True).round_sig_figs(14) for each in zip(VALUES, values, strict=True)
        ]
        return pl.DataFrame([*columns, pl.select(notes=notes).to_series()])
