"""A fitted forecast: all that `predict` needs. It keeps each series' recent history."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import UsageError, quoted
from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.stats import Floats
from tabwright.core.threads import cores
from tabwright.engines.choose import is_spark_frame
from tabwright.forecasting.blend import ForecastBlend
from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.history import with_newer
from tabwright.forecasting.layout import SeriesLayout, dated_rows, panel_of
from tabwright.forecasting.panel import Panel, carried_forward, gathered, padded
from tabwright.forecasting.requests import VALUES, Request
from tabwright.forecasting.wide import lengthened
from tabwright.options import NewRowOptions
from tabwright.prediction.model import Model
from tabwright.recipe.new_rows import NewRows, take_in

MOST_HORIZONS = 10
"""How many times its horizon a model will go ahead."""
_MOST_CAUGHT_UP = 400
"""The periods by which it will first bring a series that has ended up to the origin."""


class ForecastModel(Model, eq=False):
    layout: SeriesLayout
    series: pl.DataFrame
    """The key of each row of the history."""
    history: Panel
    blend: ForecastBlend
    metric: str
    level: float
    """The share of values that the intervals are meant to hold."""
    correlation: float
    """Between the errors of two series, for the interval of their total."""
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
                f"The history ends on {self.layout.date(moved.origin)}, and the model learned from rows "
                f"up to {self.layout.date(self.origin)}. So this forecast is no fair test of it."
            )
            findings.append(Finding("earlier_origin", message, serious=True))
        return moved, findings

    def predict(
        self, source: Any, options: NewRowOptions, *, typed_keys: bool = False, threads: int = 0, **_: Any
    ) -> tuple[pl.DataFrame, list[Finding]]:
        """For the series and dates of `source`, or with None, for the next periods of every live series."""
        history, layout, horizon, new = self.history, self.layout, self.blend.horizon, None
        if source is not None:
            new = self._read(
                source, options, *(each.name for each in layout.known), as_written=not typed_keys
            )
            request = Request.of_rows(new, layout, self.series)
        elif options.keep:
            raise UsageError("--keep takes columns from the rows to predict. Give those, or leave it out.")
        else:
            request = Request.next_periods(layout, self.series, history, horizon)
        ends = np.where(request.series < 0, -1, history.ends[request.series])
        steps, lateness = request.periods - history.start - ends, history.length - 1 - ends
        request.refuse(ends < 0, "the series is unknown: give its values with --history")
        request.refuse(steps < 1, "the date is not after the series' last value")
        too_far = steps > MOST_HORIZONS * horizon + np.minimum(lateness, _MOST_CAUGHT_UP)
        request.refuse(too_far, "the date is too far beyond the series' last value and the horizon")
        beyond = f"beyond the horizon of {layout.calendar.counted(horizon)}"
        rest = (
            f" {beyond}, where the error was not measured. Give newer rows with --history, or train with "
            "a longer --horizon."
        )
        request.warn(
            "beyond_horizon", "The forecast has ", request.note(steps - lateness > horizon, beyond), rest
        )
        stale = np.where(request.answered & (lateness > 0), ends, -1)
        dates = {
            int(end): f"the series' last value is of {layout.date(history.start + end)}"
            for end in np.unique(stale[stale >= 0])
        }
        request.notes.append(pl.Series(stale).replace_strict(dates, default=None, return_dtype=pl.String))

        series, rows = np.unique(request.series[request.answered], return_inverse=True)
        steps, reach = steps[request.answered], np.zeros(len(series), np.int64)
        np.maximum.at(reach, rows, steps)
        made = self.blend.forecast(self._with_plans(new, request), series, reach, threads or cores())
        return request.result(made[:, rows, steps - 1]), request.findings

    def as_arrays(self, forecast: pl.DataFrame) -> tuple[Ints, Floats]:
        """The series in a result of `predict`, and their forecast, low and high by step from the origin."""
        keys = pl.DataFrame(dict(zip(self.keys, forecast, strict=False)))
        moments = self.layout.time.moments(keys)
        made = only(forecast, VALUES).to_numpy().T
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

    def _with_plans(self, new: NewRows | None, request: Request) -> Panel:
        """The history with the known columns filled in ahead: as given, or else at their recent median."""
        history, answered = self.history, request.answered
        if not self.layout.known:
            return history
        rows, columns = request.series[answered], request.periods[answered] - history.start
        known, first = padded(history.known, int(columns.max(initial=0)) + self.blend.horizon + 1), 0
        for covariate in self.layout.known:
            own, first = known[first : first + covariate.width], first + covariate.width
            for grid, values in zip(own, covariate.indicators(new.frame) if new else (), strict=False):
                has = ~np.isnan(values[answered])
                grid[rows[has], columns[has]] = values[answered][has]
            lacking = answered.copy()
            lacking[answered] = np.isnan(own[0, rows, columns])
            rest = ", so its usual recent value is assumed. Give predict a table of its planned values."
            assumed = request.note(lacking, f"{covariate.name} is assumed")
            request.warn("assumed", f"{covariate.name!r} is not given for ", assumed, rest)
        recent = gathered(history.known, np.arange(len(history.y)), history.ends[:, None] - np.arange(9))
        usual = np.median(carried_forward(recent), axis=2)[..., None]
        is_open = np.isnan(known) & (np.arange(known.shape[2]) > history.ends[:, None])
        return replace(history, known=np.where(is_open, usual, known).astype(np.float32))
