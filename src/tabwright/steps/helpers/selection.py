"""What the steps that choose columns share: their result, their limits and their view of the rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.expr import Expr, col
from tabwright.core.findings import Tally
from tabwright.core.frames import level_numbers
from tabwright.core.operations import Compute
from tabwright.core.options import Count, Portion
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema
from tabwright.core.stats import Covariance, Floats, Learning
from tabwright.core.step import ExpressionStep, Rows
from tabwright.steps.matrices import (
    MOST_ROWS,
    Centring,
    amount,
    as_matrix,
    learn_centring,
    rows_within_budget,
)
from tabwright.steps.refusals import limit_columns, require_feature
from tabwright.steps.values import Finite

MOST_CORRELATED = 10_000


class SelectedColumns(Record):
    """Each field has an entry for each of the step's columns."""

    kept: tuple[bool, ...]
    evidence: Mapping[str, tuple[Any, ...]]

    @classmethod
    def of(cls, kept: Any, **evidence: Any) -> "SelectedColumns":
        plain = {name: tuple(v.tolist() if isinstance(v, np.ndarray) else v) for name, v in evidence.items()}
        return cls(tuple(map(bool, kept)), plain)


class SelectionStep(ExpressionStep[SelectedColumns]):
    """Keeps some of its columns and drops the rest. Write `choose`. Other columns pass through."""

    def check(self, column: Column) -> None:
        super().check(column)
        require_feature(column)

    def choose(self, columns: Sequence[Column], context: Context) -> Learning[SelectedColumns]:
        raise NotImplementedError

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[SelectedColumns]:
        if not columns:
            return SelectedColumns.of([])
        verdicts = yield from self.choose(columns, context)
        if dropped := _dropped(columns, verdicts):
            message = ("dropped ", Tally(len(dropped), "column", among=len(columns)), f": {quoted(dropped)}.")
            context.note("dropped", message, *dropped)
        return verdicts

    def plan(self, columns: Sequence[Column], state: SelectedColumns, schema: Schema) -> Compute:
        return Compute(drop=_dropped(columns, state))

    def describe(self, columns: Sequence[Column], state: SelectedColumns) -> Rows:
        return [
            {"column": column.name, "kept": state.kept[i], **{n: v[i] for n, v in state.evidence.items()}}
            for i, column in enumerate(columns)
        ]


class RankingStep(SelectionStep):
    """Keeps the columns that rank best against the target. Where several limits are given, all apply."""

    k: Count | None = None
    """Keep at most this many columns."""
    share: Portion | None = None
    """Keep at most this share of the columns, rounded up."""
    threshold: Finite | None = None
    """Keep the columns that score at least this."""

    supervised = True

    @property
    def has_limit(self) -> bool:
        return (self.k, self.share, self.threshold) != (None, None, None)

    def within_limits(self, ranks: NDArray[np.intp], scores: Floats) -> NDArray[np.bool_]:
        most = min(self.k or len(ranks), math.ceil(round((self.share or 1) * len(ranks), 9)))
        return (ranks <= most) & (scores >= (-math.inf if self.threshold is None else self.threshold))


def ranks_of(best_first: Any) -> NDArray[np.intp]:
    return np.argsort(best_first) + 1


def _dropped(columns: Sequence[Column], verdicts: SelectedColumns) -> list[str]:
    return [column.name for column, kept in zip(columns, verdicts.kept, strict=True) if not kept]


def labelled_sample(
    xs: Sequence[Expr], context: Context, most: int = MOST_ROWS
) -> Learning[tuple[pl.DataFrame, Floats]]:
    """The rows that have a target, and that target as a number."""
    frame = yield stats.sample([*xs, context.target.as_number()], rows_within_budget(len(xs), most))
    frame = frame.drop_nulls(frame.columns[-1])
    if frame.height < 2:
        raise TabwrightError(
            f"Fewer than two training rows have a value of {context.target.name!r}, so columns cannot be "
            "compared. Add labelled rows, or leave the step out."
        )
    return frame.drop(frame.columns[-1]), frame.to_series(-1).to_numpy()


class SelectionData(NamedTuple):
    matrix: Floats
    """Standardised, with the mean in place of each missing value."""
    target: Floats
    """A numeric target, centred; or the classes' positions."""
    outcomes: Floats
    """The target as a column, or a 0/1 column for each class; for two classes, one column."""
    folds: NDArray[np.int64]


