"""Replacing many columns by a few components."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from tabwright.algorithms.nearest import row_blocks
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import fold
from tabwright.core.findings import Tally
from tabwright.core.operations import Block, Compute
from tabwright.core.options import Count, Portion, Positive
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.stats import Floats, Learning
from tabwright.core.step import BlockStep, Rows, S, Step
from tabwright.steps.matrices import AMOUNTS, Centring, amount, learn_centring, signed
from tabwright.steps.refusals import goes_with, limit_columns, require_feature

MOST_COLUMNS = 5000
MOST_TERMS = 1000
"""Columns times components. Beyond it, one matrix product is far quicker than expressions."""
_EPSILON = float(np.finfo(np.float64).eps)


class _Reduction(Step[S]):
    standardize: bool = True
    """Give each column variance 1 first, so that units do not decide the result."""

    accepts = AMOUNTS
    least_measure = "interval"
    scales = True

    def check(self, column: Column) -> None:
        super().check(column)
        require_feature(column)

    def _note_fewer(self, wanted: float | None, found: int, context: Context) -> None:
        if not found or (isinstance(wanted, int) and found < wanted):
            message = ("the training rows vary in only ", Tally(found, "direction"))
            context.note("fewer_components", (*message, "; the rest are left out."))


class Components(Record, eq=False):
    centring: Centring
    loadings: Floats
    """A row for each column, and a column for each component."""
    variances: Floats
    total_variance: float


class PCA(_Reduction[Components]):
    """Replace the columns by their principal components, `pc1`, `pc2` and so on.

    A missing value counts as the mean. Components with no variance are always left out. It takes up to 5,000
    columns, and has a SQL form while columns times components is at most 1,000.

    >>> demo(PCA(), height=[1, 2, 3], weight=[10, 20, 30])
    {'pc1': [-1.7321, 0.0, 1.7321]}
    """

    components: Count | Portion | None = None
    """How many to keep; or, as a fraction such as 0.95, the share of the variance. By default, all."""
    whiten: bool = False
    """Give each component variance 1."""

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[Components]:
        limit_columns(columns, MOST_COLUMNS, "Narrow them first with DropConstant or SelectByScore.")
        centring = yield from learn_centring(columns, standardize=self.standardize)
        if not columns:
            return Components(centring, np.empty((0, 0)), np.empty(0), 0.0)
        xs = [amount(column) for column in columns]
        rows, *counts = yield [stats.rows(), *map(stats.count, xs)]
        filled = [x if n == rows else x.fill(m) for x, n, m in zip(xs, counts, centring.means, strict=True)]
        covariance = (yield stats.covariance(filled)).matrix * np.outer(centring.factors, centring.factors)
        variances, vectors = np.linalg.eigh(covariance * rows / max(rows - 1, 1))
        variances, vectors = variances[::-1], vectors[:, ::-1]
        # Rounding comes from the decomposition, and from the values themselves where they have an offset.
        noise = np.square(4 * _EPSILON * centring.means * centring.factors) @ np.square(vectors)
        real = variances > variances[0] * _EPSILON * max(len(columns), 50) + noise
        variances, vectors, total = variances[real], vectors[:, real], float(variances[real].sum())
        count = self.components
        if isinstance(count, float):
            count = int(np.searchsorted(variances.cumsum(), count * total * (1 - 1e-12))) + 1
        self._note_fewer(self.components, len(variances), context)
        return Components(centring, signed(vectors[:, :count]), variances[:count].copy(), total)

    def plan(self, columns: Sequence[Column], state: Components, schema: Schema) -> Compute | Block:
        weights = state.loadings / np.sqrt(state.variances) if self.whiten else state.loadings
        names, read = _names("pc", weights.shape[1], columns, schema), [column.name for column in columns]
        if weights.size > MOST_TERMS:
            return _block(read, names, lambda frame: _product(state.centring.matrix(frame), weights))
        centred = [(amount(c) - m).fill(0) for c, m in zip(columns, state.centring.means, strict=True)]
        outputs = {
            name: fold("add", [x * weight for x, weight in zip(centred, own, strict=True)])
            for name, own in zip(names, weights.T * state.centring.factors, strict=True)
        }
        return Compute(outputs, read, {name: {"measure": None, "one_hot_of": None} for name in names})

    def describe(self, columns: Sequence[Column], state: Components) -> Rows:
        return [
            {"component": number, "variance": variance, "share": variance / state.total_variance}
            | {"column": column.name, "loading": loading}
            for number, variance in enumerate(state.variances.tolist(), 1)
            for column, loading in zip(columns, state.loadings[:, number - 1].tolist(), strict=True)
        ]


class KernelComponents(Record, eq=False):
    centring: Centring
    landmarks: Floats
    """The training rows that new rows are compared with."""
    gamma: float
    usual: Floats
    """The mean similarity to each landmark."""
    weights: Floats
    variances: Floats


class KernelPCA(_Reduction[KernelComponents], BlockStep[KernelComponents]):
    """Replace the columns by non-linear components, `kpc1`, `kpc2` and so on.

    A missing value counts as the mean. The fitted step holds up to `max_rows` training rows, to compare new
    rows with.

    >>> demo(KernelPCA(components=1), x=[0, 0, 0, 5], new=dict(x=[0, 4]))
    {'kpc1': [-0.3527, 0.902]}
    """

    components: Count = 10
    """How many to keep, at most. Components with no variance are left out."""
    kernel: Literal["rbf", "polynomial"] = "rbf"
    """The similarity of two centred rows: `exp(-gamma * distance ** 2)` or `(gamma * dot + 1) ** degree`."""
    gamma: Positive | None = None
    """By default, one over the columns' total variance."""
    degree: Annotated[int, Field(ge=1, le=10)] = 3
    """For `polynomial`."""
    max_rows: Annotated[int, Field(ge=2, le=10_000)] = 2000
    """Learn from a random sample of this many rows. Time grows with its cube."""

    holds_rows = True

    def validate(self) -> None:
        goes_with(self, "kernel", degree="polynomial")

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[KernelComponents]:
        from scipy.linalg import eigh

        centring = yield from learn_centring(columns, standardize=self.standardize)
        if not columns:
            return KernelComponents(
                centring, np.empty((0, 0)), 1.0, np.empty(0), np.empty((0, 0)), np.empty(0)
            )
        landmarks = centring.matrix((yield stats.sample([amount(c) for c in columns], self.max_rows)))
        rows, gamma = len(landmarks), self.gamma or 1 / (float(landmarks.var(axis=0).sum()) or 1)
        similar = self._similarities(landmarks, landmarks, gamma)
        usual, noise = similar.mean(axis=0), similar.max() * rows * _EPSILON * 50
        centred = similar - usual - usual[:, None] + usual.mean()
        values, vectors = eigh(centred, subset_by_index=(max(rows - self.components, 0), rows - 1))
        if len(values) < min(self.components, rows):  # LAPACK can lose eigenvalues that tie at the cut.
            values, vectors = eigh(centred)
        real = np.flatnonzero(values > noise)[::-1][: self.components]
        self._note_fewer(self.components if "components" in self.given() else None, len(real), context)
        # Weights that sum to zero take a row's own mean similarity out.
        weights = signed(vectors[:, real] - vectors[:, real].mean(axis=0)) / np.sqrt(values[real])
        return KernelComponents(centring, landmarks, gamma, usual, weights, values[real] / rows)

    def _similarities(self, matrix: Floats, landmarks: Floats, gamma: float) -> Floats:
        if self.kernel == "polynomial":
            return (gamma * _product(matrix, landmarks.T) + 1) ** self.degree
        from scipy.spatial.distance import cdist

        return np.exp(-gamma * cdist(matrix, landmarks, "sqeuclidean"))

    def plan(self, columns: Sequence[Column], state: KernelComponents, schema: Schema) -> Block:
        def project(frame: pl.DataFrame) -> Floats:
            matrix, result = state.centring.matrix(frame), np.empty((frame.height, len(state.variances)))
            for block in row_blocks(frame.height, len(state.landmarks)):
                similar = self._similarities(matrix[block], state.landmarks, state.gamma)
                result[block] = _product(similar - state.usual, state.weights)
            return result

        names = _names("kpc", len(state.variances), columns, schema)
        return _block([column.name for column in columns], names, project)

    def describe(self, columns: Sequence[Column], state: KernelComponents) -> Rows:
        return [
            {"component": number, "variance": variance, "gamma": state.gamma}
            for number, variance in enumerate(state.variances.tolist(), 1)
        ]


def _product(matrix: Floats, weights: Floats) -> Floats:
    """Row by row, since a matrix product's last bits depend on the size of the batch."""
    return np.matvec(np.ascontiguousarray(weights.T), matrix)


def _names(prefix: str, count: int, replaced: Sequence[Column], schema: Schema) -> list[str]:
    fresh = namer(set(schema.names) - {column.name for column in replaced})
    return [fresh(f"{prefix}{number}") for number in range(1, count + 1)]


def _block(read: list[str], names: list[str], project: Callable[[pl.DataFrame], Floats]) -> Block:
    def function(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(project(frame), schema=names, orient="row") if names else pl.DataFrame()

    return Block(read, [Column(name, "number") for name in names], read, function)
