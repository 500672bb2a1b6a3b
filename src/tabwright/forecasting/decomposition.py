"""Each window as a level, seasons and the effects of known columns, on a scale that suits its values."""

from dataclasses import dataclass

import numpy as np

from tabwright.forecasting.panel import Array, mean_of
from tabwright.forecasting.seasonal import cycles_of, places_of, regression_effects, seasonal_parts
from tabwright.forecasting.smoothing import smoothed

_SMOOTHED = 200
"""The latest periods that exponential smoothing reads."""
_LEAST_FOR_LOGARITHMS = 0.15
"""Of the mean. Logarithms would make too much of values nearer to zero."""
_INTERMITTENT = 0.4
"""The share of zeros from which a series is."""


@dataclass(frozen=True)
class Decomposition:
    """Each array has a row for each window. Values are transformed, less `middle`, over `size`."""

    seasons: tuple[float, ...]
    main: int
    """The shortest season, or 1."""
    recent: int
    """The periods that count as recent."""
    power: Array
    middle: Array
    size: Array
    closed: Array
    """Over the window and the horizon, as the next three are."""
    regressors: Array
    """The known columns and the calendar's effects, centred. The first axis is the column."""
    explained: Array
    cyclic: list[Array]
    adjusted: Array
    """Over the window: what is left of the values."""
    damped: Array
    """Over the horizon, as the next one is: forecasts of `adjusted`."""
    theta: Array
    alpha: Array
    noise: Array
    """The usual change in one period."""
    scale: Array
    """About the size of a forecast's error."""
    zeros: Array
    intermittent: Array


def transformed(values: Array, power: Array) -> Array:
    roots = np.where(power == 0.5, np.sqrt(np.maximum(values, 0)), values)
    return np.where(power == 0, np.log(np.maximum(values, 1e-300)), roots)


def decomposed(
    y: Array, known: Array, dated: Array, seasons: tuple[float, ...], horizon: int
) -> Decomposition:
    """`known` and `dated` are by column, window and period, and run on over the horizon."""
    length, main = y.shape[1], round(seasons[0]) if seasons else 1
    closed = _closed(y, known, seasons, horizon)
    y = np.where(closed[:, :length], np.nan, y)
    lowest, lately = np.fmin.reduce(y, axis=1), y[:, -max(4 * main, 48) :]
    zeros = mean_of(np.where(np.isnan(lately), np.nan, lately == 0))
    intermittent = (zeros > _INTERMITTENT) & (lowest >= 0)
    is_positive = lowest > np.maximum(_LEAST_FOR_LOGARITHMS * mean_of(y), 0)
    power = np.select([is_positive, (lowest >= 0) & ~intermittent], [0.0, 0.5], 1.0)[:, None]
    z = transformed(y, power)
    middle = mean_of(z)[:, None]
    # A few values say little about how much the next ones will vary, and they fit too well.
    count = np.maximum((~np.isnan(y)).sum(axis=1, keepdims=True), 1)
    least = np.where(count < 8, 0.25 / count**2, 1e-12) * np.where(power == 0, 1, np.abs(middle))
    size = np.maximum(mean_of(np.abs(z - middle))[:, None], least + 1e-30)
    z = ((z - middle) / size).astype(np.float32)

    x = np.concatenate([known, dated], dtype=np.float32)
    x -= x[..., :length].mean(axis=2, keepdims=True)
    explained = np.zeros(closed.shape, np.float32)
    if len(x) and length > main + 1:
        explained = np.einsum(
            "nk,knt->nt", regression_effects(z, x[..., :length], main if main <= 24 else 1), x
        )
    cyclic = seasonal_parts(z - explained[:, :length], seasons, horizon)
    adjusted = z - sum(cyclic, explained)[:, :length]

    recent, lag = max(2 * main, 24), int(np.clip(horizon // 2, 1, max(length // 4, 1)))
    noise = mean_of(np.abs(np.diff(adjusted[:, -recent - 1 :])))[:, None]
    drift = mean_of(np.abs(adjusted[:, lag:] - adjusted[:, :-lag])[:, -2 * recent :])[:, None]
    scale = (noise + drift) / 2 + 0.02 + 1 / count
    damped, theta, alpha = smoothed(adjusted[:, -_SMOOTHED:], horizon, intermittent)
    return Decomposition(
        seasons=seasons,
        main=main,
        recent=recent,
        power=power,
        middle=middle,
        size=size,
        closed=closed,
        regressors=x,
        explained=explained,
        cyclic=cyclic,
        adjusted=adjusted,
        damped=damped,
        theta=theta,
        alpha=alpha,
        noise=noise,
        scale=scale,
        zeros=zeros,
        intermittent=intermittent,
    )


def _closed(y: Array, known: Array, seasons: tuple[float, ...], horizon: int) -> Array:
    """The periods that are always zero: at some place in the season, or where a known flag is on or off."""
    length, zero = y.shape[1], y == 0
    closed = np.zeros((len(y), length + horizon), bool)
    if not zero.any():
        return closed
    seen = ~np.isnan(y)

    def beyond_chance(zeros: Array, count: Array, all_zeros: Array, all_count: Array) -> Array:
        elsewhere = (all_zeros - zeros + 1) / (all_count - count + 2)
        return (zeros == count) & (count >= 3) & (elsewhere**count < 1e-4)

    for season in (each for each in seasons if each == round(each)):
        cycles = cycles_of(y, season)[:, :12]
        zeros, count = (cycles == 0).sum(axis=1), (~np.isnan(cycles)).sum(axis=1)
        # The other places that are always zero, such as the rest of the night, are no evidence of chance.
        is_open = zeros < count
        others = ((each * is_open).sum(axis=1, keepdims=True) + each for each in (zeros, count))
        always = beyond_chance(zeros, count, *others) & is_open.any(axis=1, keepdims=True)
        closed |= always[:, places_of(np.arange(-length, horizon), season)]
    totals = [each.sum(axis=1, keepdims=True) for each in (zero, seen)]
    for column in known:
        for end in (column.min(axis=1, keepdims=True), column.max(axis=1, keepdims=True)):
            then = column[:, :length] == end
            counts = [(then & each).sum(axis=1, keepdims=True) for each in (zero, seen)]
            closed |= (column == end) & beyond_chance(*counts, *totals) & (counts[1] < totals[1])
    return closed
