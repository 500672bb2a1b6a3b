"""The areas under the ROC curve and the precision-recall curve, for one class against the others.

Both depend only on where the other rows fall among the scores of that class's rows.
"""

from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats
from tabwright.evaluation.weightings import Weightings

Curve = Literal["roc", "precision"]


class Ranking:
    """Its arrays are (weightings, levels). A level is a distinct score of positive rows, lowest first."""

    def __init__(self, scores: Floats, is_positive: NDArray[np.bool_], weights: Weightings) -> None:
        levels = np.append(np.unique(scores[is_positive]), np.inf)
        scores = np.ascontiguousarray(scores)
        # Each row is a negative one just below a level, a negative one at it, or a positive one at it.
        self._cells = np.searchsorted(levels[:-1], scores)
        is_tied = levels.take(self._cells) == scores
        self._cells *= 3
        self._cells += is_tied
        self._cells += is_positive
        totals = weights.totals_by(self._cells, 3 * len(levels))
        self._below, self._tied, self._hits = (totals[:, part::3] for part in range(3))
        self._found = _from_top(self._hits)
        self._positives = self._found[:, :1]
        self._negatives = (self._below + self._tied).sum(axis=1, keepdims=True)

    def area(self, curve: Curve) -> Floats:
        """For each weighting."""
        heights = self._beaten if curve == "roc" else self._precision
        return (self._hits * heights).sum(axis=1) / self._positives[:, 0]

    def slopes(self, curve: Curve) -> Floats:
        """How the area changes with each row's weight, under one weighting. For ROC, this is DeLong's."""
        area, hits, positives = self.area(curve), self._hits, self._positives
        if curve == "roc":
            below = (self._found / positives - area) / self._negatives
            parts = below, below - hits / (2 * positives * self._negatives), (self._beaten - area) / positives
        else:
            gains = np.where(hits > 0, hits / self._called, 0) / positives
            losses = gains * self._precision
            tied = -losses.cumsum(axis=1)
            parts = tied + losses, tied, tied + gains.cumsum(axis=1) + (self._precision - area) / positives
        return np.stack(parts, axis=-1).take(self._cells)

    @cached_property
    def _beaten(self) -> Floats:
        """The share of the negative rows that score less, with half of those that tie."""
        return ((self._below + self._tied).cumsum(axis=1) - self._tied / 2) / self._negatives

    @cached_property
    def _called(self) -> Floats:
        """The weight of all rows at or above each level."""
        return self._found + _from_top(self._below + self._tied) - self._below

    @cached_property
    def _precision(self) -> Floats:
        return np.where(self._hits > 0, self._found / self._called, 0)


def _from_top(weights: Floats) -> Floats:
    return weights[:, ::-1].cumsum(axis=1)[:, ::-1]
