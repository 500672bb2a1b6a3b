"""Imputing missing values from the nearest training rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
import polars as pl

from tabwright.algorithms.donors import DonorMatches, DonorSearch
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.operations import Block
from tabwright.core.options import Count
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema
from tabwright.core.stats import Floats, Learning, is_constant
from tabwright.core.step import BlockStep, Columns, Rows
from tabwright.steps.helpers.mixed_matrix import MIXED, Coding, as_codes, learn_codes, predictor_columns

MOST_CELLS = 20_000_000


class Donors(Record, eq=False):
    codings: tuple[Coding, ...]
    """The columns to fill, and then those that only count towards distance."""
    rows: Floats
    factors: Floats
    is_gower: bool
    k: int

    @cached_property
    def search(self) -> DonorSearch:
        is_level = np.array([coding.levels is not None for coding in self.codings])
        return DonorSearch(
            _first_duplicates(self.rows, self.k), self.factors, is_level if self.is_gower else None, self.k
        )


class ImputeKNN(BlockStep[Donors]):
    """Fill each missing value from the k nearest neighbours that have one: their mean, or their mode.

    Rows are compared on the columns that both have. A row that shares none with any donor gets the overall
    mean or mode. The fitted step holds the donors' rows, so treat a saved file as you do the table.

    >>> demo(ImputeKNN(k=2), height=[150, 152, 190, 151], weight=[50, 54, 95, None])["weight"]
    [50.0, 54.0, 95.0, 52.0]
    """

    k: Count = 5
    """The number of neighbours. Of equally near ones, the earlier rows are taken."""
    distance: Literal["auto", "euclidean", "gower"] = "auto"
    """`auto` is Euclidean if all the columns are numbers. Otherwise it is Gower's: the mean of the numbers'
    differences as shares of their ranges, and of 1 for each label that differs."""
    standardize: bool = False
    """Whether Euclidean distance measures each column in standard deviations, rather than its own unit."""
    weights: Literal["uniform", "distance"] = "uniform"
    """Whether all neighbours count alike, or each by the inverse of its distance."""
    using: Columns = None
    """Further columns to compare rows on. By default none, or all the features if one column is filled."""
    max_donors: Count = 50_000
    """Past this many training rows, or 20 million cells, the donors are a random sample."""

    accepts = MIXED
    holds_rows = True

    def suits(self, column: Column) -> bool:
        return super().suits(column) and (self.distance != "euclidean" or column.kind == "number")

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[Donors]:
        others = predictor_columns(self.using, context.schema)
        if self.using is None:
            others = [column for column in others if len(columns) == 1 and self.suits(column)]
        most = min(self.max_donors, MOST_CELLS // max(len(columns) + len(others), 1))
        codings, rows = yield from learn_codes(columns, others, most)
        labels = [coding.column.name for coding in codings if coding.levels is not None]
        if labels and self.distance == "euclidean":
            raise TabwrightError(
                f"{labels[0]!r} holds labels, which have no Euclidean distance. Use distance='gower', or "
                "leave it out."
            )
        is_gower = self.distance == "gower" or bool(labels)
        factors = [
            self._factor(coding, v[v == v], is_gower) for coding, v in zip(codings, rows.T, strict=True)
        ]
        return Donors(codings, rows, np.array(factors), is_gower, self.k)

    def _factor(self, coding: Coding, values: Floats, is_gower: bool) -> float:
        if coding.levels is not None or not len(values) or not (is_gower or self.standardize):
            return 1.0
        spread = float(np.ptp(values) if is_gower else values.std())
        return 0.0 if is_constant(spread, near=coding.usual) else 1 / spread

    def plan(self, columns: Sequence[Column], state: Donors, schema: Schema) -> Block:
        reads = [coding.column.name for coding in state.codings]
        outputs = [replace(column, sources=()) for column in columns]
        return Block(reads, outputs, (), partial(self._fill, state, len(columns)))

    def _fill(self, state: Donors, count: int, frame: pl.DataFrame) -> pl.DataFrame:
        rows = as_codes(state.codings, frame)
        wanted = np.isnan(rows) & (np.arange(rows.shape[1]) < count)
        codes = np.tile([coding.usual for coding in state.codings[:count]], (len(rows), 1))
        is_level = np.array([coding.levels is not None for coding in state.codings])

        def use(found: DonorMatches) -> None:
            cells, cell_ids = np.unique(found.rows * count + found.columns, return_inverse=True)
            values = state.search.donors[found.donors, found.columns]
            weights = self._weights(cell_ids, found.distances)
            codes.flat[cells] = np.bincount(cell_ids, weights * values) / np.bincount(cell_ids, weights)
            if (voting := is_level[found.columns]).any():
                winners, levels = _vote(cell_ids[voting], values[voting], weights[voting])
                codes.flat[cells[winners]] = levels

        if wanted.any():
            state.search.each_block(rows, wanted, use)
        filled = zip(state.codings, frame.iter_columns(), codes.T, strict=False)
        return pl.DataFrame(
            {coding.column.name: coding.filled(values, own) for coding, values, own in filled}
        )

    def _weights(self, cell_ids: np.ndarray, distances: Floats) -> Floats:
        if self.weights == "uniform":
            return np.ones(len(cell_ids))
        is_same = distances == 0  # Where there are donors at no distance, they alone count.
        return np.where(
            np.bincount(cell_ids, is_same)[cell_ids] > 0, is_same, 1 / np.maximum(distances, 1e-150)
        )

    def describe(self, columns: Sequence[Column], state: Donors) -> Rows:
        present = (state.rows == state.rows).sum(axis=0).tolist()
        return [
            {
                "column": coding.column.name,
                "filled": position < len(columns),
                "donors": present[position],
                "distance": "gower" if state.is_gower else "euclidean",
                "factor": float(state.factors[position]),
            }
            for position, coding in enumerate(state.codings)
        ]


def _first_duplicates(rows: Floats, k: int) -> Floats:
    """Only the first `k` of equal rows can be chosen. The rest would tie with them, and all be measured."""
    frame = pl.DataFrame(rows, orient="row")
    return rows[frame.select(pl.int_range(pl.len()).over(frame.columns) < k).to_series().to_numpy()]


def _vote(cell_ids: np.ndarray, levels: Floats, weights: Floats) -> tuple[np.ndarray, Floats]:
    """Each missing cell, and its level of most weight. A tie goes to the level of the nearer donor."""
    _, choice = np.unique(cell_ids * (levels.max() + 1) + levels, return_inverse=True)
    order = np.lexsort((-np.bincount(choice, weights)[choice], cell_ids))
    winners, first = np.unique(cell_ids[order], return_index=True)
    return winners, levels[order[first]]
