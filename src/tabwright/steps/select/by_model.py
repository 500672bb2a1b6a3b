"""Choosing the columns that one fitted model relies on."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tabwright.algorithms import importance
from tabwright.core.context import Context
from tabwright.core.options import Positive
from tabwright.core.schema import Column, Measure
from tabwright.core.stats import Learning
from tabwright.steps.helpers.selection import RankingStep, SelectedColumns, ranks_of, selection_data
from tabwright.steps.matrices import AMOUNTS
from tabwright.steps.refusals import goes_with

MOST_ROWS = 100_000
_MOST_BOOSTED_ROWS = 20_000
_FOLDS = 4


class SelectByModel(RankingStep):
    """Keep the columns with the highest feature importance in a model.

    It learns from up to 100,000 rows, and a missing value counts as the mean. With no `k`, `share` or
    `threshold`, it keeps the best column and all others whose coefficient is not zero, whose importance is at
    least the mean, or whose shuffling clearly hurts.

    >>> rows = dict(size=[1, 2, 3, 4, 5, 6], noise=[5, 1, 4, 2, 5, 3], price=[1.5, 3, 4.5, 6, 7.5, 9])
    >>> list(demo(SelectByModel(), target="price", **rows))
    ['size', 'price']
    """

    method: Literal["lasso", "trees", "boosting", "permutation"] = "lasso"
    """The size of the standardised coefficients of an L1-penalised linear or logistic model; a random
    forest's impurity importances; the gain and the splits of boosted trees, on up to 20,000 rows; or
    permutation importance, the rise in a forest's error on held-out rows when a column is shuffled."""
    penalty: Positive | None = None
    """For `lasso`: the weight of the L1 penalty against the mean loss. By default, the largest that
    cross-validation finds as good as the best. Columns that it sets to zero rank by their correlation."""

    accepts = AMOUNTS

    @property
    def least_measure(self) -> Measure:
        return "interval" if self.method == "lasso" else "ordinal"

    def validate(self) -> None:
        goes_with(self, "method", penalty="lasso")

    def choose(self, columns: Sequence[Column], context: Context) -> Learning[SelectedColumns]:
        most = _MOST_BOOSTED_ROWS if self.method == "boosting" else MOST_ROWS
        matrix, target, outcomes, folds = yield from selection_data(columns, context, _FOLDS, most)
        classes, evidence = bool(context.target.classes), {}
        correlation = np.abs(matrix.T @ (outcomes - outcomes.mean(axis=0))).max(axis=1)
        if self.method == "lasso":
            penalty = self.penalty or importance.lasso_penalty(matrix, outcomes, folds, classes=classes)
            scores = importance.lasso_importances(matrix, outcomes, penalty, classes=classes)
            useful, evidence = scores > 0, {"penalty": [penalty] * len(columns)}
        elif self.method == "trees":
            scores = importance.impurity_importances(matrix, target, context.seed, classes=classes)
            useful = scores >= scores.mean() - 1e-12
        elif self.method == "boosting":
            scores = importance.boosting_importances(matrix, target, context.seed, classes=classes)
            useful = scores >= scores.mean() - 1e-12
        else:
            held = folds == folds.max()
            scores, errors = importance.permutation_importances(
                matrix, target, held, context.seed, classes=classes
            )
            useful = scores > 2 * errors
        ranks = ranks_of(np.lexsort((-correlation, -scores)))
        kept = self.within_limits(ranks, scores) if self.has_limit else useful | (ranks == 1)
        return SelectedColumns.of(kept, rank=ranks, score=scores, **evidence)
