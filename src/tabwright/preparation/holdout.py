"""How the test set is chosen: for `train` and for `prepare`, from the table or from a test file."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.splits import Fold, HoldOut
from tabwright.io.options import ReadOptions
from tabwright.options import TrainOptions
from tabwright.preparation.problem import Problem, as_dataset, usable_rows
from tabwright.recipe.new_rows import take_in

SMALL_TABLE = 500
_ONE_TABLE = (".csv", ".tsv", ".txt", ".parquet", ".jsonl")
_MOST_TEST_ROWS = 50_000


def choose_test_set(
    problem: Problem, data: Dataset, options: TrainOptions
) -> tuple[Dataset, Fold | None, list[Finding]]:
    """All the labelled rows, and which of them are the test set: none, if there are too few to spare."""
    if options.test is not None:
        return with_test_file(problem, data, options)
    return data, None if _is_small(data) else holdout_fold(data, options.seed), []


def _is_small(data: Dataset) -> bool:
    """Whether a test set of a fifth would have too few rows, or too few of the rarer class, to say much."""
    few_of_a_class = data.classes == 2 and np.bincount(data.y).min() < 50 and len(data) < 5000
    return bool(len(data) < SMALL_TABLE or few_of_a_class)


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
    new = take_in(problem.assembled.assembly, options.test, reading, outputs=names).whole()
    findings = [found.saying(f"In {new.name}: ", found) for found in new.findings]
    known = schema.without(set(schema.names) - set(names))
    rows = usable_rows(only(new.frame, names).filter(~new.bad_rows), known, new.name, {}, findings)[0]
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
        repeated, effect = (
            Tally(int(is_repeated.sum()), "training row"),
            "the scored model did not learn from",
        )
        findings.append(Finding.of("copies", f"{new.name} repeats ", repeated, f", which {effect}."))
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
