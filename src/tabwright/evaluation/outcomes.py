"""Predictions beside the truth."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from tabwright.core.objective import Objective
from tabwright.core.stats import Floats
from tabwright.evaluation.areas import Curve, Ranking
from tabwright.evaluation.weightings import Weightings
from tabwright.evaluation.widening import widening_intervals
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
    folds: NDArray[np.intp] | None = None
    """Which fold each row was held out in."""
    ahead: Floats | None = None
    """In a split by time, how long after its fold's last training row each row comes."""

    @property
    def classes(self) -> int:
        """Zero for regression."""
        return self.predicted.shape[1] if self.predicted.shape[1] > 1 else 0

    @cached_property
    def decided(self) -> NDArray[np.intp]:
        if self.made is not None:
            return self.made
        if not self.predicted.strides[0]:  # One constant that stands for every row, and need not be copied.
            return self.decision.classes_of(self.predicted[:1]).repeat(len(self.truth))
        return self.decision.classes_of(self.predicted)

    @property
    def errors(self) -> Floats:
        return self.predicted[:, 0] - self.truth

    @property
    def chance_of_truth(self) -> Floats:
        return self.predicted[np.arange(len(self.truth)), self.truth]

    @property
    def sought(self) -> NDArray[np.intp]:
        """The positive class, or else every class that occurs, to be averaged."""
        positive = self.decision.positive
        return np.flatnonzero(np.bincount(self.truth)) if positive is None else np.array([positive])

    def ranking(self, of_class: int) -> Floats:
        """What orders the rows. A constant orders none, though each fold has its own."""
        chances = self.predicted[:, of_class]
        if self.folds is None or np.ptp(chances - chances[self._first_of_fold]) >= 1e-12:
            return chances
        return np.full(len(chances), chances.mean())

    @cached_property
    def _first_of_fold(self) -> NDArray[np.intp]:
        assert self.folds is not None
        _, first, fold = np.unique(self.folds, return_index=True, return_inverse=True)
        return first[fold]

    def rankings(self, weights: Weightings) -> Iterator[Ranking]:
        return (Ranking(self.ranking(each), self.truth == each, weights) for each in self.sought)

    @cached_property
    def areas(self) -> dict[Curve, tuple[float, Floats]]:
        """The mean area under each curve, and how it changes with each row's weight."""
        curves, count = get_args(Curve), len(self.sought)
        areas, slopes = np.zeros(len(curves)), np.zeros((len(curves), len(self.truth)))
        for ranking in self.rankings(Weightings(self.weight)):
            for place, curve in enumerate(curves):
                areas[place] += ranking.area(curve)[0]
                slopes[place] += ranking.slopes(curve)
        slopes /= count
        return {curve: (areas[place] / count, slopes[place]) for place, curve in enumerate(curves)}

    def prediction_intervals(
        self, level: float = COVERAGE, *, monotone: bool = False
    ) -> PredictionIntervals | None:
        if self.classes:
            return None
        if self.ahead is None or self.folds is None:
            return PredictionIntervals.of(self.truth, self.predicted[:, 0], level)
        return widening_intervals(self.truth, self.predicted[:, 0], self.ahead, self.folds, level, monotone)

    def coverage(self, intervals: PredictionIntervals | None) -> float | None:
        """The share of the rows whose truth is inside their prediction interval."""
        if intervals is None:
            return None
        return self.share_between(*intervals.around(self.predicted[:, 0], self.ahead))

    def share_between(self, low: Floats, high: Floats) -> float:
        return float(np.average((low <= self.truth) & (self.truth <= high), weights=self.weight))

    def with_predictions(self, predicted: Floats) -> Self:
        return replace(self, predicted=predicted, made=None)

    def take(self, rows: NDArray[Any]) -> Self:
        taken: dict[str, Any] = {name: values[rows] for name, values in self._by_row.items()}
        return replace(replace(self, **taken), made=None)

    def followed_by(self, later: Self) -> Self:
        """With the folds of another split of the same table."""
        assert self.folds is not None and later.folds is not None
        later = replace(
            later, folds=later.folds + self.folds.max() + 1, units=later.units + self.units.max() + 1
        )
        both: dict[str, Any] = {
            name: np.concatenate([values, getattr(later, name)]) for name, values in self._by_row.items()
        }
        return replace(self, **both)

    @property
    def _by_row(self) -> dict[str, Any]:
        return {f.name: v for f in fields(self) if isinstance(v := getattr(self, f.name), np.ndarray)}
