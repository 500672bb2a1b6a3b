"""Long tables to wide ones, and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import OptionError, TabwrightError, UsageError, quoted
from tabwright.core.expr import col
from tabwright.core.findings import Tally
from tabwright.core.operations import Across, History
from tabwright.core.options import Names
from tabwright.core.schema import Column, Schema, namer, series
from tabwright.core.stats import Learning
from tabwright.core.step import TableStep
from tabwright.steps.helpers.keys import NOWHERE, columns_of, first_repeat, gathered, key_at
from tabwright.steps.helpers.summaries import Groups, carried
from tabwright.steps.refusals import is_reserved, key_columns, refuse_reserved, refuse_taken

MOST_LEVELS = 5000


class Reshape(TableStep[tuple[str, ...]]):
    """Spread a long table into one column for each level, or gather columns into rows.

    `wide` gives one row for each value of `by`, in their order. New rows get the columns of training.

    >>> rows = dict(shop=["a", "a", "b"], year=[2023, 2024, 2024], sales=[1, 2, 3])
    >>> demo(Reshape(["sales"], by="shop", names="year"), **rows)
    {'shop': ['a', 'b'], 'sales_2023': [1, None], 'sales_2024': [2, 3]}
    >>> demo(Reshape(["q1", "q2"], method="long", names="quarter"), shop=["a", "b"], q1=[1, 3], q2=[2, 4])
    {'shop': ['a', 'a', 'b', 'b'], 'quarter': ['q1', 'q2', 'q1', 'q2'], 'value': [1, 2, 3, 4]}
    """

    method: Literal["wide", "long"] = "wide"
    """The shape to make."""
    by: Names = ()
    """The columns that identify a wide row. `wide` needs them, and drops what it does not spread."""
    names: str = "name"
    """The long table's column that says what each value is: `wide` reads it, and `long` makes it."""
    values: str = "value"
    """For `long`: the name of the column that will hold the values."""

    def validate(self) -> None:
        if self.method == "wide" and not self.by:
            raise OptionError("method", "'wide' needs by, the columns that identify a row of the result.")
        if len({*self.by, self.names}) <= len(self.by) or self.names == self.values:
            raise UsageError("by, names and values must all be different columns.")

    def select(self, schema: Schema) -> list[Column]:
        keys = (*self.by, self.names) if self.method == "wide" else self.by
        chosen = [column for column in super().select(schema) if column.name not in keys]
        for column in chosen:
            if is_reserved(column):
                raise TabwrightError(
                    f"{column.name!r} is the {column.role} column, and reshaping would mix it with features. "
                    f"Name a column of the reshaped table as the {column.role}."
                )
        return chosen

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[tuple[str, ...]]:
        if self.method == "long":
            if context.schema.with_role("target") and not context.name_of("group"):
                message = "each target is now on several rows. Name a group column to keep them in one fold."
                context.note("repeated_target", message, serious=True)
            return tuple(column.name for column in columns)
        (names,) = key_columns(context.schema, [self.names])
        counts = yield stats.counts(col(names).as_text(), most=MOST_LEVELS)
        if counts is None:
            raise TabwrightError(
                f"{self.names!r} has over {MOST_LEVELS:,} levels, each of which would become a column. "
                "Choose another column, or use Aggregate."
            )
        return tuple(sorted(counts, key=float if names.kind == "number" else str))

    def plan(self, columns: Sequence[Column], state: tuple[str, ...], schema: Schema) -> Across:
        return self._wide(columns, state, schema) if self.method == "wide" else self._long(columns, schema)

    def _wide(self, columns: Sequence[Column], levels: tuple[str, ...], schema: Schema) -> Across:
        keys = (*self.by, self.names)
        kept = carried(schema, keys, self.by)
        outputs = [*(replace(key, sources=(key.name,)) for key in key_columns(schema, self.by)), *kept]
        fresh = namer(column.name for column in outputs)
        for column in columns:
            for level in levels:
                name = fresh(f"{column.name}_{level}")
                outputs.append(replace(column, name=name, sources=(column.name, *keys), one_hot_of=None))
        refuse_reserved(schema[self.names])

        def spread(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            groups = Groups(columns_of(frame, self.by), frame.height)
            labels = _labels(series(frame, self.names), levels)
            if (row := first_repeat(labels, groups.of_row)) is not None:
                raise TabwrightError(
                    f"More than one row has {key_at(columns_of(frame, keys), row)}, so they cannot share a "
                    "cell. Add a column to by, or use Aggregate first."
                )
            placed = np.flatnonzero(labels != NOWHERE)
            if lost := frame.height - len(placed):
                why = f", whose {self.names!r} is missing or new."
                message = ("left out the values of ", Tally(lost, "row"), why)
                context.note("unseen_level", message, self.names, serious=True)
            rows = np.full((len(levels), len(groups.sizes)), NOWHERE)
            rows[labels[placed], groups.of_row[placed]] = placed
            result = [
                *groups.keys,
                *(groups.carry(series(frame, c.name), c, "Add a column to by.") for c in kept),
                *(gathered(series(frame, column.name), each) for column in columns for each in rows),
            ]
            return pl.DataFrame([v.alias(column.name) for v, column in zip(result, outputs, strict=True)])

        reads = [*keys, *(column.name for column in (*columns, *kept))]
        history = History(self.by, extent="group")
        return Across(reads, outputs, schema.names, spread, self.by, False, history=history)

    def _long(self, columns: Sequence[Column], schema: Schema) -> Across:
        names = [column.name for column in columns]
        kinds = {"category" if column.kind == "text" else column.kind: column.name for column in columns}
        if len(kinds) != 1:
            raise TabwrightError(
                f"One column cannot hold both {quoted(kinds.values())}. Name columns of one kind."
                if kinds
                else "There is no column to gather. Name some."
            )
        staying = schema.without(names)
        refuse_taken(self.names, staying, "names")
        refuse_taken(self.values, staying, "values")

        def gather(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            row, which = np.divmod(np.arange(frame.height * len(names)), len(names))
            parts = [values.alias("value").to_frame() for values in columns_of(frame, names)]
            stacked = pl.concat(parts, how="vertical_relaxed").to_series()
            made = [
                pl.Series(self.names, names).gather(which),
                stacked.gather(which * frame.height + row).alias(self.values),
            ]
            rest = [
                series(frame, name).gather(row).alias(name)
                for name in frame.columns
                if name not in (*names, self.names, self.values)
            ]
            return pl.DataFrame([*rest, *made])

        outputs = [Column(self.names, "category"), Column(self.values, next(iter(kinds)))]
        return Across(names, outputs, names, gather, (), keeps_rows=False)


def _labels(values: pl.Series, levels: tuple[str, ...]) -> np.ndarray:
    """Each value's position among the levels, which are spelt as `Expr.as_text` spells them."""
    known = pl.Series(levels, dtype=pl.String)
    if values.dtype.is_numeric():
        values, known = values.cast(pl.Float64), known.cast(pl.Float64)
    elif values.dtype.is_temporal():
        values = values.cast(pl.Datetime("us")) if values.dtype == pl.Date else values
        values = values.dt.strftime("%H:%M:%S" if values.dtype == pl.Time else "%Y-%m-%d %H:%M:%S")
    positions = pl.Series(range(len(levels)), dtype=pl.Int64)
    return values.cast(known.dtype).replace_strict(known, positions, default=NOWHERE).to_numpy()
