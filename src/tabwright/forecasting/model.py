"""A fitted forecast: all that `predict` needs. It keeps each series' recent history."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import UsageError, quoted
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only
from tabwright.core.schema import namer
from tabwright.core.stats import Floats
from tabwright.core.threads import cores
from tabwright.engines.choose import is_spark_frame
from tabwright.forecasting.blend import ForecastBlend
from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.history import with_newer
from tabwright.forecasting.layout import SeriesLayout, dated_rows, panel_of
from tabwright.forecasting.panel import Panel, carried_forward, gathered, padded
from tabwright.forecasting.wide import lengthened
from tabwright.options import NewRowOptions
from tabwright.prediction.model import Model
from tabwright.recipe.new_rows import NewRows, take_in

MOST_HORIZONS = 10
"""How many times its horizon a model will go ahead."""
_DIGITS = 7


@dataclass(frozen=True)
class Asked:
    """The rows to forecast."""

    series: Ints
    """-1 for a series that is unknown."""
    periods: Ints
    columns: list[pl.Series]
    """What identifies each row in the result."""
    refusals: list[tuple[np.ndarray, str]]
    """Rows that can have no forecast, and why."""
    remarks: list[pl.Series]


class ForecastModel(Model, eq=False):
    layout: SeriesLayout
    series: pl.DataFrame
    """The key of each row of the history."""
    history: Panel
    blend: ForecastBlend
    metric: str
    level: float
    """The share of values that the intervals are meant to hold."""
    is_wide: bool = False
    """Whether the training table had a column for each period."""

    @property
    def origin(self) -> int:
        """The last period of the history."""
        return self.history.start + self.history.length - 1

    def read_history(self, source: Any, options: NewRowOptions) -> tuple[pl.DataFrame, Panel, list[Finding]]:
        """The keys and the panel of a table that is laid out as the training table was."""
        layout = self.layout
        if self.is_wide and (long := lengthened(source, options, layout.time.names[0], layout.target)):
            source, options = long[0], NewRowOptions()
        # A recipe's steps run only for the columns that are asked for. Others are used if they are there.
        made = [
            c.name
            for c in (*layout.known, *layout.past, *layout.static)
            if c.name not in self.assembly.inputs
        ]
        new = self._read(source, options, layout.target, *made)
        findings = list(new.findings)
        frame, moments = dated_rows(new.frame.filter(~new.bad_rows), layout.time, findings)
        if absent := [c.name for c in (*layout.known, *layout.past) if c.name not in frame]:
            message = (
                f"{new.name} lacks {quoted(absent)}, which the model uses. Add it for a better forecast."
            )
            findings.append(Finding("absent_column", message, tuple(absent), serious=True))
        return *panel_of(frame, moments, layout, new.name, findings), findings

    def moved(self, source: Any, options: NewRowOptions) -> tuple["ForecastModel", list[Finding]]:
        """With the rows of `source` added to the history, and the origin at their end."""
        keys, newer, findings = self.read_history(source, options)
        series, history = with_newer(self.layout, self.series, self.history, keys, newer)
        moved, calendar = replace(self, series=series, history=history), self.layout.calendar
        if (gap := newer.start - self.origin - 1) > 0:
            message = (
                f"The history lacks the {calendar.counted(gap)} after {self.layout.date(self.origin)}, where "
                "training ended. Add those rows for a better forecast."
            )
            findings.append(Finding("history_gap", message, serious=True))
        if moved.origin < self.origin:
            message = (
                f"The history ends on {self.layout.date(moved.origin)}, and the model learned "
                "from rows up to "
                f"{self.layout.date(self.origin)}. So this forecast is no fair test of it."
            )
            findings.append(Finding("earlier_origin", message, serious=True))
        return moved, findings

    def predict(
        self, source: Any, options: NewRowOptions, *, typed_keys: bool = False, **_: Any
    ) -> tuple[pl.DataFrame, list[Finding]]:
        """For the series and dates of `source`, or with None, for the next periods of every live series."""
        findings: list[Finding] = []
        if source is None and options.keep:
            raise UsageError(
                "--keep takes columns from the table of rows to predict. Give one, or leave it out."
            )
        new = (
            None
            if source is None
            else self._read(source, options, *(c.name for c in self.layout.known), as_written=not typed_keys)
        )
        asked = self._next(findings) if new is None else self._asked(new, findings)
        history, layout, horizon = self.history, self.layout, self.blend.horizon
        ends = history.start + history.ends[asked.series]
        steps, last = asked.periods - ends, self.origin + MOST_HORIZONS * horizon
        refusals = [
            *asked.refusals,
            (
                (asked.series < 0) | (history.ends[asked.series] < 0),
                "the series is unknown: give its history with --history",
            ),
            (steps < 1, "the date is not after the series' last value"),
            (
                (asked.periods > last) | (steps > (MOST_HORIZONS + 1) * horizon + 100),
                "the date is too far beyond the horizon: train with a longer --horizon",
            ),
        ]
        remarks, answered = list(asked.remarks), np.ones(len(steps), bool)
        for refused, why in refusals:
            if count := int((refused := refused & answered).sum()):
                findings.append(
                    Finding.of(
                        "no_forecast",
                        "There is no forecast for ",
                        Tally(count, "row"),
                        f", since {why}.",
                        serious=True,
                    )
                )
                remarks.append(_where(refused, why))
                answered &= ~refused

        panel, assumed = self._with_plans(new, asked, answered)
        made = np.full((3, len(steps)), np.nan)
        made[:, answered] = self._forecast(panel, asked.series[answered], steps[answered])
        beyond, stale = answered & (asked.periods > self.origin + horizon), answered & (ends < self.origin)
        if count := int(beyond.sum()):
            fact = (
                Tally(count, "row is", "rows are"),
                f" beyond the horizon of {layout.calendar.counted(horizon)}",
            )
            remedy = (
                ", where the error was not measured. Give newer rows with --history, or train with a "
                "longer --horizon."
            )
            findings.append(
                Finding.of("beyond_horizon", *fact, remedy, serious=True, options=("horizon", "history"))
            )
        remarks.append(_where(beyond, f"beyond the horizon of {layout.calendar.counted(horizon)}"))
        dates = {
            end: f"the series' last value is of {layout.date(end)}" for end in np.unique(ends[stale]).tolist()
        }
        remarks.append(
            pl.Series(np.where(stale, ends, last)).replace_strict(dates, default=None, return_dtype=pl.String)
        )
        for name, lacking in assumed.items():
            if count := int(lacking.sum()):
                lack = (
                    f"{name!r} is not given for ",
                    Tally(count, "row"),
                    ", so its usual recent value is assumed. ",
                )
                findings.append(
                    Finding.of(
                        "assumed",
                        *lack,
                        "Give predict a table of the series, the dates and its planned values.",
                        columns=(name,),
                        serious=True,
                    )
                )
                remarks.append(_where(lacking, f"{name} is assumed"))

        # The digits that are kept reach well below the width of the interval, whatever the series' level.
        widths = np.fmax(made[2] - made[1], 1e-9 * np.abs(made[0]) + 1e-200)
        size = 10.0 ** (_DIGITS - 2 - np.floor(np.log10(np.nan_to_num(widths, nan=1.0))))
        values = [
            pl.Series(name, np.round(each * size) / size, nan_to_null=True).round_sig_figs(14)
            for name, each in zip(("prediction", "low", "high"), made, strict=True)
        ]
        notes = pl.select(
            pl.concat_str(map(pl.lit, remarks), separator="; ", ignore_nulls=True).replace("", None)
        )
        fresh = namer(["prediction", "low", "high", "notes"])
        return pl.DataFrame(
            [
                *(each.alias(fresh(each.name)) for each in asked.columns),
                *values,
                notes.to_series().alias("notes"),
            ]
        ), findings

    def as_arrays(self, forecast: pl.DataFrame) -> tuple[Ints, Floats]:
        """The series in a result of `predict`, and their forecast, low and high by step from the origin."""
        keys = pl.DataFrame(dict(zip(self.keys, forecast, strict=False)))
        moments = self.layout.time.moments(keys)
        made = only(forecast, ["prediction", "low", "high"]).to_numpy().T
        steps = self.layout.periods(moments.fill_null(0).to_numpy())[0] - self.origin
        rows = self.layout.numbered(keys, self.series)
        usable = ~np.isnan(made[0]) & (steps > 0) & (rows >= 0)
        series, rows = np.unique(rows[usable], return_inverse=True)
        ahead = np.full((3, len(series), steps[usable].max(initial=1)), np.nan)
        ahead[:, rows, steps[usable] - 1] = made[:, usable]
        return series, ahead

    def _read(self, source: Any, options: NewRowOptions, *also: str, as_written: bool = False) -> NewRows:
        if is_spark_frame(source) or options.engine not in (None, "local"):
            raise UsageError("A forecast is made in memory. Give it a file or a frame, with no --engine.")
        return take_in(
            self.assembly,
            source,
            options,
            options.tables,
            outputs=(*self.keys, *also),
            keys=self.layout.series if as_written else (),
            keep=options.keep,
        )

    def _next(self, findings: list[Finding]) -> Asked:
        horizon = self.blend.horizon
        live = self.history.live(horizon)
        if ended := int((~live & (self.history.ends >= 0)).sum()):
            fact = "Left out ", Tally(ended, "series that has", "series that have"), " ended. "
            findings.append(
                Finding.of("ended_series", *fact, "To forecast one, give predict a table of its dates.")
            )
        series, periods = (
            np.repeat(np.flatnonzero(live), horizon),
            np.tile(self.origin + 1 + np.arange(horizon), live.sum()),
        )
        times = self.layout.time.columns(self.layout.calendar.moments_of(periods))
        exists = times[0].alias("").is_not_null().to_numpy()  # An hour is skipped when the clocks go forward.
        keys = only(self.series, self.layout.series)[series] if self.layout.series else ()
        return Asked(
            series[exists],
            periods[exists],
            pl.DataFrame([*keys, *times]).filter(exists).get_columns(),
            [],
            [],
        )

    def _asked(self, new: NewRows, findings: list[Finding]) -> Asked:
        layout, frame = self.layout, new.frame
        findings += new.findings
        given = layout.time.moments(frame)
        moments = given.fill_null(layout.calendar.moments_of(np.array([self.origin]))[0]).to_numpy()
        periods, exists = layout.periods(moments)
        refusals = [
            (new.bad_rows.to_numpy(), "the row is malformed"),
            (given.is_null().to_numpy(), "the date is missing"),
            (~exists, "the table never had a row on that day or at that hour"),
        ]
        columns = {name: frame.get_column(name) for name in self.keys} | new.kept
        remarks = [new.notes]
        if layout.calendar.unit == "second" or layout.is_coarser:
            is_off = exists & (np.abs(layout.calendar.moments_of(periods) - moments) > 0)
            remarks.append(_where(is_off, f"the forecast is for the whole {layout.calendar.period}"))
        return Asked(
            layout.numbered(frame, self.series),
            periods,
            [v.alias(n) for n, v in columns.items()],
            refusals,
            remarks,
        )

    def _with_plans(
        self, new: NewRows | None, asked: Asked, answered: np.ndarray
    ) -> tuple[Panel, dict[str, np.ndarray]]:
        """The history with the known columns filled in ahead, and the rows for which each is assumed."""
        history, assumed = self.history, {}
        if not self.layout.known:
            return history, {}
        rows, columns = asked.series[answered], asked.periods[answered] - history.start
        known, first = padded(history.known, int(columns.max(initial=0)) + self.blend.horizon + 1), 0
        for covariate in self.layout.known:
            own, first = known[first : first + covariate.width], first + covariate.width
            for grid, values in zip(own, covariate.indicators(new.frame) if new else (), strict=False):
                has = ~np.isnan(values[answered])
                grid[rows[has], columns[has]] = values[answered][has]
            assumed[covariate.name] = answered.copy()
            assumed[covariate.name][answered] = np.isnan(own[0, rows, columns])
        recent = gathered(history.known, np.arange(len(history.y)), history.ends[:, None] - np.arange(9))
        usual = np.median(carried_forward(recent), axis=2)[..., None]
        is_ahead = np.arange(known.shape[2]) > history.ends[:, None]
        return replace(
            history, known=np.where(np.isnan(known) & is_ahead, usual, known).astype(np.float32)
        ), assumed

    def _forecast(self, panel: Panel, series: Ints, steps: Ints) -> Floats:
        distinct, rows = np.unique(series, return_inverse=True)
        reach = np.zeros(len(distinct), np.int64)
        np.maximum.at(reach, rows, steps)
        return self.blend.forecast(panel, distinct, reach, cores())[:, rows, steps - 1]


def _where(rows: np.ndarray, text: str) -> pl.Series:
    return pl.Series([None, text]).gather(rows.astype(np.uint32))
