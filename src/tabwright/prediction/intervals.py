"""Prediction intervals for a numeric target."""

from dataclasses import replace

import numpy as np

from tabwright.core.record import Record
from tabwright.core.stats import Floats

COVERAGE = 0.9
_MOST_POWER = 308
_POWERS = np.array([float(f"1e{power}") for power in range(-_MOST_POWER, _MOST_POWER + 1)])


def floor_of(values: Floats) -> float:
    """The least that a model predicts: zero, if the target that it learned was never negative."""
    return 0.0 if values.min() >= 0 else -np.inf


def ends_of(misses: Floats, level: float) -> tuple[float, float]:
    # An interval holds its prediction, which for a quantile may be far from the middle.
    start = np.clip((1 - level) / 2, np.mean(misses < 0) - level, np.mean(misses <= 0))
    # Weibull's positions, k / (n + 1), are the ones that cover a new row at the stated rate.
    below, above = np.quantile(misses, [start, min(start + level, 1)], method="weibull")
    return min(float(below), 0.0), max(float(above), 0.0)


def widening(ahead: Floats, growth: float, power: float) -> Floats:
    return np.sqrt(1 + (growth * ahead) ** power)


class PredictionIntervals(Record):
    """Conformal intervals, scaled to the usual error at each size of prediction."""

    predictions: tuple[float, ...]
    scales: tuple[float, ...]
    below: float
    above: float
    floor: float
    digits: int = 12
    """The significant digits that predictions keep. The rest differ with the size of the batch."""
    level: float = COVERAGE
    """The share of new rows that they are meant to cover."""
    growth: float = 0.0
    power: float = 1.0
    """Errors grow with the time ahead: their variance by (`growth` times that) to this power."""
    zero_until: float = -np.inf
    """Up to this prediction, zero is too common an outcome to leave out of an interval."""

    @classmethod
    def of(cls, truth: Floats, predicted: Floats, level: float = COVERAGE) -> "PredictionIntervals":
        """From predictions for rows that the model did not learn from."""
        misses = truth - predicted
        bins = np.array_split(np.argsort(predicted), int(np.clip(len(misses) // 150, 1, 8)))
        centres = [float(predicted[rows].mean()) for rows in bins]
        least = np.abs(misses).mean() / 20 or 1.0
        scales = [float(max(np.abs(misses[rows]).mean(), least)) for rows in bins]
        below, above = ends_of(relative := misses / np.interp(predicted, centres, scales), level)
        often_zero = [rows for rows in bins if np.mean(truth[rows] == 0) > (1 - level) / 2]
        zero_until = float(predicted[often_zero[-1]].max()) if often_zero and truth.min() == 0 else -np.inf
        if zero_until > -np.inf:  # The misses that the low end is spared go to the high end.
            missed = np.mean((relative < below) & (predicted > zero_until))
            above = max(float(np.quantile(relative, min(level + missed, 1), method="weibull")), 0.0)
        # Neither end may fall as the prediction rises, or it would break a monotone constraint.
        for i in range(1, len(bins)) if above else ():
            scales[i] = max(scales[i], scales[i - 1] - (centres[i] - centres[i - 1]) / above)
        for i in range(len(bins) - 1, 0, -1) if below else ():
            scales[i - 1] = max(scales[i - 1], scales[i] + (centres[i] - centres[i - 1]) / below)
        intervals = cls(
            tuple(centres), tuple(scales), below, above, -np.inf, level=level, zero_until=zero_until
        )
        return intervals.for_target(truth)

    def for_target(self, values: Floats) -> "PredictionIntervals":
        """For a model that learned these values, which may be more than were held out."""
        spread = np.std(values - values[0])
        # An offset, as in a Unix time, takes up leading digits that say nothing of the signal.
        offset = np.log10(np.abs(values).max() / spread) if spread else 0
        return replace(self, floor=floor_of(values), digits=max(12, int(offset) + 8))

    def rounded(self, values: Floats) -> Floats:
        if self.digits >= 16:
            return values
        sizes = np.searchsorted(_POWERS, np.abs(values), side="right") - 1 - _MOST_POWER
        scale = _POWERS.take(_MOST_POWER + self.digits - 1 - sizes, mode="clip")
        return np.rint(values * scale) / scale

    def around(self, predicted: Floats, ahead: Floats | None = None) -> tuple[Floats, Floats]:
        scale = np.interp(predicted, self.predictions, self.scales)
        if ahead is not None:
            scale = scale * widening(ahead, self.growth, self.power)
        low = np.maximum(predicted + scale * self.below, np.minimum(self.floor, predicted))
        low = np.where(predicted <= self.zero_until, np.minimum(low, 0), low)
        return low, predicted + scale * self.above
