"""The nearest donors for each missing value, where rows are compared on the columns that both have.

Distances in single precision, a block of rows at a time, only screen the donors. Those that could be among
the nearest are then measured exactly, and ties go to the earlier donor. So rounding in the matrix products,
which depends on the batch, never changes an answer.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabwright.algorithms.nearest import Positions
from tabwright.core.stats import Floats
from tabwright.core.threads import cores, parallel_map

Singles = NDArray[np.float32]

_BLOCK_CELLS = 2_000_000
_ROUNDING = float(np.finfo(np.float32).eps)
_FARTHEST = 1e15
"""Screened values are cut here, so that their squares stay finite."""


class DonorMatches(NamedTuple):
    """One entry for each missing cell and donor, by cell and then nearest first."""

    rows: Positions
    columns: Positions
    donors: Positions
    distances: Floats


class DonorSearch:
    """Over donors with NaN for missing. Each column's differences count times its factor.

    Euclidean distance is the root of the mean square over shared columns. Gower's is their mean absolute
    difference, in which a column marked in `is_level` differs by 0 or 1.
    """

    def __init__(self, donors: Floats, factors: Floats, is_level: NDArray[np.bool_] | None, k: int) -> None:
        self.donors, self.factors, self.is_level, self.k = donors, factors, is_level, k
        count, width = donors.shape
        self.centres = np.array([np.median(c[~np.isnan(c)]) if (c == c).any() else 0.0 for c in donors.T])
        self.units = factors
        if is_level is None:
            self.units = factors / (np.nanmax(np.abs(donors - self.centres) * factors, initial=0) or 1)
        # Donors are split into groups. The nearest k lie in the groups with the least minima.
        self.depth = max(int((count / k) ** 0.5 / 3), 1)
        self.groups = -(-count // self.depth)
        padded = np.full((width, self.depth * self.groups), np.nan, dtype=np.float32)
        padded[:, :count] = self._screened(donors).T
        self.by_column, self.lacking = padded, padded * 0
        self.present, values = (padded == padded).astype(np.float32), np.nan_to_num(padded)
        self.terms = np.vstack([self.present, values * values, -2 * values]) if is_level is None else values
        self.most_lacking = np.float32(np.isnan(donors).sum(axis=1).max(initial=0))
        self.rounding = (3 * width + 8) * _ROUNDING

    def each_block(
        self, rows: Floats, wanted: NDArray[np.bool_], use: Callable[[DonorMatches], None]
    ) -> None:
        """Hand over the donors for each cell that is marked in `wanted`, some cells at a time."""
        from threadpoolctl import threadpool_limits

        receivers = np.flatnonzero(wanted.any(axis=1))
        size = max(_BLOCK_CELLS // self.by_column.shape[1], 16)
        blocks = [receivers[start : start + size] for start in range(0, len(receivers), size)]
        threads = cores() if len(blocks) > 8 else 1

        def search(own: list[Positions]) -> None:
            # Fresh memory for each block would take as long as the products that fill it.
            room = np.empty((2, min(size, len(receivers)), self.by_column.shape[1]), dtype=np.float32)
            for block in own:
                self._search(rows, wanted, block, use, room[:, : len(block)])

        with threadpool_limits(1, "blas") if threads > 1 else nullcontext():
            parallel_map(search, [blocks[first::threads] for first in range(threads)])

    def _screened(self, rows: Floats) -> Singles:
        return np.clip((rows - self.centres) * self.units, -_FARTHEST, _FARTHEST).astype(np.float32)

    def _search(
        self,
        rows: Floats,
        wanted: NDArray[np.bool_],
        block: Positions,
        use: Callable[[DonorMatches], None],
        room: Singles,
    ) -> None:
        approximate, slack = self._approximate_distances(self._screened(rows[block]), *room)
        places, columns = np.nonzero(wanted[block])
        minima = self._minima(approximate)
        kth = self._kth_of_nearest(approximate, minima, places, columns)
        minima = minima[places]
        # Where too few of a row's nearest donors have the column, look again at only those that do.
        for column in np.unique(columns[np.isnan(kth)]) if self.groups >= self.k else ():
            cell_ids = np.flatnonzero(np.isnan(kth) & (columns == column))
            offered = approximate.take(places[cell_ids], axis=0, out=room[1, : len(cell_ids)], mode="clip")
            offered += self.lacking[column]
            minima[cell_ids] = self._minima(offered)
            kth[cell_ids] = np.partition(minima[cell_ids], self.k - 1, axis=1)[:, self.k - 1]
        limits = np.where(np.isnan(kth), np.inf, kth * (1 + 8 * self.rounding) + 2 * slack[places])
        near = minima <= limits[:, None]
        # Ties can put every donor in the running, so cells are taken in runs of bounded size.
        cells = np.cumsum(near.sum(axis=1)) * self.depth * rows.shape[1] // (2 * _BLOCK_CELLS)
        for run in np.split(np.arange(len(places)), np.flatnonzero(np.diff(cells)) + 1):
            cell_ids, groups = np.divmod(np.flatnonzero(near[run]), self.groups)
            cell_ids, members = run[cell_ids, None], groups[:, None] + self.groups * np.arange(self.depth)
            which, member = np.nonzero(approximate[places[cell_ids], members] <= limits[cell_ids])
            cell_ids, donors = cell_ids[which, 0], members[which, member]
            has_value = self.present[columns[cell_ids], donors] > 0
            cell_ids, donors = cell_ids[has_value], donors[has_value]
            pairs, pair = np.unique(places[cell_ids] * len(self.donors) + donors, return_inverse=True)
            receivers, givers = np.divmod(pairs, len(self.donors))
            distances = self._exact(rows[block[receivers]], self.donors[givers])[pair]
            order = np.lexsort((donors, distances, cell_ids))
            best = order[np.arange(len(order)) - np.searchsorted(cell_ids, cell_ids) < self.k]
            use(
                DonorMatches(
                    block[places[cell_ids[best]]], columns[cell_ids[best]], donors[best], distances[best]
                )
            )

    def _minima(self, approximate: Singles) -> Singles:
        return np.fmin.reduce(approximate.reshape(len(approximate), self.depth, self.groups), axis=1)

    def _kth_of_nearest(
        self, approximate: Singles, minima: Singles, places: Positions, columns: Positions
    ) -> Singles:
        """For each missing cell, a distance within which lie k donors that have its column, or else NaN."""
        if (count := 2 * self.k + 2) > self.groups:
            return np.full(len(places), np.nan, dtype=np.float32)
        groups, every = (
            np.argpartition(minima, count - 1, axis=1)[:, :count],
            np.arange(len(approximate))[:, None],
        )
        members = approximate.reshape(len(approximate), self.depth, self.groups)[every, :, groups]
        least = minima[every, groups]
        donors = groups + self.groups * (members == least[:, :, None]).argmax(axis=2)
        return np.sort(least[places] + self.lacking[columns[:, None], donors[places]], axis=1)[:, self.k - 1]

    def _approximate_distances(self, rows: Singles, sums: Singles, spare: Singles) -> tuple[Singles, Singles]:
        """From each row to each donor, NaN where they share no column; and each row's bound on the error."""
        present, values = (rows == rows).astype(np.float32), np.nan_to_num(rows)
        if self.is_level is None:
            np.matmul(np.hstack([values * values, present, values]), self.terms, out=sums)
            size = 8 * (values * values).sum(axis=1)
        else:
            sums[:], apart = 0, spare
            for own, theirs, is_level in zip(rows.T, self.by_column, self.is_level, strict=True):
                np.abs(np.subtract(own[:, None], theirs, out=apart), out=apart)
                if is_level:
                    np.minimum(apart, 1, out=apart)
                sums += np.fmax(apart, 0, out=apart)
            size = 2 * np.abs(values[:, ~self.is_level]).sum(axis=1)
        with np.errstate(invalid="ignore"):
            sums /= np.matmul(present, self.present, out=spare)
        least_shared = np.maximum(present.sum(axis=1) - self.most_lacking, 1)
        return sums, self.rounding * size / least_shared + np.float32(1e-35)

    def _exact(self, rows: Floats, donors: Floats) -> Floats:
        apart = np.abs(rows - donors) * self.factors
        if self.is_level is not None:
            return np.nanmean(np.where(self.is_level, np.minimum(apart, 1), apart), axis=1)
        return np.sqrt(np.nanmean(np.square(np.minimum(apart, 1e150)), axis=1))
