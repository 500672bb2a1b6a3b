"""The rows of a table to forecast: from a long table, a wide one or a large one, after any recipe."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Finding
from tabwright.engines.choose import open_partitioned
from tabwright.engines.partitioned.source import PartitionedSource
from tabwright.forecasting.lags import target_lags
from tabwright.forecasting.wide import lengthened
from tabwright.io.options import read_options
from tabwright.io.table_format import TableFormat
from tabwright.options import TrainOptions
from tabwright.preparation.assembly import Assembled, assemble
from tabwright.preparation.partitioned import read_all
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.order import split_assembly


@dataclass(frozen=True)
class DatedRows:
    source: str
    frame: pl.DataFrame
    format: TableFormat
    assembly: FittedRecipe
    """The recipe's steps that learn nothing."""
    recipe_text: str
    rows: dict[str, int]
    findings: list[Finding]
    left_out: list[Finding]
    is_wide: bool = False
    """Whether the table had a column for each period."""


def read_rows(table: Any, options: TrainOptions) -> DatedRows:
    time, reading = options.time, read_options(options.read)
    assert time
    # The time may be several columns, or text, which the forecast itself makes sense of.
    plain = options.replace(
        time=None if "," in time else time, task="regression", keep=(*options.keep, *options.known)
    )
    try:
        large = None if options.recipe else open_partitioned(table, reading)
        return _in_partitions(large, plain) if large else _after_recipe(assemble(table, plain))
    except UsageError:
        raise
    except TabwrightError:
        if str(table) == "-" or not (long := lengthened(table, reading, time, options.target)):
            raise
    rows = _after_recipe(assemble(long[0], plain.replace(read={})))
    findings = [each for each in long[1].findings if each.serious or each.changed]
    return replace(rows, source=long[1].name, findings=findings, is_wide=True)


def _in_partitions(source: PartitionedSource, options: TrainOptions) -> DatedRows:
    """Only the typed values are held, with text as codes, which takes a tenth of the memory."""
    sample = assemble(source.typing_sample(options.seed), options)
    table, format, findings = read_all(source, sample, options)
    frame = table.partitions.collect(lambda part, _: part.cast({pl.String: pl.Categorical}))
    bad = sum(each.count or 0 for each in findings if each.kind == "bad_rows")
    rows = {"read": frame.height + bad, "bad": bad}
    return replace(_after_recipe(sample), frame=frame, format=format, rows=rows, findings=findings)


def _after_recipe(assembled: Assembled) -> DatedRows:
    if assembled.gap:
        raise UsageError(
            "--horizon looks ahead by itself, so its recipe can have no FutureTarget. Leave one out."
        )
    leading, rest = split_assembly(assembled.recipe.steps if assembled.recipe else ())
    assembly, frame, more = assembled.assembly, assembled.fitting.table.frame, leading[assembled.steps_done :]
    if more:
        end = assembled.start.through(leading)
        assembly, frame = end.fitted(), end.table.frame
    reading = assembled.reading
    findings = [*(each for each in reading.findings if each.kind != "identifier"), *assembly.findings]
    if rest:
        message = f"A forecast makes its own features, so it does not use the recipe from {rest[0].title} on."
        findings.append(Finding("unused_steps", message, serious=True))
    lags = [
        Finding("lag", f"{name!r} is made from the target, whose past the forecast reads itself.", (name,))
        for name in target_lags(assembly)
    ]
    return DatedRows(
        source=reading.name,
        frame=frame,
        format=assembled.format,
        assembly=assembly,
        recipe_text=assembled.recipe_with(more, [""] * len(more)).to_toml(),
        rows={"read": reading.frame.height, "bad": int(reading.bad_rows.sum())},
        findings=findings,
        left_out=[*assembled.left_out, *lags],
    )
