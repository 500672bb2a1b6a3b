"""Choosing training rows, and removing duplicates."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Literal

import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.expr import Expr, where
from tabwright.core.findings import Quote, Tally, quotes
from tabwright.core.formula import Formula
from tabwright.core.operations import Keep, Resample
from tabwright.core.schema import Column, Schema
from tabwright.core.selectors import Selector
from tabwright.core.stats import Learning
from tabwright.core.step import Columns, Rows, RowStep


class FilterRows(RowStep[dict[str, int]]):
    """Keep the training rows for which a formula is true. New rows all stay.

    >>> demo(FilterRows("age >= 18 and land in ['UK', 'IE']"), age=[17, 30, 40], land=["UK", "UK", "FR"])
    {'age': [30], 'land': ['UK']}
    """

    columns: Columns = None
    """Not used: the formula names its columns."""
    condition: str = field(kw_only=False)
    """A formula, as in `Derive`."""
    keep_unknown: bool = False
    """Whether to keep the rows for which a missing value leaves the formula neither true nor false."""

    learns = False

    def validate(self) -> None:
        if self.columns is not None:
            raise UsageError("the formula names its own columns. Leave columns out.")
        Formula(self.condition)

    def _test(self, schema: Schema) -> Expr:
        return Formula(self.condition).condition(schema)

    def select(self, schema: Schema) -> list[Column]:
        return [schema[name] for name in self._test(schema).columns]

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, int]]:
        test = self._test(context.schema)
        rows, known, true = yield stats.rows(), stats.count(test), stats.count(where(test, 1, None))
        if known < rows and not self.keep_unknown:
            reason = f" for which a missing value leaves {self.condition!r} unknown."
            remedy = " Set keep_unknown=True to keep such rows."
            message = ("dropped ", Tally(rows - known, "row"), reason, remedy)
            context.note("unknown_condition", message, *test.columns, options=("keep_unknown",))
        return {"true": true, "false": known - true, "unknown": rows - known}

    def plan(self, columns: Sequence[Column], state: dict[str, int], schema: Schema) -> Keep:
        return Keep(self._test(schema).fill(self.keep_unknown))

    def describe(self, columns: Sequence[Column], state: dict[str, int]) -> Rows:
        return [{"condition": self.condition, "is": outcome, "rows": rows} for outcome, rows in state.items()]


class Deduplicate(RowStep[None]):
    """Remove duplicate training rows, keeping one of each in the table's order. New rows all stay.

    By default, rows must agree in every column. Named columns are a key, and a key with a missing value
    duplicates no other. With a selector, such as all the features, missing values match one another.

    >>> demo(Deduplicate(), a=[1, 1, 2], b=["x", "x", "x"])
    {'a': [1, 2], 'b': ['x', 'x']}
    >>> demo(Deduplicate(["id"], conflicts="majority"), target="y", id=[7, 7, 7], y=["no", "yes", "yes"])
    {'id': [7], 'y': ['yes']}
    """

    keep: Literal["first", "last"] = "first"
    """Which of the duplicates stays. A row that has a target comes before one that has none."""
    conflicts: Literal["refuse", "majority", "mean", "drop", "keep"] = "refuse"
    """What to do when one key has different targets: stop; take the most common; take their mean; drop all
    its rows; or let `keep` choose, as it also does on a tie."""

    learns = False

    def select(self, schema: Schema) -> list[Column]:
        return list(schema) if self.columns is None else super().select(schema)

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Resample:
        keys, target = [column.name for column in columns], schema.with_role("target")
        if self.conflicts == "mean" and target and (target.kind != "number" or target.measure == "nominal"):
            raise TabwrightError(f"The target {target.name!r} has no mean. Use conflicts='majority'.")
        label = target.name if target and target.name not in keys else None
        return Resample(partial(self._without_duplicates, keys, label), together=keys)

    def _without_duplicates(
        self, keys: list[str], target: str | None, frame: pl.DataFrame, context: Context
    ) -> pl.DataFrame:
        if not keys:
            return frame
        row, label, names = pl.col("row"), pl.col("label"), [str(i) for i in range(len(keys))]
        rows = pl.DataFrame(
            [frame.get_column(key).alias(name) for key, name in zip(keys, names, strict=True)]
        )
        group = row.min().over(names)
        if not (self.columns is None or isinstance(self.columns, Selector)):
            group = pl.when(pl.any_horizontal(pl.col(names).is_null())).then(row).otherwise(group)
        labels = pl.lit(0) if target is None else frame.get_column(target)
        rows = rows.with_row_index("row").select(row, group=group, label=labels)
        rows = rows.with_columns(
            votes=label.count().over("group", "label"), labelled=label.count().over("group")
        )
        rows = rows.with_columns(disputed=pl.col("votes").max().over("group") < pl.col("labelled"))
        if target is not None and rows["disputed"].any():
            self._report(rows.filter("disputed"), keys, target, frame, context)
            if self.conflicts == "drop":
                rows = rows.filter(~pl.col("disputed"))
        if target is not None and self.conflicts == "mean":
            frame = frame.with_columns(rows.select(label.mean().over("group").alias(target)))
        merit = pl.col("votes") if self.conflicts == "majority" else label.is_not_null()
        best = rows.filter(merit == merit.max().over("group")).unique("group", keep=self.keep)
        return frame[best["row"].sort()]

    def _report(
        self, disputed: pl.DataFrame, keys: list[str], target: str, frame: pl.DataFrame, context: Context
    ) -> None:
        first = disputed["group"][0]
        key: list[str | Quote] = []
        for name in keys[:4]:
            value = frame.get_column(name)[first]
            key += [" and ", f"{name!r} is ", Quote(repr(value), str(value))]
        labels = disputed.filter(pl.col("group") == first)["label"].drop_nulls().unique(maintain_order=True)
        count = Tally(disputed["group"].n_unique(), "key")
        example = (": where ", *key[1:], ", it is ", *quotes(labels))
        fact = (f"The target {target!r} differs within ", count, *example)
        if self.conflicts == "refuse":
            remedy = "Correct them, or set conflicts to majority, mean, drop or keep."
            raise TabwrightError(f"{''.join(map(str, fact))}. {remedy}")
        message = (*fact, f". Settled by conflicts={self.conflicts!r}.")
        context.note("conflicting_labels", message, target, options=("conflicts",))

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{"key": column.name} for column in columns]
