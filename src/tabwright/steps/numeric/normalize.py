"""Scaling each row, rather than each column."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from tabwright.core.expr import col, fold
from tabwright.core.operations import Block, Compute
from tabwright.core.schema import Column, Schema
from tabwright.core.step import NUMBERS, Step
from tabwright.steps.matrices import as_matrix

MOST_AS_EXPRESSIONS = 32
"""Each column's expression repeats the whole length, so their work grows with the square of the columns."""


class Normalize(Step[None]):
    """Divide each row by its L2 or L1 norm. Missing values add nothing to it, and a row of zeros is kept.

    With over 32 columns, the step has no SQL form.

    >>> demo(Normalize(), a=[3, 0], b=[4, 0])
    {'a': [0.6, 0.0], 'b': [0.8, 0.0]}
    >>> demo(Normalize(method="l1"), a=[1], b=[-3])
    {'a': [0.25], 'b': [-0.75]}
    """

    method: Literal["l2", "l1"] = "l2"
    """The root of the sum of squares, or the sum of absolute values."""

    accepts = NUMBERS
    least_measure = "interval"
    learns = False
    scales = True

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute | Block:
        if len(columns) > MOST_AS_EXPRESSIONS:
            outputs = [Column(c.name, "number", c.role, one_hot_of=c.one_hot_of) for c in columns]
            return Block([column.name for column in columns], outputs, (), self._divided)
        if not columns:
            return Compute()
        xs = {column.name: col(column) for column in columns}
        total = fold("add", [(x * x if self.method == "l2" else x.math("abs")).fill(0) for x in xs.values()])
        length = total.math("sqrt") if self.method == "l2" else total
        return Compute({name: (x / length).fill(x) for name, x in xs.items()})

    def _divided(self, frame: pl.DataFrame) -> pl.DataFrame:
        matrix = as_matrix(frame)
        lengths = np.linalg.norm(
            np.nan_to_num(matrix), 2 if self.method == "l2" else 1, axis=1, keepdims=True
        )
        return pl.DataFrame(matrix / np.where(lengths > 0, lengths, 1), orient="row")
