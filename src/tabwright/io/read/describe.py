"""What a first reading keeps about each typed column, and what the user should know of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding, Tally
from tabwright.core.letter_case import case_rule
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.values.context import TypedColumn
from tabwright.io.values.identifiers import identifier_reason, is_named_like_code
from tabwright.io.values.missing import DOUBTFUL, spread_sample, without
from tabwright.io.values.numbers import ends
from tabwright.io.values.sentinels import find_sentinels, impossible_zeros, suspect_codes

_SHARES = np.array([0.05, 0.5, 0.95])


def described(
    typed: TypedColumn,
    options: ReadOptions,
    target: str | None,
    distinct_rows: Callable[[], int],
    names: Sequence[str],
) -> TypedColumn:
    """Add what new rows will be compared with, and what the user should know."""
    column, values = replace(typed.format, had_gaps=typed.values.has_nulls()), typed.values
    name, given = column.name, options.types.get(column.name)
    findings = list(typed.findings)
    reason = "--type says so" if given == "identifier" else None
    if not given and name != target:
        reason = identifier_reason(name, values, column.kind, distinct_rows, names)
    if reason:
        column = replace(column, identifier=True)
        findings.append(Finding("identifier", f"{name!r} is an identifier: {reason}.", (name,)))
    elif column.kind == "category":
        counts = values.drop_nulls().alias("value").value_counts() if typed.counts is None else typed.counts
        counts = counts.sort("count", "value", descending=[True, False])
        categories = tuple(counts["value"].to_list())
        column = replace(column, categories=categories, case=case_rule(name, categories))
    elif column.kind == "date" and values.count():
        column = _with_range(column, values.dt.date().cast(pl.Int32))
    elif column.kind == "number" and values.count():
        if name == target:  # Beside the target, an indicator column would give it away.
            column = replace(column, below_flag=None, above_flag=None)
        if not (options.keep_sentinels or column.duration or is_named_like_code(name)):
            # The 999 of >999 is a limit, and no code.
            exact = values if typed.beyond is None else values.filter(typed.beyond == 0)
            sentinels, suspects = _codes(name, exact, options, is_declared=name == target or bool(given))
            marker = f"{name}_was_{sentinels[0]:.15g}" if sentinels and column.had_gaps else None
            column = replace(column, sentinels=sentinels, marker=marker) if sentinels else column
            typed = replace(typed, suspects=suspects) if suspects else typed
            values = without(values, values.cast(pl.Float64).is_in(sentinels)) if sentinels else values
        if name != target and (zeros := impossible_zeros(name, values)):
            findings.append(zeros)
        column = _with_range(column, values, magnitudes=_magnitudes(values))
    return replace(typed, format=column, findings=tuple(findings))


def _codes(
    name: str, numbers: pl.Series, options: ReadOptions, is_declared: bool
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The codes to read as missing, and those only to point out. What was declared is never blanked."""
    words = [word.removeprefix(f"{name}=") for word in options.not_missing]
    real = set(pl.Series(words).cast(pl.Float64, strict=False)) if words else set()
    if not numbers.count():
        return (), ()
    sure = find_sentinels(numbers)
    rest = numbers.filter(~numbers.cast(pl.Float64).is_in(sure)) if sure else numbers
    sure, doubtful = (tuple(c for c in codes if c not in real) for codes in (sure, suspect_codes(name, rest)))
    return ((), (*sure, *doubtful)) if is_declared else (sure, doubtful)


def _magnitudes(numbers: pl.Series) -> tuple[float, ...]:
    """The 5th, 50th and 95th percentiles of the sizes. `np.percentile` takes several times as long."""
    sizes = np.abs(spread_sample(numbers, 5000).cast(pl.Float64).to_numpy())
    sizes = np.sort(sizes[sizes > 0])
    places = _SHARES * (len(sizes) - 1)
    return tuple(np.interp(places, np.arange(len(sizes)), sizes).tolist()) if len(sizes) else ()


def _with_range(column: ColumnFormat, numbers: pl.Series, magnitudes: tuple[float, ...] = ()) -> ColumnFormat:
    low, high = ends(numbers)
    return replace(column, low=float(low), high=float(high), magnitudes=magnitudes)


def doubtful_codes(columns: Sequence[TypedColumn], target: str | None) -> list[Finding]:
    """One finding for the target, and one for all the other columns."""
    findings = []
    for kind in ("target_codes", "suspect_codes"):
        own = [t for t in columns if t.suspects and (t.format.name == target) == (kind == "target_codes")]
        if not own:
            continue
        by_codes: dict[str, list[str]] = {}
        for typed in own:
            codes = " or ".join(f"{code:.15g}" for code in typed.suspects)
            by_codes.setdefault(codes, []).append(typed.format.name)
        listed = "; ".join(f"{codes} in {quoted(names, most=20)}" for codes, names in by_codes.items())
        count = sum(int(typed.values.cast(pl.Float64).is_in(typed.suspects).sum()) for typed in own)
        options = [repr(f"{own[0].format.name}={code:.15g}") for code in own[0].suspects]
        findings.append(
            Finding.of(
                kind,
                *("Kept ", Tally(count, "cell"), " of the target" * (kind == "target_codes")),
                f" with a number that stands apart and may be a code for a missing value: {listed}. If so, "
                f"pass {' '.join('--missing ' + each for each in options)} (missing= in Python); if it is "
                f"real, --not-missing {options[0]} says so.",
                columns=tuple(typed.format.name for typed in own),
                serious=True,
                options=("missing", "not_missing"),
            )
        )
    return findings


def doubtful_words(format: TableFormat) -> list[Finding]:
    findings = []
    for word in DOUBTFUL:
        names = tuple(column.name for column in format.columns if word in column.categories)
        if names and word not in format.not_missing:
            message = (
                f"{word!r} is kept as a value in {quoted(names, most=4)}. "
                f"If it means a missing value, pass --missing={word} (missing= in Python)."
            )
            findings.append(Finding("possible_missing", message, names, options=("missing",)))
    return findings
