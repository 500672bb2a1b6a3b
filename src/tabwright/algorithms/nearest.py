"""The nearest few of many rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

Positions = NDArray[np.intp]
_BLOCK_CELLS = 500_000
_TREE_DIMENSIONS = 8
_QUERIES, _TILE, _GROUP = 256, 512, 16
_FAR = 1e300


def smallest(distances: NDArray[np.floating], k: int) -> Positions:
    """The positions of each row's `k` smallest values, in no set order."""
    rows, width = distances.shape
    depth = int((width / k) ** 0.5 / 2)
    if depth < 3:
        return distances.argpartition(k - 1, axis=1)[:, :k]
    # Minima are far cheaper than a partition, and the k smallest lie in the k groups of smallest minimum.
    groups = width // depth
    minima = distances[:, : groups * depth].reshape(rows, depth, groups).min(axis=1)
    members = minima.argpartition(k - 1, axis=1)[:, :k, None] + groups * np.arange(depth)
    rest = np.broadcast_to(np.arange(groups * depth, width), (rows, width - groups * depth))
    candidates = np.hstack([members.reshape(rows, -1), rest])
    best = np.take_along_axis(distances, candidates, axis=1).argpartition(k - 1, axis=1)[:, :k]
    return np.take_along_axis(candidates, best, axis=1)


def row_blocks(rows: int, width: int) -> list[Positions]:
    """Runs of rows whose distances to `width` others stay in the cache."""
    size = max(_BLOCK_CELLS // max(width, 1), 32)
    return [np.arange(start, min(start + size, rows)) for start in range(0, rows, size)]


def nearest_others(numbers: Floats, levels: NDArray[np.int64], mismatch: float, k: int) -> Positions:
    """Each row's `k` nearest other rows, nearest first. `numbers` are centred and complete.

    Distance is Euclidean, and each column of `levels` that differs adds `mismatch` to its square.
    """
    rows, own = len(numbers), np.arange(len(numbers))[:, None]
    if not levels.shape[1] and 0 < numbers.shape[1] <= _TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        found = KDTree(numbers).query(numbers, k + 1, workers=-1)[1]
        # Among equal rows, a row need not be the first of its own neighbours.
        return np.take_along_axis(found, np.argsort(found == own, axis=1, kind="stable")[:, :k], axis=1)
    search = _Search(numbers, levels, mismatch, k)
    size = int(np.clip(20_000_000 // ((k + 2) * _GROUP * (numbers.shape[1] + 1)), 1, _QUERIES))
    return np.vstack([search.nearest(own[start : start + size, 0]) for start in range(0, rows, size)])


class _Search:
    """Screens groups of rows in 32 bits, then measures the rows of the nearest groups in 64.

    A row's own squared length is the same in all its distances, so it is left out and one product gives them.
    """

    def __init__(self, numbers: Floats, levels: NDArray[np.int64], mismatch: float, k: int) -> None:
        self.numbers, self.mismatch, self.k = numbers, mismatch, k
        padding = -len(numbers) % _GROUP
        self.exact = np.pad(
            np.column_stack([numbers, np.square(numbers).sum(axis=1)]), ((0, padding), (0, 0))
        )
        self.exact[len(numbers) :, -1] = _FAR
        self.levels = np.pad(levels.T.astype(np.int32), ((0, 0), (0, padding)))
        with np.errstate(over="ignore"):
            self.rough = self.exact.astype(np.float32)

    def nearest(self, block: Positions) -> Positions:
        with np.errstate(over="ignore", invalid="ignore"):
            found, farthest, unseen = self._screened(block, self.rough)
            lengths = self.exact[block, -1]
            # The most that rounding can add to the distance of any row that should have been found.
            reach = 2 * np.sqrt(lengths) + np.sqrt(np.abs(farthest + lengths))
            rounding = (self.exact.shape[1] + 4) * (2.0**-24 * reach**2 + 1e-37)
            doubtful = ~(farthest + rounding < unseen) | (reach > 1e18)
        if doubtful.any():
            found[doubtful] = self._screened(block[doubtful], self.exact)[0]
        return found

    def _screened(self, block: Positions, others: NDArray[Any]) -> tuple[Positions, Floats, Floats]:
        """The neighbours, the distance of the last, and the least that a row screened out can have."""
        queries = np.column_stack([-2 * self.numbers[block], np.ones(len(block))])
        columns, parts = np.ascontiguousarray(queries.T, dtype=others.dtype), []
        for start in range(0, len(others), _TILE):  # Only the minima are kept, so a tile stays in the cache.
            tile = others[start : start + _TILE] @ columns
            if len(self.levels):
                differing = mismatches(self.levels[:, start : start + _TILE], self.levels[:, block])
                tile += others.dtype.type(self.mismatch) * differing
            parts.append(tile.reshape(-1, _GROUP, len(block)).min(axis=1).T)
        minima = np.ascontiguousarray(np.hstack(parts))
        # One group more for the row's own, and one as a margin for rounding.
        groups = smallest(minima, min(self.k + 2, minima.shape[1]))
        candidates = (groups[:, :, None] * _GROUP + np.arange(_GROUP)).reshape(len(block), -1)
        distances = np.matvec(self.exact[candidates], queries)
        for values in self.levels:
            distances += self.mismatch * (values[candidates] != values[block, None])
        distances[candidates == block[:, None]] = np.inf
        best, rows = distances.argsort(axis=1, kind="stable")[:, : self.k], np.arange(len(block))[:, None]
        return candidates[rows, best], distances[rows, best][:, -1], minima[rows, groups].max(axis=1)


def mismatches(these: NDArray[np.int32], those: NDArray[np.int32]) -> NDArray[np.uint16]:
    """In how many columns each of these rows differs from each of those. Both are given column by column."""
    counts = np.zeros((these.shape[1], those.shape[1]), dtype=np.uint16)
    for left, right in zip(these, those, strict=True):
        counts += left[:, None] != right
    return counts
