"""Telling duplicates of a row from rows that merely coincide."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.frames import level_numbers, only
from tabwright.evaluation.dataset import Positions


def duplicate_units(frame: pl.DataFrame, compared: Sequence[str], y: NDArray[Any]) -> Positions:
    """For each row, the position of the first row that it duplicates, or else its own."""
    if not compared:
        return np.arange(frame.height)
    features = only(frame, compared)
    alike = _first_copies(features, y)
    if alike is None:
        return np.arange(frame.height)
    # Where few patterns of features are possible, an equal target is what tells a copy from a coincidence.
    equal = _first_copies(features.with_columns(pl.Series("\x1ftarget", y)), y)
    return alike if equal is None else np.minimum(alike, equal)


def _first_copies(features: pl.DataFrame, y: NDArray[Any]) -> Positions | None:
    """None if no two rows are equal."""
    rows = features.height
    hashes = features.hash_rows().to_numpy()
    _, first, pattern, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    if len(first) == rows:
        return None
    # How many other rows would match each pattern by chance, were the columns unrelated.
    expected = np.full(len(first), np.log(rows))
    for values in features.iter_columns():
        codes = level_numbers(values) if not values.dtype.is_nested() else np.zeros(rows, np.intp)
        expected += np.log(np.bincount(codes)[codes[first]] / rows)
    by_chance = -np.expm1(-np.exp(expected))
    chance_share, repeated_share = by_chance[pattern].mean(), (sizes[pattern] > 1).mean()
    surplus = (repeated_share - chance_share) / max(1 - chance_share, 1e-9)
    # Many equal rows with unequal targets are a cell of related categories, however unlikely they look.
    agree = np.bincount(pattern, y != y[first][pattern]) == 0
    is_duplicated = (sizes > 1) & (by_chance < min(max(surplus, 1e-3), 0.6)) & (agree | (sizes <= 3))
    return np.where(is_duplicated[pattern], first[pattern], np.arange(rows))


def joined(units: Positions, groups: Positions) -> Positions:
    """Units that keep both kinds together. A group of 0 is missing, and binds no rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, known = len(units), np.flatnonzero(groups)
    starts = np.concatenate([np.arange(rows), known])
    ends = np.concatenate([units, units.max() + groups[known]]) + rows
    size = int(ends.max()) + 1
    links = coo_array((np.ones(len(starts), np.int8), (starts, ends)), shape=(size, size))
    return connected_components(links, directed=False)[1][:rows].astype(np.intp)
