"""Answers to statistics requests from a table in memory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.expr import Expr
from tabwright.core.frames import random_rows
from tabwright.core.stats import Covariance, Statistic, Totals
from tabwright.core.threads import parallel_map
from tabwright.engines.local.codes import Codes, encode

if TYPE_CHECKING:
    from tabwright.engines.local.table import LocalTable

_BLOCK_ROWS = 125_000


def answer(table: "LocalTable", requests: Sequence[Statistic]) -> list[Any]:
    # Requests about the same values are one job, so that those are worked out once.
    jobs: dict[tuple[Expr, ...], list[int]] = defaultdict(list)
    for position, request in enumerate(requests):
        jobs[request.of].append(position)

    def work(positions: list[int]) -> list[Any]:
        job = _Job(table, [requests[position] for position in positions])
        return [job.answer(request) for request in job.requests]

    answers = [None] * len(requests)
    by_job = parallel_map(work, jobs.values(), None if table.is_large else 1)
    for positions, results in zip(jobs.values(), by_job, strict=True):
        for position, result in zip(positions, results, strict=True):
            answers[position] = result
    return answers


class _Job:
    def __init__(self, table: "LocalTable", requests: Sequence[Statistic]) -> None:
        self.table, self.requests, self.of = table, requests, requests[0].of
        self._values: dict[int, pl.Series] = {}
        self._totals: NDArray[np.float64] | None = None

    def answer(self, request: Statistic) -> Any:
        table, name, folds = self.table, request.name, request.folds
        if name == "totals":
            return self._totals_of(folds)
        chosen = None if folds is None else pl.Series(np.isin(np.arange(128), folds).take(table.folds()))

        def values(position: int = 0) -> pl.Series:
            if position not in self._values:
                self._values[position] = table.values(self.of[position])
            return self._values[position] if chosen is None else self._values[position].filter(chosen)

        if name == "rows":
            return table.height if chosen is None else chosen.sum()
        if request.key is not None:
            key = table.values(request.key)
            return _grouped(request, key if chosen is None else key.filter(chosen), values())
        if name == "count" and chosen is None and self.of[0].op == "column":
            return table.present(self.of[0].data[0])
        if name in ("counts", "mode"):
            most = request.detail[0] if request.detail else None
            is_long = most is not None and table.is_large and table.height > 40 * most
            if most is not None and is_long and table.head(self.of[0], 20 * most).n_unique() > most + 1:
                return None
            counts = _counts(table.codes(self.of[0]) if chosen is None else encode(values()))
            if name == "mode":
                return next(iter(counts), None)
            return counts if most is None or len(counts) <= most else None
        if name in _OF_MANY:
            frame = pl.DataFrame([values(position).alias(str(position)) for position in range(len(self.of))])
            return _OF_MANY[name](frame, *request.detail)
        return _OF_ONE[name](values(), *request.detail)

    def _totals_of(self, folds: tuple[int, ...] | None) -> Totals:
        codes = self.table.codes(self.of[0])
        if self._totals is None:
            asked = [fold for request in self.requests for fold in request.folds or ()]
            by_fold = self.table.folds() if any(r.folds is not None for r in self.requests) else None
            width = 1 if by_fold is None else max([int(by_fold.max(initial=0)), *asked]) + 1
            columns = [self.table.values(x).to_numpy() for x in self.of[1:]]
            self._totals = _totals(codes, columns, by_fold, width)
        own = (self._totals if folds is None else self._totals[list(folds)]).sum(axis=0)
        seen = np.flatnonzero(own[0])
        return Totals(codes.at(seen), own[0, seen], own[1:, seen].T)


def _blocks(rows: int, cells: int) -> list[slice]:
    """`bincount` first widens all that it is given, so give it what fits the cache."""
    size = max(_BLOCK_ROWS, 8 * cells)
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def _counts(codes: Codes) -> dict[Any, int]:
    size = len(codes.levels)
    parts = (
        np.bincount(codes.positions[rows], minlength=size) for rows in _blocks(len(codes.positions), size)
    )
    counts = sum(parts, np.zeros(size, np.intp))[:-1]
    order = np.argsort(-counts, kind="stable")
    return dict(zip(codes.at(order), counts[order].tolist(), strict=True))


def _totals(codes: Codes, columns: Sequence[Any], folds: Any, width: int) -> NDArray[np.float64]:
    """By fold, the count and then each column's sum, for each level."""
    size = len(codes.levels)
    totals = np.zeros((len(columns) + 1, width * size))
    for rows in _blocks(len(codes.positions), width * size):
        cells, own = codes.positions[rows].astype(np.intp), [column[rows] for column in columns]
        if folds is not None:
            cells += np.multiply(folds[rows], size, dtype=np.intp)
        if any(np.isnan(column.sum()) for column in own):
            is_complete = ~np.isnan(own).any(axis=0)
            cells, own = cells[is_complete], [column[is_complete] for column in own]
        for total, weights in zip(totals, (None, *own), strict=True):
            total += np.bincount(cells, weights, len(total))
    return totals.reshape(-1, width, size).swapaxes(0, 1)


def _grouped(request: Statistic, key: pl.Series, values: pl.Series) -> dict[Any, Any]:
    x = pl.col("x")
    if request.name == "quantiles":
        summary = pl.concat_list(x.quantile(share, "linear") for share in request.detail)
    else:
        summary = {
            "count": x.count(),
            "mean": x.mean(),
            "std": x.std(ddof=0),
            "minimum": x.min(),
            "maximum": x.max(),
            "median": x.median(),
            "mode": x.mode().min(),
        }[request.name]
    groups = pl.DataFrame({"key": key, "x": values}).drop_nulls().group_by("key").agg(summary)
    return dict(groups.sort("key").iter_rows())


def _mean(values: pl.Series) -> Any:
    # Summing can leave the mean of a constant column a hair beside it.
    mean: Any = values.mean()
    return values.min() if mean is not None and _is_constant(values, mean) else mean


def _std(values: pl.Series) -> Any:
    std: Any = values.std(ddof=0)
    return 0.0 if std and _is_constant(values, values.item(0)) else std


def _is_constant(values: pl.Series, near: float | None) -> bool:
    last = values.item(-1)
    if last is not None and near is not None and abs(last - near) > 1e-9 * abs(near):
        return False
    return values.min() == values.max()


def _quantiles(values: pl.Series, *shares: float) -> list[float] | None:
    present = values.drop_nulls().to_numpy()
    return (np.quantile(present, shares) + 0.0).tolist() if len(present) else None


def _covariance(frame: pl.DataFrame) -> Covariance:
    matrix = frame.drop_nulls().to_numpy(writable=True)
    rows = max(len(matrix), 1)
    means = matrix.sum(axis=0) / rows
    matrix -= means
    return Covariance(len(matrix), means, matrix.T @ matrix / rows)


_OF_ONE: dict[str, Callable[..., Any]] = {
    "count": pl.Series.count,
    "mean": _mean,
    "std": _std,
    "minimum": pl.Series.min,
    "maximum": pl.Series.max,
    "median": pl.Series.median,
    "quantiles": _quantiles,
    "appearance": lambda values: values.drop_nulls().unique(maintain_order=True).to_list(),
}
_OF_MANY: dict[str, Callable[..., Any]] = {"covariance": _covariance, "sample": random_rows}
