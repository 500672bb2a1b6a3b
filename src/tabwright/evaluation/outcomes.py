"""Predictions beside the truth."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tabwright.core.objective import Objective
from tabwright.core.stats import Floats
from tabwright.prediction.decision import Decision
from tabwright.prediction.intervals import COVERAGE, PredictionIntervals


@dataclass(frozen=True)
class Outcomes:
    truth: NDArray[Any]
    predicted: Floats
    """One column of values, or a column of probabilities for each class."""
    weight: Floats
    units: NDArray[np.intp]
    """Rows that are not independent of each other share a unit."""
    decision: Decision = field(default_factory=Decision)
    made: NDArray[np.intp] | None = None
    """The classes that were predicted, where folds each tuned a rule of their own."""
    objective: Objective = field(default_factory=Objective)
    """For regression: what the predictions aim at."""

    @property
    def classes(self) -> int:
        """Zero for regression."""
        return self.predicted.shape[1] if self.predicted.shape[1] > 1 else 0

    @cached_property
    def decided(self) -> NDArray[np.intp]:
        return self.decision.classes_of(self.predicted) if self.made is None else self.made

    @property
    def errors(self) -> Floats:
        return self.predicted[:, 0] - self.truth

    def prediction_intervals(self, level: float = COVERAGE) -> PredictionIntervals | None:
        return None if self.classes else PredictionIntervals.of(self.truth, self.predicted[:, 0], level)

    def coverage(self, intervals: PredictionIntervals | None) -> float | None:
        """The share of the rows whose truth is inside their prediction interval."""
        if intervals is None:
            return None
        low, high = intervals.around(self.predicted[:, 0])
        return float(np.average((low <= self.truth) & (self.truth <= high), weights=self.weight))

    def with_predictions(self, predicted: Floats) -> Self:
        return replace(self, predicted=predicted, made=None)

    def take(self, rows: NDArray[Any]) -> Self:
        taken = self.truth[rows], self.predicted[rows], self.weight[rows], self.units[rows]
        return type(self)(*taken, self.decision, objective=self.objective)
