"""From a raw table and the data options to labelled rows. Nothing here learns from the values."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.findings import Finding, Quote, Tally
from tabwright.core.frames import level_numbers, only
from tabwright.core.operations import Compute
from tabwright.core.schema import Column, Schema, series
from tabwright.core.target import Target
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.dataset import Dataset, Unlabelled, numbers_in
from tabwright.evaluation.duplicates import duplicate_units, joined
from tabwright.io.values.context import KEPT_AS_TEXT
from tabwright.options import DataOptions, ModelOptions
from tabwright.preparation.assembly import Assembled, assemble
from tabwright.preparation.objectives import aimed_target

if TYPE_CHECKING:
    from tabwright.preparation.whole_table import Origin

LEAST_ROWS = 10
_LEAST_UNLABELLED, _LEAST_UNLABELLED_SHARE, _MOST_UNLABELLED = 50, 0.25, 20_000
_NOTABLE_DUPLICATES = 0.01
DUPLICATES = Column("\x1fcopies", "number", "group")
"""Keeps the duplicates of a row in one fold while a step is cross-fitted."""
_ROW = "\x1frow"


@dataclass(frozen=True)
class Problem:
    assembled: Assembled
    data: Dataset
    classes: pl.Series
    """In the type and spelling that the source has."""
    labels: list[str]
    """The classes as tidy text."""
    rows: dict[str, int]
    findings: list[Finding]
    row_numbers: pl.Series
    """Which data row of the file each row of `data` is, from 1. Missing if the recipe made other rows."""
    whole: "Origin | None" = None
    """Where the rest of the table lies, if that is on Spark."""


def read_problem(source: Any, options: DataOptions) -> Problem:
    """With no target, the rows can still be split, screened and planned for."""
    assembled = assemble(source, options)
    reading, fitting, name = assembled.reading, assembled.fitting, assembled.reading.name
    numbers = (~reading.bad_rows).arg_true().cast(pl.Int64).alias(_ROW) + 1
    if not assembled.assembly.keeps_rows or len(numbers) != fitting.table.height:
        numbers = numbers.clear(fitting.table.height)
    frame, unlabelled, aside = usable_rows(fitting.table.frame.with_columns(numbers), fitting.schema, name)
    rows = {"read": reading.frame.height, "bad": int(reading.bad_rows.sum())}
    rows |= {finding.kind: finding.count or 0 for finding in aside} | {"used": frame.height}
    findings = [f for f in reading.findings if f.kind != "identifier"]
    findings += [*assembled.assembly.findings, *aside]

    if options.target is None:
        if frame.height < 2:
            raise TabwrightError(
                f"{name} has {counted(frame.height, 'row')}, too few to learn from. Add rows."
            )
        data = as_dataset(frame, fitting.schema, None, assembled, findings)
        return Problem(assembled, data, pl.Series(), [], rows, findings, frame[_ROW])

    if frame.height < LEAST_ROWS:
        raise TabwrightError(
            f"{name} has {counted(frame.height, 'row')} with a value in {options.target!r}, and at least "
            f"{LEAST_ROWS} are needed to learn and to score. Add rows, or choose another target."
        )
    try:
        target = replace(fitting, table=LocalTable(frame)).target()
    except UsageError:
        raise
    except TabwrightError as error:
        raise _kept_as_text(assembled, options.target) or TabwrightError(f"{name}: {error}") from None
    values = series(frame, target.name).unique().sort()
    if len(target.classes) > max(frame.height / 2, 2) and (cause := _kept_as_text(assembled, target.name)):
        raise cause
    _check_target(target, values, frame.height, name)
    data = as_dataset(frame, fitting.schema, target, assembled, findings)
    findings += _about_classes(data, options)
    data = replace(
        data, origins=np.arange(len(data)), unlabelled=_for_self_training(unlabelled, data, options.seed)
    )
    places = LocalTable(values.to_frame(target.name)).values(target.as_number())
    classes = values.gather(places.arg_sort()) if target.classes else values.clear()
    labels = classes.cast(pl.String).to_list()
    if isinstance(options, ModelOptions):
        data = replace(data, target=aimed_target(data, labels, options, assembled.assembly))
    return Problem(
        assembled, data, _as_given(classes, assembled, target.name), labels, rows, findings, frame[_ROW]
    )


def usable_rows(
    frame: pl.DataFrame, schema: Schema, name: str
) -> tuple[pl.DataFrame, pl.DataFrame, list[Finding]]:
    """The rows that can be learned from or scored, those that lack only a label, and what was set aside."""
    findings = []

    def keep(mask: pl.Series, kind: str, lack: str) -> pl.DataFrame:
        if lost := frame.height - int(mask.sum()):
            findings.append(Finding.of(kind, "Set aside ", Tally(lost, "row"), f" with {lack}."))
        return frame.filter(mask) if lost else frame

    if (time := schema.with_role("time")) and time.name in frame:
        if time.kind not in ("date", "time", "number"):
            raise TabwrightError(
                f"{time.name!r} in {name} holds neither dates nor numbers, so its order in time is unknown. "
                f"Read it as one with --type {time.name + '=date'!r}, or choose another --time."
            )
        frame = keep(series(frame, time.name).is_not_null(), "undated", f"no {time.name!r}")
    unlabelled = frame.clear()
    if target := schema.with_role("target"):  # Before the weights: a row with no label needs none.
        labelled = series(frame, target.name).is_not_null()
        unlabelled = frame.filter(~labelled)
        frame = keep(labelled, "unlabelled", f"no {target.name!r}")
    if (weight := schema.with_role("weight")) and weight.name in frame:
        values = series(frame, weight.name)
        if weight.kind != "number" or values.has_nulls() or (values < 0).any():
            raise TabwrightError(
                f"The weight {weight.name!r} in {name} must be a number of 0 or more in every row. "
                "Correct it, or leave --weight out."
            )
        frame = keep(values > 0, "weightless", "a weight of 0")
    return frame, unlabelled, findings


def _as_given(classes: pl.Series, assembled: Assembled, target: str) -> pl.Series:
    """Each class as the source most often held it, so that a prediction equals the user's own label."""
    given, read = assembled.reading.given_target, assembled.reading.frame
    operations = (stage.operation for stage in assembled.assembly.stages)
    is_remade = any(isinstance(each, Compute) and target in each.outputs for each in operations)
    if given is None or is_remade or classes.is_empty() or series(read, target).dtype != classes.dtype:
        return classes
    pairs = pl.DataFrame({"read": series(read, target), "given": given})
    counts = pairs.group_by("read", "given", maintain_order=True).len()
    usual = counts.sort("len", descending=True, maintain_order=True).unique("read", keep="first")
    found = classes.to_frame("read").join(usual, on="read", how="left", maintain_order="left")["given"]
    return classes if found.has_nulls() else found.alias(classes.name)


