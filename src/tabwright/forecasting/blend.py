"""The weighted candidates, and their forecasts for any number of steps."""

from collections.abc import Sequence

import numpy as np

from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.intervals import StepIntervals
from tabwright.forecasting.members import Forecaster
from tabwright.forecasting.panel import Panel
from tabwright.forecasting.windows import Windows, windows_of

_BATCH_ROWS = 30_000


def blended(forecasts: Sequence[Floats], weights: Floats, windows: Windows) -> Floats:
    """`weights` has a row for regular series, and one for intermittent ones."""
    mixed = np.einsum("nm,mnh->nh", weights[windows.intermittent.astype(int)], np.array(forecasts))
    # A series that has repeated itself exactly goes on doing so.
    return np.where((windows.unit[:, None] == 0) & ~windows.closed, windows.naive, mixed)


def banded(forecast: Floats, windows: Windows, intervals: Sequence[StepIntervals]) -> Floats:
    """The forecast, and the low and high ends of its interval."""
    ends = np.where(windows.intermittent[:, None], intervals[1].ends, intervals[0].ends)
    low, high = (windows.restored(windows.standardised(forecast) + end) for end in ends)
    return np.array([forecast, np.minimum(low, forecast), np.maximum(high, forecast)])


class ForecastBlend(Record, eq=False):
    horizon: int
    members: tuple[Forecaster, ...]
    weights: Floats
    intervals: tuple[StepIntervals, ...]
    """For regular series, and for intermittent ones."""

    def forecast(self, panel: Panel, series: Ints, reach: Ints, threads: int = 1) -> Floats:
        """The forecast, low and high, by series and step. Each series has `reach` steps after its last value.

        Past the horizon, the forecast so far stands in for history.
        """
        rounds = -(-int(reach.max(initial=1)) // self.horizon)
        made, ends = np.full((3, len(series), rounds * self.horizon), np.nan), panel.ends[series]
        for done in range(0, rounds * self.horizon, self.horizon):
            if done == self.horizon:
                panel = panel.extended(int((ends + reach).max()) + self.horizon)
            rows = np.flatnonzero(reach > done)
            if done:
                columns = ends[rows, None] + np.arange(done - self.horizon, done) + 1
                panel.y[series[rows, None], columns] = made[0, rows, done - self.horizon : done]
            new = self._round(panel, series[rows], ends[rows] + done, threads)
            if done:  # Forecasts are smoother than history, so they would give too narrow a band.
                growth = np.sqrt((done + np.arange(1, self.horizon + 1)) / self.horizon)
                floor = np.where(made[1, rows, : self.horizon].min(axis=1) >= 0, 0, -np.inf)[:, None]
                widths = np.abs(made[1:, rows, : self.horizon] - made[0, rows, : self.horizon]).max(axis=2)[
                    ..., None
                ]
                new[1:] = (
                    np.maximum(new[0] - widths[0] * growth, np.minimum(floor, new[0])),
                    new[0] + widths[1] * growth,
                )
            made[:, rows, done : done + self.horizon] = new
        return made

    def _round(self, panel: Panel, series: Ints, origins: Ints, threads: int) -> Floats:
        size = max(_BATCH_ROWS // self.horizon, 1)

        def batch(first: int) -> Floats:
            some = np.s_[first : first + size]
            windows = windows_of(panel, series[some], origins[some], self.horizon)
            forecast = blended([each.forecast(windows) for each in self.members], self.weights, windows)
            return banded(forecast, windows, self.intervals)

        return np.concatenate(
            [np.empty((3, 0, self.horizon)), *parallel_map(batch, range(0, len(series), size), threads)],
            axis=1,
        )
