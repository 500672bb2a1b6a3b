"""Many weightings of the same rows, as resamples give, without a matrix of weightings by rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

MANY_ROWS = 20_000
"""Beyond this, intervals come from sums over groups of rows, so that they cost little more than scores."""


@dataclass(frozen=True)
class Weightings:
    """With `row_weight` alone, there is just that one."""

    row_weight: Floats
    unit: NDArray[np.intp] | None = None
    """Each row's unit, numbered from 0."""
    times: Floats | None = None
    """How often each weighting takes each unit, as (weightings, units)."""

    def __len__(self) -> int:
        return 1 if self.times is None else len(self.times)

    def __iter__(self) -> Iterator[Floats]:
        if self.times is None:
            return iter([self.row_weight])
        return (times.take(self.unit) * self.row_weight for times in self.times)

    def totals(self, values: NDArray[Any] | float = 1.0) -> Floats:
        """The weighted sum of the rows' values, for each weighting."""
        weighted = self.row_weight * values
        if self.unit is None or self.times is None:
            return weighted.sum(keepdims=True, dtype=np.float64)
        return self.times @ np.bincount(self.unit, weighted, self.times.shape[1])

    def totals_by(self, labels: NDArray[np.intp], count: int) -> Floats:
        """The weight of the rows that have each of `count` labels, as (weightings, labels)."""
        if self.unit is None or self.times is None:
            return np.bincount(labels, self.row_weight, count).astype(np.float64, copy=False)[None]
        units = self.times.shape[1]
        if units * count <= 4 * len(labels):
            cells = np.bincount(self.unit * count + labels, self.row_weight, units * count)
            return self.times @ cells.reshape(units, count)
        from scipy.sparse import coo_array

        return (coo_array((self.row_weight, (labels, self.unit)), (count, units)) @ self.times.T).T
