"""Imputing missing values with a prediction from the rest of the row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.operations import Block
from tabwright.core.options import Count, Positive
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema
from tabwright.core.stats import Floats, Learning, is_constant
from tabwright.core.step import BlockStep, Columns, Rows
from tabwright.steps.helpers.mixed_matrix import MIXED, Coding, as_codes, learn_codes, predictor_columns
from tabwright.steps.refusals import refuse_overflow

MOST_ROWS = 50_000
MOST_CELLS = 5_000_000
MOST_TERMS = 5000
MOST_LEVELS = 30
"""Of a column of labels, the most common ones that serve as predictors and can be predicted."""


class FillTerm(Record):
    """A standardised number, or a centred indicator for one level. It is 0 where its column is missing."""

    column: int
    level: int | None
    centre: float
    factor: float

    def of(self, rows: Floats) -> Floats:
        codes = rows[:, self.column]
        values = codes if self.level is None else codes == self.level
        return np.where(codes == codes, np.clip((values - self.centre) * self.factor, -1e100, 1e100), 0.0)


class FillModel(Record, eq=False):
    terms: tuple[FillTerm, ...]
    weights: Floats
    """A row for each term. One column for a number, and one for each level of a label."""
    intercepts: Floats
    bounds: tuple[float, float] | None
    """The training range of a number. None for a label."""
    fit: float | None
    """On the training rows: the share of variance explained, or of labels that are right."""

    def predict(self, rows: Floats) -> Floats:
        scores = np.tile(self.intercepts, (len(rows), 1))
        # Term by term, since a matrix product's rounding depends on the batch.
        for term, weights in zip(self.terms, self.weights, strict=True):
            scores += term.of(rows)[:, None] * weights
        return scores.argmax(axis=1).astype(float) if self.bounds is None else scores[:, 0].clip(*self.bounds)


class FillModels(Record, eq=False):
    codings: tuple[Coding, ...]
    models: tuple[FillModel, ...]


class ImputeModel(BlockStep[FillModels]):
    """Predict missing values from the other columns: ridge regression for numbers, LDA for labels.

    A number stays within its training range. A missing predictor counts as its mean, and the target is never
    a predictor. The models learn from at most 50,000 rows, and fewer of a wide table.

    >>> demo(ImputeModel(penalty=1e-9), rooms=[1, 2, 3, 4], area=[30, 50, None, 90])["area"]
    [30.0, 50.0, 70.0, 90.0]
    """

    using: Columns = None
    """The columns to predict from. By default, every feature that holds numbers or labels."""
    max_predictors: Count = 50
    """Each model takes this many numbers and levels: those most correlated with what it predicts."""
    penalty: Positive = 1.0
    """The ridge penalty on the weights of standardised predictors."""

    accepts = MIXED

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[FillModels]:
        others = predictor_columns(self.using, context.schema)
        width = sum(1 if c.kind == "number" else 5 for c in {c.name: c for c in (*columns, *others)}.values())
        most = min(MOST_ROWS, max(MOST_CELLS // max(width, 1), 5000))
        codings, rows = yield from learn_codes(columns, others, most)
        terms = [term for i, coding in enumerate(codings) for term in _terms(i, coding, rows[:, i])]
        if len(terms) > MOST_TERMS:
            raise TabwrightError(
                f"The columns hold {len(terms):,} numbers and levels, and the limit is {MOST_TERMS:,}. "
                "Name fewer columns, here and in using, or use Impute."
            )
        design = np.array([term.of(rows) for term in terms]).reshape(len(terms), len(rows))
        products = design @ design.T
        owners, names = np.array([term.column for term in terms], dtype=int), {c.name for c in others}
        may_predict = np.array([coding.column.name in names for coding in codings], dtype=bool)[owners]
        models = []
        for position, coding in enumerate(codings[: len(columns)]):
            chosen = self._strongest(products, owners == position, may_predict)
            known = rows[:, position] == rows[:, position]
            predictors = design[chosen].compress(known, axis=1).T
            models.append(
                self._model(coding, tuple(terms[i] for i in chosen), predictors, rows[known, position])
            )
        return FillModels(codings, tuple(models))

    def _strongest(
        self, products: Floats, own: NDArray[np.bool_], allowed: NDArray[np.bool_]
    ) -> NDArray[np.intp]:
        sizes = np.sqrt(products.diagonal())
        strength = np.abs(products[own] / sizes[own, None] / sizes).max(axis=0, initial=0)
        candidates = np.flatnonzero(allowed & ~own & own.any())
        return np.sort(candidates[np.argsort(-strength[candidates], kind="stable")[: self.max_predictors]])

    def _model(self, coding: Coding, terms: tuple[FillTerm, ...], x: Floats, y: Floats) -> FillModel:
        is_label, ridge = coding.levels is not None, self.penalty * np.eye(len(terms))
        if not terms:
            bounds = None if is_label else (coding.usual, coding.usual)
            return FillModel((), np.empty((0, 1)), np.zeros(1), bounds, None)
        if is_label:
            return _discriminants(terms, x[y < MOST_LEVELS], y[y < MOST_LEVELS].astype(np.intp), ridge)
        centres, mean = x.mean(axis=0), y.mean()
        x, apart = x - centres, y - mean
        weights = _solve(x.T @ x + ridge, x.T @ apart)
        explained = 1 - np.square(apart - x @ weights).sum() / np.square(apart).sum()
        intercepts, bounds = np.array([mean - centres @ weights]), (float(y.min()), float(y.max()))
        return FillModel(terms, weights[:, None], intercepts, bounds, float(explained))

    def plan(self, columns: Sequence[Column], state: FillModels, schema: Schema) -> Block:
        reads = [coding.column.name for coding in state.codings]
        outputs = [
            replace(column, sources=(column.name, *_predictors(model, state)))
            for column, model in zip(columns, state.models, strict=True)
        ]
        return Block(reads, outputs, (), partial(_fill, state))

    def describe(self, columns: Sequence[Column], state: FillModels) -> Rows:
        return [
            {
                "column": column.name,
                "predicted from": _predictors(model, state),
                "accuracy in training" if model.bounds is None else "r2 in training": model.fit,
            }
            for column, model in zip(columns, state.models, strict=True)
        ]


def _solve(matrix: Floats, right: Floats) -> Floats:
    """By least squares, since the indicators of one column are collinear and the penalty may be tiny."""
    return np.asarray(np.linalg.lstsq(matrix, right)[0], dtype=np.float64)


def _discriminants(terms: tuple[FillTerm, ...], x: Floats, y: NDArray[np.intp], ridge: Floats) -> FillModel:
    counts = np.bincount(y)
    means = np.eye(len(counts))[y].T @ x / np.maximum(counts, 1)[:, None]
    within = x - means[y]
    weights = _solve((within.T @ within + ridge) / len(y), means.T)
    intercepts = np.log(np.maximum(counts, 1e-300) / len(y)) - (means.T * weights).sum(axis=0) / 2
    right = (x @ weights + intercepts).argmax(axis=1) == y
    return FillModel(terms, weights, intercepts, None, float(right.mean()))


def _predictors(model: FillModel, state: FillModels) -> list[str]:
    return list(dict.fromkeys(state.codings[term.column].column.name for term in model.terms))


def _terms(position: int, coding: Coding, codes: Floats) -> list[FillTerm]:
    """The terms that vary."""
    codes = codes[codes == codes]
    if not len(codes):
        return []
    if coding.levels is None:
        with np.errstate(over="ignore", invalid="ignore"):
            mean, std = float(codes.mean()), float((codes - codes[0]).std())
        refuse_overflow(coding.column.name, std)
        return [] if is_constant(std, near=mean) else [FillTerm(position, None, mean, 1 / std)]
    shares = (np.bincount(codes.astype(np.intp))[:MOST_LEVELS] / len(codes)).tolist()
    return [FillTerm(position, level, share, 1.0) for level, share in enumerate(shares) if 0 < share < 1]


def _fill(state: FillModels, frame: pl.DataFrame) -> pl.DataFrame:
    rows, filled = as_codes(state.codings, frame), {}
    for position, model in enumerate(state.models):
        codes = rows[:, position].copy()
        if (missing := codes != codes).any():
            codes[missing] = model.predict(rows[missing])
        filled[str(position)] = state.codings[position].filled(frame.to_series(position), codes)
    return pl.DataFrame(filled)
