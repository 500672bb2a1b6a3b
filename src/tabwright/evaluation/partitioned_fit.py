"""Fitting candidates on rows that stay in partitions, as `fold_cache.py` does on rows in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.expr import Expr, col, literal
from tabwright.core.schema import Schema
from tabwright.core.stats import Floats
from tabwright.core.step import Step
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import AGGREGATE_SCHEMA, Made
from tabwright.engines.partitioned.table import PartitionedTable
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.dataset import Dataset, numbers_in
from tabwright.evaluation.monotone import directions_after
from tabwright.models.learner import Tuned
from tabwright.models.samples import FitOptions, Samples, Worker
from tabwright.prediction.ensemble import Pipeline, matrix_of
from tabwright.recipe.runner import Fitting

_CELLS_ON_DRIVER, _LEAST_ROWS, _MOST_ROWS = 2_000_000, 5000, 50_000


@dataclass(frozen=True)
class PartitionedSamples:
    """A learner's `AllRows`."""

    partitions: Any
    """Of the prepared columns, then the target and the weight."""
    opened: Callable[[pl.DataFrame], Samples]

    @classmethod
    def of(cls, table: PartitionedTable, schema: Schema, like: Samples, y: Expr, weight: Expr) -> Self:
        def numbers(frame: pl.DataFrame, _: int) -> Made:
            own = (LocalTable(frame).values(x).to_numpy() for x in (y, weight))
            return pl.DataFrame(np.column_stack([matrix_of(frame, schema), *own]), orient="row"), ()

        def opened(frame: pl.DataFrame) -> Samples:
            matrix = frame.to_numpy(order="c")
            y = matrix[:, -2].astype(like.y.dtype)
            return replace(like, x=matrix[:, :-2].copy(), y=y, weight=matrix[:, -1].copy())

        return cls(table.materialized(numbers), opened)

    def mapped(self, change: Callable[[Samples], Samples]) -> Self:
        opened = self.opened
        return replace(self, opened=lambda frame: change(opened(frame)))

    def total(self, summand: Callable[[Samples], Floats]) -> Floats:
        opened = self.opened

        def cells(frame: pl.DataFrame, _: int) -> pl.DataFrame:
            values = summand(opened(frame)) if frame.height else np.empty(0)
            own = pl.DataFrame({"cell": np.arange(len(values)), "total": values})
            return pl.concat([pl.DataFrame(schema=AGGREGATE_SCHEMA), own], how="diagonal")

        return self.partitions.aggregate(cells, None).sort("cell")["total"].to_numpy()

    def together(self, work: Callable[[Samples, Worker], Any]) -> Any:
        opened = self.opened

        def job(frames: Iterator[pl.DataFrame], *worker: Any) -> Any:
            return work(_stacked([opened(frame) for frame in frames if frame.height]), Worker(*worker))

        return self.partitions.together(job)

    def sample(self) -> Samples:
        """Evenly spaced rows, and one more for each class or varying column that they would not show."""
        frame = self.partitions.spread(_rows_on_driver(self.partitions.width), None)
        rows = self.opened(frame)
        flat = np.flatnonzero(
            (np.fmax.reduce(rows.x) == np.fmin.reduce(rows.x)) | np.isnan(rows.x).all(axis=0)
        )
        usual, absent = np.fmax.reduce(rows.x[:, flat]), np.setdiff1d(np.arange(rows.classes), rows.y)
        if not len(flat) + len(absent):
            return rows

        def telling(frame: pl.DataFrame, _: int = 0) -> pl.DataFrame:
            x = frame[:, flat.tolist()].to_numpy() if len(flat) else np.empty((frame.height, 0))
            tells = np.hstack([(x != usual) & ~np.isnan(x), frame[:, -2].to_numpy()[:, None] == absent])
            return frame[np.unique(tells.argmax(axis=0)[tells.any(axis=0)])] if frame.height else frame

        return self.opened(pl.concat([frame, telling(self.partitions.collect(telling))]))


def _rows_on_driver(width: int) -> int:
    return int(np.clip(_CELLS_ON_DRIVER // width, _LEAST_ROWS, _MOST_ROWS))


def _stacked(parts: Sequence[Samples]) -> Samples:
    x, y, weight = (np.concatenate([getattr(part, name) for part in parts]) for name in ("x", "y", "weight"))
    return replace(parts[0], x=x, y=y, weight=weight)


class PartitionedFits:
    """`sample` has the columns and the target of `table`. Recipes that start alike share those steps."""

    def __init__(self, table: PartitionedTable, sample: Dataset, seed: int) -> None:
        self.table, self.data, self.seed = table, sample, seed
        start: Fitting[Any] = sample.fitting(seed)
        self._prefixes: dict[tuple[str, ...], Fitting[PartitionedTable]] = {(): replace(start, table=table)}

    def fit(self, candidate: Candidate, held_out: Dataset | None) -> tuple[Pipeline, Tuned]:
        """`held_out` settles the hyperparameters that are open, such as the boosting rounds."""
        fitting, target = self._through(candidate.steps), self.data.target
        recipe, features = fitting.fitted(), fitting.schema.features
        like = Samples(
            np.empty((0, len(features))),
            self.data.y[:0].copy(),
            np.empty(0),
            self.data.classes,
            [column.one_hot_of for column in features],
            objective=target.objective,
            directions=directions_after(fitting.stages, fitting.schema, dict(target.directions)),
            names=[column.name for column in features],
        )
        column = fitting.schema.with_role("weight")
        weight = col(column) / float(numbers_in(self.data.frame, column).mean()) if column else literal(1.0)
        rows = PartitionedSamples.of(fitting.table, fitting.schema, like, target.as_number(), weight)
        correction, validation = None, None
        if target.classes and any(stage.step.rebalances for stage in fitting.stages):
            correction = self._shares(self.table, weight) / self._shares(fitting.table, weight)
        if held_out is not None:
            some = np.random.default_rng(self.seed).permutation(len(held_out))
            held = held_out.take(np.sort(some[: _rows_on_driver(len(features) + 1)]))
            x = matrix_of(recipe.apply(held.frame, {})[0], recipe.outputs)
            validation = replace(
                like,
                x=x,
                y=held.y,
                weight=held.weight if correction is None else held.weight / correction[held.y],
            )
        sample, learner = rows.sample(), candidate.learner
        if sample.y.min() < 0:  # Rows that took no part in the choice can have no logarithm or root.
            learner = learner.replace(target_scale="plain")
        predictor, tuned = learner.fit(sample, FitOptions(self.seed, validation, all_rows=rows))
        return Pipeline(recipe, predictor, correction), tuned

    def _through(self, steps: Sequence[Step[Any]]) -> Fitting[PartitionedTable]:
        if (key := tuple(map(repr, steps))) not in self._prefixes:
            self._prefixes[key] = self._through(steps[:-1]).then(steps[-1])
        return self._prefixes[key]

    def _shares(self, table: PartitionedTable, weight: Expr) -> Floats:
        (totals,) = table.answer([stats.totals(self.data.target.as_number(), [weight])])
        sums = np.bincount(np.array(totals.keys, int), totals.sums[:, 0], self.data.classes)
        return sums / sums.sum() + 1e-12
