"""What held-out predictions look like, reduced to the points of a chart."""

import numpy as np

from tabwright.core.result import Result
from tabwright.core.stats import Floats
from tabwright.evaluation.metrics import confusion
from tabwright.evaluation.outcomes import Outcomes

_POINTS = 200


class OperatingPoint(Result):
    """The counts when rows at or above the threshold are called positive. It gives both ROC and PR curves."""

    threshold: float
    true_positives: float
    false_positives: float
    """Type I errors."""
    false_negatives: float
    """Type II errors."""
    true_negatives: float


class CalibrationBin(Result):
    predicted: float
    observed: float
    rows: int


class Decile(Result):
    """A tenth of the rows, from the highest probabilities of the positive class down."""

    lift: float
    """How many times as common the positive class is here as in all rows."""
    gain: float
    """The share of all positive rows that are here or in an earlier tenth."""


class Curves(Result):
    confusion: tuple[tuple[float, ...], ...] = ()
    """A row for each true class and a column for each predicted one."""
    operating_points: tuple[OperatingPoint, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()
    """Of the positive class, of the likeliest class where there are more, or of a numeric prediction."""
    deciles: tuple[Decile, ...] = ()


def curves_of(outcomes: Outcomes) -> Curves:
    if not outcomes.classes:
        return Curves(calibration=_calibration(outcomes, outcomes.predicted[:, 0], outcomes.truth))
    matrix, positive = tuple(map(tuple, confusion(outcomes).tolist())), outcomes.decision.positive
    if positive is None:
        right = outcomes.predicted.argmax(axis=1) == outcomes.truth
        return Curves(matrix, (), _calibration(outcomes, outcomes.predicted.max(axis=1), right))
    calibration = _calibration(outcomes, outcomes.predicted[:, positive], outcomes.truth == positive)
    return Curves(matrix, _operating_points(outcomes, positive), calibration, _deciles(outcomes, positive))


def _ranked_totals(outcomes: Outcomes, positive: int) -> tuple[Floats, Floats, Floats]:
    """Each distinct probability from high to low, with the weight of true and false positives down to it."""
    scores = outcomes.ranking(positive)
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    weight, is_positive = outcomes.weight[order], outcomes.truth[order] == positive
    return scores[order][ends], (weight * is_positive).cumsum()[ends], (weight * ~is_positive).cumsum()[ends]


def _deciles(outcomes: Outcomes, positive: int) -> tuple[Decile, ...]:
    _, hits, alarms = _ranked_totals(outcomes, positive)
    if not hits[-1]:
        return ()
    called = np.append(0, hits + alarms)
    gains = np.interp(np.linspace(0, called[-1], 11), called, np.append(0, hits)) / hits[-1]
    return tuple(map(Decile, (10 * np.diff(gains)).tolist(), gains[1:].tolist()))


def _operating_points(outcomes: Outcomes, positive: int) -> tuple[OperatingPoint, ...]:
    scores, hits, alarms = _ranked_totals(outcomes, positive)
    spread = scores[np.linspace(0, len(scores) - 1, min(_POINTS, len(scores))).astype(int)].round(4)
    thresholds = np.unique([*spread, *np.arange(101) / 100, outcomes.decision.threshold])
    called = np.searchsorted(-scores, -thresholds, side="right")
    hit, alarm = np.append(0, hits)[called], np.append(0, alarms)[called]
    rows = np.column_stack([thresholds, hit, alarm, hits[-1] - hit, alarms[-1] - alarm])
    return tuple(OperatingPoint(*row) for row in rows.tolist())


def _calibration(
    outcomes: Outcomes, predicted: np.ndarray, observed: np.ndarray
) -> tuple[CalibrationBin, ...]:
    bins = np.array_split(np.argsort(predicted), int(np.clip(len(predicted) // 25, 1, 10)))

    def mean(values: np.ndarray, rows: np.ndarray) -> float:
        return float(np.average(values[rows], weights=outcomes.weight[rows]))

    return tuple(CalibrationBin(mean(predicted, rows), mean(observed, rows), len(rows)) for rows in bins)
