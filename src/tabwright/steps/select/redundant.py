"""Dropping constant and correlated columns. The target is not used."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import col
from tabwright.core.options import NonNegative, Portion
from tabwright.core.schema import Column, Measure
from tabwright.core.stats import Learning, is_constant
from tabwright.steps.helpers.selection import SelectedColumns, SelectionStep, correlations
from tabwright.steps.matrices import AMOUNTS, amount


class DropConstant(SelectionStep):
    """Drop columns that do not vary in the training rows.

    Missing counts as a value, so a column that is either `yes` or empty stays.

    >>> demo(DropConstant(), a=[1, 2, 3], b=[0.1, 0.1, 0.1], c=["x", "x", "x"], d=["yes", None, None])
    {'a': [1, 2, 3], 'd': ['yes', None, None]}
    """

    threshold: NonNegative = 0.0
    """If above zero, also drop numbers and booleans whose variance is at most this."""
    max_share: Annotated[float, Field(gt=0.5, le=1)] = 1.0
    """Also drop columns in which one value fills at least this share of the rows."""

    accepts = ("number", "boolean", "category", "text", "date", "time")

    def choose(self, columns: Sequence[Column], context: Context) -> Learning[SelectedColumns]:
        rows = yield stats.rows()
        kept, variances = zip(
            *(yield from stats.together([self._varies(c, rows) for c in columns])), strict=True
        )
        return SelectedColumns.of(kept, variance=variances)

    def _varies(self, column: Column, rows: int) -> Learning[tuple[bool, float | None]]:
        is_text = column.kind in ("category", "text")
        x, variance = col(column) if is_text else amount(column), None
        if is_text:
            present, levels = yield stats.count(x), stats.counts(x, most=1)
            varies = levels is None
        else:
            present, mean, std = yield stats.count(x), stats.mean(x), stats.std(x)
            varies = not is_constant(std, near=mean)
            variance = (std * std if varies else 0.0) if column.kind in AMOUNTS else None
        kept = varies or present < rows
        if self.threshold and variance is not None:
            kept = variance > self.threshold
        if kept and self.max_share < 1:
            # A number that fills over half of the rows is their median, which is far quicker to find.
            commonest = yield stats.mode(x) if is_text else stats.median(x)
            matches = yield stats.counts(x.is_in([commonest]))
            kept = max(matches.get(True, 0), rows - present) / rows < self.max_share
        return kept, variance


class DropCorrelated(SelectionStep):
    """Drop each column that is closely correlated with one that is kept. Takes up to 10,000 columns.

    The values decide which stays, whatever the columns' order or names: the more complete one, then the one
    less like the other columns, then the one with the wider spread. A pair is compared on the rows where both
    have a value, provided that those are most of the rows of the column that would go.

    >>> demo(DropCorrelated(), m=[1, 2, 3, 4], cm=[100, 200, 300, 400], age=[5, 1, 4, 2])
    {'cm': [100, 200, 300, 400], 'age': [5, 1, 4, 2]}
    """

    threshold: Portion = 0.95
    """The size of correlation, positive or negative, from which a column is redundant."""
    method: Literal["pearson", "spearman"] = "pearson"
    """Correlate the values, or their ranks among up to a million rows."""

    accepts = AMOUNTS

    @property
    def least_measure(self) -> Measure:
        return "interval" if self.method == "pearson" else "ordinal"

    def choose(self, columns: Sequence[Column], context: Context) -> Learning[SelectedColumns]:
        matrix, shared, centring = yield from correlations(columns, of_ranks=self.method == "spearman")
        sizes, rows = np.abs(matrix), shared.diagonal()
        # Rounded, so that the order of summing cannot settle a tie.
        similarity, narrowness = sizes.sum(axis=1).round(8), np.log(centring.factors + 1e-300).round(8)
        names = [column.name for column in columns]
        kept = np.zeros(len(columns), dtype=bool)
        partners: dict[int, int] = {}
        for i in np.lexsort((np.array(names), centring.means, narrowness, similarity, -rows)):
            comparable = sizes[i] * (kept & (shared[i] >= 3) & (2 * shared[i] > rows[i]))
            if comparable.max() >= self.threshold - 1e-12:
                partners[i] = int(comparable.argmax())
            else:
                kept[i] = True
        return SelectedColumns.of(
            kept,
            like=[names[partners[i]] if i in partners else None for i in range(len(names))],
            correlation=[float(matrix[i, partners[i]]) if i in partners else None for i in range(len(names))],
        )
