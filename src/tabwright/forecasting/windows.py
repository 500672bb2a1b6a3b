"""From the window of a series that ends at an origin to local forecasts, and features for each step ahead.

Nothing here reads a target value outside the window. So training rows, backtests and the forecast itself
are all made alike, and none can see its future.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from tabwright.core.threads import parallel_map
from tabwright.forecasting.calendar import Ints, SeriesCalendar
from tabwright.forecasting.panel import Array, Panel, carried_forward, gathered, mean_of
from tabwright.forecasting.seasonal import cycles_of, places_of, regression_effects, seasonal_indices
from tabwright.forecasting.smoothing import smoothed

_BLOCK_CELLS, _BLOCK_ROWS = 400_000, 1000
_SMOOTHED = 200
"""The latest periods that exponential smoothing reads."""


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
        return (_transformed(values, self.power) - self.centre) / self.scale

    def restored(self, standardised: Array) -> Array:
        z = self.centre + standardised * self.scale
        roots = np.where(self.power == 0.5, np.maximum(z, 0) ** 2, np.maximum(z, self.floor))
        return np.where(self.closed, 0.0, np.where(self.power == 0, np.exp(z.clip(-700, 700)), roots))


def windows_of(
    panel: Panel, series: Ints, origins: Ints, horizon: int, steps: Ints | None = None, threads: int = 1
) -> Windows:
    """`origins` are columns of the panel. `steps` has a row for each, counted from 1; by default, all."""
    length = min(context_of(panel.calendar), panel.length)
    wanted = np.tile(np.arange(1, horizon + 1), (len(series), 1)) if steps is None else steps
    periods = panel.start + np.arange(panel.length + horizon)
    dated = panel.calendar.effects(periods, panel.country).astype(np.float32), panel.calendar.parts(periods)
    shared = _shared_indices(panel, origins, length)
    size = int(np.clip(_BLOCK_CELLS // length, 1, _BLOCK_ROWS))

    def block(first: int) -> Windows:
        some = np.s_[first : first + size]
        theirs = [each[rows[some]] for each, rows in shared]
        return _block(panel, series[some], origins[some], wanted[some], length, horizon, *dated, theirs)

    blocks = parallel_map(block, range(0, len(series), size), threads)
    return Windows(*(np.concatenate([getattr(b, each.name) for b in blocks]) for each in fields(Windows)))


def _shared_indices(panel: Panel, origins: Ints, length: int) -> list[tuple[Array, Ints]]:
    """For each season: the indices of what all series share at each origin, and each window's row of them."""
    distinct, rows = np.unique(origins, return_inverse=True)
    values = gathered(panel.common[None], distinct * 0, distinct[:, None] + np.arange(1 - length, 1))
    values, found = (values - mean_of(values)[:, None]).astype(np.float32), []
    for season in panel.calendar.seasons:
        found.append((indices := seasonal_indices(values, season), rows))
        values = values - indices[:, places_of(np.arange(-length, 0), season)]
    return found


def _transformed(values: Array, power: Array) -> Array:
    with np.errstate(invalid="ignore", divide="ignore"):
        roots = np.where(power == 0.5, np.sqrt(np.maximum(values, 0)), values)
        return np.where(power == 0, np.log(np.maximum(values, 1e-300)), roots)


