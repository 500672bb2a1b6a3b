"""Telling duplicates of a row from rows that merely coincide."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.stats import Floats
from tabwright.engines.gather import AnyRows, gathered
from tabwright.evaluation.dataset import Positions

_CELLS_AT_ONCE = 8_000_000


def duplicate_units(rows: AnyRows, compared: Sequence[str], y: NDArray[Any]) -> Positions:
    """For each row, the position of the first row that it duplicates, or else its own."""
    if not compared:
        return np.arange(rows.height)
    hashes = gathered(rows, compared, lambda frame: frame.hash_rows().to_frame("features"))
    if hashes.to_series().n_unique() == rows.height:
        return np.arange(rows.height)
    # How many other rows would match each row by chance, were the columns unrelated.
    expected = np.full(rows.height, np.log(rows.height))
    at_once = max(_CELLS_AT_ONCE // rows.height, 1)
    for start in range(0, len(compared), at_once):
        for values in gathered(rows, compared[start : start + at_once]):
            expected += _log_shares(values)
    alike = _first_copies(hashes.to_series(), expected, y)
    # Where few patterns of features are possible, an equal target is what tells a copy from a coincidence.
    expected += _log_shares(target := pl.Series("target", y))
    return np.minimum(alike, _first_copies(hashes.with_columns(target).hash_rows(), expected, y))


def _log_shares(values: pl.Series) -> Floats | float:
    """For each row, of the rows that have its value."""
    if values.dtype.is_nested():
        return 0.0
    counts = values.alias("value").to_frame().select(pl.len().over("value")).to_series()
    return np.log(counts.to_numpy() / len(values))


def _first_copies(hashes: pl.Series, expected: Floats, y: NDArray[Any]) -> Positions:
    rows, numbered = len(hashes), hashes.to_frame("hash").with_row_index("row")
    first = numbered.select(pl.col("row").first().over("hash")).to_series().to_numpy().astype(np.intp)
    sizes = np.bincount(first).take(first)
    by_chance = -np.expm1(-np.exp(expected))
    chance_share, repeated_share = by_chance.mean(), (sizes > 1).mean()
    surplus = (repeated_share - chance_share) / max(1 - chance_share, 1e-9)
    # Many equal rows with unequal targets are a cell of related categories, however unlikely they look.
    agree = (np.bincount(first, y != y[first]) == 0).take(first)
    is_duplicated = (sizes > 1) & (by_chance < min(max(surplus, 1e-3), 0.6)) & (agree | (sizes <= 3))
    return np.where(is_duplicated, first, np.arange(rows))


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
