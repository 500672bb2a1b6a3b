"""Resampling the training rows of imbalanced classes. New rows pass untouched."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from tabwright.algorithms.nearest import Positions
from tabwright.algorithms.smote import choose_parents
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.expr import col
from tabwright.core.findings import Quote, Tally
from tabwright.core.frames import level_numbers
from tabwright.core.operations import Resample
from tabwright.core.options import Portion
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema, named, series
from tabwright.core.selectors import measured
from tabwright.core.stats import Learning
from tabwright.core.step import Rows, RowStep
from tabwright.core.target import label_of
from tabwright.steps.matrices import as_matrix
from tabwright.steps.refusals import refuse_overflow, require_feature


class ClassSizes(Record):
    target: str
    before: dict[Any, int]
    after: dict[Any, int]
    amounts: tuple[str, ...] = ()
    """The columns that SMOTE interpolates."""

    def classes(self, frame: pl.DataFrame) -> Iterator[tuple[Any, Positions]]:
        """Each class that changes in size, with its rows in the frame."""
        values = series(frame, self.target)
        values = values.cast(pl.Float64) if values.dtype.is_numeric() else values
        for label, rows in self.before.items():
            if rows != self.after[label] and len(own := (values == label).arg_true()):
                yield label, own.to_numpy().astype(np.intp)

    def share_of(self, label: Any, rows: int, random: np.random.Generator) -> int:
        """The new size of some of a class's rows: exact for the whole class, and unbiased for a part."""
        whole, rest = divmod(rows * self.after[label], self.before[label])
        return whole + int(random.integers(self.before[label]) < rest)


class _Rebalancing(RowStep[ClassSizes]):
    ratio: Portion = 1.0
    """The size of the smallest class over that of the largest, afterwards. 1 makes all classes equal."""

    supervised = True
    rebalances = True

    def _wanted(self, rows: int, smallest: int, largest: int) -> int:
        return max(rows, round(largest * self.ratio))

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[ClassSizes]:
        target = context.target
        if not target.classes:
            raise TabwrightError(
                f"The target {target.name!r} is numeric, so it has no classes to balance. "
                "Leave the step out, or use the task 'classification'."
            )
        before = dict(sorted((yield stats.counts(col(target.column))).items()))
        ends = min(before.values()), max(before.values())
        return ClassSizes(target.name, before, {label: self._wanted(n, *ends) for label, n in before.items()})

    def describe(self, columns: Sequence[Column], state: ClassSizes) -> Rows:
        return [
            {"class": label_of(label), "rows before": rows, "rows after": state.after[label]}
            for label, rows in state.before.items()
        ]


class _WholeRows(_Rebalancing):
    def validate(self) -> None:
        if self.columns:
            raise UsageError("it takes whole rows by their target. Leave the columns out.")


