"""One row for each group or each stretch of time."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from decimal import Decimal
from typing import Literal

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.operations import Across, History
from tabwright.core.options import Names
from tabwright.core.schema import Column, Schema, namer, safe_name, series
from tabwright.core.step import Rows, TableStep
from tabwright.steps.helpers.keys import columns_of
from tabwright.steps.helpers.summaries import (
    Groups,
    Summaries,
    Summary,
    can_summarise,
    carried,
    summary_column,
)
from tabwright.steps.helpers.timeline import Span, check_clock, seconds_in, slack
from tabwright.steps.refusals import is_reserved, key_columns, refuse_siblings_of_target, refuse_taken

MOST_BUCKETS = 20_000_000


class Aggregate(TableStep[None]):
    """Replace the rows by one for each group, or each bucket of time, in the order of their keys.

    A column with one summary keeps its name. Columns that are not summarised are dropped, except that a
    target, group or weight column is kept if each group has one value of it.

    >>> demo(Aggregate(by="shop", method=["sum", "max"]), shop=["b", "a", "b"], sales=[1, 5, 2])
    {'shop': ['a', 'b'], 'sales_sum': [5.0, 3.0], 'sales_max': [5, 2]}
    >>> heat = [24.1, 24.3, 23.8, 24.5, 22.9, 24.2, 23.9]
    >>> demo(Aggregate(time="hour", every=3), hour=[0, 1, 2, 3, 4, 5, 6], heat=heat)
    {'hour': [0, 3, 6], 'heat': [24.0667, 23.8667, 23.9]}
    >>> demo(Aggregate(time="day", every=1, keep_empty=True, count_as="visits"), day=[1, 3, 3])
    {'day': [1, 2, 3], 'visits': [1, 0, 2]}
    """

    by: Names = ()
    """The columns that make a group. Rows with a missing key form a group of their own."""
    method: Summaries = ("mean",)
    """One summary or several. Missing values are left out, and `std` is that of a sample."""
    per_column: Mapping[str, Summaries] = field(default_factory=dict)
    """Summaries for single columns, the target among them. Given without `columns`, only these are made."""
    time: str | None = None
    """The column to cut into buckets, which also gives `first` and `last` their order."""
    every: Span | None = None
    """The length of a bucket, such as `1h` or `1mo`. It includes its start, and weeks start on Monday."""
    label: Literal["start", "end"] = "start"
    """Which edge names a bucket. Its summaries are known only at its `end`."""
    keep_empty: bool = False
    """Include the empty buckets between each group's first and last. Their counts and sums are 0."""
    count_as: str | None = None
    """The name for a column that counts each group's rows."""

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.by, self.time) if self.time and self.every else tuple(self.by)

    def validate(self) -> None:
        if self.every is not None and (self.time is None or self.time in self.by):
            raise UsageError("every needs time, the column to cut into buckets, which is not also in by.")
        if self.every is None and (self.keep_empty or self.label != "start"):
            raise UsageError("keep_empty and label go with time and every.")
        if not self.keys or len(set(self.by)) < len(self.by):
            raise UsageError("say what makes a group, with each column once: by, or time and every, or both.")

    def suits(self, column: Column) -> bool:
        return all(can_summarise(column, method) for method in self.method)

    def select(self, schema: Schema) -> list[Column]:
        chosen = [] if self.columns is None and self.per_column else super().select(schema)
        if not isinstance(self.columns, Sequence):
            chosen = [column for column in chosen if column.name not in (*self.by, self.time)]
        return list(dict.fromkeys([*chosen, *(schema[name] for name in self.per_column)]))

    def fit(self, columns: Sequence[Column], context: Context) -> None:
        made = self._made(columns, context.schema)
        refuse_siblings_of_target({output.name: source for source, _, output in made}, context)
        used = {*self.keys, self.time, *(column.name for column in columns)}
        if left := [column.name for column in context.schema.features if column.name not in used]:
            context.note("not_summarised", f"dropped {quoted(left)}, since no summary applies.", *left)

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{"column": c.name, "summaries": self.per_column.get(c.name, self.method)} for c in columns]

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Across:
        keys = [replace(key, sources=(key.name,)) for key in key_columns(schema, self.keys)]
        if self.time:
            check_clock(key_columns(schema, [self.time])[0], self.every)
        made = self._made(columns, schema)
        kept = carried(schema, {*self.keys, *(column.name for column in columns)}, self.keys)
        outputs = [*keys, *(output for *_, output in made), *kept]
        if self.count_as:
            refuse_taken(self.count_as, [column.name for column in outputs], "count_as")
            outputs.append(Column(self.count_as, "number", sources=self.keys))

        def aggregate(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            times = series(frame, self.time) if self.time else None
            groups = Groups(self._key_values(frame), frame.height, times)
            result = [*groups.keys, *(groups.summary(series(frame, name), how) for name, how, _ in made)]
            for column in kept:
                remedy = f"Say how to summarise it, as in per_column={{{column.name!r}: 'max'}}."
                result.append(groups.carry(series(frame, column.name), column, remedy))
            result += [pl.Series(groups.sizes)] if self.count_as else []
            return pl.DataFrame([v.alias(column.name) for v, column in zip(result, outputs, strict=True)])

        reads = [*self.by, *filter(None, [self.time]), *(column.name for column in (*columns, *kept))]
        history = History(self.by, self.time, duration=self.every, extent="group")
        return Across(reads, outputs, schema.names, aggregate, self.by or None, False, history=history)

    def _made(self, columns: Sequence[Column], schema: Schema) -> list[tuple[str, Summary, Column]]:
        made, fresh = [], namer(schema.names)
        for column in columns:
            methods = self.per_column.get(column.name, self.method)
            has_role = is_reserved(column) and column.name not in self.keys
            if has_role and len(methods) > 1:
                raise TabwrightError(
                    f"{column.name!r} is the {column.role} column, so it can have only one summary. "
                    f"Choose it, as in per_column={{{column.name!r}: {methods[0]!r}}}."
                )
            for method in methods:
                name = column.name
                if len(methods) > 1 or name in self.keys:
                    name = fresh(f"{name}_{method}")
                output = summary_column(
                    column, method, name, (column.name, *self.by, *filter(None, [self.time]))
                )
                if has_role:
                    output = replace(output, role=column.role, foreseen=column.foreseen)
                made.append((column.name, method, output))
        return made

    def _key_values(self, frame: pl.DataFrame) -> list[pl.Series]:
        """Each row's keys, and after them those of the empty buckets."""
        keys = columns_of(frame, self.keys)
        if not self.every:
            return keys
        times, every, bucket = keys[-1], self.every, pl.col("bucket")
        if isinstance(every, str):
            times = times.cast(pl.Datetime("us")) if times.dtype == pl.Date and every[-1] in "smh" else times
            start = bucket.dt.truncate(every)
            ranges = pl.date_ranges if times.dtype == pl.Date else pl.datetime_ranges
            grid, refit = ranges("low", "high", every), start
            width = (pl.col("high") - pl.col("low")).dt.total_milliseconds() / (seconds_in(every) * 1000)
            label = bucket.dt.offset_by(every) if self.label == "end" else bucket
        else:
            # Buckets are numbered, since repeated sums of a length such as 0.1 drift.
            whole = times.dtype.is_integer() and float(every).is_integer()
            times = times if whole else times.cast(pl.Float64) + slack(times.cast(pl.Float64), every)
            start = bucket.cast(pl.Int64) // int(every) if whole else (bucket / every).floor()
            start = start.cast(pl.Int64, strict=False)
            grid, refit = pl.int_ranges("low", pl.col("high") + 1), bucket
            width = pl.col("high") - pl.col("low")
            label = bucket + int(self.label == "end")
            decimals = max(-int(Decimal(repr(every)).normalize().as_tuple().exponent), 0)
            label = label * int(every) if whole else (label * every).round(decimals)
        by = [str(position) for position in range(len(self.by))]
        table = pl.DataFrame(dict(zip([*by, "bucket"], [*keys[:-1], times], strict=True))).with_columns(start)
        if self.keep_empty:
            edges = {"low": bucket.min(), "high": bucket.max()}
            spans = (table.group_by(by).agg(**edges) if by else table.select(**edges)).drop_nulls("low")
            if spans.select(width.cast(pl.Float64).sum()).item() > MOST_BUCKETS:
                raise TabwrightError(
                    f"{self.time!r} spans over {MOST_BUCKETS:,} buckets. "
                    "Look for a stray time in it, use longer buckets, or leave out keep_empty."
                )
            table = pl.concat([table, spans.select(*by, bucket=grid).explode("bucket").with_columns(refit)])
        return [
            safe_name(v.alias(name)) for v, name in zip(table.with_columns(label), self.keys, strict=True)
        ]
