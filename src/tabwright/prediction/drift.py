"""Whether new rows are like the training rows.

A column has moved if some share of its rows (those missing, of one level, or up to one training percentile)
differs both by enough to matter and by more than chance allows, given every share that is looked at.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding
from tabwright.core.stats import Floats
from tabwright.engines.local.table import on_entry
from tabwright.profiling.columns import ColumnProfile, as_numbers
from tabwright.profiling.groups import groups_of
from tabwright.profiling.table import Profile, sample_of

LEAST_ROWS = 30
_FALSE_ALARMS = 0.001
"""The chance that a batch drawn like the training rows has any column named."""
_LEAST_CHANGE = 0.05
_LEAST_EFFECT = 0.2
"""Cohen's h. It is about what moving a bell curve by a quarter of its deviation does."""
_MOST_FINDINGS = 8


@dataclass
class _Tally:
    """The shares of one column: first that of gaps among all rows, then the others among filled rows."""

    column: ColumnProfile
    labels: list[str]
    then: Floats
    rows_then: Floats
    hits: Floats
    rows: Floats
    """With `hits`, scaled up from each batch's sample to the batch."""
    looked_at: Floats

    @classmethod
    def of(cls, column: ColumnProfile, rows: int) -> "_Tally":
        shares = [("missing", column.missing / rows)]
        # New dates are later as a matter of course, so only their gaps are compared.
        if column.numbers and column.kind != "date":
            unit = " characters long" if column.kind == "text" else ""
            cuts = [f"at most {column.written(cut)}{unit}" for cut in column.numbers.percentiles]
            shares += zip(cuts, column.numbers.at_or_below, strict=True)
        shares += [(repr(level), count / column.filled) for level, count in column.levels]
        if column.levels and not column.unnamed:
            shares.append(("of a level that training never saw", 0.0))
        rows_then = np.array([rows, *[column.filled] * (len(shares) - 1)], dtype=np.float64)
        then = np.array([share for _, share in shares])
        return cls(column, [label for label, _ in shares], then, rows_then, *np.zeros((3, len(shares))))

    def add(self, values: pl.Series, weight: float) -> None:
        column, present = self.column, on_entry(values.alias("")).drop_nulls()
        hits = [len(values) - len(present)]
        if column.levels:
            codes, labels = groups_of(present, column, len(column.levels), 0)
            hits += np.bincount(codes, minlength=len(labels))[: len(self.labels) - 1].tolist()
        elif column.numbers and len(self.labels) > 1:
            ordered = np.sort(as_numbers(present, column.kind))
            cuts = np.array(column.numbers.percentiles)
            # The same value may come back a little changed, as from a file of 32-bit numbers.
            slack = np.minimum(np.abs(cuts) * 1e-6, column.numbers.deviation * 1e-3 or np.inf)
            hits += np.searchsorted(ordered, cuts + slack, side="right").tolist()
        rows = np.array([len(values), *[len(present)] * (len(hits) - 1)])
        self.hits += np.array(hits) * weight
        self.rows += rows * weight
        self.looked_at += rows

    def moved(self, least_surprise: float) -> tuple[float, Finding] | None:
        then, now = self.then, self.hits / np.maximum(self.rows, 1)
        both = (then * self.rows_then + now * self.looked_at) / (self.rows_then + self.looked_at)
        surprise = self.rows_then * _divergence(then, both) + self.looked_at * _divergence(now, both)
        change, effect = np.abs(now - then), 2 * np.abs(np.arcsin(now**0.5) - np.arcsin(then**0.5))
        counts = (change >= _LEAST_CHANGE) & (effect >= _LEAST_EFFECT) & (surprise > least_surprise)
        counts &= self.looked_at >= LEAST_ROWS
        if not counts.any():
            return None
        most, name = int((change * counts).argmax()), self.column.name
        message = (
            f"{name!r} has moved: {now[most]:.0%} of the new {'values' if most else 'rows'} are "
            f"{self.labels[most]}, against {then[most]:.0%} in training."
        )
        return float(change[most]), Finding("drift", message, (name,), serious=True)


class DriftWatch:
    """Show it the new rows, in one batch or in many, and then ask for its findings."""

    def __init__(self, profile: Profile | None, names: Collection[str]) -> None:
        self.profile, self.names = profile, set(names)
        self.tallies: dict[str, _Tally] = {}

    def see(self, frame: pl.DataFrame) -> "DriftWatch":
        if self.profile is None or not frame.height or (frame.height < LEAST_ROWS and not self.tallies):
            return self
        sample = sample_of(frame, 200_000, 500, 5000)
        for values in sample.iter_columns():
            if values.name in self.names and (column := self.profile.by_name.get(values.name)):
                if column.name not in self.tallies:
                    self.tallies[column.name] = _Tally.of(column, self.profile.rows)
                self.tallies[column.name].add(values, frame.height / sample.height)
        return self

    def findings(self) -> list[Finding]:
        """The columns that moved, most first."""
        shares = sum(len(tally.labels) for tally in self.tallies.values())
        # By Chernoff's bound, a surprise above s has a chance of about 2 exp(-s) at most.
        least_surprise = float(np.log(2 * max(shares, 1) / _FALSE_ALARMS))
        moved = filter(None, (tally.moved(least_surprise) for tally in self.tallies.values()))
        found = [finding for _, finding in sorted(moved, key=lambda each: -each[0])]
        if rest := tuple(finding.columns[0] for finding in found[_MOST_FINDINGS:]):
            return [*found[:_MOST_FINDINGS], Finding("drift", f"Also moved: {quoted(rest)}.", rest, True)]
        return found


def _divergence(share: Floats, expected: Floats) -> Floats:
    p, q = np.clip([share, expected], 1e-12, 1 - 1e-12)
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
