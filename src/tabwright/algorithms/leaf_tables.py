"""LightGBM's trees as look-up tables, which predict several times as fast as walking down each tree.

A column's value rules out some leaves of each tree. A table holds those that are left, as bits, for each
range of values. One leaf survives all the columns. The method is known as QuickScorer.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

_MOST_BYTES, _MOST_BYTES_PER_TREE = 40_000_000, 256
"""Of all the tables, and of those that one row reads. Beyond these, walking down the trees is as quick."""
_JOINED_ROWS = 128
"""Columns with few ranges share a table of up to this many rows."""
_PAIRS = 40_000
"""Of a row and a tree, that are worked on together: few enough to stay in the cache."""
FEW_ROWS = 8
_ZERO = float(np.float32(1e-35))
"""LightGBM takes a value of up to this size for zero."""
_IS_CATEGORY, _MISSING_GOES_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


class _Column(NamedTuple):
    position: int
    edges: Floats
    """The upper end of each range. The last is infinity, and after it comes the range of NaN."""


def _field(text: str, name: str, dtype: Any = np.intp) -> NDArray[Any]:
    """Its values in all the trees, from LightGBM's text format."""
    return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), dtype)


class _LinearLeaves:
    """Each leaf's columns and coefficients. Its first column is one of ones, which also pads it."""

    def __init__(self, text: str) -> None:
        counts = _field(text, "num_features")
        is_used = np.arange(counts.max()) < counts[:, None]
        self.columns = np.full((len(counts), counts.max() + 1), -1)
        self.coefficients = np.zeros(self.columns.shape)
        self.columns[:, 1:][is_used] = _field(text, "leaf_features")
        self.coefficients[:, 1:][is_used] = _field(text, "leaf_coeff", np.float64)
        self.coefficients[:, 0] = _field(text, "leaf_const", np.float64)
        self.columns += 1

    def values(self, x: Floats, leaves: NDArray[np.intp]) -> Floats:
        """As (rows, trees). NaN where a leaf reads a missing value."""
        cells = np.concatenate([np.ones((len(x), 1)), x], axis=1)
        places = self.columns.take(leaves, axis=0)
        places += np.arange(0, cells.size, cells.shape[1])[:, None, None]
        return np.einsum("ijk,ijk->ij", cells.take(places), self.coefficients.take(leaves, axis=0))


class _Splits:
    """The splits of all the trees, in order."""

    def __init__(self, text: str) -> None:
        field = partial(_field, text)
        self.linear = _LinearLeaves(text) if "\nis_linear=1" in text else None
        self.leaves, self.leaf_values = field("num_leaves"), field("leaf_value", np.float64)
        self.features, self.kinds = field("split_feature"), field("decision_type")
        self.thresholds = field("threshold", np.float64)
        self.thresholds[self.thresholds == -_ZERO] = np.nextafter(-_ZERO, -1)
        self.children = np.stack([field("left_child"), field("right_child")])
        self.trees = np.repeat(np.arange(len(self.leaves)), self.leaves - 1)
        # A category's threshold is the number of its set of levels, which is held as 32-bit words.
        sizes = [
            np.diff(np.array(line.split(), np.intp)) for line in re.findall(r"\ncat_boundaries=(.*)", text)
        ]
        words = np.concatenate([np.zeros(0, np.intp), *sizes])
        self.sets = np.zeros((len(words), words.max(initial=0)), "<u4")
        self.sets[np.arange(self.sets.shape[1]) < words[:, None]] = field("cat_threshold", np.uint32)
        is_category = (self.kinds & _IS_CATEGORY) > 0
        sets_before = np.cumsum(counts := field("num_cat")) - counts
        self.thresholds[is_category] += sets_before[self.trees[is_category]]

    def edges(self, feature: int) -> Floats:
        own = self.features == feature
        if (self.kinds[own] & _IS_CATEGORY).any():
            return np.array([-1, *np.nextafter(np.arange(32 * self.sets.shape[1]) + 1.0, 0), np.inf])
        return np.union1d(self.thresholds[own], [np.inf])

    def go_left(self, splits: NDArray[np.intp], edges: Floats) -> NDArray[np.bool_]:
        """As (ranges, splits), for splits of one column."""
        kinds, thresholds = self.kinds[splits], self.thresholds[splits]
        if kinds[0] & _IS_CATEGORY:
            levels = np.unpackbits(self.sets[thresholds.astype(np.intp)].view(np.uint8), 1, bitorder="little")
            return np.pad(levels.T > 0, ((1, 2), (0, 0)))
        missing = np.where(kinds & _NAN_IS_MISSING, (kinds & _MISSING_GOES_LEFT) > 0, thresholds >= 0)
        return np.vstack([edges[:, None] <= thresholds, missing])

    def leaves_below(self) -> NDArray[np.uint64]:
        """The leaves on the left and on the right of each split, as bits."""
        firsts = np.cumsum(self.leaves - 1) - (self.leaves - 1)
        below = np.zeros(self.children.shape, np.uint64)
        for place in reversed(range(self.leaves.max() - 1)):  # A split comes before those below it.
            first = firsts[self.leaves - 1 > place]
            children = self.children[:, first + place]
            inner = below[:, first + np.maximum(children, 0)]
            leaf = np.uint64(1) << np.maximum(~children, 0).astype(np.uint64)
            below[:, first + place] = np.where(children < 0, leaf, inner[0] | inner[1])
        return below


