"""Ways to search the subsets of columns.

The loss is a model's cross-validated squared error, as a share of the outcomes' variance. Each scorer keeps
what all subsets share, so that no model is fitted from the rows twice.

Each search stops at `k` columns if that is given. Otherwise a column is worth its place if it lowers the loss
by `tolerance`. At least one column is kept.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.algorithms.nearest import smallest
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map

Subset = Sequence[int]
RIDGE = 1e-9
"""Too small to move a coefficient, but enough to solve for standardised columns that repeat one another."""
SubsetResult = tuple[list[int], dict[int, float]]
"""The subset, and for each column that was added or removed, the loss or p-value at its last move."""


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


def forward(
    scorer: SubsetScorer, width: int, k: int | None, tolerance: float, *, floating: bool = False
) -> SubsetResult:
    """If `floating`, columns leave again whenever that beats the best subset yet seen of that size."""
    subset: list[int] = []
    moves: dict[int, float] = {}
    best, loss = dict[int, float](), np.inf
    while len(subset) < (k or width):
        others = sorted(set(range(width)) - set(subset))
        losses = scorer.with_each(subset, others)
        if k is None and losses.min() > loss - tolerance:
            break
        subset.append(others[_least(losses)])
        moves[subset[-1]] = loss = float(losses.min())
        best[len(subset)] = min(loss, best.get(len(subset), np.inf))
        while floating and len(subset) > 2:
            losses = scorer.without_each(subset)[:-1]
            if losses.min() >= best[len(subset) - 1] - 1e-9:
                break
            gone = subset.pop(_least(losses))
            moves[gone] = best[len(subset)] = loss = float(losses.min())
    return subset, moves


def backward(scorer: SubsetScorer, width: int, k: int | None, tolerance: float) -> SubsetResult:
    subset, moves = list(range(width)), {}
    while len(subset) > (k or 1):
        losses = scorer.without_each(subset)
        moves[subset.pop(_least(losses))] = float(losses.min())
    return _best_along(moves, scorer, width, k, tolerance)


def recursive(
    scorer: SubsetScorer, matrix: Floats, outcomes: Floats, k: int | None, tolerance: float
) -> SubsetResult:
    """Remove the column with the smallest standardised coefficient, and fit again."""
    fit, moves = _LeastSquares(matrix, outcomes), {}
    while len(fit.subset) > (k or 1):
        gone = fit.remove(int(np.square(fit.coefficients).sum(axis=1).argmin()))
        moves[gone] = scorer.loss(fit.subset)
    return _best_along(moves, scorer, matrix.shape[1], k, tolerance)


def _best_along(
    moves: dict[int, float], scorer: SubsetScorer, width: int, k: int | None, tolerance: float
) -> SubsetResult:
    """The whole path is walked, since the loss can rise by chance before it falls."""
    removed = list(moves)
    if k is None:
        losses = np.array([scorer.loss(range(width)), *moves.values()])
        removed = removed[: _least(losses - tolerance * np.arange(len(losses)))]
    return sorted(set(range(width)) - set(removed)), {column: moves[column] for column in removed}


def exhaustive(scorer: SubsetScorer, width: int, k: int | None, tolerance: float) -> SubsetResult:
    best: tuple[float, list[int]] = (np.inf, [])
    for size in [k] if k else range(1, width + 1):
        for start in combinations(range(width - 1), size - 1):
            others = range(start[-1] + 1 if start else 0, width)
            losses = scorer.with_each(start, others) + tolerance * size
            if losses.min() < best[0] - 1e-12:
                best = float(losses.min()), [*start, others[_least(losses)]]
    return best[1], dict.fromkeys(best[1], best[0] - tolerance * len(best[1]))


def by_p_value(matrix: Floats, outcomes: Floats, k: int | None, limit: float) -> SubsetResult:
    """Remove the least significant column, and fit again. Several outcomes take Wilks' exact F test."""
    from scipy.special import fdtrc

    # The indicators of all the classes add up to one, so the first says nothing more.
    fit = _LeastSquares(matrix, outcomes[:, 1:] if outcomes.shape[1] > 1 else outcomes)
    moves: dict[int, float] = {}
    while True:
        terms = fit.coefficients.shape[1]
        freedom = len(matrix) - len(fit.subset) - terms
        gains = (fit.coefficients @ np.linalg.pinv(fit.residual) * fit.coefficients).sum(axis=1)
        statistics = np.maximum(gains / fit.inverse.diagonal(), 0) * freedom / terms
        p_values = fdtrc(terms, freedom, statistics)
        if len(fit.subset) <= (k or 1) or (k is None and p_values.max() <= limit):
            return fit.subset, moves | dict(zip(fit.subset, p_values.tolist(), strict=True))
        moves[fit.remove(int(statistics.argmin()))] = float(p_values.max())


class _LeastSquares:
    """A fit on all rows, from their Gram matrix."""

    def __init__(self, matrix: Floats, outcomes: Floats) -> None:
        matrix, outcomes = matrix - matrix.mean(axis=0), outcomes - outcomes.mean(axis=0)
        self.subset = list(range(matrix.shape[1]))
        self.gram = matrix.T @ matrix + RIDGE * len(matrix) * np.eye(matrix.shape[1])
        self.products, self.squares = matrix.T @ outcomes, outcomes.T @ outcomes
        self._solve()

    def _solve(self) -> None:
        self.inverse = np.linalg.inv(self.gram[np.ix_(self.subset, self.subset)])
        self.coefficients = self.inverse @ self.products[self.subset]
        self.residual = self.squares - self.products[self.subset].T @ self.coefficients

    def remove(self, position: int) -> int:
        column = self.subset.pop(position)
        self._solve()
        return column


def _least(values: Floats) -> int:
    """The first of the smallest, so that rounding error does not choose between equal losses."""
    return int((values <= values.min() + 1e-12).argmax())
