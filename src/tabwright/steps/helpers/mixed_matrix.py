"""Numbers and labels in one matrix, for the steps that impute a value from the rest of its row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.errors import TabwrightError
from tabwright.core.expr import col
from tabwright.core.record import Record
from tabwright.core.schema import Column, Kind, Schema, safe_name
from tabwright.core.selectors import Selector, categorical
from tabwright.core.stats import Floats, Learning
from tabwright.core.step import Columns

MIXED: tuple[Kind, ...] = ("number", "category", "boolean")
UNSEEN = -1.0
_DTYPES = {"number": pl.Float64, "category": pl.String, "boolean": pl.Boolean}


class Coding(Record):
    """A column as floats: a number is itself, a label is its place in `levels`, and missing is NaN."""

    column: Column
    levels: tuple[Any, ...] | None
    """The most common first. None for a number."""
    usual: float
    """The mean, or the place of the most common level."""

    def encode(self, values: pl.Series) -> Floats:
        values = self._plain(values)
        if self.levels is None:
            return values.to_numpy()
        levels = pl.Series(self.levels, dtype=values.dtype).extend_constant(None, 1)
        places = np.append(np.arange(len(self.levels)), np.nan)
        return values.replace_strict(levels, places, default=UNSEEN, return_dtype=pl.Float64).to_numpy()

    def filled(self, values: pl.Series, codes: Floats) -> pl.Series:
        """`values`, with each missing one taken from `codes`."""
        values = self._plain(values)
        if self.levels is None:
            return values.fill_null(pl.Series(codes))
        places = np.where(codes >= 0, codes, len(self.levels)).astype(np.intp)
        levels = pl.Series(self.levels, dtype=values.dtype).extend_constant(None, 1)
        return values.fill_null(levels.gather(places))

    def _plain(self, values: pl.Series) -> pl.Series:
        return safe_name(values).cast(_DTYPES[self.column.kind])


def as_codes(codings: Sequence[Coding], frame: pl.DataFrame) -> Floats:
    """From a frame that has the codings' columns in order."""
    matrix = np.empty((frame.height, len(codings)))
    for position, (coding, values) in enumerate(zip(codings, frame.iter_columns(), strict=True)):
        matrix[:, position] = coding.encode(values)
    return matrix


def predictor_columns(using: Columns, schema: Schema) -> list[Column]:
    """The columns from which values are imputed. By default, every feature that can serve."""
    if using is None:
        return [column for column in schema.features if column.kind in MIXED]
    columns = using.select(schema) if isinstance(using, Selector) else [schema[name] for name in using]
    for column in columns:
        if column.role == "target":
            raise TabwrightError(
                f"Imputing from the target {column.name!r} would write it into the features, and new "
                "rows lack it, so any score would be false. Leave it out of using."
            )
        if column.kind not in MIXED:
            raise TabwrightError(
                f"{column.name!r} is a {column.kind} column. Encode it first, or leave it out."
            )
    return columns


def learn_codes(
    filled: Sequence[Column], others: Sequence[Column], most_rows: int
) -> Learning[tuple[tuple[Coding, ...], Floats]]:
    """Codings for the columns to fill and then the others, and the training rows in those codes."""
    if not filled:
        return (), np.empty((0, 0))
    columns = list({column.name: column for column in (*filled, *others)}.values())
    is_label = categorical().accepts
    sample, *usual = yield [
        stats.sample([col(column) for column in columns], most_rows),
        *((stats.mode if is_label(column) else stats.mean)(col(column)) for column in columns),
    ]
    codings = []
    for column, values, typical in zip(columns, sample.iter_columns(), usual, strict=True):
        if not is_label(column):
            codings.append(Coding(column, None, typical or 0.0))
            continue
        counts = values.alias("level").drop_nulls().value_counts()
        ranked = counts.sort("count", "level", descending=[True, False])["level"]
        levels = tuple(level for level in dict.fromkeys([typical, *ranked]) if level is not None)
        codings.append(Coding(column, levels, 0.0))
    return tuple(codings), as_codes(codings, sample)
