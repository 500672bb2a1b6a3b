"""Summaries of slices of a column: a group, a window, or a child table's rows before a cut-off.

Each result is worked out from its own slice alone, so it has the same bits in any batch and loses no
precision to the values around it. The time is that of a sort, however long the slices are.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import polars as pl
from pydantic import AfterValidator, BeforeValidator
from pydantic_core import PydanticCustomError

from tabwright.core.errors import TabwrightError
from tabwright.core.frames import level_numbers
from tabwright.core.schema import Column, Schema
from tabwright.core.stats import Floats
from tabwright.steps.helpers.keys import NOWHERE, Ints, gathered, group_codes, key_at
from tabwright.steps.refusals import is_reserved
from tabwright.steps.values import one_or_more


def at_least_one(methods: tuple[str, ...]) -> tuple[str, ...]:
    if not methods:
        raise PydanticCustomError("empty", "should name at least one summary")
    return tuple(dict.fromkeys(methods))


Summary = Literal["mean", "sum", "min", "max", "median", "std", "count", "distinct", "first", "last"]
Summaries: TypeAlias = Annotated[
    tuple[Summary, ...], BeforeValidator(one_or_more), AfterValidator(at_least_one)
]


def can_summarise(column: Column, method: Summary) -> bool:
    if method in ("count", "first", "last"):
        return True
    if method == "distinct":
        return column.kind != "other"
    if method in ("min", "max"):
        return column.kind in ("number", "boolean", "date", "time") and column.measure != "nominal"
    meaningless = ("nominal",) if method == "median" else ("nominal", "ordinal")
    return column.kind == "boolean" or (column.kind == "number" and column.measure not in meaningless)


def summary_column(column: Column, method: Summary, name: str, sources: Sequence[str]) -> Column:
    """Describe the summary of a column, or refuse one that means nothing."""
    if not can_summarise(column, method):
        what = f"declared {column.measure}" if column.measure else f"a {column.kind} column"
        raise TabwrightError(
            f"{column.name!r} is {what}, so it has no {method}. "
            "Choose 'count', 'distinct', 'first' or 'last' for it, or leave it out."
        )
    if method in ("min", "max", "first", "last"):
        return replace(column, name=name, role="feature", sources=tuple(sources), one_hot_of=None)
    return Column(name, "number", sources=tuple(sources))


def summarise(values: pl.Series, starts: Ints, ends: Ints, method: Summary, least: int = 1) -> pl.Series:
    """The summary of each `values[start:end]`, leaving out missing values.

    With fewer than `least` values, all but the counts are missing. With `least` 0, the sum of no rows is 0.
    """
    no_rows = ends <= starts
    present = np.append(0, np.cumsum(values.is_not_null().to_numpy()))
    values, starts, ends = values.drop_nulls(), present[starts], present[np.maximum(starts, ends)]
    counts = ends - starts
    if method == "count":
        return pl.Series(counts)
    enough = np.flatnonzero(counts >= max(least, 2 if method == "std" else 1))
    places = np.full(len(counts), NOWHERE)
    places[enough] = np.arange(len(enough))
    if len(enough):
        found = _summary(values, starts[enough], ends[enough], method)
    else:
        found = values.clear() if method in ("min", "max", "first", "last") else pl.Series(dtype=pl.Float64)
    result = gathered(found, places)
    if method == "distinct":
        return result.cast(pl.Int64).fill_null(0)
    return result.set(pl.Series(no_rows), 0.0) if method == "sum" and not least else result


def _summary(values: pl.Series, starts: Ints, ends: Ints, method: Summary) -> pl.Series:
    counts = ends - starts
    if method in ("first", "last"):
        return values.gather(starts if method == "first" else ends - 1)
    pick = np.minimum if method == "min" else np.maximum
    if method in ("min", "max") and values.dtype in (pl.Float64, pl.Int64):
        return pl.Series(_reduce(values.to_numpy(), starts, counts, lambda a, b, *_: pick(a, b)))
    if method in ("min", "max", "median", "distinct"):
        ranks = level_numbers(values) - 1
        if method == "distinct":
            return pl.Series(_distinct(ranks, starts, ends))
        levels = values.unique().sort()
        if method == "median":
            numbers = levels.cast(pl.Float64).to_numpy()
            low, high = (numbers[_kth(ranks, starts, ends, k)] for k in ((counts - 1) // 2, counts // 2))
            return pl.Series(low / 2 + high / 2)
        return levels.gather(_reduce(ranks, starts, counts, lambda a, b, *_: pick(a, b)))
    numbers = values.cast(pl.Float64).to_numpy()
    with np.errstate(all="ignore"):  # What overflows becomes missing.
        if method == "std":
            moments = np.stack([numbers, np.zeros_like(numbers)])
            return pl.Series(np.sqrt(_reduce(moments, starts, counts, _pooled)[1] / (counts - 1)))
        sums = _reduce(numbers, starts, counts, lambda a, b, *_: a + b)
    return pl.Series(sums if method == "sum" else sums / counts)


def slopes(times: Floats, values: pl.Series, starts: Ints, ends: Ints) -> pl.Series:
    """The least-squares slope of each slice over time. It is missing without values at two times."""
    is_present = values.is_not_null().to_numpy()
    present = np.append(0, np.cumsum(is_present))
    starts, counts = present[starts], present[np.maximum(starts, ends)] - present[starts]
    found = np.full(len(starts), np.nan)
    if len(enough := np.flatnonzero(counts >= 2)):
        moments = np.zeros((4, present[-1]))
        moments[0], moments[1] = times[is_present], values.drop_nulls().cast(pl.Float64).to_numpy()
        with np.errstate(all="ignore"):
            _, _, spread, together = _reduce(moments, starts[enough], counts[enough], _pooled_pairs)
            found[enough] = together / spread
    return pl.Series(np.where(np.isfinite(found), found, np.nan), nan_to_null=True)


def _pooled_pairs(a: Floats, b: Floats, in_a: Any, in_b: int) -> Floats:
    """As `_pooled`: the means of times and values, the times' squared deviations, and the co-deviations."""
    deltas, share = b[:2] - a[:2], in_b / (in_a + in_b)
    return np.concatenate([a[:2] + deltas * share, a[2:] + b[2:] + deltas * (deltas[0] * (in_a * share))])


