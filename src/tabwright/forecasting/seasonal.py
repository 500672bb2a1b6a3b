"""Seasonal adjustment of many windows at once. A window is a row, and its last column is the origin."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.panel import Array, mean_of

_MEMORY, _DAILY_MEMORY = 0.7, 0.8
"""The weight of a cycle beside that of the next one. Hours of a day, and days of a year, are noisier."""
_NEAR_HARMONICS = 5


def moving_mean(values: Array, width: int, least: float = 0.0) -> Array:
    """Centred. It is NaN where no more than the share `least` of the values is there."""
    seen = ~np.isnan(values)
    both = window_means(np.stack([np.where(seen, values, 0), seen]), width, "constant")
    if width % 2 == 0:
        both[..., :-1] = (both[..., :-1] + both[..., 1:]) / 2
    return both[0] / np.where(both[1] > least + 1e-4, both[1], np.nan)


def window_means(values: Array, width: int, beyond: Literal["constant", "symmetric"] = "symmetric") -> Array:
    """Along the last axis, as SciPy's `uniform_filter1d`, whose import takes as long as most forecasts.

    >>> window_means(np.array([3.0, 6.0, 12.0]), 3), window_means(np.array([4.0, 6.0, 12.0]), 2, "constant")
    (array([ 4.,  7., 10.]), array([2., 5., 9.]))
    """
    edges = [(0, 0)] * (values.ndim - 1) + [(width // 2 + 1, (width - 1) // 2)]
    sums = np.pad(values, edges, beyond).cumsum(axis=-1, dtype=np.float64)
    return ((sums[..., width:] - sums[..., :-width]) / width).astype(values.dtype)


def cycles_of(values: Array, season: float) -> Array:
    """By window, cycle (the latest first) and place in the season. Place 0 is the period after the origin."""
    length = values.shape[1]
    starts = length - np.round(season * np.arange(1, np.ceil(length / season) + 1)).astype(int)
    columns = starts[:, None] + np.arange(round(season))
    return np.where(columns >= 0, values[:, columns.clip(0, length - 1)], np.nan)


def places_of(offsets: Ints, season: float) -> Ints:
    """The place in the season of each period, counted from the one after the origin."""
    cycles = np.floor((offsets + 0.5) / season)
    return (offsets - np.round(cycles * season).astype(int)).clip(0, round(season) - 1)


def seasonal_parts(values: Array, seasons: Sequence[float], horizon: int) -> list[Array]:
    """Each season's part in the window and over the horizon, fitted to what the shorter ones leave."""
    length, parts = values.shape[1], []
    for season in seasons:
        parts.append(_indices(values, season)[:, places_of(np.arange(-length, horizon), season)])
        values = values - parts[-1][:, :length]
    return parts


def _indices(values: Array, season: float) -> Array:
    """An index for each place in the season."""
    width, places = round(season), places_of(np.arange(-values.shape[1], 0), season)
    # The first trend needs most of a season. Once that is adjusted, the second can reach the ends.
    rough = _profile(values - moving_mean(values, width, 0.7), season)
    return _profile(values - moving_mean(values - rough[:, places], width), season)


def _profile(detrended: Array, season: float) -> Array:
    cycles = cycles_of(detrended, season)
    memory = _DAILY_MEMORY if season == 24 or season > 200 else _MEMORY
    weights = _normalised(
        ~np.isnan(cycles) * (memory ** np.arange(cycles.shape[1], dtype=np.float32))[:, None]
    )
    cycles = np.nan_to_num(cycles)
    # A holiday or an outage counts less.
    misses = np.abs(cycles - (weights * cycles).sum(axis=1, keepdims=True))
    usual = 1.3 * (weights * misses).sum(axis=1).mean(axis=1)[:, None, None] + 1e-12
    weights = _normalised(weights * usual / np.maximum(misses, usual))
    mean = (weights * cycles).sum(axis=1)

    # A Wiener filter: each harmonic shrinks by the share of it that differences between cycles explain.
    squares = (weights**2).sum(axis=1)
    repeated = ((squares > 0) & (squares < 0.99)).mean(axis=1, keepdims=True)
    spread = np.sqrt(weights * (squares / np.maximum(1 - squares, 0.01))[:, None]) * (cycles - mean[:, None])
    noise = (np.abs(np.fft.rfft(spread)[..., 1:]) ** 2).sum(axis=1) / np.maximum(repeated, 1e-3)
    spectrum = np.fft.rfft(mean)[:, 1:]
    power = 0.1 * np.abs(spectrum) ** 2 + 0.9 * window_means(np.abs(spectrum) ** 2, _NEAR_HARMONICS)
    gain = np.clip(1 - window_means(noise, _NEAR_HARMONICS) / (power + 1e-20), 0, 1)
    # One cycle cannot tell a season from noise, and part of one says nothing of the rest.
    gain = np.where(repeated > 0.15, gain, 0.3 * (squares > 0).all(axis=1, keepdims=True))
    return np.fft.irfft(np.pad(spectrum * gain, ((0, 0), (1, 0))), mean.shape[1]).astype(np.float32)


def _normalised(weights: Array) -> Array:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-20)


def regression_effects(values: Array, columns: Array, lag: int) -> Array:
    """Each window's own coefficients for its known columns, shrunk where they are uncertain.

    They are fitted to changes over `lag` periods, which hold neither the level nor the season.
    """
    changes = values[:, lag:] - values[:, :-lag]
    seen = ~np.isnan(changes)
    changes = np.where(seen, changes - mean_of(changes)[:, None], 0)
    x = np.moveaxis((columns[..., lag:] - columns[..., :-lag]) * seen, 0, 1)
    gram = (x @ x.swapaxes(1, 2)).astype(float)
    ridge = np.eye(len(columns)) * (0.02 * gram + 1e-9)
    inverse = np.linalg.inv(gram + ridge)
    slopes = (inverse @ (x @ changes[..., None]))[..., 0]
    freedom = seen.sum(axis=1) - len(columns) - 1
    # From the median miss, or a peak such as Christmas would hide every other effect.
    misses = np.sort(np.where(seen, np.abs(changes - (slopes[:, None] @ x)[:, 0]), np.nan), axis=1)
    middle = np.take_along_axis(misses, seen.sum(axis=1, keepdims=True) // 2, axis=1)[:, 0]
    noise = np.fmax(1.48 * middle, 0.7 * mean_of(misses)) ** 2 * seen.sum(axis=1) / np.maximum(freedom, 1)
    doubt = 4 * noise[:, None] * np.diagonal(inverse, axis1=1, axis2=2)
    kept = 1 - np.minimum(doubt / (slopes**2 + 1e-30), 1) ** 2
    return (slopes * kept * (freedom > 3)[:, None]).astype(np.float32)
