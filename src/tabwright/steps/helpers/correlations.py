"""Correlations between columns, each pair over the rows where both have a value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabwright.core import stats
from tabwright.core.schema import Column
from tabwright.core.stats import Covariance, Floats, Learning
from tabwright.steps.matrices import Centring, amount, as_matrix, learn_centring, rows_within_budget
from tabwright.steps.refusals import limit_columns

MOST_COLUMNS = 10_000


class Correlations(NamedTuple):
    matrix: Floats
    """Zero where either column is constant."""
    shared: Floats
    """How many rows each pair has."""
    centring: Centring


def correlations(columns: Sequence[Column], *, of_ranks: bool = False) -> Learning[Correlations]:
    """It all comes from one covariance: of the columns with zero for missing, of their squares, and of
    whether each incomplete column is present."""
    limit_columns(columns, MOST_COLUMNS, "Narrow them first with SelectByScore(method='f_test').")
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
