"""Finding values and rows that lie far from the rest, to cap, drop or flag them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from tabwright.algorithms.trees import Trees, anomaly_scores, isolation_forest
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import UsageError
from tabwright.core.expr import Expr, col, fold, literal
from tabwright.core.findings import Quote
from tabwright.core.frames import only
from tabwright.core.operations import Block, Compute, Keep, Resample
from tabwright.core.options import Positive, Share
from tabwright.core.record import Record
from tabwright.core.schema import Column, Measure, Schema, namer
from tabwright.core.stats import Learning, is_constant
from tabwright.core.step import NUMBERS, ExpressionStep, Rows, RowStep, S, Step
from tabwright.steps.matrices import Centring, learn_centring
from tabwright.steps.refusals import goes_with

MOST_ROWS = 100_000
_THRESHOLDS = {"iqr": 1.5, "zscore": 3.0, "mad": 3.5}
_MAD_OF_NORMAL = 0.6744897501960817


class Fences(Record):
    low: float | None = None
    high: float | None = None

    def crossed_by(self, x: Expr) -> Expr:
        beyond = [x < self.low] if self.low is not None else []
        beyond += [x > self.high] if self.high is not None else []
        return fold("or", beyond).fill(False) if beyond else x.is_in([])


class Isolation(Record, eq=False):
    centring: Centring
    forest: Trees
    limit: float

    def finds(self, frame: pl.DataFrame) -> NDArray[np.bool_]:
        return anomaly_scores(self.forest, self.centring.matrix(frame)) > self.limit


class _FencedStep(Step[S]):
    method: str = "iqr"
    threshold: Positive | None = None
    """How far out a fence stands: by default 1.5 interquartile ranges beyond the quartiles, 3 standard
    deviations from the mean, or 3.5 scaled median absolute deviations from the median."""
    quantiles: tuple[Share, Share] = (0.01, 0.99)
    """The fences of `quantile`."""
    side: Literal["both", "low", "high"] = "both"
    """The tail in which to look for outliers."""

    accepts = NUMBERS

    @property
    def least_measure(self) -> Measure:
        return "ordinal" if self.method == "quantile" else "interval"

    def validate(self) -> None:
        goes_with(self, "method", threshold=_THRESHOLDS, quantiles="quantile")
        if self.quantiles[0] >= self.quantiles[1]:
            raise UsageError("quantiles is a low and then a higher share.")

    def suits(self, column: Column) -> bool:
        return super().suits(column) and column.one_hot_of is None

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[Any]:
        found = yield from stats.together([self._fences_of(column, context) for column in columns])
        return {column.name: fences for column, fences in zip(columns, found, strict=True)}

    def _fences_of(self, column: Column, context: Context) -> Learning[Fences]:
        x = col(column)
        if (yield stats.counts(x, most=2)) is not None:
            message = f"{column.name!r} has at most two different values, so it is left alone."
            context.note("no_spread", message, column.name)
            return Fences()
        if self.method == "zscore":
            low, spread = yield stats.mean(x), stats.std(x)
            high = low
        elif self.method == "mad":
            low = high = yield stats.median(x)
            spread = (yield stats.median((x - low).math("abs"))) / _MAD_OF_NORMAL
        else:
            low, high = yield stats.quantiles(x, (0.25, 0.75) if self.method == "iqr" else self.quantiles)
            spread = high - low
        if is_constant(spread, near=low):
            reason = ", so any other would be an outlier. It is left alone."
            parts = (f"most values of {column.name!r} are ", Quote(f"{low:g}"), reason)
            context.note("no_spread", parts, column.name)
            return Fences()
        reach = spread * (self.threshold or _THRESHOLDS.get(self.method, 0.0))
        return Fences(
            None if self.side == "high" else low - reach, None if self.side == "low" else high + reach
        )

    def describe(self, columns: Sequence[Column], state: S) -> Rows:
        if isinstance(state, dict):
            return [{"column": name, "low": own.low, "high": own.high} for name, own in state.items()]
        assert isinstance(state, Isolation)
        return [{"columns": [column.name for column in columns], "highest ordinary score": state.limit}]


class Clip(_FencedStep[dict[str, Fences]], ExpressionStep[dict[str, Fences]]):
    """Cap (winsorise) each column at outlier limits, or fences, learned from the training rows.

    A column with only two values, or with no spread by the chosen measure, is left alone, with a note.

    >>> demo(Clip(), x=[1, 2, 3, 4, 100])
    {'x': [1.0, 2.0, 3.0, 4.0, 7.0]}
    """

    method: Literal["iqr", "zscore", "mad", "quantile"] = "iqr"
    """Fences from the quartiles, the mean and standard deviation, the median absolute deviation, or
    `quantiles`."""

    def plan(self, columns: Sequence[Column], state: dict[str, Fences], schema: Schema) -> Compute:
        return Compute({c.name: col(c).clip(state[c.name].low, state[c.name].high) for c in columns})


OutlierRule = dict[str, Fences] | Isolation


class _DetectionStep(_FencedStep[OutlierRule]):
    method: Literal["iqr", "zscore", "mad", "quantile", "isolation_forest"] = "iqr"
    """Fences for each column, as in `Clip`; or an isolation forest, grown on up to 100,000 rows, which
    scores the columns together and counts a missing value as the mean."""
    share: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """For `isolation_forest`: the share of training rows to call outliers. By default, those that score over
    a half."""

    def validate(self) -> None:
        super().validate()
        goes_with(self, "method", share="isolation_forest", side=(*_THRESHOLDS, "quantile"))

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[OutlierRule]:
        if self.method != "isolation_forest" or not columns:
            return (yield from super().fit(columns, context))
        centring = yield from learn_centring(columns)
        matrix = centring.matrix((yield stats.sample([col(column) for column in columns], MOST_ROWS)))
        if not matrix.any():
            context.note("no_spread", "the training rows are all alike, so none is an outlier.")
            return {column.name: Fences() for column in columns}
        forest = isolation_forest(matrix, context.seed)
        limit = float(np.quantile(anomaly_scores(forest, matrix), 1 - self.share)) if self.share else 0.5
        # Rows that are all equally easy to isolate score a half, give or take rounding.
        return Isolation(centring, forest, limit + 1e-12)


class DropOutliers(_DetectionStep, RowStep[OutlierRule]):
    """Drop the training rows that have an outlier in any of the columns. New rows are never dropped.

    A missing value is not an outlier.

    >>> demo(DropOutliers(), x=[1, 2, 3, 4, 100, None])
    {'x': [1, 2, 3, 4, None]}
    """

    def plan(self, columns: Sequence[Column], state: OutlierRule, schema: Schema) -> Keep | Resample:
        if isinstance(state, Isolation):

            def ordinary(frame: pl.DataFrame, _: Context) -> pl.DataFrame:
                return frame.filter(~state.finds(only(frame, (c.name for c in columns))))

            return Resample(ordinary, together=())
        crossed = [state[column.name].crossed_by(col(column)) for column in columns]
        return Keep(~fold("or", crossed) if crossed else literal(True))


class FlagOutliers(_DetectionStep):
    """Add a 0/1 outlier indicator for each column, or for an isolation forest, one called `outlier` per row.

    A missing value is not an outlier. An isolation forest has no SQL form.

    >>> demo(FlagOutliers(), x=[1, 2, 3, 4, 100, None])
    {'x': [1, 2, 3, 4, 100, None], 'x_outlier': [0, 0, 0, 0, 1, 0]}
    """

    def plan(self, columns: Sequence[Column], state: OutlierRule, schema: Schema) -> Compute | Block:
        fresh = namer(schema.names)
        if isinstance(state, Isolation):
            return Block(
                [column.name for column in columns],
                [Column(fresh("outlier"), "number")],
                (),
                lambda frame: pl.DataFrame({"outlier": state.finds(frame).astype(np.int8)}),
            )
        tests = {column.name: state[column.name].crossed_by(col(column)) for column in columns}
        if tests and self.method == "isolation_forest":
            return Compute({fresh("outlier"): fold("or", list(tests.values())).flag()})
        return Compute({fresh(f"{source}_outlier"): test.flag() for source, test in tests.items()})
