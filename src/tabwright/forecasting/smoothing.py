"""Exponential smoothing and Theta for many seasonally adjusted windows at once."""

import numpy as np

from tabwright.forecasting.panel import Array, carried_forward, mean_of

_LEVELS = (0.02, 0.06, 0.13, 0.25, 0.4, 0.6, 0.8, 1.0)
_TRENDS = ((0.0, 0.0), (0.01, 1.0), (0.03, 0.98), (0.1, 0.9), (0.15, 0.98), (0.4, 0.85), (0.5, 0.95))
"""How quickly the trend follows the level, and how much of it is left after a period."""
_ALPHA = np.tile(_LEVELS, len(_TRENDS)).astype(np.float32)[:, None]
_BETA, _PHI = np.repeat(_TRENDS, len(_LEVELS), axis=0).T.astype(np.float32)[..., None]


def smoothed(values: Array, horizon: int, intermittent: Array) -> tuple[Array, Array, Array]:
    """The forecasts of damped smoothing and of Theta, and each window's smoothing weight.

    A grid of settings runs as one array, and is averaged by likelihood, which is steadier than the best one.
    Outliers count less, except in an `intermittent` window, where they are the demand.
    """
    seen = ~np.isnan(values)
    count, steps = seen.sum(axis=1), np.arange(1, horizon + 1)
    slope = np.where(intermittent, 0, _slopes(values))
    first = mean_of(np.where(seen.cumsum(axis=1) <= np.where(intermittent, 50, 3)[:, None], values, np.nan))
    limit = np.where(intermittent, np.inf, 3 * mean_of(np.abs(np.diff(values)), empty=np.inf)).astype(
        np.float32
    )
    level = np.tile(first.astype(np.float32), (len(_ALPHA), 1))
    trend = (slope * (_BETA > 0)).astype(np.float32)
    loss, error, size, gain = np.zeros_like(level), np.empty_like(level), np.empty_like(level), _ALPHA * _BETA
    has_intermittent = intermittent.any()
    for value, is_seen in zip(carried_forward(values).T.copy(), seen.T.astype(np.float32), strict=True):
        trend *= _PHI
        level += trend
        np.subtract(value, level, out=error)
        error *= is_seen
        np.abs(error, out=size)
        loss += np.where(intermittent, size**2, size) if has_intermittent else size
        np.maximum(np.minimum(error, limit, out=error), -limit, out=error)
        level += _ALPHA * error
        trend += gain * error
    evidence = -0.5 * count * np.log(loss + 1e-6) - (_BETA > 0) * np.where(intermittent, 1e3, 1)
    weights, plain = _shares(evidence), _shares(evidence[: len(_LEVELS)])
    reach = np.cumsum(_PHI**steps, axis=1)
    damped = (weights * level).sum(axis=0)[:, None] + (weights * trend).T @ reach
    alpha = (plain * _ALPHA[: len(_LEVELS)]).sum(axis=0)
    behind = (1 - (1 - alpha) ** count) / alpha - 1
    theta = (plain * level[: len(_LEVELS)]).sum(axis=0)[:, None] + slope[:, None] / 2 * (
        steps + behind[:, None]
    )
    return damped, theta, alpha


def _shares(evidence: Array) -> Array:
    odds = np.exp(evidence - evidence.max(axis=0))
    return odds / odds.sum(axis=0)


def _slopes(values: Array) -> Array:
    times = np.where(np.isnan(values), np.nan, np.arange(values.shape[1], dtype=np.float32))
    times -= mean_of(times)[:, None]
    return mean_of(times * values) / (mean_of(times**2) + 1)
