"""Whether new rows are like the training rows.

A column has moved if some share of its rows (those missing, of one level, or up to one training percentile)
differs both by enough to matter and by more than chance allows, given every share that is looked at.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding, Quote
from tabwright.core.formatting import clock_time, short_number
from tabwright.core.frames import as_labels, as_numbers, sample_of
from tabwright.core.record import Record
from tabwright.core.schema import Kind, as_spelt
from tabwright.core.stats import Floats
from tabwright.engines.local.table import on_entry

if TYPE_CHECKING:
    from tabwright.profiling.columns import ColumnProfile

LEAST_ROWS, MOST_COMPARED = 30, 5000
_FALSE_ALARMS = 0.001
"""The chance that a batch drawn like the training rows has any column named."""
_LEAST_CHANGE = 0.05
_LEAST_EFFECT = 0.2
"""Cohen's h. It is about what moving a bell curve by a quarter of its deviation does."""
_MOST_FINDINGS = 8
_UNSEEN = "of a level that training never saw"


class ColumnReference(Record):
    """What one column was like in training."""

    name: str
    kind: Kind
    rows: int
    missing: int
    filled: int
    """The values that were described, which may be a sample."""
    levels: tuple[tuple[str, int], ...]
    percentiles: tuple[float, ...] = ()
    at_or_below: tuple[float, ...] = ()
    deviation: float = 0.0
    mean: float | None = None
    words: tuple[str, ...] = ()
    distinct: int = 0
    """0 if it is not known."""

    @classmethod
    def of(cls, column: "ColumnProfile", rows: int) -> "ColumnReference":
        numbers = column.numbers
        spread = (
            (numbers.percentiles, numbers.at_or_below, numbers.deviation, numbers.mean) if numbers else ()
        )
        counts = rows, column.missing, column.filled
        return replace(
            cls(column.name, column.kind, *counts, column.levels, *spread),
            words=column.words,
            distinct=column.distinct,
        )


@dataclass(frozen=True)
class Shift:
    name: str
    change: float
    """The largest change in any share of the rows."""
    evidence: str
    moved: Finding | None
    strange: float
    """If it has moved, the share of its values that training hardly or never had."""


@dataclass
class _Shares:
    """The shares of one column: of missing values among all rows, then the others among filled rows."""

    column: ColumnReference
    labels: list[str | Quote]
    then: Floats
    rows_then: Floats
    hits: Floats
    looked_at: Floats

    @classmethod
    def of(cls, column: ColumnReference, values: pl.Series) -> "_Shares":
        shares: list[tuple[str | Quote, float]] = [("missing", column.missing / column.rows)]
        # New dates are later as a matter of course, so only their missing values are compared.
        if column.kind != "date":
            unit = " characters long" if column.kind == "text" else ""
            written = clock_time if column.kind == "time" else short_number
            named = [f"at most {written(cut)}{unit}" for cut in column.percentiles]
            shares += zip(named, column.at_or_below, strict=True)
        shares += [(_named(level, column), count / column.filled) for level, count in column.levels]
        if column.levels and sum(count for _, count in column.levels) == column.filled:
            shares.append((_UNSEEN, 0.0))
        rows_then = np.array([column.rows, *[column.filled] * (len(shares) - 1)], dtype=np.float64)
        present = on_entry(values.alias("")).drop_nulls()
        hits = [len(values) - len(present)]
        if column.levels:
            counts = dict(as_labels(present).value_counts().iter_rows())
            found = [counts.get(level, 0) for level, _ in column.levels]
            hits += [*found, len(present) - sum(found)][: len(shares) - 1]
        elif len(shares) > 1:
            ordered = np.sort(as_numbers(present, column.kind))
            cuts = np.array(column.percentiles)
            # The same value may come back a little changed, as from a file of 32-bit numbers.
            slack = np.minimum(np.abs(cuts) * 1e-6, column.deviation * 1e-3 or np.inf)
            hits += np.searchsorted(ordered, cuts + slack, side="right").tolist()
        labels, then = zip(*shares, strict=True)
        looked_at = np.array([len(values), *[len(present)] * (len(hits) - 1)], dtype=np.float64)
        return cls(column, list(labels), np.array(then), rows_then, np.array(hits, np.float64), looked_at)

    def shift(self, least_surprise: float) -> Shift:
        then, now = self.then, self.hits / np.maximum(self.looked_at, 1)
        both = (then * self.rows_then + now * self.looked_at) / (self.rows_then + self.looked_at)
        surprise = self.rows_then * _divergence(then, both) + self.looked_at * _divergence(now, both)
        change, effect = np.abs(now - then), 2 * np.abs(np.arcsin(now**0.5) - np.arcsin(then**0.5))
        change *= self.looked_at > 0
        counts = (change >= _LEAST_CHANGE) & (effect >= _LEAST_EFFECT) & (surprise > least_surprise)
        counts &= self.looked_at >= LEAST_ROWS
        most, name = int((change * counts if counts.any() else change).argmax()), self.column.name
        fact = f"{now[most]:.0%} of the new {'values' if most else 'rows'} are "
        parts = fact, self.labels[most], f", against {then[most]:.0%} in training"
        finding = Finding.of("drift", f"{name!r} has moved: ", *parts, ".", columns=(name,), serious=True)
        strange = 0.0
        if len(now) > 1 and self.column.percentiles:
            # Where many rows share the lowest value, more of them there is a shift like any other.
            strange = max(now[1] * (then[1] < _LEAST_CHANGE), 1 - now[-1])
        elif self.labels[-1] == _UNSEEN:
            strange = now[-1]
        found = finding if counts.any() else None
        return Shift(name, float(change[most]), "".join(map(str, parts)), found, float(strange) * bool(found))


def _named(level: str, column: ColumnReference) -> str | Quote:
    if column.kind == "boolean" and not column.words:  # How it is written is not known, as after a join.
        return as_spelt(level, ("false (no)", "true (yes)"))
    return Quote.of(as_spelt(level, column.words))


def shifts(reference: Iterable[ColumnReference], frame: pl.DataFrame) -> list[Shift]:
    """For each column that was described in training, and that the new rows have."""
    sample, known = (
        sample_of(frame, 200_000, 500, MOST_COMPARED),
        {column.name: column for column in reference},
    )
    compared = [_Shares.of(known[v.name], v) for v in sample.iter_columns() if v.name in known]
    shares = sum(len(each.labels) for each in compared)
    # By Chernoff's bound, a surprise above s has a chance of about 2 exp(-s) at most.
    least_surprise = float(np.log(2 * max(shares, 1) / _FALSE_ALARMS))
    return [each.shift(least_surprise) for each in compared]


def drift_findings(reference: Iterable[ColumnReference], frame: pl.DataFrame) -> list[Finding]:
    """The columns of new rows that have moved, most first."""
    if frame.height < LEAST_ROWS:
        return []
    found = [each.moved for each in sorted(shifts(reference, frame), key=lambda s: -s.change) if each.moved]
    if rest := tuple(finding.columns[0] for finding in found[_MOST_FINDINGS:]):
        return [*found[:_MOST_FINDINGS], Finding("drift", f"Also moved: {quoted(rest)}.", rest, True)]
    return found


def _divergence(share: Floats, expected: Floats) -> Floats:
    p, q = np.clip([share, expected], 1e-12, 1 - 1e-12)
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
