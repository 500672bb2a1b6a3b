"""Putting number columns on a common scale."""

from typing import Literal

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import UsageError
from tabwright.core.expr import Expr, col
from tabwright.core.record import Record
from tabwright.core.schema import Column
from tabwright.core.stats import Learning, reciprocal
from tabwright.core.step import NUMBERS, ColumnStep
from tabwright.steps.refusals import goes_with, refuse_overflow


class Spread(Record):
    centre: float
    factor: float


class Scale(ColumnStep[Spread]):
    """Standardise or rescale each column by its training values. A constant column is only shifted.

    >>> demo(Scale(method="minmax"), x=[10, 20, 30])
    {'x': [0.0, 0.5, 1.0]}
    >>> demo(Scale(method="robust"), x=[1, 2, 3, 4, 5])
    {'x': [-1.0, -0.5, 0.0, 0.5, 1.0]}
    """

    method: Literal["standard", "minmax", "robust", "maxabs"] = "standard"
    """Mean and standard deviation; lowest and highest; median and quartiles; or the largest absolute value,
    so that zeros stay zeros."""
    range: tuple[float, float] = (0.0, 1.0)
    """Where `minmax` puts the lowest and the highest training value."""

    accepts = NUMBERS
    least_measure = "interval"
    scales = True

    def validate(self) -> None:
        goes_with(self, "method", range="minmax")
        if self.range[0] >= self.range[1]:
            raise UsageError("range is a low and then a higher number.")

    def learn(self, column: Column, context: Context) -> Learning[Spread]:
        x = col(column)
        if self.method == "standard":
            mean, std = yield stats.mean(x), stats.std(x)
            refuse_overflow(column.name, mean + std)
            return Spread(mean, reciprocal(std, near=mean))
        if self.method == "robust":
            lower, median, upper = yield stats.quantiles(x, (0.25, 0.5, 0.75))
            return Spread(median, reciprocal(upper - lower, near=median))
        low, high = yield stats.minimum(x), stats.maximum(x)
        if self.method == "maxabs":
            return Spread(0.0, reciprocal(max(-low, high), near=0.0))
        return Spread(low, reciprocal(high - low, near=low) * (self.range[1] - self.range[0]))

    def apply(self, x: Expr, state: Spread) -> Expr:
        scaled = (x - state.centre) * state.factor
        return scaled + self.range[0] if self.range[0] else scaled
