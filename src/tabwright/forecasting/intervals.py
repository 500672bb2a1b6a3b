"""Prediction intervals for each step ahead, in units of each series' own usual error."""

import numpy as np

from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.forecasting.panel import mean_of

_NORMAL = np.sqrt(np.pi / 2)
"""The standard deviation of normal errors whose mean size is 1."""


class StepIntervals(Record, eq=False):
    """Conformal: the ends are quantiles of the backtests' errors, each over the usual error at its step."""

    spreads: Floats
    """The usual error at each step."""
    below: float
    above: float

    @classmethod
    def of(cls, errors: Floats, evidence: float, level: float) -> "StepIntervals":
        """`errors` is by window and step, and `evidence` is about how many of the windows are independent."""
        from scipy.special import ndtri

        steps, seen = np.arange(1, errors.shape[1] + 1), ~np.isnan(errors)
        normal = float(ndtri((1 + level) / 2)) * _NORMAL
        if not seen.any():
            return cls(np.sqrt(steps), -normal, normal)
        sizes = np.minimum(np.abs(errors), max(np.quantile(np.abs(errors[seen]), 0.98), 1e-6))
        counts, measured = seen.sum(axis=0), np.log(mean_of(sizes, axis=0) + 1e-6)
        # A power of the step is the steady part. With enough evidence, each step's own error takes over.
        at, centre = np.log(steps), np.average(np.log(steps), weights=counts)
        mean, trust = np.average(measured, weights=counts), evidence / (evidence + 30)
        slope = np.average((at - centre) * (measured - mean), weights=counts) / (
            np.average((at - centre) ** 2, weights=counts) + 1e-9
        )
        line = mean + np.clip(slope, 0.05, 1) * (at - centre)
        spreads = np.exp(
            np.where(counts > 0, line + trust * (measured - line), line + 0.3 * (at - at[counts > 0][-1]))
        )
        spreads = np.maximum.accumulate(spreads)
        low, high = np.quantile((errors / spreads)[seen], [(1 - level) / 2, (1 + level) / 2])
        # A lean to one side is often the luck of those periods, and few backtests have met few surprises.
        half = (float(np.quantile(np.abs(errors / spreads)[seen], level)) + (high - low) / 2) / 2
        half, lean = (
            half * (1 + 0.8 / (evidence + 1)),
            np.clip(trust * (high + low) / 4, -half / 2, half / 2),
        )
        return cls(spreads, float(lean - half), float(lean + half))

    @property
    def ends(self) -> Floats:
        """Low and high, each as one row of steps."""
        return np.array([self.below, self.above])[:, None, None] * self.spreads
