"""Exact answers to statistics requests, from a table in partitions.

A request becomes one or more rounds of partial aggregates. Each partition reduces its rows to a few cells,
and the engine adds up the cells that agree. All the requests of one call share each round's pass.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from tabwright.core.expr import Expr
from tabwright.core.operations import FOLD
from tabwright.core.stats import Covariance, Statistic, T, Totals
from tabwright.engines.local.expressions import DTYPES
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import AGGREGATE_SCHEMA

_MOST_CELLS = 100_000
"""In one round of narrowing down quantiles."""
_FIRST_SHIFT = 44
"""Leaves a float's sign, exponent and first eight bits."""
_X, _ROWS = pl.col("x"), pl.len().alias("rows")
_RANGE = (_ROWS, _X.min().alias("low"), _X.max().alias("high"))


def reads_of(request: Statistic) -> list[str]:
    exprs = [*request.of, *([] if request.key is None else [request.key])]
    return [name for x in exprs for name in x.columns] + [FOLD.name] * (request.folds is not None)


@dataclass(frozen=True, eq=False)
class PartialAggregate:
    request: Statistic
    reduce: Callable[[pl.DataFrame], pl.DataFrame]
    """From `x` (or `x0`, `x1`...), `key` and `row`, to some columns of `AGGREGATE_SCHEMA`."""

    @property
    def reads(self) -> list[str]:
        return reads_of(self.request)

    def of_partition(self, table: LocalTable, start: int, job: int) -> pl.DataFrame:
        request = self.request
        names = [f"x{i}" for i in range(len(request.of))] if request.name in _OF_MANY else ["x"]
        columns = [table.values(x).alias(name) for x, name in zip(request.of, names, strict=False)]
        if request.key is not None:
            columns.append(_as_text(table.values(request.key)).alias("key"))
        if request.name == "appearance":
            columns.append(pl.int_range(start, start + table.height, eager=True).alias("row"))
        frame = pl.DataFrame(columns or None, height=table.height)
        if request.folds is not None:
            frame = frame.filter(table.frame.get_column(FOLD.name).is_in(request.folds))
        made = self.reduce(frame).with_columns(job=job)
        return made.select(
            (pl.col(n) if n in made else pl.lit(None)).cast(t).alias(n) for n, t in AGGREGATE_SCHEMA.items()
        )


Rounds: TypeAlias = Generator[PartialAggregate, pl.DataFrame, T]


def rounds_for(request: Statistic) -> Rounds[Any]:
    name = request.name
    if name in _OF_MANY:
        return (yield from (_totals if name == "totals" else _covariance)(request))
    if name == "rows":
        cells = yield PartialAggregate(request, lambda frame: pl.DataFrame({"rows": [frame.height]}))
        return int(cells["rows"].sum())
    if name == "counts":
        return (yield from _counts(request))
    if name == "appearance":
        return (yield from _by_level(request)).sort("low")["level"].to_list()
    if name == "mode" or (name in ("minimum", "maximum") and request.of[0].type != "number"):
        answers = yield from _chosen_level(request)
    else:
        answers = yield from (_quantiles if name in ("median", "quantiles") else _moments)(request)
    if request.key is None:
        return answers["answer"].to_list()[0] if answers.height else 0 if name == "count" else None
    return dict(answers.select(_from_text(answers["key"], request.key), "answer").sort("key").iter_rows())


def _grouped(frame: pl.DataFrame, by: Sequence[str], *aggregates: pl.Expr) -> pl.DataFrame:
    """Over the rows with no missing value, and by `key` too if there is one."""
    frame, by = frame.drop_nulls(), [*by, *(["key"] if "key" in frame else [])]
    if by:
        return frame.group_by(by).agg(aggregates)
    return frame.select(aggregates).head(min(frame.height, 1))


