"""Telling of the cells that reading changed: a note on each row, and one finding for each kind of change."""

from collections.abc import Sequence

import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding, Quote, Tally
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
_OPTIONS = {"sentinel": ("keep_sentinels", "not_missing"), "stray_unit": ()}
_MOST_LISTED = 6


def note_changes(columns: Sequence[Typed], notes: Notes) -> None:
    for kind, (what, remedy) in _WORDING.items():
        total, names, flags = 0, [], list[str]()
        by_examples: dict[tuple[object, ...], list[str]] = {}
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
        groups = list(by_examples.items())
        if rest := [name for _, own in groups[_MOST_LISTED:] for name in own]:
            groups[_MOST_LISTED:] = [(("others",), rest)]
        listed = [part for cells, own in groups for part in ("; ", *cells, f" in {quoted(own, most=20)}")]
        flagged = f"They are flagged in {quoted(flags)}. " if flags else ""
        parts = "Read ", Tally(total, "cell"), f" {what}: ", *listed[1:], f". {flagged}{remedy}"
        options = _OPTIONS.get(kind, ("types",))
        notes.findings.append(Finding.of(kind, *parts, columns=tuple(names), changed=True, options=options))


def _examples(written: pl.Series, values: pl.Series) -> tuple[object, ...]:
    parts: list[object] = []
    for row in sorted(written.arg_unique().head(3), key=lambda row: written[row]):
        parts += [", ", Quote.of(written[row]), *([" as ", Quote.of(values[row])] if values[row] else [])]
    return tuple(parts[1:])
