"""What a first reading keeps about each typed column, and what the user should know of it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding
from tabwright.tables.format import ColumnFormat, TableFormat
from tabwright.tables.identifiers import identifier_reason, is_named_like_code
from tabwright.tables.options import ReadOptions
from tabwright.tables.values.context import Typed
from tabwright.tables.values.missing import DOUBTFUL, spread_sample, without
from tabwright.tables.values.numbers import ends
from tabwright.tables.values.sentinels import find_sentinels, impossible_zeros


def described(
    typed: Typed, options: ReadOptions, target: str | None, distinct_rows: Callable[[], int]
) -> Typed:
    """Add what new rows will be compared with, and what the user should know."""
    column, values = replace(typed.format, had_gaps=typed.values.has_nulls()), typed.values
    name, given = column.name, options.types.get(column.name)
    findings = list(typed.findings)
    reason = "--type says so" if given == "identifier" else None
    if not given and name != target:
        reason = identifier_reason(name, values, column.kind, distinct_rows)
    if reason:
        column = replace(column, identifier=True)
        findings.append(Finding("identifier", f"{name!r} is an identifier: {reason}.", (name,)))
    elif column.kind == "category":
        tally = values.drop_nulls().alias("value").value_counts() if typed.tally is None else typed.tally
        tally = tally.sort("count", "value", descending=[True, False])
        column = replace(column, categories=tuple(tally["value"].to_list()))
    elif column.kind == "date" and values.count():
        column = _with_range(column, values.dt.date().cast(pl.Int32))
    elif column.kind == "number" and values.count():
        if (
            not options.keep_sentinels
            and not is_named_like_code(name)
            and (sentinels := find_sentinels(values))
        ):
            marker = f"{name}_was_{sentinels[0]:.15g}" if column.had_gaps else None
            column = replace(column, sentinels=sentinels, marker=marker)
            values = without(values, values.cast(pl.Float64).is_in(sentinels))
        if name != target and (zeros := impossible_zeros(name, values)):
            findings.append(zeros)
        sample = spread_sample(values, 5000).cast(pl.Float64).abs().to_numpy()
        sizes = tuple(np.percentile(sample[sample > 0], [5, 50, 95]).tolist()) if sample.any() else ()
        column = replace(_with_range(column, values), magnitudes=sizes)
    return replace(typed, format=column, findings=tuple(findings))


def _with_range(column: ColumnFormat, numbers: pl.Series) -> ColumnFormat:
    low, high = ends(numbers)
    return replace(column, low=float(low), high=float(high))


def doubtful_words(format: TableFormat) -> list[Finding]:
    findings = []
    for word in DOUBTFUL:
        names = tuple(column.name for column in format.columns if word in column.categories)
        if names and word not in format.not_missing:
            message = (
                f"{word!r} is kept as a value in {quoted(names, most=4)}. "
                f"If it means a missing value, pass --missing={word} (missing= in Python)."
            )
            findings.append(Finding("possible_missing", message, names))
    return findings
