"""Telling of the cells that reading changed: a note on each row, and one finding for each kind of change."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from tabwright.core.errors import counted, quoted
from tabwright.core.findings import Finding
from tabwright.io.cells import shown
from tabwright.io.read.notes import Notes
from tabwright.io.values.cell_text import as_text
from tabwright.io.values.context import Change, Typed

_AS_WRITTEN = "To keep a column as written, pass --type COLUMN=category (types= in Python)."
_WORDING: dict[Change, tuple[str, str]] = {
    "sentinel": (
        "as missing, for a code that lies far from the other values",
        "To keep such codes, pass --keep-sentinels, or --not-missing COLUMN=CODE for one (keep_sentinels= or "
        "not_missing= in Python).",
    ),
    "spelling": ("with a rare spelling as the usual one", _AS_WRITTEN),
    "limit": ("beyond a limit as the limit itself", _AS_WRITTEN),
    "credit_debit": ("marked CR or DR as negative", f"The other amounts are positive. {_AS_WRITTEN}"),
    "flagged": ("with a flag or a footnote as the number alone", _AS_WRITTEN),
    "stray_unit": (
        "with a unit as the number alone, though the column has no unit",
        "Nothing was converted: check that these are in the unit of the other values.",
    ),
}
_MOST_LISTED = 6
_MOST_ALIKE = 3


def note_changes(columns: Sequence[Typed], notes: Notes) -> None:
    for kind, (what, remedy) in _WORDING.items():
        total, names, flags = 0, [], list[str]()
        by_examples: dict[str, list[str]] = {}
        for typed in columns:
            if kind not in typed.changed or not len(rows := typed.changed[kind].arg_true()):
                continue
            name = typed.format.name
            written = as_text(notes.cells.frame[name].alias("").gather(rows)).str.strip_chars()
            values = as_text(typed.values.gather(rows))
            read = "'" + values + "'" if typed.values.dtype == pl.String else values
            notes.add(rows, f"{name}: '" + written + "' read as " + read.fill_null("missing"))
            by_examples.setdefault(_examples(written, values), []).append(name)
            total += len(rows)
            names.append(name)
            flags += typed.format.limit_flags if kind == "limit" else ()
        if not total:
            continue
        listed = [f"{examples} in {quoted(own, most=20)}" for examples, own in by_examples.items()]
        if rest := [name for own in list(by_examples.values())[_MOST_LISTED:] for name in own]:
            listed[_MOST_LISTED:] = [f"others in {quoted(rest, most=20)}"]
        flagged = f"They are flagged in {quoted(flags)}. " if flags else ""
        message = f"Read {counted(total, 'cell')} {what}: {'; '.join(listed)}. {flagged}{remedy}"
        notes.findings.append(Finding(kind, message, tuple(names), changed=True))


def _examples(written: pl.Series, values: pl.Series) -> str:
    firsts = sorted(written.arg_unique().head(3), key=lambda row: written[row])
    return ", ".join(
        shown(written[row]) + (f" as {shown(values[row])}" if values[row] else "") for row in firsts
    )


def folded(findings: Iterable[Finding]) -> list[Finding]:
    """Where many columns have a like finding, the first speaks for them all."""
    alike: dict[object, list[Finding]] = {}
    for position, finding in enumerate(findings):
        # An identifier's finding is the reason why its column is left out, and each missing word has its own.
        apart = (
            finding.kind in ("identifier", "possible_missing") or len(finding.columns) != 1 or finding.serious
        )
        alike.setdefault(position if apart else finding.kind, []).append(finding)
    kept = []
    for first, *others in alike.values():
        if len(others) < _MOST_ALIKE:
            kept += [first, *others]
            continue
        names = [each.columns[0] for each in others]
        message = f"{first.message} Likewise in {quoted(names, most=20)}."
        kept.append(replace(first, message=message, columns=(*first.columns, *names)))
    return kept
