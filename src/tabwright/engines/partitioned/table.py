"""The runner's table for rows that are held in partitions, by the streaming engine or by Spark."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.frames import random_positions, row_hashes
from tabwright.core.operations import FOLD, Across, Block, Compute, Keep, Operation, Resample
from tabwright.core.schema import Column, Schema, kind_of
from tabwright.core.stats import Statistic, advance
from tabwright.core.threads import parallel_map
from tabwright.engines.local.table import LARGE, LocalTable, random_folds
from tabwright.engines.partitioned.partitions import Made, Partitions, Work
from tabwright.engines.partitioned.statistics import (
    PartialAggregate,
    Rounds,
    ranked_values,
    reads_of,
    rounds_for,
)
from tabwright.engines.table import View

ROW = "\x1fposition"
"""A row's position in the whole table, for an expression that asks for it."""
_MOST_DRAWN = 50_000_000
_MOST_LISTED_GROUPS = 1_000_000
"""Up to these sizes, folds are drawn just as they are in memory. Beyond them, they come from a hash."""
_NOWHERE = Context("", Schema(()))

Pending = tuple[Compute | Block, ...]
"""Row-wise work that is done afresh whenever a partition is opened, and only as far as it is needed."""


@dataclass(frozen=True)
class PartitionedTable:
    partitions: Partitions
    pending: Pending = ()

    @classmethod
    def of(cls, partitions: Partitions) -> "PartitionedTable":
        return cls(partitions.map(lambda frame, _: (LocalTable.of(frame).frame, ())))

    @property
    def height(self) -> int:
        return self.partitions.height

    def schema(self) -> Schema:
        """As `Schema.of` would give for the whole table. Nothing may be pending."""
        empty = pl.DataFrame(schema=self.partitions.layout.schema)
        texts = [values.name for values in empty if values.dtype == pl.String]
        sample = self.partitions.spread(1000, texts) if texts else ()
        return Schema.of(empty).updated(Column(s.name, kind_of(s), sources=(s.name,)) for s in sample)

    def materialized(self, work: Work = lambda frame, _: (frame, ())) -> Partitions:
        """New partitions, with the pending work done and then `work`."""
        pending = self.pending
        return self.partitions.map(lambda frame, start: work(_done(pending, frame, start).frame, start))

    def map_partitions(self, view: View) -> Partitions:
        return self.materialized(lambda frame, start: (view(frame, start), ()))

    def viewed(self, view: View) -> Partitions:
        """As `map_partitions`, for a view that only arranges columns. It may be put off until it is read."""
        pending = self.pending
        return self.partitions.viewed(lambda frame, start: view(_done(pending, frame, start).frame, start))

    def sample(self, most: int, columns: Mapping[str, Expr] | None = None) -> pl.DataFrame:
        """The rows that a table in memory would give: all their columns, or these expressions of them."""
        positions = random_positions(self.height, most)
        pending, stored = self._towards(Compute(columns).reads) if columns else (self.pending, None)

        def chosen(frame: pl.DataFrame, start: int) -> pl.DataFrame:
            first, last = np.searchsorted(positions, [start, start + frame.height])
            table = LocalTable.of_coded(_done(pending, frame, start).coded()[positions[first:last] - start])
            if not columns:
                return table.frame
            return pl.DataFrame([table.values(x).alias(name) for name, x in columns.items()])

        return self.partitions.collect_coded(chosen, stored)

    def _towards(self, names: Iterable[str]) -> tuple[Pending, list[str]]:
        """The work that makes these columns, and the stored columns that it reads."""
        live, kept = set(names), []
        for operation in reversed(self.pending):
            if isinstance(operation, Compute):
                operation = Compute({name: x for name, x in operation.outputs.items() if name in live})
            if not live.isdisjoint(operation.writes):
                live = live.difference(operation.writes).union(operation.reads)
                kept.append(operation)
        return tuple(reversed(kept)), [name for name in self.partitions.layout.schema if name in live]

    def answer(self, requests: Sequence[Statistic]) -> list[Any]:
        by_reads, samples = defaultdict(list), defaultdict(list)
        for request in dict.fromkeys(requests):
            if request.name == "sample":
                samples[request.detail, request.folds].append(request)
            else:
                by_reads[tuple(reads_of(request))].append(request)
        answers, aggregated = dict[Statistic, Any](), list[Statistic]()
        for fits, reads in self._batches(by_reads):
            batch = [request for names in reads for request in by_reads[names]]
            if fits:
                answers |= zip(batch, self._whole(batch).answer(batch), strict=True)
            else:
                aggregated += batch
        answers |= zip(aggregated, self.through(list(map(rounds_for, aggregated))), strict=True)
        for alike in samples.values():
            answers |= self._samples(alike)
        return [answers[request] for request in requests]

    def filled(self, columns: Sequence[Column]) -> list[bool]:
        """The first partition usually settles it."""
        pending, stored = self._towards(column.name for column in columns)
        first = self.partitions.first(stored) if stored else None
        known = [False] * len(columns) if first is None else _done(pending, first, 0).filled(columns)
        rest = [stats.count(col(c)) for c, is_filled in zip(columns, known, strict=True) if not is_filled]
        counts = iter(self.answer(rest))
        return [is_filled or next(counts) > 0 for is_filled in known]

    def _batches(self, reads: Iterable[tuple[str, ...]]) -> list[tuple[bool, list[tuple[str, ...]]]]:
        """Sets of columns that fit in memory together, or else that do not even fit alone."""
        made = {name for operation in self.pending for name in operation.writes}
        batches, held = list[tuple[bool, list[tuple[str, ...]]]](), set[str]()

        def fit(names: set[str]) -> bool:
            return self.partitions.room_for(names - made, len(names & made - {FOLD.name}))

        for names in reads:
            if not names or not fit({*names}):
                batches.insert(0, (False, [names]))
            elif held and fit(held.union(names)):
                batches[-1][1].append(names)
                held.update(names)
            else:
                batches.append((True, [names]))
                held = set(names)
        return batches

    def _whole(self, requests: Sequence[Statistic]) -> LocalTable:
        names = list(dict.fromkeys(name for request in requests for name in reads_of(request)))
        pending, stored = self._towards(names)
        frame = self.partitions.collect_coded(
            lambda frame, start: _done(pending, frame, start).coded(names), stored, copy=False
        )
        return LocalTable.of_coded(frame)

    def through(self, questions: Sequence[Rounds[Any]]) -> list[Any]:
        """Answer each question's partial aggregates, in as few passes as the longest of them needs."""
        answers: dict[int, Any] = {}
        replies: dict[int, Any] = dict.fromkeys(range(len(questions)))
        while asked := advance(questions, replies, answers):
            replies = self._aggregated(asked)
        return [answers[job] for job in range(len(questions))]

    def _aggregated(self, partials: Mapping[int, PartialAggregate]) -> dict[int, pl.DataFrame]:
        pending, stored = self._towards(name for partial in partials.values() for name in partial.reads)

        def view(frame: pl.DataFrame, start: int) -> pl.DataFrame:
            table, threads = _done(pending, frame, start), None if frame.height >= LARGE else 1
            return pl.concat(
                parallel_map(lambda job: partials[job].of_partition(table, start, job), partials, threads)
            )

        cells = self.partitions.aggregate(view, stored)
        by_job = cells.partition_by("job", as_dict=True)
        return {job: by_job.get((job,), cells.clear()) for job in partials}

    def _samples(self, requests: Sequence[Statistic]) -> dict[Statistic, pl.DataFrame]:
        (most,), folds = requests[0].detail, requests[0].folds
        table = self if folds is None else self.run(Keep(col(FOLD).is_in(folds)), _NOWHERE)
        names = {x: str(i) for i, x in enumerate(dict.fromkeys(x for r in requests for x in r.of))}
        rows = table.sample(most, {n: x for x, n in names.items()})
        return {r: pl.DataFrame([rows[names[x]].alias(str(i)) for i, x in enumerate(r.of)]) for r in requests}

    def values_at(self, x: Expr, ranks_of: Callable[[np.ndarray], np.ndarray]) -> list[float]:
        """The values of a number at some ranks, as in `ranked_values`. Empty if it has no value."""
        return self.through([ranked_values(stats.median(x), ranks_of)])[0][1].ravel().tolist()

    def with_folds(self, count: int, schema: Schema, seed: int) -> "PartitionedTable":
        time, group, height = schema.with_role("time"), schema.with_role("group"), self.height
        if time:
            moment, firsts = col(time).as_number(), -(-np.arange(1, count) * height // count)
            lasts = self.values_at(moment, lambda rows: np.minimum(firsts, rows[:, None]) - 1)
            return self._with_fold(moment, lambda x: np.searchsorted(lasts, x.fill_null(-np.inf).to_numpy()))
        random = np.random.default_rng(seed)
        if group and (levels := self.answer([stats.counts(col(group), _MOST_LISTED_GROUPS)])[0]) is not None:
            keys, folds = [None, *sorted(levels)], random.permutation(len(levels) + 1) % count
            fold = col(group).lookup(dict(zip(keys, folds.astype(float).tolist(), strict=True)))
            return self._with_fold(fold, pl.Series.to_numpy)
        key = col(group or Column(ROW, "number"))
        if group or height > _MOST_DRAWN:
            return self._with_fold(key, lambda x: x.hash(seed).to_numpy() % count)
        drawn = random_folds(height, count, random)
        return self._with_fold(key, lambda x: drawn[x.cast(pl.Int64).to_numpy()])

    def _with_fold(self, x: Expr, fold_of: Callable[[pl.Series], np.ndarray]) -> "PartitionedTable":
        def folds(frame: pl.DataFrame) -> pl.DataFrame:
            return pl.DataFrame([pl.Series(fold_of(LocalTable(frame).values(x)).astype(np.int8))])

        return self.then(Block(x.columns, [FOLD], (), folds))

    def then(self, operation: Compute | Block) -> "PartitionedTable":
        return replace(self, pending=(*self.pending, operation))

    def run(self, operation: Operation, context: Context) -> "PartitionedTable":
        if isinstance(operation, Compute):
            return self.then(operation)
        if isinstance(operation, Across | Resample) and operation.together not in ((), []):
            partitions = self._shuffled(operation, context)
        else:  # Once and for all, since it may be slow or change the rows.
            partitions = self.materialized(lambda frame, start: _worked(frame, operation, context, start))
        context.findings.extend(partitions.findings)
        return PartitionedTable(partitions)

    def _shuffled(self, operation: Across | Resample, context: Context) -> Partitions:
        keys, pending = operation.together, self.pending
        count = len(self.partitions.labels) if keys else 1
        if count < len(self.partitions.labels):
            context.note("whole_table", f"needs all {self.height:,} rows at once, so one worker held them.")
        keeps_order = count > 1 and (isinstance(operation, Resample) or operation.keeps_rows)
        size = self.height // count + 1

        def by_key(frame: pl.DataFrame, start: int) -> dict[int, pl.DataFrame]:
            frame = _done(pending, frame, start).frame
            buckets = row_hashes(frame, keys) % count if keys else np.zeros(frame.height)
            return by_bucket(with_positions(frame, start) if keeps_order else frame, buckets)

        # A step's own context is not sent: its findings come back with each partition.
        fresh = replace(context, findings=[])
        partitions = self.partitions.shuffle(
            by_key, lambda frame, bucket: _worked(frame, operation, fresh, bucket)
        )
        if not keeps_order:
            return partitions
        context.findings.extend(partitions.findings)
        return in_order(partitions, size)


def in_order(partitions: Partitions, size: int) -> Partitions:
    """Shuffled rows back in the order of their positions, in partitions of this size."""
    return partitions.shuffle(
        lambda frame, _: by_bucket(frame, frame[ROW].to_numpy() // size),
        lambda frame, _: (frame[np.argsort(frame.drop_in_place(ROW).to_numpy(), kind="stable")], ()),
    )


def _done(pending: Pending, frame: pl.DataFrame, start: int) -> LocalTable:
    numbered = any(ROW in operation.reads for operation in pending)
    table = LocalTable.of_coded(with_positions(frame, start) if numbered else frame)
    for operation in pending:
        table = table.run(operation, _NOWHERE)
    return table.without(ROW) if numbered else table


def _worked(frame: pl.DataFrame, operation: Operation, context: Context, salt: int) -> Made:
    """Each partition draws its own random numbers."""
    context = replace(context, findings=[], seed=context.seed + salt)
    return LocalTable(frame).run(operation, context).frame, context.findings


def by_bucket(frame: pl.DataFrame, buckets: np.ndarray) -> dict[int, pl.DataFrame]:
    order = np.argsort(buckets, kind="stable")
    numbers, firsts = np.unique(buckets[order], return_index=True)
    pieces = zip(numbers, np.split(order, firsts[1:]), strict=False)
    return {int(number): frame[rows] for number, rows in pieces} or {0: frame}


def with_positions(frame: pl.DataFrame, start: int) -> pl.DataFrame:
    return frame.with_columns(pl.int_range(start, start + frame.height, eager=True).alias(ROW))
