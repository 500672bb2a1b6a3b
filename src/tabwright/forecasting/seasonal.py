"""Seasonal adjustment of many windows at once. A window is a row, and its last column is the origin."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.panel import Array, mean_of

_MEMORY = 0.7
"""The weight of a cycle, beside that of the next one."""


def moving_mean(values: Array, width: int, least: float = 0.0) -> Array:
    """Centred. It is NaN where no more than the share `least` of the values is there."""
    seen = ~np.isnan(values)
    both = uniform_filter1d(np.stack([np.where(seen, values, 0), seen]), width, mode="constant")
    if width % 2 == 0:
        both[..., :-1] = (both[..., :-1] + both[..., 1:]) / 2
    return both[0] / np.where(both[1] > least + 1e-4, both[1], np.nan)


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


def seasonal_indices(values: Array, season: float, shared: Array | None = None) -> Array:
    """An index for each place. `shared` are those of all series together, towards which noisy ones shrink."""
    width, places = round(season), places_of(np.arange(-values.shape[1], 0), season)
    # The first trend needs whole seasons. Once those are adjusted, the second can reach the ends.
    rough = _profile(values - moving_mean(values, width, 0.7), season, shared)
    return _profile(values - moving_mean(values - rough[:, places], width), season, shared)


def _profile(detrended: Array, season: float, shared: Array | None) -> Array:
    cycles = cycles_of(detrended, season)
    seen = ~np.isnan(cycles)
    memory = _MEMORY if season not in (5, 6, 7) else 0.8
    weights = seen * (memory ** np.arange(cycles.shape[1], dtype=np.float32))[:, None]
    cycles = np.where(seen, cycles, 0)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-20)
    mean = (weights * cycles).sum(axis=1)
    # A holiday or an outage counts less.
    misses = np.abs(cycles - mean[:, None])
    usual = 1.3 * (weights * misses).sum(axis=1).mean(axis=1)[:, None, None] + 1e-12
    weights *= usual / np.maximum(misses, usual)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-20)
    mean = (weights * cycles).sum(axis=1)

    # Each harmonic shrinks by the share of it that the differences between cycles would explain.
    squares = (weights**2).sum(axis=1)
    repeated = squares < 0.99
    repeated &= squares > 0
    spread = np.sqrt(weights * (squares / np.maximum(1 - squares, 0.01))[:, None]) * (cycles - mean[:, None])
    noise = (np.abs(np.fft.rfft(spread)) ** 2).sum(axis=1) / np.maximum(repeated.mean(axis=1), 1e-3)[:, None]
    prior = np.zeros_like(mean)
    if shared is not None:
        own, theirs = mean - mean.mean(axis=1, keepdims=True), shared
        along, size = (own * theirs).sum(axis=1), (theirs**2).sum(axis=1) + 1e-12
        fit = along**2 / size / ((own**2).sum(axis=1) + 1e-12)
        trust = np.clip(1 - 2 * (1 - fit) / (fit * max(mean.shape[1] - 2, 0.1) + 1e-9), 0, 1)
        prior = (np.maximum(along, 0) / size * trust)[:, None] * shared
    spectrum = np.fft.rfft(mean - prior)[:, 1:]
    power, noise = np.abs(spectrum) ** 2, noise[:, 1:]
    near = 5
    noise = uniform_filter1d(noise, near, mode="reflect")
    power = 0.1 * power + (1 - 0.1) * uniform_filter1d(power, near, mode="reflect")
    gain = np.clip(1 - 1 * noise / (power + 1e-20), 0, 1)
    gain = np.where(
        repeated.mean(axis=1, keepdims=True) > 0.15, gain, 0.3 * (squares > 0).all(axis=1, keepdims=True)
    )
    return (prior + np.fft.irfft(np.pad(spectrum * gain, ((0, 0), (1, 0))), mean.shape[1])).astype(np.float32)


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
    noise = ((changes - (slopes[:, None] @ x)[:, 0]) ** 2).sum(axis=1) / np.maximum(freedom, 1)
    doubt = 4 * noise[:, None] * np.diagonal(inverse, axis1=1, axis2=2)
    return (slopes * np.clip(1 - doubt / (slopes**2 + 1e-30), 0, 1) * (freedom > 3)[:, None]).astype(
        np.float32
    )
