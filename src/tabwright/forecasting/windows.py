"""From the window of a series that ends at an origin to local forecasts, and features for each step ahead.

Nothing here reads a target value outside the window. So training rows, backtests and the forecast itself
are all made alike, and none can see its future.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from tabwright.core.threads import parallel_map
from tabwright.forecasting.calendar import Ints, SeriesCalendar
from tabwright.forecasting.decomposition import decomposed, transformed
from tabwright.forecasting.features import ahead, effects_of, past_of, traits_of
from tabwright.forecasting.panel import Array, Panel, carried_forward, gathered, mean_of
from tabwright.forecasting.seasonal import cycles_of, seasonal_parts

_BLOCK_CELLS, _BLOCK_ROWS = 400_000, 1000


def context_of(calendar: SeriesCalendar) -> int:
    """The periods in a window."""
    longest = max(calendar.seasons, default=1)
    return round(max(40, longest * (12 if longest <= 24 else 8 if longest < 200 else 4)))


@dataclass(frozen=True)
class Windows:
    """Each array has a row for each window. Most then have a column for each of its `steps`."""

    series: Ints
    origins: Ints
    steps: Ints
    power: Array
    """Of the transform: 0 for logarithms, 0.5 for square roots and 1 for none."""
    floor: Array
    """Zero for a series that was never negative."""
    centre: Array
    """The transformed forecast from which the others are measured."""
    scale: Array
    """The transformed size of a usual error."""
    unit: Array
    """What MASE divides by."""
    naive: Array
    """In the target's own unit."""
    damped: Array
    theta: Array
    closed: NDArray[np.bool_]
    intermittent: NDArray[np.bool_]
    effects: Array
    """Features that add to the forecast, so that zero means no effect. The last axis is the feature."""
    traits: Array
    """Further features, for trees."""
    past: Array
    """Features of the other columns' past, the same at every step."""

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: NDArray[np.generic]) -> "Windows":
        return Windows(*(getattr(self, each.name)[rows] for each in fields(self)))

    def truth(self, panel: Panel) -> Array:
        return gathered(panel.y, self.series, self.origins[:, None] + self.steps)

    def standardised(self, values: Array) -> Array:
        return (transformed(values, self.power) - self.centre) / self.scale

    def restored(self, standardised: Array) -> Array:
        z = self.centre + standardised * self.scale
        plain = np.where(self.power == 0.5, np.maximum(z, 0) ** 2, np.maximum(z, self.floor))
        return np.where(self.closed, 0.0, np.where(self.power == 0, np.exp(z.clip(-700, 700)), plain))


def windows_of(
    panel: Panel, series: Ints, origins: Ints, horizon: int, steps: Ints | None = None, threads: int = 1
) -> Windows:
    """`origins` are columns of the panel. `steps` has a row for each, counted from 1; by default, all."""
    length, seasons = min(context_of(panel.calendar), panel.length), panel.calendar.seasons
    wanted = np.tile(np.arange(1, horizon + 1), (len(series), 1)) if steps is None else steps
    periods = panel.start + np.arange(panel.length + horizon)
    dated, parts = panel.calendar.effects(periods, panel.country), panel.calendar.parts(periods)
    distinct, rows = np.unique(origins, return_inverse=True)
    shared = _shared_seasons(panel, distinct, length, horizon)
    size = int(np.clip(_BLOCK_CELLS // (length + horizon), 1, _BLOCK_ROWS))

    def block(first: int) -> Windows:
        some = np.s_[first : first + size]
        own, at = series[some], wanted[some]
        columns = origins[some, None] + 1 + np.arange(-length, horizon)
        y = gathered(panel.y, own, columns[:, :length])
        known = np.nan_to_num(carried_forward(gathered(panel.known, own, columns)))
        made = decomposed(y, known, dated[:, columns.clip(0)], seasons, horizon)
        level = (made.damped + made.theta) / 2
        traits = [
            *np.moveaxis(parts[origins[some, None] + at], 2, 0),
            *(ahead(k[:, length:], at) for k in known),
        ]
        return Windows(
            series=own,
            origins=origins[some],
            steps=at,
            power=made.power,
            floor=np.where((y < 0).any(axis=1, keepdims=True), -np.inf, 0),
            centre=made.middle
            + made.size * ahead(level + (made.explained + sum(made.cyclic))[:, length:], at),
            scale=made.size * made.scale,
            unit=_unit(y, made.main),
            naive=ahead(_naive(y, made.main, horizon), at),
            damped=ahead(made.damped - level, at) / made.scale,
            theta=ahead(made.theta - level, at) / made.scale,
            closed=ahead(made.closed[:, length:], at),
            intermittent=made.intermittent,
            effects=effects_of(made, [each[rows[some]] for each in shared], at),
            traits=traits_of(made, [*traits, *panel.static[own].T[..., None]], at),
            past=past_of(gathered(panel.past, own, columns[:, :length][:, -made.recent :])),
        )

    blocks = parallel_map(block, range(0, max(len(series), 1), size), threads)
    return Windows(*(np.concatenate([getattr(b, each.name) for b in blocks]) for each in fields(Windows)))


def _shared_seasons(panel: Panel, origins: Ints, length: int, horizon: int) -> list[Array]:
    """For each season: its part in what all series share, from each origin to the end of the horizon."""
    if np.isnan(panel.common).all():
        return [np.zeros((len(origins), horizon + 1)) for _ in panel.calendar.seasons]
    values = gathered(panel.common[None], origins * 0, origins[:, None] + np.arange(1 - length, 1))
    values = (values - mean_of(values)[:, None]).astype(np.float32)
    return [each[:, length - 1 :] for each in seasonal_parts(values, panel.calendar.seasons, horizon)]


def latest_units(panel: Panel, series: Ints) -> Array:
    """What MASE divides by at the end of each series, and so for the forecasts that are shipped."""
    seasons, length = panel.calendar.seasons, min(context_of(panel.calendar), panel.length)
    y = gathered(panel.y, series, panel.ends[series, None] + np.arange(1 - length, 1))
    return _unit(y, round(seasons[0]) if seasons else 1)


def _unit(y: Array, season: int) -> Array:
    """The mean absolute change over a season, or in a short window, over a period."""
    seasonal = mean_of(np.abs(y[:, season:] - y[:, :-season]), empty=np.nan)
    return np.where(np.isnan(seasonal), mean_of(np.abs(np.diff(y)), empty=np.nan), seasonal)


def _naive(y: Array, season: int, horizon: int) -> Array:
    """The latest value at each place in the season."""
    latest = carried_forward(cycles_of(y, season).swapaxes(1, 2))[..., 0]
    latest = np.where(np.isnan(latest), carried_forward(y)[:, -1:], latest)
    return latest[:, np.arange(horizon) % season]