class Undersample(_WholeRows):
    """Drop training rows of the larger classes, at random. Rows with no target stay.

    >>> demo(Undersample(), target="y", x=[1, 1, 1, 9], y=["no", "no", "no", "yes"])
    {'x': [1, 9], 'y': ['no', 'yes']}
    """

    def _wanted(self, rows: int, smallest: int, largest: int) -> int:
        return min(rows, round(smallest / self.ratio))

    def plan(self, columns: Sequence[Column], state: ClassSizes, schema: Schema) -> Resample:
        def thinned(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            random, kept = np.random.default_rng(context.seed), np.ones(frame.height, dtype=bool)
            for label, rows in state.classes(frame):
                kept[random.permutation(rows)[state.share_of(label, len(rows), random) :]] = False
            return frame.filter(kept)

        return Resample(thinned, together=())


class Oversample(_WholeRows):
    """Repeat training rows of the smaller classes, as evenly as can be. The duplicates follow the real rows.

    >>> demo(Oversample(), target="y", x=[1, 2, 3, 9], y=["no", "no", "no", "yes"])
    {'x': [1, 2, 3, 9, 9, 9], 'y': ['no', 'no', 'no', 'yes', 'yes', 'yes']}
    """

    def plan(self, columns: Sequence[Column], state: ClassSizes, schema: Schema) -> Resample:
        def repeated(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            random = np.random.default_rng(context.seed)
            duplicates = [
                np.resize(random.permutation(rows), state.share_of(label, len(rows), random) - len(rows))
                for label, rows in state.classes(frame)
            ]
            return pl.concat([frame, *(frame[rows] for rows in duplicates)])

        return Resample(repeated, together=())


class Smote(_Rebalancing):
    """SMOTE: add synthetic rows to the smaller classes, each between a real row and a near neighbour.

    Distance is Euclidean, so scale the numbers first. A category, a two-valued number or a one-hot group
    takes the commonest value among the neighbours, so it stays valid. Columns outside the step are copied
    from the real row, as is a missing value. In a class of over 50,000 rows, neighbours come from random
    pools of up to that size.

    >>> rows = dict(x=[1, 2, 3, 8, 9], plan=["a", "a", "b", "c", "c"], y=["no", "no", "no", "yes", "yes"])
    >>> {name: values[-1] for name, values in demo(Smote(), target="y", **rows).items()}
    {'x': 8.5928, 'plan': 'c', 'y': 'yes'}
    """

    k: Annotated[int, Field(ge=1, le=1000)] = 5
    """How many neighbours to choose among. A class with too few rows uses fewer, with a note."""

    accepts = ("number", "boolean", "category")

    def check(self, column: Column) -> None:
        super().check(column)
        require_feature(column)

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[ClassSizes]:
        sizes = yield from super().fit(columns, context)
        numbers = [column for column in columns if measured().accepts(column)]
        few = yield [stats.counts(col(column), most=2) for column in numbers]
        continuous = tuple(column.name for column, counts in zip(numbers, few, strict=True) if counts is None)
        if not continuous:
            made = "take the commonest levels among similar rows" if columns else "are duplicates"
            context.note("no_amounts", f"there is no numeric column to interpolate, so new rows {made}.")
        for label, rows in sizes.before.items():
            if rows <= self.k and rows < sizes.after[label]:
                result = f"it uses {counted(rows - 1, 'neighbour')}" if rows > 1 else "that row is copied"
                name = Quote.of(label_of(label))
                message = ("class ", name, " has only ", Tally(rows, "row"), f", so {result}.")
                context.note("few_neighbours", message, sizes.target)
        return ClassSizes(sizes.target, sizes.before, sizes.after, continuous)

    def plan(self, columns: Sequence[Column], state: ClassSizes, schema: Schema) -> Resample:
        groups, continuous = _level_groups(columns, state.amounts, schema), state.amounts

        def extended(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            frame = frame.with_columns(frame.get_column(name).cast(pl.Float64) for name in continuous)
            parts = [frame]
            for label, rows in state.classes(frame):
                count = state.after[label] - state.before[label]
                if len(rows) == 1 or not columns:
                    parts.append(frame[np.resize(rows, count)])
                else:
                    parts.append(self._made(frame[rows], count, continuous, groups, context.seed))
            return pl.concat(parts)

        return Resample(extended, together=[state.target])

    def _made(
        self, real: pl.DataFrame, count: int, continuous: Sequence[str], groups: list[list[str]], seed: int
    ) -> pl.DataFrame:
        numbers = as_matrix(real.select(map(named, continuous))) if continuous else np.empty((real.height, 0))
        for name, size in zip(continuous, np.fmax.reduce(np.abs(numbers), initial=0).tolist(), strict=True):
            refuse_overflow(name, size * size * 1e10)  # With room for the sums of such squares.
        levels = np.empty((real.height, len(groups)), dtype=np.int64)
        for position, names in enumerate(groups):
            codes = np.column_stack([level_numbers(series(real, name)) for name in names])
            levels[:, position] = np.unique(codes, axis=0, return_inverse=True)[1]
        parents = choose_parents(numbers, levels, count, min(self.k, real.height - 1), seed)
        made = {}
        for name, values in zip(continuous, np.ascontiguousarray(numbers.T), strict=True):
            base = values[parents.bases]
            between = base + parents.steps * (values[parents.partners] - base)
            made[name] = pl.Series(name, np.where(np.isnan(between), base, between), nan_to_null=True)
        for names, donors in zip(groups, parents.donors, strict=True):
            made |= {name: series(real, name).gather(donors) for name in names}
        made |= {name: series(real, name).gather(parents.bases) for name in real.columns if name not in made}
        return pl.DataFrame({name: made[name] for name in real.columns})


def _level_groups(columns: Sequence[Column], continuous: Sequence[str], schema: Schema) -> list[list[str]]:
    """The columns that must come from one row. A one-hot group is whole even if only part was chosen."""
    one_hot: dict[str | None, list[str]] = defaultdict(list)
    for column in schema.features:
        one_hot[column.one_hot_of].append(column.name)
    interpolated = set(continuous)
    alone = [[c.name] for c in columns if c.one_hot_of is None and c.name not in interpolated]
    return alone + [
        one_hot[name] for name in dict.fromkeys(c.one_hot_of for c in columns) if name is not None
    ]
