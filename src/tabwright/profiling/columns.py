"""One column: its type, its missing values, the shape of its values, and the groups that they form."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.disclosure import FEW_LEVELS, LEAST_ROWS
from tabwright.core.formatting import clock_time, short_number
from tabwright.core.frames import as_labels, as_numbers
from tabwright.core.result import Result
from tabwright.core.schema import Column, Kind, Role, as_spelt
from tabwright.core.stats import Floats
from tabwright.core.target import label_of
from tabwright.io.values.identifiers import is_named_like_code, is_named_like_key

Shape = Literal["skewed", "long-tailed", "J-shaped"]

PERCENTILES = (1, 5, 10, 25, 40, 50, 60, 75, 90, 95, 99)
_MOST_NAMED = 50
_BINS = 20


class Histogram(Result):
    edges: tuple[float, ...]
    counts: tuple[int, ...]
    beyond: int = 0
    """Values so far out that drawing them would squeeze the others into one bar."""


class NumberSummary(Result):
    """Dates are in days from 1970, times of day in hours, and free text is its length in characters."""

    low: float
    high: float
    mean: float
    deviation: float
    skew: float
    percentiles: tuple[float, ...]
    """At `PERCENTILES`. Each is a value that occurs."""
    at_or_below: tuple[float, ...]
    """The share of values up to each of those, which ties make larger than the percentile."""
    outliers: int
    """Values more than 1.5 interquartile ranges outside the quartiles."""
    far_out: int
    """More than 3."""
    shape: Shape | None
    histogram: Histogram

    def percentile(self, percent: int) -> float:
        return self.percentiles[PERCENTILES.index(percent)]


class ColumnProfile(Result):
    name: str
    kind: Kind
    role: Role
    missing: int
    """Among all rows. The other counts are among the rows that were described."""
    filled: int
    distinct: int
    withheld: bool = False
    """Whether its values are never shown: identifiers, free text, and columns that a model leaves out."""
    levels: tuple[tuple[str, int], ...] = ()
    """The levels that may be named, commonest first, with their rows."""
    numbers: NumberSummary | None = None
    words: tuple[str, ...] = ()
    """How the file spelt false and true."""

    @property
    def shown_levels(self) -> list[tuple[str, int]]:
        return [(as_spelt(level, self.words), rows) for level, rows in self.levels]

    @property
    def unnamed(self) -> int:
        """The rows of the levels that are not named."""
        return self.filled - sum(rows for _, rows in self.levels)

    def written(self, value: float) -> str:
        """One of its numbers as a person would write it."""
        if self.kind == "date" and self.numbers and -719_000 < value < 2_932_000:
            moment = datetime(1970, 1, 1) + timedelta(days=value)
            is_brief = 0 < self.numbers.high - self.numbers.low < 4
            return f"{moment:%d %b %H:%M}" if is_brief else moment.date().isoformat()
        return clock_time(value) if self.kind == "time" else short_number(value)


def describe(values: pl.Series, column: Column, *, as_classes: bool = False) -> ColumnProfile:
    values, kind = values.alias(""), column.kind
    present = values.drop_nulls()
    distinct = 0 if kind == "other" else present.n_unique()
    withheld = not as_classes and (kind in ("text", "other") or _is_key(values, column, distinct))
    found = ColumnProfile(
        column.name,
        kind,
        column.role,
        values.null_count(),
        len(present),
        distinct,
        withheld,
        words=column.words,
    )
    if not len(present) or (withheld and kind != "text"):
        return found
    if as_classes or kind in ("category", "boolean"):
        counts = present.value_counts(name="rows").sort("rows", pl.nth(0), descending=[True, False])
        if not as_classes:
            repeats = distinct <= FEW_LEVELS and 2 * distinct <= len(present)
            counts = counts.filter(pl.col("rows") >= (2 if repeats else LEAST_ROWS)).head(_MOST_NAMED)
        return replace(found, levels=tuple((label_of(level), rows) for level, rows in counts.iter_rows()))
    ordered = np.sort(as_numbers(present, kind))
    ordered = ordered[~np.isnan(ordered)]
    return replace(
        found, numbers=_summary(ordered, kind == "number" and distinct > 10) if len(ordered) else None
    )


def _is_key(values: pl.Series, column: Column, distinct: int) -> bool:
    """Beside the rows' own identifiers, a column such as `customer_id` names someone, though it repeats."""
    if column.role != "feature":
        return column.role in ("identifier", "group")
    if column.kind == "category":
        return distinct > FEW_LEVELS and is_named_like_code(column.name)
    return values.dtype.is_integer() and distinct > _MOST_NAMED and is_named_like_key(column.name)


