"""One finding for the whole table, from the like findings of its partitions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from tabwright.core.findings import Finding, Places, Tally, folded
from tabwright.io.values.context import Change

_ABOUT_EVERY_ROW = ("empty_column", "scale_jump")


def merged_findings(partitions: Sequence[tuple[int, Sequence[Finding]]]) -> list[Finding]:
    """`partitions` has the height of each. Counts are added up, and examples come from the first."""
    alike: dict[tuple[str, tuple[str, ...], int], list[tuple[int, Finding]]] = {}
    for height, findings in partitions:
        seen: Counter[tuple[str, tuple[str, ...]]] = Counter()
        for finding in findings:
            # A kind of change has one finding for all columns, and partitions differ in which those are.
            subject = (finding.kind, () if finding.kind in get_args(Change) else finding.columns)
            seen[subject] += 1
            alike.setdefault((*subject, seen[subject]), []).append((height, finding))
    rows = sum(height for height, _ in partitions)
    return folded((_with_totals(found, rows) for found in alike.values()), least=1)


def _with_totals(found: Sequence[tuple[int, Finding]], rows: int) -> list[Finding]:
    """The findings, led by the one with most columns, which gets the counts of them all."""
    first, *others = sorted((finding for _, finding in found), key=lambda each: -len(each.columns))
    counts = [(part.count for part in each.parts if isinstance(part, Tally | Places)) for each in others]
    parts = []
    for part in first.parts or [first.message]:
        if isinstance(part, Tally | Places):
            part = replace(part, count=part.count + sum(next(each, 0) for each in counts))
        parts.append(replace(part, among=rows) if isinstance(part, Tally) and part.among else part)
    if first.kind in _ABOUT_EVERY_ROW and (covered := sum(height for height, _ in found)) < rows:
        parts.insert(0, f"In a stretch of {covered:,} of the {rows:,} rows: ")
    return [first.saying(*parts), *others]
