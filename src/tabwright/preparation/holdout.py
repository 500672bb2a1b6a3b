"""How the test set is chosen: for `train` and for `prepare`, from the table or from a test file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.expr import col, where
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only, row_hashes
from tabwright.core.operations import Block
from tabwright.core.schema import Column, series
from tabwright.engines.choose import open_partitioned
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.table import ROW, PartitionedTable, with_positions
from tabwright.engines.table import Table
from tabwright.evaluation.dataset import Dataset, Positions, numbers_in
from tabwright.evaluation.given_splits import outer_folds
from tabwright.evaluation.splits import Fold, HoldOut
from tabwright.io.options import ReadOptions, read_options
from tabwright.options import PrepareOptions, TrainOptions
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.partitioned import read_all
from tabwright.preparation.problem import DUPLICATES, Problem, as_dataset, read_problem, usable_rows
from tabwright.recipe.new_rows import take_in
from tabwright.recipe.runner import Fitting

SMALL_TABLE = 500
_ONE_TABLE = (".csv", ".tsv", ".txt", ".parquet", ".jsonl")
_MOST_TEST_ROWS = 50_000
Sides = Callable[[pl.DataFrame], Sequence[np.ndarray]]
"""Which rows of a partition are on each side of the split."""


def choose_test_set(
    problem: Problem, data: Dataset, options: TrainOptions
) -> tuple[Dataset, Fold | None, list[Finding]]:
    """All the labelled rows, and which of them are the test set: none, if there are too few to spare."""
    if options.test is not None:
        return with_test_file(problem, data, options)
    test, given = found_test_set(data, options.seed), outer_folds(options.split, data, options.seed)
    return data, given[-1] if test and given else test, []


def found_test_set(data: Dataset, seed: int) -> Fold | None:
    """None where a fifth would have too few rows, entities or rows of the rarer class to say much."""
    few_of_a_class = data.classes == 2 and np.bincount(data.y).min() < 50
    few_entities = data.entity and len(np.unique(data.units)) < SMALL_TABLE
    if len(data) < SMALL_TABLE or (len(data) < 5000 and (few_of_a_class or few_entities)):
        return None
    return holdout_fold(data, seed)


def holdout_fold(data: Dataset, seed: int) -> Fold:
    return HoldOut(share=min(0.2, _MOST_TEST_ROWS / len(data))).folds_of(data, seed)[0]


def with_test_file(
    problem: Problem, data: Dataset, options: TrainOptions
) -> tuple[Dataset, Fold, list[Finding]]:
    """The training rows followed by the test file's. Training rows that it repeats are not in the fold."""
    schema = problem.assembled.fitting.schema
    names = [c.name for c in data.schema if c.name in schema and c.role != "identifier"]
    names += [name for name in dict.fromkeys(options.sensitive) if name not in names]
    reading = replace(ReadOptions(**options.read), types={}, query=None)
    if not isinstance(options.test, str | PathLike) or Path(options.test).suffix.lower() in _ONE_TABLE:
        reading = replace(reading, sheet=None, table=None)
    new = take_in(problem.assembled.assembly, options.test, reading, outputs=names)
    known = schema.without(set(schema.names) - set(names))
    rows, _, aside = usable_rows(only(new.frame, names).filter(~new.bad_rows), known, new.name)
    findings = [found.saying(f"In {new.name}: ", found) for found in new.findings] + aside
    is_known = LocalTable(rows).values(data.target.as_number()).is_not_null()
    if not is_known.any():
        raise TabwrightError(
            f"No row of {new.name} has a value of {data.target.name!r} that training has. Check the file."
        )
    if unknown := rows.height - int(is_known.sum()):
        findings.append(unknown_classes(unknown, new.name))
    own = only(data.frame, [name for name in data.schema.names if name in schema])
    both = pl.concat([own, rows.filter(is_known)], how="diagonal_relaxed")
    joint = as_dataset(
        both, schema.without(set(schema.names) - set(both.columns)), data.target, problem.assembled, []
    )
    if data.aside is not None:
        theirs = only(rows.filter(is_known), data.aside.columns)
        joint = replace(joint, aside=pl.concat([data.aside, theirs], how="vertical_relaxed"))
    is_repeated = np.isin(joint.units[: len(data)], joint.units[len(data) :])
    if is_repeated.mean() > 0.9:
        raise TabwrightError(
            f"{new.name} repeats the training rows or their groups, so its score would be false. Give "
            "other rows, or leave --test out."
        )
    if is_repeated.any():
        repeated = Tally(int(is_repeated.sum()), "training row")
        effect = ", which the scored model did not learn from."
        findings.append(Finding.of("copies", f"{new.name} repeats ", repeated, effect))
    assert data.origins is not None
    origins = np.pad(data.origins, (0, len(joint) - len(data)), constant_values=-1)
    fold = Fold(np.flatnonzero(~is_repeated), np.arange(len(data), len(joint)))
    return replace(joint, removed=data.removed, origins=origins, unlabelled=data.unlabelled), fold, findings


