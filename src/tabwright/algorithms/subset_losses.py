"""The cross-validated squared error of a model on subsets of columns, as a share of the outcomes' variance.

Each scorer keeps what all subsets share, so that no model is fitted from the rows twice.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.algorithms.nearest import smallest
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map

Subset = Sequence[int]
RIDGE = 1e-9
"""Too small to move a coefficient, but enough to solve for standardised columns that repeat one another."""


class LinearScorer:
    """Least squares, from each fold's Gram matrix. Arrays have the folds as their first axis."""

    def __init__(self, matrix: Floats, outcomes: Floats, folds: NDArray[np.int64]) -> None:
        rows, self.width = matrix.shape
        joined = np.column_stack([matrix, outcomes - outcomes.mean(axis=0), np.ones(rows)])
        self.test = np.stack([(part := joined[folds == k]).T @ part for k in np.unique(folds)])
        self.train = self.test.sum(axis=0) - self.test
        diagonal = np.arange(self.width)
        self.train[:, diagonal, diagonal] += RIDGE * rows
        self.outcomes = np.arange(self.width, joined.shape[1] - 1)
        self.total = float(self.test[:, self.outcomes, self.outcomes].sum()) or 1.0

    def _fitted(self, subset: Subset) -> tuple[NDArray[np.intp], Floats, Floats, Floats, float]:
        """The terms (the intercept last), their inverse Gram matrix, the coefficients, each term's product
        with the held-out residuals, and the held-out error."""
        terms = np.array([*subset, -1], dtype=np.intp)
        inverse: Any = np.linalg.inv(_part(self.train, terms, terms))
        coefficients = inverse @ _part(self.train, terms, self.outcomes)
        products = _part(self.test, terms, self.outcomes)
        left = products - _part(self.test, terms, terms) @ coefficients
        error = self.total - float((coefficients * (products + left)).sum())
        return terms, inverse, coefficients, left, error

    def loss(self, subset: Subset) -> float:
        return self._fitted(subset)[-1] / self.total

    def with_each(self, subset: Subset, others: Subset) -> Floats:
        """The loss after adding each of the others alone."""
        terms, inverse, coefficients, left, error = self._fitted(subset)
        new = np.array(others, dtype=np.intp)
        # A new column acts through the part of it that the terms do not explain.
        train, test = _part(self.train, terms, new), _part(self.test, terms, new)
        explained = inverse @ train
        train_square = self.train[:, new, new] - (train * explained).sum(axis=1)
        overlap = 2 * test - _part(self.test, terms, terms) @ explained
        test_square = self.test[:, new, new] - (overlap * explained).sum(axis=1)
        slopes = _part(self.train, new, self.outcomes) - train.mT @ coefficients
        slopes /= np.maximum(train_square, RIDGE)[..., None]
        products = _part(self.test, new, self.outcomes) - test.mT @ coefficients - explained.mT @ left
        change = slopes * (slopes * test_square[..., None] - 2 * products)
        return (error + change.sum(axis=(0, 2))) / self.total

    def without_each(self, subset: Subset) -> Floats:
        terms, inverse, coefficients, left, error = self._fitted(subset)
        # Dropping term j takes its coefficient times column j of `shifts` from all the coefficients.
        shifts = inverse / inverse.diagonal(axis1=1, axis2=2)[:, None, :]
        squares = (shifts * (_part(self.test, terms, terms) @ shifts)).sum(axis=1)
        change = coefficients * (2 * shifts.mT @ left + coefficients * squares[..., None])
        return (error + change.sum(axis=(0, 2))[:-1]) / self.total


def _part(grams: Floats, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
    return grams[:, rows[:, None], columns]


class NeighboursScorer:
    """The mean outcome of the nearest rows in other folds. It sees columns that matter only together."""

    def __init__(self, matrix: Floats, outcomes: Floats, folds: NDArray[np.int64], seed: int) -> None:
        self.columns = np.ascontiguousarray(matrix.T, dtype=np.float32)
        self.outcomes = outcomes
        self.total = float(outcomes.var(axis=0).sum()) * len(outcomes) or 1.0
        self.k = int(min(np.sqrt(len(folds)) / 2 + 1, len(folds) - np.bincount(folds).max()))
        # A fixed trace of noise breaks ties alike for every subset.
        self.start = np.random.default_rng(seed).random((len(folds), len(folds)), dtype=np.float32) * 1e-4
        self.start[folds[:, None] == folds] = np.inf

    def _squares(self, column: int) -> NDArray[np.float32]:
        differences = self.columns[column, :, None] - self.columns[column]
        return np.square(differences, out=differences)

    def _distances(self, subset: Subset) -> NDArray[np.float32]:
        chosen = self.columns[list(subset)].astype(np.float64)
        lengths = np.square(chosen).sum(axis=0)
        return (lengths[:, None] + lengths - 2 * chosen.T @ chosen).astype(np.float32) + self.start

    def _error(self, distances: NDArray[np.float32]) -> float:
        predicted = self.outcomes[smallest(distances, self.k)].mean(axis=1)
        return float(np.square(predicted - self.outcomes).sum()) / self.total

    def loss(self, subset: Subset) -> float:
        return self._error(self._distances(subset))

    def with_each(self, subset: Subset, others: Subset) -> Floats:
        distances = self._distances(subset)
        return np.array(parallel_map(lambda j: self._error(distances + self._squares(j)), others))

    def without_each(self, subset: Subset) -> Floats:
        distances = self._distances(subset)
        return np.array(parallel_map(lambda j: self._error(distances - self._squares(j)), subset))


SubsetScorer = LinearScorer | NeighboursScorer