class LeafTables:
    def __init__(self, splits: _Splits, groups: Sequence[Sequence[_Column]], dtype: np.dtype[Any]) -> None:
        self._groups, self._values, self._linear = groups, splits.leaf_values, splits.linear
        self._first_leaves = np.cumsum(splits.leaves) - splits.leaves
        without_left, without_right = (~splits.leaves_below()).astype(dtype)
        every_leaf = (~np.uint64(0) >> (64 - splits.leaves).astype(np.uint64)).astype(dtype)
        tables, strides = [], list[int]()
        for group in groups:
            table = every_leaf[None]
            for column in group:
                own = np.flatnonzero(splits.features == column.position)
                left = np.where(splits.go_left(own, column.edges), without_right[own], without_left[own])
                trees, starts = np.unique(splits.trees[own], return_index=True)
                strides.append(len(table))
                table = np.tile(table, (len(left), 1, 1))
                table[:, :, trees] &= np.bitwise_and.reduceat(left, starts, axis=1)[:, None]
                table = table.reshape(-1, len(every_leaf))
            tables.append(table)
        self._table = np.concatenate(tables)
        self._first_rows = np.cumsum([0, *map(len, tables[:-1])])
        columns = [column for group in groups for column in group]
        sizes = [len(column.edges) for column in columns]
        self._edges = np.concatenate([column.edges for column in columns])
        self._edge_columns = np.repeat([column.position for column in columns], sizes)
        self._edge_strides = np.repeat(strides, sizes)
        self._first_edges = np.cumsum([0, *(sum(len(c.edges) for c in group) for group in groups[:-1])])

    @classmethod
    def of(cls, text: str) -> "LeafTables | None":
        """None for trees that tables do not suit. Text that is not well formed raises `ValueError`."""
        if "\nis_linear=1" in text and "\nis_linear=0" in text:
            return None
        splits = _Splits(text)
        if not 1 < splits.leaves.max(initial=0) <= 64 or (splits.kinds & _ZERO_IS_MISSING).any():
            return None
        columns = [_Column(position, splits.edges(position)) for position in np.unique(splits.features)]
        groups, rows = list[list[_Column]](), list[int]()
        for column in sorted(columns, key=lambda each: len(each.edges)):
            if not groups or rows[-1] * (len(column.edges) + 1) > _JOINED_ROWS:
                groups.append([])
                rows.append(1)
            groups[-1].append(column)
            rows[-1] *= len(column.edges) + 1
        dtype = np.min_scalar_type(2 ** int(splits.leaves.max()) - 1)
        is_large = sum(rows) * len(splits.leaves) * dtype.itemsize > _MOST_BYTES
        is_wide = len(groups) * dtype.itemsize > _MOST_BYTES_PER_TREE
        return None if is_large or is_wide else cls(splits, groups, dtype)

    def sums(self, x: Floats, outputs: int) -> Floats:
        """Each row's sum of leaves, as (rows, outputs). The trees serve the outputs in turn."""
        if len(x) <= FEW_ROWS:  # All columns at once, which takes fewer calls and more arithmetic.
            passed = ~(x.take(self._edge_columns, axis=1) <= self._edges) * self._edge_strides
            rows = np.add.reduceat(passed, self._first_edges, axis=1) + self._first_rows
            return self._summed(x, np.bitwise_and.reduce(self._table.take(rows, axis=0), axis=1), outputs)
        rows, size = self._table_rows(x), max(_PAIRS // self._table.shape[1] // (4 if self._linear else 1), 4)
        sums = np.empty((len(x), outputs))
        for start in range(0, len(x), size):
            leaves = np.bitwise_and.reduce(self._table.take(rows[:, start : start + size], axis=0), axis=0)
            sums[start : start + size] = self._summed(x[start : start + size], leaves, outputs)
        return sums

    def _table_rows(self, x: Floats) -> NDArray[np.intp]:
        """As (tables, rows)."""
        rows = np.zeros((len(self._groups), len(x)), np.intp)
        for own, group in zip(rows, self._groups, strict=True):
            for position, edges in reversed(group):
                own *= len(edges) + 1
                own += _ranges(edges, x[:, position])
        return rows + self._first_rows[:, None]

    def _summed(self, x: Floats, leaves: NDArray[Any], outputs: int) -> Floats:
        leaves -= 1  # The bits below the one that is set count to its position.
        numbers = np.bitwise_count(leaves) + self._first_leaves
        values = self._linear.values(x, numbers) if self._linear else self._values.take(numbers)
        if self._linear and (is_missing := np.isnan(values)).any():
            values[is_missing] = self._values.take(numbers[is_missing])
        return values.reshape(len(leaves), leaves.shape[1] // outputs, outputs).sum(axis=1)


def _ranges(edges: Floats, values: Floats) -> NDArray[Any]:
    values = np.ascontiguousarray(values)
    if len(edges) > 100:
        return np.searchsorted(edges, values)
    # A search branches at every step, which costs more than many comparisons do.
    return len(edges) - (values <= edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
