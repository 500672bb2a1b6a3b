"""Columns as NumPy matrices, for the steps that work on many at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core import stats
from tabwright.core.expr import Expr, col
from tabwright.core.record import Record
from tabwright.core.schema import Column, Kind
from tabwright.core.stats import Floats, Learning, is_constant
from tabwright.steps.refusals import refuse_overflow

AMOUNTS: tuple[Kind, ...] = ("number", "boolean")
MOST_ROWS, MOST_CELLS = 1_000_000, 50_000_000


class Centring(Record):
    """Takes out offsets and units, which would cost precision. A missing value becomes the training mean."""

    means: Floats
    factors: Floats
    """Zero for a constant column."""

    def matrix(self, frame: pl.DataFrame) -> Floats:
        return np.nan_to_num((as_matrix(frame) - self.means) * self.factors, copy=False)


def amount(column: Column) -> Expr:
    return col(column).as_number()


def learn_centring(columns: Sequence[Column], *, standardize: bool = True) -> Learning[Centring]:
    answers = yield [request(amount(column)) for column in columns for request in (stats.mean, stats.std)]
    means, stds = ([answer or 0.0 for answer in answers[start::2]] for start in (0, 1))
    for column, std in zip(columns, stds, strict=True):
        refuse_overflow(column.name, std)
    factors = [
        0.0 if is_constant(std, near=mean) else 1 / std if standardize else 1.0
        for mean, std in zip(means, stds, strict=True)
    ]
    return Centring(np.array(means), np.array(factors))


def rows_within_budget(columns: int, most: int = MOST_ROWS) -> int:
    return min(most, max(MOST_CELLS // columns, 5000))


def as_matrix(frame: pl.DataFrame) -> Floats:
    """Row by row in memory, with NaN for missing."""
    return frame.cast(pl.Float64).to_numpy(order="c", writable=True)


def signed(vectors: NDArray[Any]) -> NDArray[Any]:
    """A component's sign is arbitrary, so make its largest entry positive: the first, of equal ones."""
    largest = np.abs(vectors).round(10).argmax(axis=0)
    return vectors * np.sign(vectors[largest, np.arange(vectors.shape[1])])