def _block(
    panel: Panel,
    series: Ints,
    origins: Ints,
    steps: Ints,
    length: int,
    horizon: int,
    dated: Array,
    parts: Array,
    shared: list[Array],
) -> Windows:
    seasons = panel.calendar.seasons
    main = round(seasons[0]) if seasons else 1
    offsets = np.arange(-length, horizon)
    columns = origins[:, None] + 1 + offsets
    y = gathered(panel.y, series, columns[:, :length])
    known = np.nan_to_num(carried_forward(gathered(panel.known, series, columns)))

    def ahead(values: Array) -> Array:
        return np.take_along_axis(values, steps - 1, axis=-1)

    closed = _closed(y, known, seasons, offsets)
    unit, naive = _naive(y, main, horizon)
    y = np.where(closed[:, :length], np.nan, y)
    lowest = np.fmin.reduce(y, axis=1)
    zeros = mean_of(np.where(np.isnan(y), np.nan, y == 0)[:, -max(4 * main, 24) :])
    intermittent = (zeros > 0.4) & (lowest >= 0)
    power = np.where(lowest > 0.15 * mean_of(y), 0.0, np.where((lowest >= 0) & ~intermittent, 0.5, 1.0))[
        :, None
    ]
    z = _transformed(y, power)
    middle = mean_of(z)[:, None]
    size = mean_of(np.abs(z - middle))[:, None]
    size = np.where(size > 1e-12 * np.abs(middle), size, 1e-12 * np.abs(middle) + 1e-30)
    z = ((z - middle) / size).astype(np.float32)

    # Take out the known columns' effects, and then each season.
    x = np.concatenate([known, dated[:, columns.clip(0)]], dtype=np.float32)
    x -= x[..., :length].mean(axis=2, keepdims=True)
    explained = np.zeros(columns.shape, np.float32)
    if len(x) and length > main + 1:
        slopes = regression_effects(z, x[..., :length], main if main <= 24 else 1)
        explained = np.einsum("nk,knt->nt", slopes, x)
    adjusted, cyclic = z - explained[:, :length], []
    for season, theirs in zip(seasons, shared, strict=True):
        cyclic.append(seasonal_indices(adjusted, season, theirs)[:, places_of(offsets, season)])
        adjusted = adjusted - cyclic[-1][:, :length]
    damped, theta, alpha = smoothed(adjusted[:, -_SMOOTHED:], horizon)
    level = (damped + theta) / 2
    filled = np.nan_to_num(carried_forward(adjusted))
    recent = max(2 * main, 24)
    wide = min(max(horizon // 2, 1), max(length // 4, 1))
    noise = mean_of(np.abs(np.diff(adjusted[:, -recent - 1 :])))
    drift = mean_of(np.abs(adjusted[:, wide:] - adjusted[:, :-wide])[:, -2 * recent :])
    count = (~np.isnan(y)).sum(axis=1)
    scale = ((noise + drift) / 2 + 0.02 + 1 / np.maximum(count, 1))[:, None]

    here = ahead(level)
    effects = [ahead(damped - theta), ahead(explained[:, length:])]
    effects += [filled[:, [-min(lag, length)]] - here for lag in (1, 2, 3)]
    widths = sorted({3, 6, 12, 24, *(round(s * k) for s in seasons for k in (1, 2))})
    means = {width: mean_of(adjusted[:, -width:])[:, None] for width in (*widths, 10**9)}
    effects += [mean - here for mean in means.values()]
    effects += [np.median(filled[:, -width:], axis=1)[:, None] - here for width in (5, recent)]
    for width in (max(main // 2, 2), max(main, 4), 3 * max(main, 3), 10**9):
        effects.append(
            mean_of(np.diff(filled[:, -width - 1 :]) + 0 * adjusted[:, -width - 1 :][:, 1:])[:, None] * steps
        )
    for season, own, theirs in zip(seasons, cyclic, shared, strict=True):
        effects += _same_season(adjusted, season, steps)
        effects += [ahead(own[:, length:]), own[:, [length - 1]]]
        theirs = theirs[:, places_of(offsets[length - 1 :], season)] * (power == 0) / size
        effects.append(ahead(theirs[:, 1:] - own[:, length:]) - (theirs[:, :1] - own[:, [length - 1]]))
    if len(seasons) > 1 and seasons[1] % main:  # A year ago, on the same day of the week.
        effects += _same_season(adjusted, seasons[1] // main * main, steps)
    effects = [each / scale for each in effects]
    news = [
        ahead(each[:, length:]) - each[:, max(length - recent, 0) : length].mean(axis=1)[:, None]
        for each in x
    ]
    effects += [each * np.where(power == 0, 0.1 / (size * scale), 1).clip(0, 20) for each in news]

    targets = origins[:, None] + steps
    traits = [steps, alpha[:, None], (noise / scale[:, 0])[:, None], np.log(scale), zeros[:, None]]
    traits += [np.where(power == 0, np.log(size * scale), np.nan)]
    traits += [*np.moveaxis(parts[targets], 2, 0), *(ahead(each[:, length:]) for each in known)]
    traits += list(panel.static[series].T[..., None])
    past = gathered(panel.past, series, columns[:, max(length - recent, 0) : length])
    usual = mean_of(past)
    spread = mean_of(np.abs(past - usual[..., None])) + 1e-9
    lately = [(mean_of(past[..., -width:], empty=np.nan) - usual) / spread for width in (1, 4)]

    def stacked(features: list[Array]) -> Array:
        return np.stack([np.broadcast_to(each, steps.shape) for each in features], axis=2, dtype=np.float32)

    return Windows(
        series,
        origins,
        steps,
        power,
        np.where(lowest < 0, -np.inf, 0)[:, None],
        middle + size * ahead(level + (explained + sum(cyclic))[:, length:]),
        size * scale,
        unit,
        ahead(naive),
        ahead(damped - level) / scale,
        ahead(theta - level) / scale,
        ahead(closed[:, length:]),
        intermittent,
        np.nan_to_num(stacked(effects)).clip(-12, 12),
        stacked(traits),
        np.concatenate(lately).T.astype(np.float32),
    )


def _same_season(adjusted: Array, season: float, steps: Ints) -> list[Array]:
    """What the seasonal indices left over at the target's place in earlier cycles."""
    width = round(season)
    cycles = cycles_of(adjusted[:, -round(4 * season) - 3 :], season)
    at = np.take_along_axis(cycles, places_of(steps - 1, season)[:, None], axis=2)
    left = at - mean_of(cycles)[..., None]
    # How the series moved from the origin's place to the target's, one cycle and several cycles ago.
    moves = at[:, :-1] - mean_of(cycles[:, 1:, -max(width // 12, 1) :], empty=np.nan)[..., None]
    return [
        left[:, 0],
        mean_of(left[:, :2], axis=1),
        mean_of(left[:, :4], axis=1),
        mean_of(moves[:, :1], axis=1),
        mean_of(moves, axis=1),
    ]


def _naive(y: Array, season: int, horizon: int) -> tuple[Array, Array]:
    """The mean absolute change over a season, and the latest value at each place in the season."""
    unit = mean_of(np.abs(np.diff(y)), empty=np.nan)
    if y.shape[1] > season:
        seasonal = mean_of(np.abs(y[:, season:] - y[:, :-season]), empty=np.nan)
        unit = np.where(np.isnan(seasonal), unit, seasonal)
    latest = carried_forward(cycles_of(y, season).swapaxes(1, 2))[..., 0]
    latest = np.where(np.isnan(latest), carried_forward(y)[:, -1:], latest)
    return unit, latest[:, np.arange(horizon) % season]


def _closed(y: Array, known: Array, seasons: tuple[float, ...], offsets: Ints) -> NDArray[np.bool_]:
    """The periods that are always zero: at some place in the season, or where a known flag is on or off."""
    closed, zero = np.zeros((len(y), len(offsets)), bool), y == 0
    if not zero.any():
        return closed
    seen, length = ~np.isnan(y), y.shape[1]
    share = np.maximum(zero.sum(axis=1) / np.maximum(seen.sum(axis=1), 1), 1e-9)[:, None]

    def beyond_chance(zeros: Ints, count: Ints) -> NDArray[np.bool_]:
        return (zeros == count) & (count >= 3) & (share**count < 1e-3)

    for season in (each for each in seasons if each == round(each)):
        cycles = cycles_of(y, season)[:, :12]
        always = beyond_chance((cycles == 0).sum(axis=1), (~np.isnan(cycles)).sum(axis=1))
        # A series that has been zero all along lately has stopped, which is a matter of its level.
        closed |= (always & ~always.all(axis=1, keepdims=True))[:, places_of(offsets, season)]
    for column in known:
        for state in (
            column == column.min(axis=1, keepdims=True),
            column == column.max(axis=1, keepdims=True),
        ):
            then = state[:, :length]
            closed |= state & beyond_chance(
                *((then & each).sum(axis=1, keepdims=True) for each in (zero, seen))
            )
    return closed
