"""From predictions to decisions: the positive class, the threshold and prediction intervals."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import UsageError, suggestion
from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.evaluation.metrics import Metric
from tabwright.evaluation.outcomes import Decision, Outcomes

_YES = ("yes", "y", "true", "t", "1", "positive", "pos")
COVERAGE = 0.9


def positive_class(labels: list[str], counts: list[int], named: object = None) -> int | None:
    """The class that was named; else the one that means yes; else the rarer, usually the one sought."""
    folded = [label.casefold() for label in labels]
    if named is not None:
        if len(labels) != 2:
            raise UsageError(
                "A positive class needs a target with exactly two classes. Leave --positive out."
            )
        wanted = str(named).strip().removesuffix(".0")
        if wanted not in labels and wanted.casefold() not in folded:
            raise UsageError(f"The target has no class {named!r}. {suggestion(wanted, labels)}")
        return labels.index(wanted) if wanted in labels else folded.index(wanted.casefold())
    if len(labels) != 2:
        return None
    if folded != ["1", "2"] and (yes := [i for i, label in enumerate(folded) if label in _YES]):
        return yes[0]
    return int(counts[1] <= counts[0])


def tune(metric: Metric, outcomes: Outcomes) -> Decision:
    """The decision rule that serves the metric best on these held-out predictions."""
    decision, classes = outcomes.decision, outcomes.classes
    if not metric.needs_decision or metric.name in ("precision", "recall"):
        return decision  # Either of those two alone is best served by a useless threshold.
    if decision.positive is None:
        if metric.name != "balanced_accuracy":
            return decision
        return replace(decision, balance=tuple((1 / outcomes.predicted.mean(axis=0)).tolist()))
    # Each row counts half as its label and half as its calibrated probabilities. That steadies the choice
    # when errors are few.
    rows = np.tile(np.arange(len(outcomes.truth)), classes)
    truth = np.repeat(np.arange(classes), len(outcomes.truth))
    belief = (outcomes.predicted[rows, truth] + (outcomes.truth[rows] == truth)) / 2
    smoothed = replace(outcomes.take(rows), truth=truth, weight=outcomes.weight[rows] * belief)
    observed = np.quantile(outcomes.predicted[:, decision.positive], np.linspace(0.02, 1, 50))
    thresholds = np.unique(np.round([*np.linspace(0.02, 0.98, 49), *observed], 4))
    rules = [replace(decision, threshold=float(threshold)) for threshold in thresholds]
    badness = np.array([metric.badness(metric(replace(smoothed, decision=rule))) for rule in rules])
    best = np.flatnonzero(badness <= badness.min() + 1e-12)
    return rules[best[len(best) // 2]]


def floor_of(values: Floats) -> float:
    """The least that a model predicts: zero, if the target that it learned was never negative."""
    return 0.0 if values.min() >= 0 else -np.inf


class PredictionBands(Record):
    """Conformal 90% intervals, scaled to the usual error at each size of prediction."""

    predictions: tuple[float, ...]
    scales: tuple[float, ...]
    below: float
    above: float
    floor: float
    digits: int = 12
    """The significant digits that predictions keep. The rest differ with the size of the batch."""

    @classmethod
    def of(cls, outcomes: Outcomes) -> "PredictionBands":
        """From predictions for rows that the model did not learn from."""
        predicted, misses = outcomes.predicted[:, 0], -outcomes.errors
        bins = np.array_split(np.argsort(predicted), int(np.clip(len(misses) // 150, 1, 8)))
        centres = [float(predicted[rows].mean()) for rows in bins]
        least = np.abs(misses).mean() / 20 or 1.0
        scales = [float(max(np.abs(misses[rows]).mean(), least)) for rows in bins]
        relative = misses / np.interp(predicted, centres, scales)
        # Weibull's positions, k / (n + 1), are the ones that cover a new row at the stated rate.
        below, above = np.quantile(relative, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
        bands = cls(tuple(centres), tuple(scales), min(float(below), 0.0), max(float(above), 0.0), -np.inf)
        return bands.for_target(outcomes.truth)

    def for_target(self, values: Floats) -> "PredictionBands":
        """For a model that learned these values, which may be more than were held out."""
        spread = np.std(values - values[0])
        # An offset, as in a Unix time, takes up leading digits that say nothing of the signal.
        offset = np.log10(np.abs(values).max() / spread) if spread else 0
        return replace(self, floor=floor_of(values), digits=max(12, int(offset) + 8))

    def rounded(self, values: Floats) -> pl.Series:
        return pl.Series(values).round_sig_figs(self.digits) if self.digits < 16 else pl.Series(values)

    def around(self, predicted: Floats) -> tuple[Floats, Floats]:
        scale = np.interp(predicted, self.predictions, self.scales)
        low = np.maximum(predicted + scale * self.below, np.minimum(self.floor, predicted))
        return low, predicted + scale * self.above

    def coverage(self, outcomes: Outcomes) -> float:
        low, high = self.around(outcomes.predicted[:, 0])
        return float(np.average((low <= outcomes.truth) & (outcomes.truth <= high), weights=outcomes.weight))
