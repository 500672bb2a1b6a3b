"""One finding for the whole table, from the like findings of its parts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from tabwright.core.errors import counted, quoted
from tabwright.core.findings import Finding
from tabwright.io.values.context import Change

_QUOTED = r"'[^']*'|\"[^\"]*\"|"
_COUNT = re.compile(
    _QUOTED + r"\b(?P<count>\d[\d,]*) (?P<of>of \d[\d,]* )?(?P<noun>bad row|row|cell|key|line)s?\b"
)
_MORE = re.compile(
    r"\(?(?P<places>(?:(?:line|row) \d+(?: of [^,]+?)?, )+(?:line|row) \d+(?: of [^,]+?)?) and [\d,]+ more"
)
_ABOUT_EVERY_ROW = ("empty_column", "scale_jump")


def merged_findings(parts: Sequence[tuple[int, Sequence[Finding]]]) -> list[Finding]:
    """`parts` has each part's height. Counts of rows are added up, and examples come from the first part."""
    alike: dict[tuple[str, tuple[str, ...], int], list[tuple[int, Finding]]] = {}
    for height, findings in parts:
        seen: Counter[tuple[str, tuple[str, ...]]] = Counter()
        for finding in findings:
            # A kind of change has one finding for all columns, and the parts differ in which those are.
            subject = (finding.kind, () if finding.kind in get_args(Change) else finding.columns)
            seen[subject] += 1
            alike.setdefault((*subject, seen[subject]), []).append((height, finding))
    rows = sum(height for height, _ in parts)
    return [_merged(found, rows) for found in alike.values()]


def _merged(found: Sequence[tuple[int, Finding]], rows: int) -> Finding:
    found = sorted(found, key=lambda each: -len(each[1].columns))
    first, covered = found[0][1], sum(height for height, _ in found)
    columns = tuple(dict.fromkeys(name for _, finding in found for name in finding.columns))
    message, counts = first.message, [_count_in(finding.message) for _, finding in found]
    if (match := counts[0]) and all(counts):
        total = sum(int(each["count"].replace(",", "")) for each in counts if each)
        noun = match["noun"]
        phrase = f"{total:,} of {counted(rows, noun)}" if match["of"] else counted(total, noun)
        message = message[: match.start()] + phrase + message[match.end() :]
        if more := _MORE.search(message):
            left = total - more["places"].count(", ") - 1
            message = f"{message[: more.end('places')]} and {left:,} more{message[more.end() :]}"
    if first.kind in _ABOUT_EVERY_ROW and covered < rows:
        message = f"In a stretch of {covered:,} of the {rows:,} rows: {message}"
    if others := columns[len(first.columns) :]:
        message += f" Likewise in {quoted(others, most=20)}."
    return replace(
        first, message=message, columns=columns, serious=any(finding.serious for _, finding in found)
    )


def _count_in(message: str) -> re.Match[str] | None:
    return next((match for match in _COUNT.finditer(message) if match["count"]), None)
