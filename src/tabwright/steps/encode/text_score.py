"""A sparse linear model of the target on a text's whole vocabulary, as a column."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import col
from tabwright.core.operations import FOLD, Block
from tabwright.core.options import Count, Positive
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.stats import Floats, Learning
from tabwright.core.step import Rows, SupervisedBlockStep
from tabwright.steps.encode.tfidf import MOST_TEXTS, TEXTS_AT_ONCE, TfIdf, Vocabulary

_STEPS, _TOLERANCE = 40, 1e-2


class TermWeights(Record, eq=False):
    vocabulary: Vocabulary
    outcomes: tuple[str, ...]
    coefficients: Floats
    """A row for each term and then the intercept, and a column for each outcome."""


class TextScore(SupervisedBlockStep[dict[str, TermWeights]]):
    """Add what a ridge regression on a text's TF-IDF weights predicts: the target, or each class's share.

    It keeps the rare but telling terms that a reduction to a few columns loses. Training rows are
    cross-fitted, so any learner can weigh the score against other columns. The text itself stays.

    >>> rows = dict(review=["so good", "good tea", "so bad", "bad tea"], stars=[4.5, 4.4, 1.5, 1.6])
    >>> step = TextScore(["review"], min_count=2)
    >>> made = demo(step, target="stars", new=dict(review=["good", "bad"]), **rows)
    >>> [round(stars, 1) for stars in made["review_words_score"]]
    [3.7, 2.3]
    """

    unit: Literal["words", "characters"] = "words"
    """Words, punctuation marks and pairs of them; or runs of two to four characters within words."""
    strength: Positive = 2.0
    """The ridge penalty."""
    min_count: Count = 5
    """The fewest texts in which a term must be found."""
    max_terms: Count = 50_000
    """Keep the terms found in the most texts."""

    accepts = ("text", "category")

    def suits(self, column: Column) -> bool:
        return column.kind == "text"

    @property
    def _terms(self) -> TfIdf:
        words: dict[str, Any] = {"ngrams": (1, 2), "punctuation": True} if self.unit == "words" else {}
        return TfIdf(
            unit=self.unit, min_count=self.min_count, max_terms=self.max_terms, sublinear=True, **words
        )

    def fit_folds(
        self, columns: Sequence[Column], context: Context, teachers: Sequence[tuple[int, ...]]
    ) -> Learning[tuple[dict[str, TermWeights], Block]]:
        outcomes = context.target.outcomes()
        asked = [*map(col, columns), col(FOLD), *outcomes.values()]
        sample = yield stats.sample(asked, MOST_TEXTS)
        sample = sample.drop_nulls(sample.columns[-1])
        folds, *values = (each.to_numpy() for each in sample.get_columns()[len(columns) :])
        # The last model learns from every row.
        used = np.column_stack([*(np.isin(folds, own) for own in teachers), np.ones(len(folds), bool)])
        state, by_fold = {}, {}
        for column, texts in zip(columns, sample.get_columns(), strict=False):
            vocabulary, weights = self._terms.vocabulary_of(texts.fill_null(""))
            models = _ridge(weights, np.column_stack(values).astype(float), used, self.strength)
            # By time, nothing teaches the first period, so its rows get what an unknown text would.
            models[~used.any(axis=0), -1] = models[-1, -1]
            by_fold[column.name], last = models[:-1], models[-1].copy()
            state[column.name] = TermWeights(vocabulary, tuple(outcomes), last)
        plan = self.plan(columns, state, context.schema)
        return state, Block([*plan.reads, FOLD.name], plan.outputs, (), partial(self._scores, state, by_fold))

    def plan(self, columns: Sequence[Column], state: dict[str, TermWeights], schema: Schema) -> Block:
        fresh, outputs = namer(schema.names), []
        for name, own in state.items():
            suffixes = own.outcomes if len(own.outcomes) > 1 else ["score"]
            outputs += [Column(fresh(f"{name}_{self.unit}_{s}"), "number", sources=(name,)) for s in suffixes]
        for_cell = partial(_scores_of_one, self._terms, state)
        return Block(list(state), outputs, (), partial(self._scores, state, None), for_cell)

    def _scores(
        self, state: dict[str, TermWeights], by_fold: dict[str, Any] | None, frame: pl.DataFrame
    ) -> pl.DataFrame:
        made: list[Floats] = []
        folds = frame.get_column(FOLD.name).to_numpy() if by_fold else np.zeros(frame.height)
        for name, own in state.items():
            scores = np.empty((frame.height, len(own.outcomes)))
            for start in range(0, frame.height, TEXTS_AT_ONCE):
                rows = slice(start, start + TEXTS_AT_ONCE)
                weights = self._terms.weights_of(frame.get_column(name)[rows], own.vocabulary)
                for fold, model in enumerate(by_fold[name] if by_fold else [own.coefficients]):
                    is_own = folds[rows] == fold
                    scores[rows][is_own] = (weights @ model[:-1] + model[-1])[is_own]
            made += list(scores.T)
        return pl.DataFrame({str(position): values for position, values in enumerate(made)})

    def describe(self, columns: Sequence[Column], state: dict[str, TermWeights]) -> Rows:
        rows: Rows = []
        for name, own in state.items():
            for outcome, coefficients in zip(own.outcomes, own.coefficients[:-1].T, strict=True):
                terms = [own.vocabulary.terms[i] for i in np.argsort(coefficients, kind="stable")]
                rows.append(
                    {"column": name, "outcome": outcome, "raise it": terms[:-9:-1], "lower it": terms[:8]}
                )
        return rows


def _scores_of_one(terms: TfIdf, state: dict[str, TermWeights], name: str, text: str | None) -> list[float]:
    model = state[name].coefficients
    return (terms.product_of_one(text, state[name].vocabulary, model[:-1]) + model[-1]).tolist()


def _ridge(x: Any, y: Floats, used: NDArray[np.bool_], strength: float) -> Floats:
    """Coefficients for each column of `used`, from the rows that it marks, by conjugate gradients.

    All folds and outcomes share each pass over the sparse matrix, which a solver for one at a time cannot.
    """
    models, outcomes = used.shape[1], y.shape[1]
    mask, y = np.repeat(used, outcomes, axis=1).astype(np.float32), np.tile(y, models)
    rows, x = np.maximum(mask.sum(axis=0), 1), x.astype(np.float32)
    mean = (mask * y).sum(axis=0) / rows
    unit = np.abs((y - mean) * mask).max(axis=0, initial=1e-300)

    def centred(values: Any) -> Any:
        return (values - (mask * values).sum(axis=0) / rows) * mask

    residual = x.T @ ((y - mean) * mask / unit).astype(np.float32)
    solution, direction, size = np.zeros_like(residual), residual.copy(), (residual**2).sum(axis=0)
    enough = size * _TOLERANCE**2
    for _ in range(_STEPS):
        if not (is_open := size > enough).any():
            break
        pushed = x.T @ centred(x @ direction) + np.float32(strength) * direction
        step = is_open * size / np.maximum((direction * pushed).sum(axis=0), 1e-30)
        solution += step * direction
        residual -= step * pushed
        size, before = (residual**2).sum(axis=0), size
        direction = residual + size / np.maximum(before, 1e-30) * direction
    intercept = mean - unit * (mask * (x @ solution)).sum(axis=0) / rows
    stacked = np.vstack([solution * unit, intercept])
    return np.ascontiguousarray(stacked.reshape(-1, models, outcomes).transpose(1, 0, 2))
