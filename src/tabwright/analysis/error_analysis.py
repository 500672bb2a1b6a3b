"""Where a model goes wrong, on the rows that it was scored on. Nothing here feeds back into the model."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import stdtrit

from tabwright.core.result import Result
from tabwright.core.stats import Floats
from tabwright.evaluation.confidence_intervals import Estimate, wilson
from tabwright.evaluation.outcomes import Outcomes
from tabwright.profiling.columns import ColumnProfile, Histogram, groups_of, histogram_of

_MOST_COLUMNS = 30
_MOST_SEGMENTS = 6
_LEAST_ROWS = 20


class Segment(Result):
    column: str
    label: str
    rows: int
    error: Estimate
    """The error rate, or the mean absolute error."""
    overall: float


class ResidualBand(Result):
    """The 5th, 50th and 95th percentiles of actual minus predicted, among rows with like predictions."""

    predicted: float
    low: float
    median: float
    high: float


class Residuals(Result):
    histogram: Histogram
    bands: tuple[ResidualBand, ...]


def row_errors(outcomes: Outcomes) -> Floats:
    return (outcomes.decided != outcomes.truth) * 1.0 if outcomes.classes else np.abs(outcomes.errors)


def mean_within(
    values: Floats, outcomes: Outcomes, rows: NDArray[np.bool_], *, is_share: bool, doubt: float = 0.05
) -> Estimate:
    """The weighted mean over some rows, with an interval that allows for rows that are not independent."""
    values, weight = values[rows], outcomes.weight[rows] / outcomes.weight[rows].sum()
    mean = float(weight @ values)
    sums = np.bincount(np.unique(outcomes.units[rows], return_inverse=True)[1], weight * (values - mean))
    freedom = max(len(sums) - 1, 1)
    variance, quantile = float(sums @ sums) * len(sums) / freedom, stdtrit(freedom, 1 - doubt / 2)
    if not is_share:
        margin = float(quantile * variance**0.5) if len(sums) > 1 else np.inf
        return Estimate(mean, max(mean - margin, 0.0 if values.min() >= 0 else -np.inf), mean + margin)
    # Wilson's interval, for as many independent rows as would be this informative.
    mean = min(mean, 1.0)
    spread = mean * (1 - mean)
    trials = min(
        1 / float(weight @ weight), spread / variance if min(variance, spread) > 1e-15 else len(sums)
    )
    return Estimate(mean, *wilson(mean, trials, quantile))


def worst_segments(
    frame: pl.DataFrame, columns: Sequence[ColumnProfile], outcomes: Outcomes
) -> tuple[Segment, ...]:
    """Each column's worst level or range, if its errors exceed the overall ones by more than chance."""
    errors, is_share = row_errors(outcomes), bool(outcomes.classes)
    overall, least = float(np.average(errors, weights=outcomes.weight)), max(_LEAST_ROWS, len(errors) // 100)
    columns = [c for c in columns if not c.withheld and c.distinct > 1][:_MOST_COLUMNS]
    worst, tried = [], 0
    for column in columns:
        codes, labels = groups_of(frame.get_column(column.name), column, 12, 5)
        sizes, weights = np.bincount(codes), np.bincount(codes, outcomes.weight)
        means = np.bincount(codes, outcomes.weight * errors) / np.maximum(weights, 1e-300)
        tried += int((sizes >= least).sum())
        excess = np.where((sizes >= least) & (means > 1.2 * overall), (means - overall) * sizes**0.5, 0)
        if excess.any():
            worst.append((column.name, labels[excess.argmax()], codes == excess.argmax()))
    found = [
        Segment(name, label, int(rows.sum()), mean_within(errors, outcomes, rows, is_share=is_share), overall)
        for name, label, rows in worst
        if mean_within(errors, outcomes, rows, is_share=is_share, doubt=0.05 / tried).low > overall
    ]
    return tuple(sorted(found, key=lambda segment: -segment.error.value)[:_MOST_SEGMENTS])


def residuals_of(outcomes: Outcomes) -> Residuals:
    predicted, residuals = outcomes.predicted[:, 0], -outcomes.errors
    bins = np.array_split(np.argsort(predicted), int(np.clip(len(predicted) // 25, 2, 12)))
    bands = [
        ResidualBand(float(predicted[rows].mean()), *np.quantile(residuals[rows], [0.05, 0.5, 0.95]).tolist())
        for rows in bins
        if len(rows)
    ]
    return Residuals(histogram_of(np.sort(residuals)), tuple(bands))