def _kept_as_text(assembled: Assembled, target: str) -> TabwrightError | None:
    """Why a target that looks like numbers is text, which explains its many classes."""
    for finding in assembled.reading.findings:
        if finding.kind in KEPT_AS_TEXT and target in finding.columns:
            name = assembled.reading.name
            return TabwrightError(f"{name}: the target cannot be read as numbers. {finding.message}")
    return None


def _check_target(target: Target, values: pl.Series, rows: int, name: str) -> None:
    if len(values) == 1:
        raise TabwrightError(
            f"Every row of {name} has {values[0]!r} in {target.name!r}: one class only, so there is "
            "nothing to tell apart. Add rows with other values, or choose another target."
        )
    if len(target.classes) > max(rows / 2, 2):
        raise TabwrightError(
            f"{target.name!r} in {name} has {len(values):,} different values in {rows:,} rows, too few "
            "rows for each to be learned as a class. Choose another target, merge classes, or use "
            "--task regression."
        )


def as_dataset(
    frame: pl.DataFrame, schema: Schema, target: Target | None, assembled: Assembled, findings: list[Finding]
) -> Dataset:
    frame = only(frame, schema.names)
    time, group, weight = (schema.with_role(role) for role in ("time", "group", "weight"))
    y = LocalTable(frame).values(target.as_number()).to_numpy() if target else np.zeros(frame.height)
    target = target or Target(Column("", "number"))
    y = y.astype(np.intp) if target.classes else y
    gone = assembled.named_in(assembled.left_out)
    compared = [c.name for c in schema if c.role in ("feature", "time") and c.name not in gone]
    units = duplicate_units(frame, compared, y)
    duplicates = int((units != np.arange(len(y))).sum())
    if duplicates >= _NOTABLE_DUPLICATES * len(y) > 0:
        count = Tally(duplicates, "row is a duplicate", "rows are duplicates")
        findings.append(
            Finding.of("copies", count, " of others. Duplicates stay on one side of every split.")
        )
    if group:
        units = joined(units, level_numbers(series(frame, group.name)))
    elif duplicates:
        frame, schema = frame.with_columns(pl.Series(DUPLICATES.name, units)), schema.updated([DUPLICATES])
    weights = numbers_in(frame, weight) if weight else np.ones(len(y))
    times = numbers_in(frame, time) if time else None
    data = Dataset(
        frame,
        schema,
        target,
        y,
        weights / weights.mean(),
        units,
        times,
        assembled.gap,
        bool(group),
        assembled.fitting.tables,
    )
    return data.without(name for name in gone if name in schema and schema[name].role == "feature")


def _about_classes(data: Dataset, options: DataOptions) -> list[Finding]:
    target, findings = data.target, []
    if target.task == "multiclass" and target.column.kind == "number" and options.task is None:
        message = (
            f"{target.name!r} holds {data.classes} whole numbers, taken as classes. If they are quantities, "
            "pass --task regression."
        )
        findings.append(Finding("task", message, (target.name,), options=("task",)))
    counts = np.bincount(data.y).tolist() if data.classes else []
    if rare := [(label, n) for label, n in zip(target.labels, counts, strict=True) if n < 5]:
        listed = [
            part for label, n in rare[:8] for part in (", ", Quote.of(label), f" ({counted(n, 'row')})")
        ]
        parts = ("Too rare to learn or to score well, though each gets a probability: ", *listed[1:], ".")
        findings.append(Finding.of("rare_class", *parts, columns=(target.name,), serious=True))
    return findings


def _for_self_training(rows: pl.DataFrame, data: Dataset, seed: int) -> Unlabelled | None:
    """None for a few rows, and for a numeric target, whose pseudo-labels would teach the model nothing."""
    if not data.classes or rows.height < max(_LEAST_UNLABELLED, _LEAST_UNLABELLED_SHARE * len(data)):
        return None
    some = np.sort(np.random.default_rng(seed).permutation(rows.height)[:_MOST_UNLABELLED])
    group, time = data.schema.with_role("group") if data.grouped else None, data.schema.with_role("time")
    return Unlabelled(rows[some], tuple(filter(None, (group, time))))
