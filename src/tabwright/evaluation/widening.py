"""Prediction intervals that widen with the time ahead, from the errors of several origins."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from tabwright.core.stats import Floats
from tabwright.prediction.intervals import PredictionIntervals, ends_of, widening

_BLOCKS = 8


def widening_intervals(
    truth: Floats, predicted: Floats, ahead: Floats, origins: NDArray[np.intp], level: float, monotone: bool
) -> PredictionIntervals:
    misses, origins = truth - predicted, np.unique(origins, return_inverse=True)[1]
    shared = _shared_variance(misses, origins)
    intervals = PredictionIntervals.of(truth, predicted, level)
    # An error that goes with its origin only seems to go with the size of the prediction. And scales that
    # differ could make a widened end fall as the prediction rises.
    if shared > 0.3 or monotone:
        intervals = replace(intervals, predictions=(0.0,), scales=(float(np.mean(intervals.scales)),))
    relative = misses / np.interp(predicted, intervals.predictions, intervals.scales)
    growth, power = _likeliest_growth(relative, ahead)
    if power == 1:  # A few origins may stay level by luck, but the many steps within them do not.
        growth = max(growth, _rate_of_wandering(relative, ahead, origins))
    relative = relative / widening(ahead, growth, power)
    tail = (1 + level) / 2
    below, above = ends_of(relative, level)
    # What the rows of an origin share was seen only a few times. It may be larger next, and either way.
    either = np.quantile(np.abs(relative), level) * min(5 * shared, 1)
    caution = 1 + shared**0.5 * (stdtrit(max(origins.max(), 2), tail) / ndtri(tail) - 1)
    below, above = caution * min(below, -either), caution * max(above, either)
    return replace(intervals, below=float(below), above=float(above), growth=growth, power=power)


def _shared_variance(misses: Floats, origins: NDArray[np.intp]) -> float:
    """The share of the squared error that the rows of an origin have in common, beyond chance."""
    sizes = np.bincount(origins)
    between = (np.bincount(origins, misses) ** 2 / sizes).sum()
    total = misses @ misses
    chance = (total - between) / max(len(misses) - len(sizes), 1) * len(sizes)
    return float(max(between - chance, 0) / total) if total else 0.0


def _likeliest_growth(misses: Floats, ahead: Floats) -> tuple[float, float]:
    """A level that wanders gives a power of 1, and a trend that the model misses gives 2."""
    sizes, ahead = (each[:: len(misses) // 5000 + 1] for each in (np.abs(misses), ahead))

    def surprise(choice: tuple[float, float]) -> float:
        factors = widening(ahead, *choice)
        # The steeper forms reach far, so they have to be clearly better.
        return np.log((sizes / factors).mean() + 1e-300) + np.log(factors).mean() + choice[1] * 0.01

    rates = np.geomspace(0.2, 200, 16) / ahead.max()
    return min([(0.0, 1.0), *((float(rate), power) for power in (1.0, 2.0) for rate in rates)], key=surprise)


def _rate_of_wandering(misses: Floats, ahead: Floats, origins: NDArray[np.intp]) -> float:
    """How fast the mean errors of two blocks of time move apart, in units of the variance within one."""
    blocks = origins * (_BLOCKS + 1) + (ahead / ahead.max() * _BLOCKS).astype(np.intp)
    ids, block, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    means, times = np.bincount(block, misses) / sizes, np.bincount(block, ahead) / sizes
    within = ((misses - means[block]) ** 2).sum() / max(len(misses) - len(ids), 1)
    first, second = np.nonzero(np.triu((origin := ids // (_BLOCKS + 1))[:, None] == origin, 1))
    if not len(first) or not within:
        return 0.0
    apart = (means[first] - means[second]) ** 2 / within - 1 / sizes[first] - 1 / sizes[second]
    return float(np.clip(apart.sum() / np.abs(times[first] - times[second]).sum(), 0, 200 / ahead.max()))
