"""The rows that `train` searches on, when the table is too large for its budget or lies on Spark."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.expr import col
from tabwright.core.findings import Finding
from tabwright.core.frames import only, row_hashes
from tabwright.core.operations import Across
from tabwright.core.schema import Column
from tabwright.engines.choose import is_spark_frame, open_partitioned, spark_engine
from tabwright.engines.partitioned.source import Chooser, PartitionedSource, at_random
from tabwright.engines.partitioned.table import PartitionedTable
from tabwright.evaluation.dataset import Dataset, numbers_in
from tabwright.io.cells import Cells
from tabwright.io.new_rows.table import read_like
from tabwright.io.options import read_options
from tabwright.options import TrainOptions
from tabwright.preparation.assembly import Assembled, assemble
from tabwright.preparation.problem import Problem, read_problem
from tabwright.preparation.whole_table import Origin, places_of

_CELLS_PER_CORE_SECOND = 120_000
_LEAST_WIDTH = 20
_RANDOM = "a random {}"
_REMEDY = "A longer --budget takes more."


def _most_rows(options: TrainOptions, columns: int) -> int:
    cells = options.budget * options.thread_count * _CELLS_PER_CORE_SECOND
    return max(int(cells / max(columns, _LEAST_WIDTH)), 20_000)


def affordable_rows(data: Dataset, options: TrainOptions) -> tuple[Dataset, list[Finding]]:
    """Of a table that was read whole, or that a recipe made wider or longer."""
    most = _most_rows(options, max(len(data.schema.features), data.classes // 4))
    if len(data) <= most:
        return data, []
    if data.times is not None:
        rows, how = np.argsort(data.times, kind="stable")[-most:], "the latest"
    else:
        rows, how = np.random.default_rng(options.seed).choice(len(data), most, replace=False), "a random"
    if data.classes:  # No class may vanish.
        rows = np.union1d(rows, np.flatnonzero(np.bincount(data.y)[data.y] <= 100))
    message = f"Learned from {how} {len(rows):,} of the {len(data):,} rows, to keep the budget. {_REMEDY}"
    return data.take(np.sort(rows)), [Finding("sampled", message, options=("budget",))]


def affordable_problem(table: Any, options: TrainOptions) -> Problem:
    """A table of twice the rows that the budget allows is sampled as it is read, and never held whole."""
    above = 2 * _most_rows(options, _LEAST_WIDTH) * _LEAST_WIDTH
    source = open_partitioned(table, read_options(options.read), options.engine, options.master, above=above)
    most = _most_rows(options, source.model.frame.width) if source else 0
    is_asked = options.engine or is_spark_frame(table)
    if source is None or (source.rows <= most and not is_asked):  # It is only wide.
        return read_problem(table, options)
    # A little short, so that chance does not take the sample over the limit.
    share = 1.0 if source.rows <= most else 0.97 * most / source.rows
    choose, how = _sampler(source, options, share)
    cells, numbers, total = source.sample(choose, options.target if how == _RANDOM else None)
    problem, findings = read_problem(cells, options), []
    if len(numbers) < total:
        message = (
            f"Learned from {how.format(f'{len(numbers):,} of the {total:,} rows')}, "
            f"to keep the budget. The other notes count those rows only. {_REMEDY}"
        )
        findings.append(Finding("sampled", message, options=("budget",)))
    if options.engine == "spark" or is_spark_frame(table):
        places = places_of(cells).gather(problem.row_numbers - 1)
        problem = replace(problem, whole=Origin(spark_engine(table), source, places))
    return replace(
        problem,
        rows=problem.rows | {"read": total},
        findings=[*findings, *problem.findings],
        row_numbers=numbers.gather(problem.row_numbers - 1),
    )


def _sampler(source: PartitionedSource, options: TrainOptions, share: float) -> tuple[Chooser, str]:
    """How to draw the sample, and words for that."""
    random = at_random(share, options.seed)
    if share == 1 or (options.recipe is None and options.time is None):
        return random, _RANDOM
    probe = assemble(source.sample(random, options.target)[0], options)
    inputs, time = probe.assembly.inputs, probe.fitting.schema.with_role("time")
    across = [op for _, op in probe.assembly.plan() if isinstance(op, Across) and op.together not in ((), [])]
    # A lag or an aggregate of scattered rows would mean nothing.
    if across and (keys := [n for n in inputs.names if all(n in (op.together or ()) for op in across)]):
        read = _reader(probe, keys, options)
        return (
            lambda cells: row_hashes(read(cells), keys, options.seed) / 2.0**64 < share,
            "{}, in whole groups at random",
        )
    if time and time.name in inputs:
        return _latest(source, _reader(probe, [time.name], options), time, share), "the latest {}"
    if across:
        return lambda cells: np.ones(cells.frame.height, dtype=bool), "{}"
    return random, _RANDOM


def _reader(probe: Assembled, names: Sequence[str], options: TrainOptions) -> Callable[[Cells], pl.DataFrame]:
    format, reading = probe.format.only(names), read_options(options.read)

    def read(cells: Cells) -> pl.DataFrame:
        return only(read_like(cells, format, reading, needed=()).frame, names)

    return read


def _latest(
    source: PartitionedSource, read: Callable[[Cells], pl.DataFrame], time: Column, share: float
) -> Chooser:
    times = PartitionedTable(source.map(lambda cells: (read(cells), ())))
    firsts = times.values_at(col(time).as_number(), lambda rows: np.floor(rows * (1 - share))[:, None])
    return lambda cells: numbers_in(read(cells), time) >= min(firsts, default=np.inf)