def unknown_classes(rows: int, name: str) -> Finding:
    message = (
        f" of {name} had a class that training never saw. The model cannot get those right, and the score "
        "leaves them out."
    )
    return Finding.of("unknown_class", Tally(rows, "row"), message, serious=True)


@dataclass(frozen=True)
class TrainTest:
    """The two sides of a split, on the engine that holds the table."""

    assembled: Assembled
    sample: Dataset
    """The training rows in memory: all of them, or a sample of a large table's."""
    training: Table
    test: Table
    findings: list[Finding]


def split_table(table: Any, options: PrepareOptions) -> TrainTest:
    """Of a large table, a sample settles the columns' types, and a sample of the training rows the plan."""
    source = open_partitioned(table, read_options(options.read), options.engine, options.master)
    in_memory = source.typing_sample(options.seed, options.target) if source else table
    problem = read_problem(in_memory, options)
    if source is None:
        return _split_by_position(
            problem, problem.assembled, lambda rows: LocalTable(problem.data.frame[rows]), options
        )
    rows, format, findings = read_all(source, problem.assembled, options)
    assembled, rows = problem.assembled.repeated_on(rows, format)
    # Where the sample has the same rows in the same order, the split is the one made in memory.
    keeps_order = assembled.assembly.keeps_rows or len(rows.partitions.labels) == 1
    if source.rows <= source.typing_rows and keeps_order:
        return _split_by_position(problem, assembled, _taker(rows, assembled, problem.data), options)
    split = _split_by_hash(problem, assembled, rows, source.typing_rows, options)
    message = (
        f"The columns' types and the choice of steps come from about {source.typing_rows:,} of the "
        f"{rows.height:,} rows, at random, and so do the counts in notes on them. "
        "The steps learned from all the training rows."
    )
    findings = [Finding("sampled", message), *findings, *assembled.assembly.findings, *split.findings]
    return replace(split, findings=findings)


def _split_by_position(
    problem: Problem, assembled: Assembled, take: Callable[[Positions], Table], options: PrepareOptions
) -> TrainTest:
    training, test = np.arange(len(problem.data)), np.arange(0)
    if options.test_share:
        training, test = HoldOut(share=options.test_share).folds_of(problem.data, options.seed)[0]
    return TrainTest(assembled, problem.data.take(training), take(training), take(test), problem.findings)


def _taker(table: PartitionedTable, assembled: Assembled, data: Dataset) -> Callable[[Positions], Table]:
    """What takes the rows of `table` by their positions in `data`."""
    (table,), units = _usable(table, assembled, lambda frame: [np.ones(frame.height, bool)], 1), data.units
    if DUPLICATES.name in data.schema:
        table = table.then(
            Block([ROW], [DUPLICATES], (), lambda frame: pl.DataFrame([units[frame[ROW].to_numpy()]]))
        )

    def take(positions: Positions) -> Table:
        def chosen(frame: pl.DataFrame, start: int) -> pl.DataFrame:
            return frame.filter(np.isin(np.arange(start, start + frame.height), positions))

        return PartitionedTable(table.map_partitions(chosen))

    return take


