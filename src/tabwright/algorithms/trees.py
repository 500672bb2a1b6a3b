"""Fitted decision trees as plain arrays, which can be saved and run without scikit-learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map

_BLOCK_ROWS, _FEW_ROWS = 4096, 8
_WALKS = 32_768
"""Pairs of a row and a tree that descend together: few enough to stay in the cache."""


class Trees(Record, eq=False):
    """Splits and leaves are numbered across all the trees. A link is a split's number, or `~leaf`."""

    roots: NDArray[np.int32]
    features: NDArray[Any]
    thresholds: NDArray[np.float32]
    missing_right: NDArray[np.bool_]
    links: NDArray[np.int32]
    """The left and the right link of each split."""
    values: NDArray[Any]
    """A row of outputs for each leaf."""
    depth: int

    @classmethod
    def of(cls, estimators: Sequence[Any], values: Sequence[NDArray[Any]] | None = None) -> "Trees":
        """From scikit-learn's trees. `values` replaces their own: for each tree, the outputs of each node."""
        parts, splits, leaves = [], 0, 0
        for position, estimator in enumerate(estimators):
            tree = estimator.tree_
            is_split = tree.children_left >= 0
            link = np.where(is_split, splits + is_split.cumsum() - 1, ~(leaves + (~is_split).cumsum() - 1))
            outputs = np.asarray(tree.value if values is None else values[position], dtype=np.float64)
            parts.append(
                (
                    link[:1],
                    tree.feature[is_split],
                    tree.threshold[is_split],
                    tree.missing_go_to_left[is_split] == 0,
                    link[np.column_stack([tree.children_left, tree.children_right])[is_split]],
                    outputs.reshape(tree.node_count, -1)[~is_split],
                )
            )
            splits, leaves = splits + is_split.sum(), leaves + (~is_split).sum()
        roots, features, thresholds, missing_right, links, outputs = map(
            np.concatenate, zip(*parts, strict=True)
        )
        narrow = _as_float32(outputs)
        return cls(
            roots.astype(np.int32),
            features.astype(np.min_scalar_type(features.max(initial=0))),
            _rounded_down(thresholds),
            missing_right,
            links.astype(np.int32),
            narrow if np.array_equal(narrow, outputs) else outputs,
            max(int(estimator.tree_.max_depth) for estimator in estimators),
        )

    def mean(self, matrix: NDArray[Any]) -> Floats:
        """The mean of the trees' outputs, as (rows, outputs). NaN is missing."""
        blocks = [matrix[start : start + _BLOCK_ROWS] for start in range(0, len(matrix), _BLOCK_ROWS)]
        sums = parallel_map(self._sum, blocks or [matrix])
        return np.concatenate(sums) / len(self.roots)

    def _sum(self, matrix: NDArray[Any]) -> Floats:
        block = _as_float32(matrix)
        if len(block) <= _FEW_ROWS:
            return self.values.take(self._leaves(block, self.roots), axis=0).cumsum(axis=0, dtype=np.float64)[
                -1
            ]
        total = np.zeros((len(block), self.values.shape[1]))
        at_once = _WALKS // max(len(block), 1)
        for start in range(0, len(self.roots), at_once):
            # One tree at a time, so that a row's sum has the same bits in any batch.
            for leaves in self._leaves(block, self.roots[start : start + at_once]):
                total += self.values.take(leaves, axis=0)
        return total

    def _leaves(self, block: NDArray[np.float32], roots: NDArray[np.int32]) -> NDArray[np.intp]:
        """The leaf that each row reaches, as (trees, rows)."""
        cells, links, has_missing = block.ravel(), self.links.ravel(), np.isnan(block).any()
        reached = np.repeat(roots.astype(np.intp), len(block))
        walks = np.flatnonzero(reached >= 0)
        at, row_starts = reached[walks], walks % max(len(block), 1) * block.shape[1]
        for _ in range(self.depth):
            x = cells.take(row_starts + self.features.take(at))
            right = x > self.thresholds.take(at)
            if has_missing:
                right |= np.isnan(x) & self.missing_right.take(at)
            at = links.take(2 * at + right).astype(np.intp)
            going = np.flatnonzero(at >= 0)
            if len(going) < len(at):
                reached[walks] = at
                at, walks, row_starts = at.take(going), walks.take(going), row_starts.take(going)
            if not len(going):
                break
        return ~reached.reshape(len(roots), len(block))


def _as_float32(array: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(array, dtype=np.float32)


def _rounded_down(thresholds: Floats) -> NDArray[np.float32]:
    """scikit-learn compares 32-bit values with 64-bit thresholds. Rounding down keeps every outcome."""
    nearest = _as_float32(thresholds)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def isolation_forest(matrix: Floats, seed: int) -> Trees:
    """A row that few random splits set apart is unusual. Each leaf holds its path's length, as a share of the
    length to be expected."""
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(random_state=seed % 2**32).fit(matrix)
    usual = _search_length(np.array(forest.max_samples_))
    trees = [estimator.tree_ for estimator in forest.estimators_]
    lengths = [(t.compute_node_depths() - 1 + _search_length(t.n_node_samples)) / usual for t in trees]
    return Trees.of(forest.estimators_, lengths)


def anomaly_scores(forest: Trees, matrix: Floats) -> Floats:
    """From 0 to 1. Ordinary rows score under a half."""
    return 2.0 ** -forest.mean(matrix)[:, 0]


def _search_length(rows: NDArray[Any]) -> Floats:
    """The mean depth of an unsuccessful search in a binary tree of so many rows."""
    many = np.maximum(rows, 3)
    return np.where(rows <= 2, rows - 1, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many)
