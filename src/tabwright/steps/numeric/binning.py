"""Cutting numbers into intervals."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from tabwright.algorithms import cuts
from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import OptionError, TabwrightError, UsageError
from tabwright.core.expr import Expr, col, where
from tabwright.core.findings import Tally
from tabwright.core.options import Positive, Share
from tabwright.core.record import Record
from tabwright.core.schema import Column, Measure
from tabwright.core.stats import Learning
from tabwright.core.step import NUMBERS, ColumnStep, Rows
from tabwright.core.target import label_of
from tabwright.steps.refusals import goes_with, refuse_overflow

MOST_BINS = 10_000
MOST_ROWS = 500_000
MISSING_NUMBER, MISSING_LABEL = -1, "missing"


class Bins(Record):
    edges: tuple[float, ...]
    """Between the bins."""
    low: float
    high: float
    """Where the first bin starts and the last ends, as far as training showed."""
    rows: tuple[int, ...]
    means: tuple[float | None, ...]

    @property
    def centres(self) -> list[float]:
        return [start / 2 + end / 2 for start, end in pairwise((self.low, *self.edges, self.high))]


class Bin(ColumnStep[Bins]):
    """Discretise numbers: replace each by the bin that it falls in. A bin includes its lower edge.

    Missing values have a bin of their own: number -1, labelled `missing`, with no centre or mean. Values
    beyond the training range go to the first or last bin. Heavy ties give fewer bins than were asked for.

    >>> demo(Bin(bins=2), age=[18, 25, 40, 70, None])
    {'age': [0, 0, 1, 1, -1]}
    >>> demo(Bin(method="width", size=1000, output="label"), price=[1000, 1500, 2000])
    {'price': ['[1000, 2000)', '[1000, 2000)', '[2000, 3000)']}
    >>> demo(Bin(method="edges", edges=[18, 65]), age=[17, 18, 40, 70])
    {'age': [0, 1, 1, 2]}
    """

    method: Literal["frequency", "width", "edges", "kmeans", "chimerge", "tree"] = "frequency"
    """Equally many rows (quantiles); equal widths; your own edges; clusters of values; merging neighbours
    whose classes are alike; or a decision tree's splits. The last three learn from up to 500,000 rows."""
    bins: Annotated[int, Field(ge=2, le=MOST_BINS)] = 5
    """How many bins to make, at most."""
    size: Positive | None = None
    """For `width`, in place of `bins`: each bin's width. Edges are multiples of it."""
    edges: Sequence[float] = ()
    """For `edges`: the ascending cuts. Bin 0 is below the first, and the last bin has no upper end."""
    p_value: Annotated[float, Field(gt=0, lt=1)] | None = None
    """For `chimerge`: go on merging until all neighbours differ at this level."""
    min_share: Annotated[Share, Field(le=0.5)] = 0.05
    """For `tree`: the least share of the rows in a bin."""
    output: Literal["number", "label", "centre", "mean"] = "number"
    """The bin's number from 0, its interval as text, its midpoint, or the mean of its training values."""

    accepts = NUMBERS

    @property
    def least_measure(self) -> Measure:
        by_distance = self.method in ("width", "kmeans") or self.output in ("centre", "mean")
        return "interval" if by_distance else "ordinal"

    @property
    def learns(self) -> bool:
        return self.method != "edges" or self.output in ("centre", "mean")

    @property
    def supervised(self) -> bool:
        return self.method in ("chimerge", "tree")

    def validate(self) -> None:
        goes_with(self, "method", size="width", edges="edges", p_value="chimerge", min_share="tree")
        if "bins" in self.given() and (self.size or self.edges):
            raise UsageError("give one of bins, size and edges.")
        ascending = all(a < b for a, b in pairwise(self.edges))
        if self.method == "edges" and not (ascending and any(map(math.isfinite, self.edges))):
            raise OptionError("method", "'edges' needs edges in ascending order, such as edges=[18, 65].")

    def suits(self, column: Column) -> bool:
        return super().suits(column) and column.one_hot_of is None

    def learn(self, column: Column, context: Context) -> Learning[Bins]:
        x = col(column)
        low, high = (end or 0.0 for end in (yield stats.minimum(x), stats.maximum(x)))
        if self.size:
            low, *edges, high = _multiples(self.size, low, high)
        elif self.method == "edges":
            edges = [edge + 0.0 for edge in self.edges if math.isfinite(edge)]
            low, high = min(low, edges[0]), max(high, edges[-1])
        else:
            edges = sorted(
                {float(e) + 0.0 for e in (yield from self._cuts(x, low, high, context)) if e > low}
            )
        origin = min(max(low, 0.0), high)  # Takes out an offset, and never makes a value larger.
        totals = yield stats.totals(x.bucket(edges), [x - origin])
        filled = {int(key): (int(n), origin + float(s[0] / n)) for key, n, s in zip(*totals, strict=True)}
        if self.method == "frequency":
            edges, filled = [edges[key - 1] for key in list(filled)[1:]], dict(enumerate(filled.values()))
        if len(edges) + 1 < self.bins and not (self.size or self.edges or self.supervised):
            message = (f"{column.name!r} has tied values, so it gets ", Tally(len(edges) + 1, "bin"), ".")
            context.note("fewer_bins", message, column.name)
        rows, means = zip(*(filled.get(key, (0, None)) for key in range(len(edges) + 1)), strict=True)
        return Bins(tuple(edges), low, high, rows, means)

    def _cuts(self, x: Expr, low: float, high: float, context: Context) -> Learning[Any]:
        if self.method in ("width", "kmeans"):
            refuse_overflow(x.columns[0], high - low)
        if self.method == "width":
            return np.linspace(low, high, self.bins + 1)[1:-1]
        if self.method == "frequency":
            edges = yield stats.quantiles(x, np.arange(1, self.bins) / self.bins)
            # A value that fills a whole bin ends it, or it would swallow the values above.
            heavy = [edge for edge, times in Counter([low, *edges]).items() if times > 1 and edge < high]
            return edges + (yield [stats.minimum(where(x > edge, x, None)) for edge in heavy])
        if self.method == "chimerge" and not context.target.classes:
            raise TabwrightError("chimerge compares classes, and the target is numeric. Use method='tree'.")
        read = [x, context.target.as_number()] if self.supervised else [x]
        values, *target = (yield stats.sample(read, MOST_ROWS)).drop_nulls().to_numpy().T
        if not len(values):
            return []
        if self.method == "kmeans":
            return cuts.kmeans_edges(values, self.bins)
        if self.method == "chimerge":
            return cuts.chimerge_edges(values, target[0], self.bins, self.p_value)
        return cuts.tree_edges(
            values, target[0], self.bins, self.min_share, classes=bool(context.target.classes)
        )

    def apply(self, x: Expr, state: Bins) -> Expr:
        if self.output == "number":
            return x.bucket(state.edges).fill(MISSING_NUMBER).whole()
        if self.output == "label":
            edges = self._labelled_edges(state)
            return x.bucket(edges).lookup(dict(enumerate(_labels(edges))), MISSING_LABEL, "text")
        means = state.means if self.output == "mean" else [None] * len(state.means)
        values = [c if mean is None else mean for c, mean in zip(state.centres, means, strict=True)]
        return x.bucket(state.edges).lookup(dict(enumerate(values)))

    def _labelled_edges(self, state: Bins) -> tuple[float, ...]:
        """Bins of one size are closed at both ends, so values beyond them need labels of their own."""
        return (state.low, *state.edges, state.high) if self.size else state.edges

    def declare(self, column: Column, state: Bins) -> Mapping[str, Any]:
        if self.output != "label":
            return {"measure": None, "order": ()}
        return {"measure": "ordinal", "order": (MISSING_LABEL, *_labels(self._labelled_edges(state)))}

    def explain(self, state: Bins) -> Rows:
        labels = _labels(self._labelled_edges(state))[bool(self.size) :]
        return [
            {"bin": number, "label": label, "rows": rows, "centre": centre, "mean": mean}
            for number, (label, rows, centre, mean) in enumerate(
                zip(labels, state.rows, state.centres, state.means, strict=False)
            )
        ]


def _multiples(size: float, low: float, high: float) -> list[float]:
    # In decimals, since 3 * 0.1 is above 0.3 in floats.
    step = Decimal(repr(size))
    first, last = (math.floor(Decimal(repr(end)) / step) for end in (low, high))
    if last - first >= MOST_BINS:
        raise TabwrightError(
            f"size={size:g} would make over {MOST_BINS:,} bins from {low:g} to {high:g}. Use a larger size."
        )
    return [float(step * multiple) for multiple in range(first, last + 2)]


def _labels(edges: Sequence[float]) -> list[str]:
    """With as few digits as place each edge to a millionth of the narrowest bin."""
    slack = 1e-6 * min((b - a for a, b in pairwise(edges)), default=min([1.0, *map(abs, edges)]))

    def shown(edge: float) -> str:
        rounded = (float(f"{edge:.{digits}g}") for digits in range(1, 18))
        return label_of(next(value for value in rounded if abs(value - edge) <= slack))

    ends = ["-inf", *map(shown, edges), "inf"]
    return [f"{'(' if start == '-inf' else '['}{start}, {end})" for start, end in pairwise(ends)]
