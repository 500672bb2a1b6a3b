"""Spline features, with which a linear model can fit a curve."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col, literal, where
from tabwright.core.operations import Compute
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema
from tabwright.core.stats import Floats, Learning, is_constant
from tabwright.core.step import NUMBERS, ColumnStep, Rows
from tabwright.steps.refusals import refuse_overflow


class SplineBasis(Record, eq=False):
    knots: tuple[float, ...]
    pieces: Floats
    """By curve and by span between knots: a polynomial in the share of the span, highest power first."""


class Spline(ColumnStep[SplineBasis]):
    """Replace a number by `knots + degree - 1` B-spline curves, which are between 0 and 1 and sum to 1.

    Beyond the training range the curves stay level. Tied values give fewer knots, and a constant column is
    left as it is.

    >>> demo(Spline(knots=3, degree=1, method="uniform"), x=[0, 1, 4])
    {'x_spline1': [1.0, 0.5, 0.0], 'x_spline2': [0.0, 0.5, 0.0], 'x_spline3': [0.0, 0.0, 1.0]}
    """

    knots: Annotated[int, Field(ge=2, le=100)] = 5
    """The number of points at which the pieces meet, counting both ends."""
    degree: Annotated[int, Field(ge=1, le=5)] = 3
    """1 for straight pieces, 3 for cubic ones."""
    method: Literal["quantile", "uniform"] = "quantile"
    """Knots with equal numbers of rows between them, or at equal distances."""
    keep: bool = False
    """Whether the column stays beside its curves."""

    accepts = NUMBERS
    least_measure = "interval"

    def learn(self, column: Column, context: Context) -> Learning[SplineBasis]:
        x = col(column)
        low, high = yield stats.minimum(x), stats.maximum(x)
        refuse_overflow(column.name, 0.0 if low is None else high - low)
        if self.method == "quantile":
            places = yield stats.quantiles(x, np.linspace(0, 1, self.knots))
        else:
            places = None if low is None else np.linspace(low, high, self.knots).tolist()
        knots: list[float] = []
        for place in places or ():
            if not knots or not is_constant(place - knots[-1], near=max(abs(place), 1e-280)):
                knots.append(place)
        if len(knots) < 2:
            context.note("constant", f"{column.name!r} is constant, so it has no curves.", column.name)
            return SplineBasis((), np.empty((0, 0, 0)))
        return SplineBasis(tuple(knots), _pieces(np.array(knots), self.degree))

    def apply(self, x: Expr, state: SplineBasis) -> Expr | Mapping[str, Expr]:
        if not state.knots:
            return x
        return {f"spline{i + 1}": self._curve(x, state, i) for i in range(len(state.pieces))}

    def _curve(self, x: Expr, state: SplineBasis, index: int) -> Expr:
        knots, pieces = state.knots, state.pieces[index].tolist()
        spans = range(max(index - self.degree, 0), min(index + 1, len(pieces)))  # It is zero elsewhere.
        at_end = sum(pieces[-1]) if index >= len(pieces) else 0.0
        curve = where(x.is_missing(), None, at_end)
        for span in reversed(spans):
            share = (x - knots[span]) * (1 / (knots[span + 1] - knots[span]))
            curve = where(x < knots[span + 1], _polynomial(pieces[span], share), curve)
        return where(x < knots[spans[0]], pieces[0][-1], curve)

    def plan(self, columns: Sequence[Column], state: dict[str, SplineBasis], schema: Schema) -> Compute:
        planned = super().plan(columns, state, schema)
        return replace(planned, drop=()) if self.keep else planned

    def explain(self, state: SplineBasis) -> Rows:
        return [{"knot": knot} for knot in state.knots]


def _polynomial(coefficients: list[float], x: Expr) -> Expr:
    return reduce(lambda sum_so_far, c: sum_so_far * x + c, coefficients[1:], literal(coefficients[0]))


def _pieces(knots: Floats, degree: int) -> Floats:
    from scipy.interpolate import BSpline

    inner = (knots - knots[0]) / (knots[-1] - knots[0])
    spans, beyond = np.diff(inner), np.arange(1, degree + 1)
    padded = np.concatenate([-spans[0] * beyond[::-1], inner, 1 + spans[-1] * beyond])
    curves = BSpline(padded, np.eye(len(knots) + degree - 1), degree)
    taylor = [curves(inner[:-1], nu=n).T * spans**n / math.factorial(n) for n in range(degree, -1, -1)]
    return np.stack(taylor, axis=-1)
