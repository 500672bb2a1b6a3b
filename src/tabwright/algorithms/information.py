"""How much one column says about another. Levels are numbered from 0, and nothing is missing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

Whole = NDArray[np.int64]
_UNIT, _JITTER = 2.0**50, 2**22


def mutual_information(
    x: NDArray[Any], y: NDArray[Any], neighbours: int, random: np.random.Generator
) -> float:
    """In nats. Whole numbers are levels; floats are continuous, for which it is estimated from neighbours."""
    if len(x) < 2 or x.min() == x.max() or y.min() == y.max():
        return 0.0
    if x.dtype.kind != "f" and y.dtype.kind != "f":
        observed, expected = _filled_cells(x, y)
        return max(0.0, float((observed * np.log(observed / expected)).sum() / len(x)))
    if x.dtype.kind == y.dtype.kind:
        return max(0.0, _kraskov(_on_grid(x, random), _on_grid(y, random), min(neighbours, len(x) - 1)))
    continuous, levels = (x, y) if x.dtype.kind == "f" else (y, x)
    return max(0.0, _ross(_on_grid(continuous, random), levels, neighbours))


def chi_squared(x: Whole, y: Whole) -> tuple[float, float]:
    """Pearson's test of independence: the statistic and its p-value."""
    from scipy.special import chdtrc

    freedom = (np.count_nonzero(np.bincount(x)) - 1) * (np.count_nonzero(np.bincount(y)) - 1)
    if not len(x) or not freedom:
        return 0.0, 1.0
    observed, expected = _filled_cells(x, y)
    statistic = max(0.0, float((observed**2 / expected).sum()) - len(x))
    return statistic, float(chdtrc(freedom, statistic))


def _filled_cells(x: Whole, y: Whole) -> tuple[Whole, Floats]:
    """The observed and expected counts of the pairs that occur, which may be few of those possible."""
    width = int(y.max()) + 1
    cells, observed = np.unique(x * width + y, return_counts=True)
    return observed, np.bincount(x)[cells // width] * np.bincount(y)[cells % width] / len(x)


def _on_grid(values: Floats, random: np.random.Generator) -> Whole:
    """Standardised, as whole numbers so that distances are exact, with a trace of noise to break ties."""
    centred = values - values.mean()
    centred /= max(centred.max(), -centred.min())
    centred *= _UNIT / np.sqrt(np.square(centred).mean())
    return centred.astype(np.int64) + random.integers(_JITTER, size=len(values), dtype=np.int32)


def _ross(continuous: Whole, levels: Whole, neighbours: int) -> float:
    """Ross (2014). In one dimension, a value's neighbours are beside it after a sort."""
    from scipy.special import digamma

    sizes = np.bincount(levels)
    order = np.argsort(levels.astype(np.min_scalar_type(len(sizes))), kind="stable")
    groups = [np.sort(own) for own in np.split(continuous[order], sizes.cumsum()[:-1]) if len(own) > 1]
    if not groups:
        return 0.0
    everything, total = np.sort(np.concatenate(groups)), 0.0
    for own in groups:
        k, rows = min(neighbours, len(own) - 1), len(own)
        radii = np.full(rows, np.iinfo(np.int64).max)
        for place in range(k + 1):  # The value's place in a run of k + 1.
            inner = slice(place, rows - k + place)
            reach = np.maximum(own[inner] - own[: rows - k], own[k:] - own[inner])
            np.minimum(radii[inner], reach, out=radii[inner])
        total += rows * (digamma(k) - digamma(rows)) - _digamma_sum(_closer(everything, own, radii))
    return float(digamma(len(everything)) + total / len(everything))


def _kraskov(x: Whole, y: Whole, neighbours: int) -> float:
    """Kraskov, Stögbauer and Grassberger (2004), their first estimator."""
    from scipy.spatial import KDTree
    from scipy.special import digamma

    x, y = x >> 8, y >> 8  # The tree works in floats, which hold 53 bits.
    points = np.column_stack([x, y]).astype(np.float64)
    tree = KDTree(points, balanced_tree=False)
    radii = np.empty(len(x), dtype=np.int64)
    radii[tree.indices] = tree.query(points[tree.indices], [neighbours + 1], p=np.inf)[0][:, 0]
    total = 0.0
    for values in (x, y):
        order = values.argsort()
        total += _digamma_sum(_closer(values[order], values[order], radii[order]))
    return float(digamma(len(x)) + digamma(neighbours) - total / len(x))


def _closer(ascending: Whole, centres: Whole, radii: Whole) -> Whole:
    """How many values are strictly within each radius, the centre included."""
    within = ascending.searchsorted(centres + radii) - ascending.searchsorted(centres - radii, side="right")
    return np.maximum(within, 1)


def _digamma_sum(counts: Whole) -> float:
    from scipy.special import digamma

    times = np.bincount(counts)
    seen = np.flatnonzero(times)
    return float((times[seen] * digamma(seen)).sum())
