"""Rows in groups, by the levels or the ranges of one column."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.frames import as_labels, as_numbers
from tabwright.profiling.columns import ColumnProfile


class Grouping(NamedTuple):
    codes: NDArray[np.intp]
    labels: list[str]
    """The last is for the rows with no value."""


def groups_of(values: pl.Series, column: ColumnProfile, most_levels: int, ranges: int) -> Grouping:
    """For a column that is not withheld. Only the levels that its profile names are named."""
    if column.numbers is None:
        named = [level for level, _ in column.levels[:most_levels]]
        labels = as_labels(values.alias(""))
        codes = labels.cast(pl.Enum(named), strict=False).to_physical().cast(pl.Int64).fill_null(len(named))
        return Grouping(codes.to_numpy() + labels.is_null().to_numpy(), [*named, "(other)", "(missing)"])
    x = as_numbers(values, column.kind)
    ordered = np.sort(x[~np.isnan(x)])
    if column.distinct <= max(ranges, 6) and len(distinct := np.unique(ordered)) <= 2 * max(ranges, 6):
        cuts, names = distinct[:-1], [column.written(value) for value in distinct.tolist()] or [""]
    else:
        cuts = np.unique(ordered[np.arange(1, ranges) * len(ordered) // ranges]) if len(ordered) else ordered
        # Where most rows hold the highest value, the cut that matters is just below it.
        if len(cuts) and cuts[-1] == ordered[-1] > ordered[0]:
            cuts = np.unique([*cuts[:-1], ordered[np.searchsorted(ordered, ordered[-1]) - 1]])
        ends = [column.written(cut) for cut in cuts.tolist()] or [""]
        names = [f"up to {ends[0]}", *(f"over {a}, up to {b}" for a, b in pairwise(ends)), f"over {ends[-1]}"]
    return Grouping(np.where(np.isnan(x), len(names), np.searchsorted(cuts, x)), [*names, "(missing)"])