def _moments(request: Statistic) -> Rounds[pl.DataFrame]:
    if request.name == "count":
        cells = yield PartialAggregate(request, lambda frame: _grouped(frame, [], _ROWS))
        return cells.select("key", answer=pl.col("rows").cast(pl.Int64))
    cells = yield PartialAggregate(
        request, lambda frame: _grouped(frame, [], *_RANGE, _X.sum().alias("total"))
    )
    if request.name in ("minimum", "maximum"):
        return cells.select("key", answer="low" if request.name == "minimum" else "high")
    # Summing can leave the mean of a constant column slightly off.
    means = cells.select("key", answer=(pl.col("total") / pl.col("rows")).clip("low", "high"))
    if request.name == "mean" or not means.height:
        return means

    def squares(frame: pl.DataFrame) -> pl.DataFrame:
        centred = (
            frame.join(means, on="key") if "key" in frame else frame.with_columns(answer=means["answer"][0])
        )
        return _grouped(centred, [], _ROWS, ((_X - pl.col("answer")) ** 2).sum().alias("total"))

    cells = yield PartialAggregate(request, squares)
    return cells.select("key", answer=(pl.col("total") / pl.col("rows")).sqrt())


def _quantiles(request: Statistic) -> Rounds[pl.DataFrame]:
    shares = np.array(request.detail or [0.5])

    def around(rows: np.ndarray) -> np.ndarray:
        places = (rows[:, None] - 1) * shares
        return np.concatenate([np.floor(places), np.ceil(places)], axis=1)

    groups, values = yield from ranked_values(request, around)
    below, above = np.split(values, 2, axis=1)
    fraction = (groups["rows"].to_numpy()[:, None] - 1) * shares % 1
    gap = above - below
    found = np.where(fraction < 0.5, below + gap * fraction, above - gap * (1 - fraction)) + 0.0
    return groups.select("key", answer=pl.Series(found[:, 0] if request.name == "median" else found))


def ranked_values(
    request: Statistic, ranks_of: Callable[[np.ndarray], np.ndarray]
) -> Rounds[tuple[pl.DataFrame, np.ndarray]]:
    """Each group's key and rows, and its values at the ranks (from 0) that `ranks_of` gives for those rows.

    Values are counted by their leading bits. A cell that holds a wanted rank is then split by further bits,
    until its values are all the same. Three or four passes do, and nothing is sorted but the cells.
    """
    shift = _FIRST_SHIFT
    cells = yield PartialAggregate(request, _by_bits(shift))
    while True:
        cells = cells.sort("key", "low")
        groups = cells.group_by("key", maintain_order=True).agg(pl.col("rows").sum())
        rows = groups["rows"].to_numpy()
        ranks = (np.cumsum(rows) - rows)[:, None] + ranks_of(rows)
        holders = np.searchsorted(cells["rows"].cum_sum().to_numpy(), ranks, side="right")
        is_open = pl.Series(np.isin(np.arange(cells.height), holders)) & (cells["low"] < cells["high"])
        if not is_open.any():
            return groups, cells["low"].to_numpy()[holders]
        unsettled = cells.filter(is_open)
        bits = int(np.clip(math.log2(_MOST_CELLS / unsettled.height), 4, 16))
        finer = 0 if unsettled["rows"].sum() <= _MOST_CELLS else max(shift - bits, 0)
        within = unsettled.select("key", outer="cell")
        split = yield PartialAggregate(request, _by_bits(finer, within, shift))
        cells, shift = pl.concat([cells.filter(~is_open), split]), finer


