"""Choosing columns by how well a model does on subsets of them."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tabwright.algorithms import subset_search as search
from tabwright.algorithms.subset_search import LinearScorer, NeighboursScorer, SubsetScorer
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Tally
from tabwright.core.options import Count, NonNegative
from tabwright.core.schema import Column
from tabwright.core.stats import Learning
from tabwright.steps.helpers.selection import SelectedColumns, SelectionData, SelectionStep, selection_data
from tabwright.steps.matrices import AMOUNTS, MOST_ROWS
from tabwright.steps.refusals import goes_with, limit_columns

MOST_ADDING, MOST_REMOVING = 3000, 500
"""Columns, for searches that start with none and with all."""
NEIGHBOUR_ROWS, MOST_NEIGHBOUR_COLUMNS, MOST_TRIED_COLUMNS = 1000, 200, 40
_REMEDY = "Narrow them first with SelectByScore."


class SelectBySearch(SelectionStep):
    """Keep the subset of columns on which a simple model predicts the target best.

    The loss is the cross-validated squared error (for classes, of their 0/1 indicators) as a share of the
    target's variance. Folds keep groups and periods of time whole, and a missing value counts as the mean. It
    learns from up to a million rows, and takes up to 3,000 columns when it adds them or 500 when it removes
    them.

    >>> a, b = [1, 2, 3, 4, 5, 6, 7, 8], [3, 1, 4, 1, 5, 9, 2, 6]
    >>> rows = dict(a=a, b=b, noise=[2, 7, 1, 8, 2, 8, 1, 8], y=[i + j / 2 for i, j in zip(a, b)])
    >>> list(demo(SelectBySearch(), target="y", **rows))
    ['a', 'b', 'y']
    """

    method: Literal["forward", "backward", "stepwise", "p_value", "recursive", "exhaustive"] = "forward"
    """Add the most useful column each time; remove the least useful; add, and remove again when that helps;
    remove the least significant in a linear model; remove the smallest standardised coefficient of one
    (recursive feature elimination); or try every subset."""
    k: Count | None = None
    """How many columns to keep. By default, `tolerance` or `p_value` decides."""
    model: Literal["auto", "linear", "neighbours"] = "auto"
    """Least squares; or nearest neighbours among 1,000 rows and up to 200 columns, which see curves and
    columns that matter only together. `auto` is linear, unless there are at most 40 columns and neighbours do
    clearly better on them."""
    tolerance: NonNegative = 0.001
    """How much a column must lower the loss to be worth keeping."""
    p_value: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """For `p_value`: stop when every column is significant at this level."""
    folds: Annotated[int, Field(ge=2, le=20)] = 5
    """How many folds measure the loss."""
    max_subsets: Count = 5000
    """`exhaustive` is refused if there are more subsets than this. Twelve columns have 4,095."""

    accepts = AMOUNTS
    least_measure = "interval"
    supervised = True

    def validate(self) -> None:
        if self.model == "neighbours" and self.method in ("p_value", "recursive"):
            raise UsageError(f"{self.method} reads a linear model's coefficients. Leave model out.")
        goes_with(self, "method", p_value="p_value", max_subsets="exhaustive")

    def choose(self, columns: Sequence[Column], context: Context) -> Learning[SelectedColumns]:
        width = len(columns)
        k = self.k and min(self.k, width)
        self._check_size(columns, k, context)
        rows = yield from selection_data(columns, context, self.folds, MOST_ROWS)
        if self.method == "p_value":
            if len(rows.matrix) <= width + rows.outcomes.shape[1]:
                raise TabwrightError(
                    f"p-values need more rows than columns, and there are {len(rows.matrix):,} rows for "
                    f"{width:,} columns. Use method='forward'."
                )
            subset, moves = search.by_p_value(rows.matrix, rows.outcomes, k, self.p_value)
        else:
            subset, moves = self._search(self._scorer(rows, context), rows, k)
        evidence = {"p_value" if self.method == "p_value" else "loss": [moves.get(i) for i in range(width)]}
        return SelectedColumns.of(np.isin(np.arange(width), subset), **evidence)

    def _check_size(self, columns: Sequence[Column], k: int | None, context: Context) -> None:
        removes = self.method in ("backward", "p_value", "recursive")
        most = MOST_REMOVING if removes else MOST_ADDING
        limit_columns(columns, MOST_NEIGHBOUR_COLUMNS if self.model == "neighbours" else most, _REMEDY)
        if self.method == "exhaustive":
            subsets = math.comb(len(columns), k) if k else 2 ** len(columns) - 1
            if subsets > self.max_subsets:
                shown = f"{subsets:,}" if subsets < 10**12 else "over a trillion"
                raise TabwrightError(
                    f"{len(columns):,} columns have {shown} subsets; max_subsets is {self.max_subsets:,}. "
                    "Use method='stepwise', choose fewer columns, or raise the limit."
                )
            context.note("subsets", ("compared ", Tally(subsets, "subset"), "."))

    def _scorer(self, rows: SelectionData, context: Context) -> SubsetScorer:
        everything = range(rows.matrix.shape[1])
        may_try = (
            self.model == "auto" and self.method != "recursive" and len(everything) <= MOST_TRIED_COLUMNS
        )
        linear = LinearScorer(rows.matrix, rows.outcomes, rows.folds)
        if self.model != "neighbours" and not may_try:
            return linear
        # Spread evenly over the folds, so that at least two of them are there.
        places = np.linspace(0, len(rows.folds) - 1, min(len(rows.folds), NEIGHBOUR_ROWS)).astype(np.intp)
        few = rows.folds.argsort(kind="stable")[places]
        neighbours = NeighboursScorer(rows.matrix[few], rows.outcomes[few], rows.folds[few], context.seed)
        # A loss of 1 is that of the mean. Beating a linear model that does worse than it proves nothing.
        if may_try and neighbours.loss(everything) >= 0.95 * min(linear.loss(everything), 1):
            return linear
        context.note("model", ("scored subsets by nearest neighbours among ", Tally(len(few), "row"), "."))
        return neighbours

    def _search(self, scorer: SubsetScorer, rows: SelectionData, k: int | None) -> search.SubsetResult:
        width = rows.matrix.shape[1]
        if self.method == "recursive":
            return search.recursive(scorer, rows.matrix, rows.outcomes, k, self.tolerance)
        if self.method in ("forward", "stepwise"):
            return search.forward(scorer, width, k, self.tolerance, floating=self.method == "stepwise")
        method = search.backward if self.method == "backward" else search.exhaustive
        return method(scorer, width, k, self.tolerance)
