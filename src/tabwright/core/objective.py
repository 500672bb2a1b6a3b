"""What predictions of a numeric target aim at: the loss that learners, the ensemble and baselines share."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tabwright.core.record import Record
from tabwright.core.stats import Floats

_LEAST_MEAN = 1e-9
"""A deviance is infinite where zero is predicted and something happens."""


class Objective(Record):
    kind: Literal["squared", "quantile", "deviance", "squared_log", "relative"] = "squared"
    level: float = 0.5
    """Of a quantile. The median is what minimises the absolute error."""
    power: float = 1.0
    """Of a Tweedie deviance. 1 is Poisson's, for counts, and up to 2 suits amounts that are often zero."""

    @property
    def aims_at_mean(self) -> bool:
        return self.kind in ("squared", "deviance")

    def losses(self, y: NDArray[Any], predicted: NDArray[Any]) -> Floats:
        """Each row's loss, or NaN where `y` is out of its domain."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.kind == "squared":
                return (predicted - y) ** 2
            if self.kind == "quantile":
                return (predicted - y) * ((predicted > y) - self.level)
            if self.kind == "relative":
                return np.abs(predicted - y) / np.where(y == 0, np.nan, np.abs(y))
            y, power = np.where(y < 0, np.nan, y), self.power
            if self.kind == "squared_log":
                return (np.log1p(np.maximum(predicted, 0)) - np.log1p(y)) ** 2
            mean = np.maximum(predicted, _LEAST_MEAN)
            if power == 1:
                return np.maximum(2 * (y * np.log(np.where(y == 0, 1, y / mean)) - y + mean), 0)
            own = y ** (2 - power) / ((1 - power) * (2 - power))
            return np.maximum(2 * (own + mean ** (1 - power) * (mean / (2 - power) - y / (1 - power))), 0)

    def best_constant(self, y: NDArray[Any], weight: Floats) -> float:
        """The one prediction with the least loss on these rows.

        >>> y, weight = np.array([0.0, 0, 0, 2, 8]), np.ones(5)
        >>> Objective().best_constant(y, weight), Objective("quantile").best_constant(y, weight)
        (2.0, 0.0)
        """
        if self.aims_at_mean:
            return float(np.average(y, weights=weight))
        if self.kind == "squared_log":
            return float(np.expm1(np.average(np.log1p(np.maximum(y, 0)), weights=weight)))
        return float(np.quantile(y, self.level, weights=self.row_weights(y, weight), method="inverted_cdf"))

    def row_weights(self, y: NDArray[Any], weight: Floats, mean: float | None = None) -> Floats:
        """A relative error is an absolute one in which small values count for more.

        Parts of one table are weighed alike if they are given the same `mean`, from `mean_weight`.
        """
        if self.kind != "relative":
            return weight
        relative = weight / np.where(y == 0, np.inf, np.abs(y))
        return relative / (mean or relative.mean()) if relative.any() else weight

    def mean_weight(self, y: NDArray[Any], weight: Floats) -> float:
        return float(self.row_weights(y, weight, 1.0).mean())