def _summary(ordered: Floats, has_shape: bool) -> NumberSummary:
    count = len(ordered)
    percentiles = ordered[(np.array(PERCENTILES) * count + 99) // 100 - 1]
    size = max(-ordered[0], ordered[-1]) or 1.0  # Squares of huge numbers would overflow.
    scaled = ordered / size
    centred = scaled - scaled.mean()
    squares = centred * centred
    deviation = float(squares.mean() ** 0.5) if ordered[0] < ordered[-1] else 0.0
    skew = float((squares * centred).mean() / deviation**3) if deviation else 0.0
    lower, upper = (percentiles[PERCENTILES.index(percent)] / size for percent in (25, 75))

    def outside(reach: float) -> int:
        margin = reach * (upper - lower)
        return int(((scaled < lower - margin) | (scaled > upper + margin)).sum()) if margin else 0

    return NumberSummary(
        float(ordered[0]),
        float(ordered[-1]),
        float(scaled.mean() * size),
        float(deviation * size),
        skew,
        tuple(percentiles.tolist()),
        tuple((np.searchsorted(ordered, percentiles, side="right") / count).tolist()),
        outside(1.5),
        outside(3),
        _shape(scaled if skew > 0 else -scaled[::-1], abs(skew)) if has_shape and count >= 30 else None,
        histogram_of(ordered),
    )


def _shape(ordered: Floats, skew: float) -> Shape | None:
    """For values whose longer tail is the upper one."""
    low, lower, median, upper, near, high = ordered[
        (np.array([0, 0.25, 0.5, 0.75, 0.95, 0.99]) * (len(ordered) - 1)).astype(int)
    ]
    # One extreme value makes any column skewed by its moments. That is an outlier, and no shape.
    if skew <= 1 or high - median <= 1.3 * (median - ordered[len(ordered) // 100]):
        return None
    counts = np.diff(np.searchsorted(ordered, np.linspace(low, near, 11)[1:], side="right"), prepend=0)
    if counts.argmax() == 0:
        return "J-shaped"
    return "long-tailed" if high - median > 4 * (upper - lower) else "skewed"


def histogram_of(ordered: Floats) -> Histogram:
    """Of sorted values."""
    trim = len(ordered) // 100
    low, high, inner_low, inner_high = ordered[[0, -1, trim, -1 - trim]].tolist()
    if 0 < (reach := inner_high - inner_low) < (high - low) / 3:
        low = low if inner_low - low < reach / 2 else inner_low
        high = high if high - inner_high < reach / 2 else inner_high
    bins = int(np.clip(2 * len(ordered) ** 0.5, 5, _BINS))
    if max(-low, high) < 1e15 and (ordered == np.floor(ordered)).all():
        # Whole numbers need bins of a whole width, or some would hold more values than others.
        width = np.ceil((high - low + 1) / (bins * 1.25))
        edges = low - 0.5 + width * np.arange((high - low) // width + 2)
    elif low == high:
        edges = low + np.array([-1, 1]) * abs(low) / 100
    else:
        edges = np.linspace(low / 2, high / 2, bins + 1) * 2
    starts = np.searchsorted(ordered, edges[:-1])
    counts = np.diff(starts, append=np.searchsorted(ordered, edges[-1], side="right"))
    return Histogram(tuple(edges.tolist()), tuple(counts.tolist()), len(ordered) - int(counts.sum()))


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
        return Grouping(
            codes.to_numpy() + labels.is_null().to_numpy(),
            [*(as_spelt(level, column.words) for level in named), "(other)", "(missing)"],
        )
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
