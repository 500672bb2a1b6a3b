"""Ways to search the subsets of columns.

Each stops at `k` columns if that is given. Otherwise a column is worth its place if it lowers the loss by
`tolerance`. At least one column is kept.
"""

from itertools import combinations

import numpy as np

from tabwright.algorithms.subset_losses import RIDGE, SubsetScorer
from tabwright.core.stats import Floats

SubsetResult = tuple[list[int], dict[int, float]]
"""The subset, and for each column that was added or removed, the loss or p-value at its last move."""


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
