"""Encodings for categories with too many levels to one-hot encode."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.operations import Block
from tabwright.core.schema import Column, Schema, namer, safe_name
from tabwright.core.selectors import categorical
from tabwright.core.stats import Learning
from tabwright.core.step import LEVELS, BlockStep, CategoryStep, Rows
from tabwright.core.target import label_of


class CountEncode(CategoryStep[dict[Any, float]]):
    """Replace each level by its frequency in the training rows.

    Missing is a level of its own, and an unseen level gets 0.

    >>> demo(CountEncode(), city=["Leeds", "Leeds", "Ely"], new=dict(city=["Leeds", "Ely", "York"]))
    {'city': [2.0, 1.0, 0.0]}
    """

    method: Literal["count", "share"] = "count"
    """The number of rows, or their share of all rows."""

    def learn(self, column: Column, context: Context) -> Learning[dict[Any, float]]:
        counts, rows = yield stats.counts(col(column)), stats.rows()
        if missing := rows - sum(counts.values()):
            counts = counts | {None: missing}
        return {level: count / (rows if self.method == "share" else 1) for level, count in counts.items()}

    def apply(self, x: Expr, state: dict[Any, float]) -> Expr:
        return x.lookup(state, default=0.0)

    def explain(self, state: dict[Any, float]) -> Rows:
        return [{"level": level, self.method: value} for level, value in state.items()]


class HashEncode(BlockStep[None]):
    """Feature hashing: a fixed number of 0/1 columns, of which the level's hash sets one. No level is stored.

    The hash is 32-bit MurmurHash3 of the level's text, the same on every machine and in every version. Levels
    may share a column, an unseen one too. A missing value has all zeros.

    >>> demo(HashEncode(buckets=2), city=["Leeds", "York", None])
    {'city_hash1': [0, 1, 0], 'city_hash2': [1, 0, 0]}
    """

    buckets: Annotated[int, Field(ge=2, le=4096)] = 32
    """The number of columns made from each one."""

    accepts = LEVELS
    learns = False

    def suits(self, column: Column) -> bool:
        return categorical().accepts(column)

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Block:
        fresh = namer(schema.names)
        outputs = [
            Column(fresh(f"{c.name}_hash{bucket + 1}"), "number", sources=(c.name,), one_hot_of=c.name)
            for c in columns
            for bucket in range(self.buckets)
        ]
        drop = [column.name for column in columns if column.role == "feature"]
        return Block([column.name for column in columns], outputs, drop, partial(_hashed, self.buckets))

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{"column": column.name, "buckets": self.buckets} for column in columns]


def _hashed(buckets: int, frame: pl.DataFrame) -> pl.DataFrame:
    from sklearn.utils import murmurhash3_32

    indicators = []
    for values in map(safe_name, frame.iter_columns()):
        levels = values.drop_nulls().unique()
        hashes = [abs(murmurhash3_32(label_of(level))) % buckets for level in levels]
        chosen = np.full(len(values), -1)
        if hashes:
            chosen = values.replace_strict(levels, hashes, default=-1, return_dtype=pl.Int16).to_numpy()
        indicators += [(chosen == bucket).view(np.int8) for bucket in range(buckets)]
    return pl.DataFrame({str(position): indicator for position, indicator in enumerate(indicators)})