def _reduce(blocks: Any, starts: Ints, counts: Ints, merge: Callable[..., Any]) -> Any:
    """Merge each slice from blocks of 1, 2, 4, ... values: one for each binary digit of its length."""
    result, size = blocks[..., starts], 1
    while size <= counts.max():
        taking = np.flatnonzero(counts & size)
        done = counts[taking] & (size - 1)
        block = blocks[..., starts[taking] + done]
        result[..., taking] = np.where(done, merge(result[..., taking], block, done, size), block)
        blocks = merge(blocks[..., :-size], blocks[..., size:], size, size)
        size *= 2
    return result


def _pooled(a: Floats, b: Floats, in_a: Any, in_b: int) -> Floats:
    """The mean and the squared deviations of two sets of values together."""
    delta, share = b[0] - a[0], in_b / (in_a + in_b)
    return np.stack([a[0] + delta * share, a[1] + b[1] + delta * delta * in_a * share])


def _bit_planes(ranks: Ints, highest: int) -> Iterator[tuple[int, Ints]]:
    """A wavelet matrix: from the top bit down, how many values before each position have that bit clear."""
    for bit in reversed(range(highest.bit_length())):
        clear = (ranks >> bit) & 1 == 0
        yield bit, np.append(0, np.cumsum(clear))
        ranks = np.concatenate([ranks[clear], ranks[~clear]])


def _descend(clear: Ints, positions: Ints, is_set: Any) -> Ints:
    return np.where(is_set, clear[-1] + positions - clear[positions], clear[positions])


def _kth(ranks: Ints, starts: Ints, ends: Ints, k: Ints) -> Ints:
    found = np.zeros_like(k)
    for bit, clear in _bit_planes(ranks, int(ranks.max())):
        lower = clear[ends] - clear[starts]
        is_set = k >= lower
        found, k = found + (is_set.astype(np.int64) << bit), k - lower * is_set
        starts, ends = _descend(clear, starts, is_set), _descend(clear, ends, is_set)
    return found


def _distinct(ranks: Ints, starts: Ints, ends: Ints) -> Ints:
    """A value is new to a slice if it last came before the slice began."""
    order = np.argsort(ranks.astype(np.min_scalar_type(ranks.max())), kind="stable")
    after_previous = np.zeros_like(ranks)
    after_previous[order[1:]] = np.where(np.diff(ranks[order]) == 0, order[:-1] + 1, 0)
    # Positions count from the start of each run of overlapping slices, which takes fewer bits.
    size = len(ranks) + 1
    crossing = np.cumsum(np.bincount(starts + 1, minlength=size) - np.bincount(ends, minlength=size))[:-1]
    origins = np.maximum.accumulate(np.where(crossing == 0, np.arange(len(ranks)), 0))
    after_previous = np.maximum(after_previous - origins, 0)
    bounds, count = starts + 1 - origins[starts], np.zeros_like(starts)
    for bit, clear in _bit_planes(after_previous, int(max(after_previous.max(), bounds.max()))):
        is_set = (bounds >> bit) & 1 == 1
        count += (clear[ends] - clear[starts]) * is_set
        starts, ends = _descend(clear, starts, is_set), _descend(clear, ends, is_set)
    return count


class Groups:
    """Groups in the order of their keys. A missing key is a group of its own, so that no row is lost."""

    def __init__(self, keys: Sequence[pl.Series], rows: int, within: pl.Series | None = None) -> None:
        """Keys beyond the first `rows` stand for groups that exist even if they are empty."""
        codes = group_codes(keys, len(keys[0]), missing_is_a_key=True)
        _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
        self.keys = [key.gather(firsts) for key in keys]
        """One value for each group."""
        self.of_row = codes = codes[:rows]
        self.order = np.lexsort([codes] if within is None else [group_codes([within], rows), codes])
        """The rows, group by group."""
        self.sizes = np.bincount(codes, minlength=len(firsts))

    def summary(self, values: pl.Series, method: Summary) -> pl.Series:
        ends = self.sizes.cumsum()
        return summarise(values.gather(self.order), ends - self.sizes, ends, method, least=0)

    def carry(self, values: pl.Series, column: Column, remedy: str) -> pl.Series:
        """The one value of a column with a role. A group is as late as its last row."""
        if column.role == "time":
            return self.summary(values, "max")
        if len(mixed := (self.summary(values, "distinct") > 1).arg_true()):
            raise TabwrightError(
                f"The {column.role} column {column.name!r} differs among the rows with "
                f"{key_at(self.keys, mixed[0])}. {remedy}"
            )
        return self.summary(values, "first")


def carried(schema: Schema, used: Collection[str], keys: Sequence[str]) -> list[Column]:
    """The target, time, group and weight columns that a step must keep, though it was not told how."""
    kept = [c for c in schema if is_reserved(c) and c.name not in used]
    return [replace(column, sources=(column.name, *keys)) for column in kept]