def _by_bits(
    shift: int, within: pl.DataFrame | None = None, outer: int = 0
) -> Callable[[pl.DataFrame], pl.DataFrame]:
    def reduce(frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.drop_nulls()
        bits = (frame["x"].to_numpy() + 0.0).view(np.int64)  # Floats that share leading bits lie together.
        frame = frame.with_columns(cell=bits >> shift)
        if within is not None:
            frame = frame.with_columns(outer=bits >> outer).filter(
                pl.col("outer").is_in(within["outer"].implode())
            )
            frame = frame.join(within, on=["key", "outer"], how="semi") if "key" in frame else frame
        return _grouped(frame, ["cell"], *_RANGE)

    return reduce


def _by_level(request: Statistic, most: int | None = None) -> Rounds[pl.DataFrame]:
    """The rows of each `level`, and for `appearance` the first of them, as `low`."""
    first = [pl.col("row").min().alias("low")] if request.name == "appearance" else []

    def reduce(frame: pl.DataFrame) -> pl.DataFrame:
        cells = _grouped(frame, ["x"], _ROWS, *first)
        cells = cells if most is None else cells.head(most + 1)  # Enough to show that there are too many.
        return cells.with_columns(level=_as_text(cells["x"]))

    cells = yield PartialAggregate(request, reduce)
    return cells.with_columns(_from_text(cells["level"], request.of[0]), pl.col("rows").cast(pl.Int64))


def _counts(request: Statistic) -> Rounds[dict[Any, int] | None]:
    (most,) = request.detail
    cells = yield from _by_level(request, most)
    counts = cells.sort("rows", "level", descending=[True, False]).select("level", "rows")
    return dict(counts.iter_rows()) if most is None or counts.height <= most else None


def _chosen_level(request: Statistic) -> Rounds[pl.DataFrame]:
    cells, level = (yield from _by_level(request)), pl.col("level")
    if request.name == "mode":
        cells = cells.filter(pl.col("rows") == pl.col("rows").max().over("key"))
    return cells.group_by("key").agg(answer=level.max() if request.name == "maximum" else level.min())


def _totals(request: Statistic) -> Rounds[Totals]:
    summed = [f"x{i}" for i in range(1, len(request.of))]

    def reduce(frame: pl.DataFrame) -> pl.DataFrame:
        sums = frame.drop_nulls(summed).group_by("x0").agg(_ROWS, *(pl.col(name).sum() for name in summed))
        sums = sums.with_columns(key=_as_text(sums["x0"]))
        columns = enumerate(["rows", *summed])
        return pl.concat(
            sums.select("key", cell=i, total=pl.col(name).cast(pl.Float64)) for i, name in columns
        )

    cells = yield PartialAggregate(request, reduce)
    cells = cells.with_columns(_from_text(cells["key"], request.of[0])).sort("key", "cell", nulls_last=True)
    grid = cells["total"].to_numpy(writable=True).reshape(-1, len(request.of))
    return Totals(cells["key"].gather_every(len(request.of)).to_list(), grid[:, 0], grid[:, 1:])


def _covariance(request: Statistic) -> Rounds[Covariance]:
    width = len(request.of)

    def summed(function: Callable[[np.ndarray], np.ndarray]) -> PartialAggregate:
        def reduce(frame: pl.DataFrame) -> pl.DataFrame:
            totals = function(frame.drop_nulls().to_numpy()).ravel()
            return pl.DataFrame({"cell": np.arange(len(totals)), "total": totals})

        return PartialAggregate(request, reduce)

    sums = (yield summed(lambda x: np.append(x.sum(axis=0), len(x)))).sort("cell")["total"].to_numpy()
    rows, means = max(sums[-1], 1), sums[:-1] / max(sums[-1], 1)
    products = (yield summed(lambda x: (centred := x - means).T @ centred)).sort("cell")["total"].to_numpy()
    return Covariance(int(sums[-1]), means, products.reshape(width, width) / rows)


def _as_text(values: pl.Series) -> pl.Series:
    """One type of key serves all requests. No value changes on the way there and back."""
    if values.dtype.is_float():
        values = pl.Series(values.to_numpy() + 0.0, nan_to_null=True)  # Minus zero is zero.
    return (values.cast(pl.Int8) if values.dtype == pl.Boolean else values.to_physical()).cast(pl.String)


def _from_text(text: pl.Series, x: Expr) -> pl.Series:
    return (text if x.type in ("text", "number") else text.cast(pl.Int64)).cast(DTYPES[x.type])


_OF_MANY = ("totals", "covariance")