def _split_by_hash(
    sample: Problem, assembled: Assembled, table: PartitionedTable, most: int, options: PrepareOptions
) -> TrainTest:
    """Each partition is split alone, so the share is approximate and classes are not stratified."""
    fitting: Fitting[Any] = assembled.fitting
    target = replace(fitting, table=table).target() if options.target is not None else None
    training, test = _usable(table, assembled, _sides(table, sample, options.test_share, options.seed), 2)
    if not training.height:
        raise TabwrightError(
            f"There are too few different times or groups in {assembled.reading.name} to hold any out."
        )
    data = as_dataset(training.sample(most), fitting.schema, target, assembled, [])
    if DUPLICATES.name in data.schema:
        compared = _compared(sample)
        training = training.then(
            Block(compared, [DUPLICATES], (), lambda frame: pl.DataFrame([row_hashes(frame, compared) >> 11]))
        )
    return TrainTest(assembled, data, training, test, training.partitions.findings)


def _usable(
    table: PartitionedTable, assembled: Assembled, sides: Sides, count: int
) -> list[PartitionedTable]:
    schema, name = assembled.fitting.schema, assembled.reading.name

    def choose(frame: pl.DataFrame, start: int) -> tuple[list[pl.Series], list[Finding]]:
        usable, _, findings = usable_rows(with_positions(frame, start), schema, name)
        masks = np.zeros((count, frame.height), dtype=bool)
        masks[:, usable[ROW].to_numpy() - start] = sides(usable)
        return list(map(pl.Series, masks)), findings

    partitions = table.materialized() if table.pending else table.partitions
    return list(map(PartitionedTable, partitions.divided(choose, count, schema.names)))


def _compared(sample: Problem) -> list[str]:
    return [column.name for column in sample.data.schema if column.role in ("feature", "time")]


def _sides(table: PartitionedTable, sample: Problem, share: float, seed: int) -> Sides:
    """The training rows and the test rows: by time, by group, and keeping duplicates together."""
    schema, gap = sample.assembled.fitting.schema, sample.assembled.gap
    time, group, target = (schema.with_role(role) for role in ("time", "group", "target"))
    keys = _unit_keys(sample, group)

    def drawn(frame: pl.DataFrame) -> np.ndarray:
        hashes = row_hashes(frame, keys, seed)
        if group:  # A missing group binds no rows.
            hashes = np.where(series(frame, group.name).is_null(), row_hashes(frame, [ROW], seed), hashes)
        return hashes / 2.0**64 < share

    if time is None or not share:
        return lambda frame: (~(is_test := drawn(frame)), is_test)
    moment = col(time).as_number()
    labelled = where(col(target).is_missing(), None, moment) if target else moment
    (first,) = table.values_at(
        labelled, lambda rows: np.minimum((rows * (1 - share)).round(), rows - 1)[:, None]
    )

    def by_time(frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        times = numbers_in(frame, time)
        earlier, later = (times + gap <= first) & (times < first), times >= first
        return (earlier & ~(is_test := drawn(frame)), later & is_test) if group else (earlier, later)

    return by_time


def _unit_keys(sample: Problem, group: Column | None) -> Sequence[str]:
    """Equal rows go to one side, unless there are so few values that rows are often equal by chance."""
    if group:
        return [group.name]
    if not (compared := _compared(sample)):
        return [ROW]
    patterns = np.unique(row_hashes(sample.data.frame, compared))
    return compared if len(patterns) >= 0.99 * len(np.unique(sample.data.units)) else [ROW]
