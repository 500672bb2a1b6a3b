"""Changing the shape of a column's distribution."""

from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from tabwright.algorithms.power import PowerBranch, PowerCurve, fit_power
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import ColumnError
from tabwright.core.expr import Expr, col, where
from tabwright.core.record import Record
from tabwright.core.schema import Column, Measure
from tabwright.core.stats import Floats, Learning, reciprocal
from tabwright.core.step import NUMBERS, ColumnStep, Rows
from tabwright.core.threads import parallel_map
from tabwright.steps.numeric.scale import Spread
from tabwright.steps.refusals import goes_with

MOST_ROWS = 1_000_000


class QuantileCurve(Record):
    knots: Floats
    """The distinct quantiles."""
    arriving: Floats
    at: Floats
    leaving: Floats
    """The results just below, at and just above each knot. They differ where many rows share its value."""


Shape = PowerCurve | QuantileCurve | Spread | None


class Transform(ColumnStep[Shape]):
    """Make skewed columns more symmetric by a power, log or quantile transform, which keeps their order.

    A training value that the method cannot take, such as zero for `log`, is refused. In new rows it becomes
    missing.

    >>> demo(Transform(), income=[1, 2, 4, 8, 100])
    {'income': [-1.3175, -0.6925, -0.0667, 0.4799, 1.5968]}
    >>> demo(Transform(method="quantile"), income=[1, 2, 4, 8, 100], new=dict(income=[3, 5000]))
    {'income': [0.375, 1.0]}
    """

    method: Literal["yeo_johnson", "box_cox", "log", "log1p", "sqrt", "quantile"] = "yeo_johnson"
    """`yeo_johnson`, and `box_cox` for positive values, find the maximum-likelihood power from up to a
    million rows, and standardise the result. `quantile` gives a value's place among the training values."""
    quantiles: Annotated[int, Field(ge=2, le=10_000)] = 1000
    """How many quantiles `quantile` interpolates between."""
    distribution: Literal["uniform", "normal"] = "uniform"
    """Whether `quantile` gives shares from 0 to 1, or normal scores."""

    accepts = NUMBERS
    scales = True

    @property
    def least_measure(self) -> Measure:
        if self.method == "quantile":
            return "ordinal"
        return "interval" if self.method == "yeo_johnson" else "ratio"

    @property
    def learns(self) -> bool:
        return self.method in ("yeo_johnson", "box_cox", "quantile")

    def validate(self) -> None:
        goes_with(self, "method", quantiles="quantile", distribution="quantile")

    def suits(self, column: Column) -> bool:
        return super().suits(column) and column.one_hot_of is None

    def learn(self, column: Column, context: Context) -> Learning[Shape]:
        x = col(column)
        if column.role == "target":
            raise ColumnError(
                f"{column.name!r} is the target, and predictions would stay on the changed scale. "
                "Leave it out: the model deals with the target's scale."
            )
        if self.method == "quantile":
            shares = np.linspace(0, 1, max(2, min(self.quantiles, (yield stats.count(x)))))
            return self._quantile_curve(np.array((yield stats.quantiles(x, shares))), shares)
        if self.method != "yeo_johnson":
            self._check_domain(column, (yield stats.minimum(x)))
        return None

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, Shape]]:
        shapes = yield from super().fit(columns, context)
        if self.method not in ("yeo_johnson", "box_cox"):
            return shapes
        # Here rather than in `learn`, so that the columns share the cores.
        samples = yield [stats.sample([col(column)], MOST_ROWS) for column in columns]
        return dict(zip(shapes, parallel_map(self._power_curve, samples), strict=True))

    def _power_curve(self, sample: pl.DataFrame) -> PowerCurve | Spread:
        values = sample.to_series().drop_nulls().to_numpy()
        if not len(values):
            return Spread(0.0, 1.0)
        if curve := fit_power(values, box_cox=self.method == "box_cox"):
            return curve
        offsets = values - values[0]
        return Spread(float(values[0] + offsets.mean()), reciprocal(float(offsets.std()), near=values[0]))

    def _check_domain(self, column: Column, lowest: float | None) -> None:
        limit = -1 if self.method == "log1p" else 0
        if lowest is not None and (lowest < limit or (lowest == limit and self.method != "sqrt")):
            needed = "of 0 or more" if self.method == "sqrt" else f"above {limit}"
            raise ColumnError(
                f"{column.name!r} holds {lowest:g}, and {self.method} needs values {needed}. "
                "Use method='yeo_johnson', which takes any number, or leave the column out."
            )

    def _quantile_curve(self, values: Floats, shares: Floats) -> QuantileCurve:
        knots, first, ties = np.unique(values, return_index=True, return_counts=True)
        arriving, leaving = shares[first], shares[first + ties - 1]
        at = (arriving + leaving) / 2
        if self.distribution == "uniform":
            at[-1], at[0] = 1.0, 0.0
            return QuantileCurve(knots, arriving, at, leaving)
        score, margin = np.vectorize(NormalDist().inv_cdf), shares[1] / 4
        return QuantileCurve(knots, *(score(s.clip(margin, 1 - margin)) for s in (arriving, at, leaving)))

    def apply(self, x: Expr, state: Shape) -> Expr:
        if isinstance(state, PowerCurve):
            return _powered(x, state)
        if isinstance(state, QuantileCurve):
            return _interpolated(x, state)
        if isinstance(state, Spread):
            return (x - state.centre) * state.factor
        return x.math("log" if self.method == "log" else "log1p" if self.method == "log1p" else "sqrt")

    def declare(self, column: Column, state: Shape) -> Mapping[str, Any]:
        return {"measure": None, "order": ()}

    def explain(self, state: Shape) -> Rows:
        if isinstance(state, QuantileCurve):
            shown = np.unique(np.linspace(0, len(state.knots) - 1, 11).round().astype(int))
            return [{"value": float(state.knots[i]), "result": float(state.at[i])} for i in shown]
        return [{"lambda": state.power if isinstance(state, PowerCurve) else 1.0}] if state else []


def _powered(x: Expr, curve: PowerCurve) -> Expr:
    upper, lower, capped = curve.upper, curve.lower, x.clip(curve.low, curve.high)
    if lower is None:
        base = where(x > 0, capped, None) * upper.shrink
        return base**upper.exponent * upper.factor + upper.shift

    # Choosing the constants by sign, rather than the results, takes one power instead of two.
    def by_sign(constant: Callable[[PowerBranch], float]) -> Expr:
        return where(x < 0, constant(lower), constant(upper))

    base = (capped.math("abs") + 1) * by_sign(lambda b: b.shrink)
    return base ** by_sign(lambda b: b.exponent) * by_sign(lambda b: b.factor) + by_sign(lambda b: b.shift)


def _interpolated(x: Expr, curve: QuantileCurve) -> Expr:
    knots = curve.knots
    segment = x.bucket(knots)

    def of_segment(values: Floats, first: float) -> Expr:
        return segment.lookup(dict(enumerate([float(first), *values.tolist()])))

    starts = np.append(curve.leaving[:-1], curve.at[-1])
    slopes = np.append((curve.arriving[1:] - curve.leaving[:-1]) / np.diff(knots), 0.0)
    line = of_segment(starts, curve.at[0]) + (x - of_segment(knots, knots[0])) * of_segment(slopes, 0.0)
    tied = curve.at != starts
    return (
        x.lookup(dict(zip(knots[tied].tolist(), curve.at[tied].tolist(), strict=True)), line)
        if tied.any()
        else line
    )