def selection_data(
    columns: Sequence[Column], context: Context, folds: int, most: int
) -> Learning[SelectionData]:
    """Folds keep each group whole, or else each period of time, so that near duplicates cannot leak."""
    centring = yield from learn_centring(columns)
    group, time = context.schema.with_role("group"), context.schema.with_role("time")
    unit = group or time
    frame, target = yield from labelled_sample(
        [*map(amount, columns), *([col(unit)] if unit else [])], context, most
    )
    units = (
        np.unique(level_numbers(frame.to_series(-1)), return_inverse=True)[1] if unit else np.zeros(1, int)
    )
    if not units.any():
        units, unit = np.arange(frame.height), None
    count = int(units.max()) + 1
    places = units if unit and not group else np.random.default_rng(context.seed).permutation(count)[units]
    if context.target.classes:
        seen = np.unique(target)
        outcomes = (target[:, None] == seen[-1 if len(seen) == 2 else 0 :]).astype(np.float64)
    else:
        target = target - target.mean()
        outcomes = target[:, None]
    matrix = centring.matrix(frame[:, : len(columns)])
    return SelectionData(matrix, target, outcomes, places * min(folds, count) // count)


class Correlations(NamedTuple):
    matrix: Floats
    """Zero where either column is constant."""
    shared: Floats
    """How many rows each pair has."""
    centring: Centring


def correlations(columns: Sequence[Column], *, of_ranks: bool = False) -> Learning[Correlations]:
    """Each pair over the rows where both have a value. It all comes from one covariance: of the columns with
    zero for missing, of their squares, and of whether each incomplete column is present."""
    limit_columns(columns, MOST_CORRELATED, "Narrow them first with SelectByScore(method='f_test').")
    centring = yield from learn_centring(columns)
    xs = [amount(column) for column in columns]
    rows, *counts = yield [stats.rows(), *map(stats.count, xs)]
    incomplete = [i for i, count in enumerate(counts) if count < rows]
    if of_ranks:
        frame = yield stats.sample(xs, rows_within_budget(len(xs)))
        ranks = as_matrix(frame.with_columns(values.rank() for values in frame.iter_columns()))
        filled = np.nan_to_num(ranks / len(ranks))
        parts = np.hstack([filled, filled**2, ~np.isnan(ranks[:, incomplete])]) if incomplete else filled
        moments = Covariance(len(parts), parts.mean(axis=0), np.atleast_2d(np.cov(parts.T, bias=True)))
    elif incomplete:
        zs = [((x - m) * f).fill(0) for x, m, f in zip(xs, centring.means, centring.factors, strict=True)]
        present = [(~xs[i].is_missing()).flag() for i in incomplete]
        moments = yield stats.covariance([*zs, *(z * z for z in zs), *present])
    else:
        moments = yield stats.covariance(xs)
    matrix, shared = _pairwise(moments, len(xs), incomplete)
    varies = centring.factors > 0
    return Correlations(matrix * varies * varies[:, None], shared, centring)


def _pairwise(moments: Covariance, width: int, incomplete: list[int]) -> tuple[Floats, Floats]:
    if not incomplete:
        inverse = _inverse_root(moments.matrix.diagonal())
        matrix = moments.matrix * inverse * inverse[:, None]
        return matrix.clip(-1, 1, out=matrix), np.broadcast_to(float(moments.rows), matrix.shape)
    raw = moments.matrix + np.outer(moments.means, moments.means)
    own, present = np.arange(width), 2 * width + np.arange(len(incomplete))
    # Entry (i, j) of each is a mean over all rows, counting only those where column j is present.
    shares = np.ones((width, width))
    shares[incomplete], shares[:, incomplete] = moments.means[present, None], moments.means[present]
    shares[np.ix_(incomplete, incomplete)] = raw[np.ix_(present, present)]
    sums = np.repeat(moments.means[own, None], width, axis=1)
    sums[:, incomplete] = raw[np.ix_(own, present)]
    squares = np.repeat(raw.diagonal()[own, None], width, axis=1)
    squares[:, incomplete] = raw[np.ix_(width + own, present)]
    spreads = squares * shares - sums**2
    inverse = _inverse_root(np.where(spreads > 1e-12 * squares * shares, spreads, 0))
    matrix = (raw[:width, :width] * shares - sums * sums.T) * inverse * inverse.T
    return matrix.clip(-1, 1), (shares * moments.rows).round()


def _inverse_root(values: Floats) -> Floats:
    return np.where(values > 0, values, np.inf) ** -0.5
