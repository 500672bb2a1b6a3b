"""Choosing columns by a score of each against the target."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from tabwright.algorithms import information
from tabwright.algorithms.relief import relief
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.frames import level_numbers
from tabwright.core.options import Count, Portion
from tabwright.core.schema import Column, Kind, Measure
from tabwright.core.selectors import measured
from tabwright.core.stats import Floats, Learning, is_constant
from tabwright.core.target import Target
from tabwright.core.threads import parallel_map
from tabwright.steps.helpers.selection import (
    RankingStep,
    SelectedColumns,
    correlations,
    labelled_sample,
    ranks_of,
)
from tabwright.steps.matrices import AMOUNTS, amount
from tabwright.steps.refusals import goes_with

DEFAULT_KEPT = 10
MOST_RELIEF_ROWS = 10_000
_LINEAR = ("pearson", "f_test", "mrmr")
_TESTED = (*_LINEAR, "chi2")


class SelectByScore(RankingStep):
    """Keep the columns that score best against the target (univariate selection): by default, ten.

    A column is scored on the rows where it has a value. Where a method has p-values, they set the ranking,
    since they allow for each column's rows and levels. `pearson`, `f_test` and `mrmr` use every row and take
    no categories; `relief` uses up to 10,000 rows; the others use up to a million, or 50 million cells.

    >>> rows = dict(size=[1, 2, 3, 7, 8, 9], noise=[5, 1, 4, 2, 5, 3], sold=list("nnnyyy"))
    >>> list(demo(SelectByScore(method="f_test", k=1), target="sold", **rows))
    ['size', 'sold']
    """

    method: Literal[
        "mutual_information", "pearson", "f_test", "chi2", "information_gain", "relief", "mrmr"
    ] = "mutual_information"
    """Mutual information in nats; the size of the correlation (for classes, the correlation ratio); the F
    statistic; the contingency test; information gain in bits; ReliefF, which sees columns that matter only
    together; or, one by one, the highest F over the mean correlation with the columns already chosen."""
    p_value: Portion | None = None
    """Keep the columns with a p-value of at most this, for `pearson`, `f_test`, `chi2` and `mrmr`."""
    neighbours: Count | None = None
    """How many neighbours to use: by default 3 for `mutual_information` and 10 for `relief`."""
    bins: Annotated[int, Field(ge=2, le=10_000)] = 10
    """Numbers with no more distinct values than this count as levels. `chi2` and `information_gain` cut the
    others into this many bins of equal frequency."""

    @property
    def accepts(self) -> tuple[Kind, ...]:
        return AMOUNTS if self.method in _LINEAR else (*AMOUNTS, "category")

    @property
    def least_measure(self) -> Measure:
        return "interval" if self.method in _LINEAR else "nominal"

    def validate(self) -> None:
        goes_with(self, "method", p_value=_TESTED, neighbours=("mutual_information", "relief"))

    def choose(self, columns: Sequence[Column], context: Context) -> Learning[SelectedColumns]:
        if self.method in _LINEAR:
            tests = yield from stats.together([_f_test(amount(c), context.target) for c in columns])
            sizes, statistics, p_values = np.array(tests).T
            scores = sizes if self.method == "pearson" else statistics
        elif self.method == "relief":
            scores, p_values = (yield from self._relief(columns, context)), np.ones(len(columns))
        else:
            scores, p_values = yield from self._information(columns, context)
        if self.method == "mrmr":
            order, scores = _mrmr(scores, np.abs((yield from correlations(columns)).matrix))
        else:
            order = np.lexsort((-scores, p_values)).tolist()
        ranks = ranks_of(order)
        kept = self.within_limits(ranks, scores) & (p_values <= (self.p_value or 1))
        if not (self.has_limit or self.p_value):
            kept = ranks <= DEFAULT_KEPT
        tested = {"p_value": p_values} if self.method in _TESTED else {}
        return SelectedColumns.of(kept, rank=ranks, score=scores, **tested)

    def _information(self, columns: Sequence[Column], context: Context) -> Learning[Floats]:
        frame, target = yield from labelled_sample([col(column) for column in columns], context)
        y = target.astype(np.int64) if context.target.classes else self._coded(pl.Series(target), False)

        def score(position: int) -> tuple[float, float]:
            values = frame.to_series(position)
            own = y[values.is_not_null().to_numpy()] if values.has_nulls() else y
            x = self._coded(values.drop_nulls(), _has_no_order(columns[position]))
            if self.method == "chi2":
                return information.chi_squared(x, own)
            random = np.random.default_rng(context.seed)
            nats = information.mutual_information(x, own, self.neighbours or 3, random)
            # As in C4.5, a column tells nothing about the rows where it is missing.
            return nats * len(x) / len(y) / (math.log(2) if self.method == "information_gain" else 1), 1.0

        return np.array(parallel_map(score, range(len(columns)))).T

    def _coded(self, values: pl.Series, are_levels: bool) -> NDArray[Any]:
        """Levels as whole numbers. Numbers stay floats for mutual information, and are otherwise binned."""
        if are_levels or all(part.n_unique() <= self.bins for part in (values.head(1000), values)):
            return level_numbers(values)
        if self.method == "mutual_information":
            return values.to_numpy()
        # By mean rank, so that a heavily tied value has a bin to itself.
        return ((values.rank().to_numpy() - 0.5) * self.bins / len(values)).astype(np.int64)

    def _relief(self, columns: Sequence[Column], context: Context) -> Learning[Floats]:
        frame, target = yield from labelled_sample([col(c) for c in columns], context, MOST_RELIEF_ROWS)
        levels = [_has_no_order(column) for column in columns]
        filled = [
            level_numbers(values) if level else values.fill_null(values.median() or 0.0).to_numpy()
            for values, level in zip(frame.iter_columns(), levels, strict=True)
        ]
        matrix, classes = np.column_stack(filled).astype(np.float64), bool(context.target.classes)
        return relief(matrix, np.array(levels), target, self.neighbours or 10, classes=classes)


def _has_no_order(column: Column) -> bool:
    return not (measured().accepts(column) or (column.kind == "number" and column.measure == "ordinal"))


def _f_test(x: Expr, target: Target) -> Learning[tuple[float, float, float]]:
    """The size of the correlation, the F statistic and its p-value."""
    from scipy.special import fdtrc

    if target.classes:
        mean = yield stats.mean(x)
        keys, counts, sums = yield stats.totals(col(target.column), [x - mean, (x - mean) * (x - mean)])
        labelled = [key is not None for key in keys]
        counts, (sums, squares) = counts[labelled], sums[labelled].T
        rows, terms = counts.sum(), len(counts) - 1
        common = sums.sum() ** 2 / max(rows, 1)
        explained, total = (sums**2 / counts).sum() - common, squares.sum() - common
    else:
        rows, (mean, level), matrix = yield stats.covariance([x, col(target.column)])
        terms = 0 if is_constant(math.sqrt(matrix[1, 1]), near=level) else 1
        explained, total = rows * matrix[0, 1] * (matrix[0, 1] / (matrix[1, 1] or 1)), rows * matrix[0, 0]
    freedom = rows - terms - 1
    if terms < 1 or freedom < 1 or is_constant(math.sqrt(max(total, 0) / rows), near=mean):
        return 0.0, 0.0, 1.0
    if not math.isfinite(explained + total):  # The squares overflowed.
        return 0.0, 0.0, 1.0
    share = min(max(explained / total, 0.0), 1.0)
    statistic = share / max(1 - share, 1e-16) * freedom / terms
    return math.sqrt(share), statistic, float(fdtrc(terms, freedom, statistic))


def _mrmr(relevance: Floats, correlation: Floats) -> tuple[list[int], Floats]:
    """The order of choosing, and each column's quotient when it was chosen."""
    order: list[int] = []
    scores, redundancy, waiting = relevance.copy(), np.zeros(len(relevance)), np.ones(len(relevance), bool)
    while waiting.any():
        order.append(int(np.where(waiting, scores, -1).argmax()))
        waiting[order[-1]] = False
        redundancy += np.maximum(correlation[order[-1]], 1e-3)
        scores[waiting] = (relevance * len(order) / redundancy)[waiting]
    return order, scores
