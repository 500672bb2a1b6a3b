"""Screening pairs of columns by how much of a quick model's error their combination explains."""

import operator
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

Combination: TypeAlias = tuple[int, str, int]
"""Two positions and a sign. Positions past the last column mean the combinations before this one."""

SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_BINS = 16


def find_combinations(
    x: Floats, y: Floats, classes: int, count: int, among: int, seed: int
) -> list[Combination]:
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    if len(y) < 100 or np.ptp(y) == 0:
        return []
    found: list[Combination] = []
    some = np.random.default_rng(seed).permutation(len(y))[:200]  # The first rows may be sorted.
    for share in (2, 1):  # The second round may build on the first.
        errors, importance = _held_out_errors(x, y, classes, seed)
        varied = [
            i
            for i in np.argsort(-importance, kind="stable")
            if importance[i] > 0 and len(np.unique(x[some, i])) > 3
        ]
        pairs = combinations(sorted(int(i) for i in varied[:among]), 2)
        options = [(a, sign, b) for a, b in pairs for sign in SIGNS if (a, sign, b) not in found]
        chosen = _screen(options, x, errors, -((len(found) - count) // share))
        found += chosen
        if not chosen or len(found) >= count:
            break
        x = np.column_stack([x, *(_values(x, each) for each in chosen)])
    return found


def _values(x: Floats, combination: Combination) -> Floats:
    left, sign, right = combination
    with np.errstate(all="ignore"):
        values = SIGNS[sign](x[:, left], x[:, right])
    return np.where(np.isfinite(values), values, np.nan)


def _held_out_errors(x: Floats, y: Floats, classes: int, seed: int) -> tuple[Floats, Floats]:
    """Each half of the rows as predicted from the other half, and each column's gain."""
    import lightgbm

    truth = (
        np.eye(classes)[y.astype(int)][:, int(classes == 2) :]
        if classes
        else ((y - y.mean()) / y.std())[:, None]
    )
    objective: dict[str, Any] = {"objective": "binary" if classes else "l2"}
    if classes > 2:
        objective = {"objective": "multiclass", "num_class": classes, "max_delta_step": 2.0}
    settings = objective | {
        "learning_rate": 0.2,
        "num_leaves": 8,
        "max_bin": 63,
        "lambda_l2": 5.0,
        "seed": seed,
    }
    settings |= {"num_threads": 1, "force_col_wise": True, "verbosity": -1}
    half = np.random.default_rng(seed).permutation(len(y)) % 2 == 0
    errors, importance = truth.copy(), np.zeros(x.shape[1])
    for own in (half, ~half):
        rows = lightgbm.Dataset(x[own], y[own] if classes else truth[own, 0])
        booster = lightgbm.train(settings, rows, 30 if classes <= 4 else 8)
        errors[~own] -= np.reshape(booster.predict(x[~own], num_threads=1), (-1, truth.shape[1]))
        importance += booster.feature_importance("gain")
    return errors - errors.mean(axis=0), importance


def _screen(options: list[Combination], x: Floats, errors: Floats, count: int) -> list[Combination]:
    """Take the best option, remove what it explains, and repeat, so that near duplicates are skipped."""
    binned = {option: _binned(_values(x, option)) for option in options}
    gains = {option: _gain(bins, errors) for option, bins in binned.items()}
    shortlist = sorted(gains, key=lambda option: -gains[option])[: 8 * count]
    chosen: list[Combination] = []
    while shortlist and len(chosen) < count:
        chosen.append(best := max(shortlist, key=lambda option: _gain(binned[option], errors)))
        shortlist = [option for option in shortlist if (option[0], option[2]) != (best[0], best[2])]
        bins = binned[best]
        means = _sums(bins, errors) / np.maximum(np.bincount(bins, minlength=_BINS + 1), 1)[:, None]
        errors = errors - means[bins]
    return chosen


def _binned(values: Floats) -> NDArray[np.uint8]:
    some = np.sort(values[:: len(values) // 1000 + 1])
    some = some[~np.isnan(some)]
    edges = some[np.arange(1, _BINS) * len(some) // _BINS] if len(some) else some
    bins = np.zeros(len(values), np.uint8)
    for edge in edges:
        bins += values >= edge
    bins[np.isnan(values)] = _BINS
    return bins


def _sums(bins: NDArray[np.uint8], errors: Floats) -> Floats:
    return np.column_stack([np.bincount(bins, column, _BINS + 1) for column in errors.T])


def _gain(bins: NDArray[np.uint8], errors: Floats) -> float:
    """The most squared error that one threshold, or one range of values, removes."""
    sizes = np.append(0, np.bincount(bins, minlength=_BINS + 1).cumsum())
    sums = np.vstack([np.zeros(errors.shape[1]), _sums(bins, errors).cumsum(axis=0)])
    inside = np.abs(sizes[:, None] - sizes)
    squares = ((sums[:, None] - sums) ** 2).sum(axis=2)
    return float((squares * len(bins) / (inside * (len(bins) - inside) + 10 * len(bins))).max())
