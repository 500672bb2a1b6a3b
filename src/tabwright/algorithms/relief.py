"""ReliefF: a good column tells a row from its nearest rows of other classes, and not from its own."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tabwright.algorithms.nearest import Positions, mismatches, row_blocks, smallest
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map


def relief(matrix: Floats, is_level: NDArray[np.bool_], target: Floats, k: int, *, classes: bool) -> Floats:
    """A score from -1 to 1 for each column of a complete matrix.

    Other classes are weighted by their shares. Numeric targets within a standard deviation count as the same
    class.
    """
    from scipy.spatial.distance import cdist

    order = target.argsort(kind="stable")
    matrix, target, rows = matrix[order], target[order], len(target)
    spans = np.ptp(matrix, axis=0)
    # Levels keep their whole numbers, so that any difference, capped at 1, is 1.
    matrix = (matrix - matrix.min(axis=0)) / np.where(is_level | (spans == 0), 1, spans)
    numbers = np.ascontiguousarray(matrix[:, ~is_level])
    levels = np.ascontiguousarray(matrix[:, is_level].T, dtype=np.int32)
    bounds = [*np.unique(target, return_index=True)[1], rows]
    spread = target.std(ddof=1)

    def mean_differences(block: Positions, distances: Floats, start: int = 0) -> Floats:
        """Each row's mean difference from its nearest rows, by column."""
        best = smallest(distances, min(k, distances.shape[1]))
        real = np.isfinite(np.take_along_axis(distances, best, axis=1))
        differences = matrix[best + start]
        differences -= matrix[block, None]
        np.abs(differences, out=differences)
        if len(levels):
            np.minimum(differences, 1, out=differences)
        return np.einsum("rkc,rk->rc", differences, real / np.maximum(real.sum(axis=1, keepdims=True), 1))

    def score(block: Positions) -> Floats:
        distances = cdist(numbers[block], numbers, "cityblock")
        if len(levels):
            distances += mismatches(levels[:, block], levels)
        distances[np.arange(len(block)), block] = np.inf
        if not classes:
            alike = np.abs(target[block, None] - target) < spread
            hits, misses = np.where(alike, distances, np.inf), np.where(alike, np.inf, distances)
            return (mean_differences(block, misses) - mean_differences(block, hits)).sum(axis=0)
        others = np.maximum(rows - np.diff(bounds)[np.searchsorted(bounds, block, side="right") - 1], 1)
        total = np.zeros(matrix.shape[1])
        for start, end in pairwise(bounds):
            weights = np.where((start <= block) & (block < end), -1, (end - start) / others)
            total += (weights[:, None] * mean_differences(block, distances[:, start:end], start)).sum(axis=0)
        return total

    return np.sum(parallel_map(score, row_blocks(rows, max(rows, k * matrix.shape[1]))), axis=0) / rows
