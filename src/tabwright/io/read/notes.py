"""Notes on the rows that are bad, or whose cells are unreadable or changed, and a finding for each kind."""

from collections.abc import Sequence

import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding, Quote, Tally, quotes
from tabwright.io.cells import BadRow, Cells
from tabwright.io.values.context import Change, TypedColumn
from tabwright.io.values.missing import as_text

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
    "quantity": ("with a range or another unit as one number in the column's unit", _AS_WRITTEN),
    "stray_unit": (
        "with a unit as the number alone, though the column has no unit",
        "Nothing was converted: check that these are in the unit of the other values.",
    ),
}
_OPTIONS = {"sentinel": ("keep_sentinels", "not_missing"), "stray_unit": ()}
_MOST_LISTED = 6


class Notes:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.findings: list[Finding] = []
        self._parts: list[pl.DataFrame] = []

    def add(self, rows: pl.Series, text: pl.Series | str) -> None:
        """Note something on the rows at these positions."""
        note = pl.lit(text) if isinstance(text, str) else text
        self._parts.append(rows.cast(pl.Int64).to_frame("row").with_columns(note=note))

    def add_bad_rows(self, bad_rows: dict[int, BadRow], consequence: str) -> pl.Series:
        """Note the rows that are ragged or shifted, and return them as a mask."""
        mask = pl.repeat(False, self.cells.frame.height, eager=True).alias("bad_rows")
        if not bad_rows:
            return mask
        rows = sorted(bad_rows)
        notes = [f"{self.cells.place(row)} {': '.join(bad_rows[row])}" for row in rows]
        self.add(pl.Series(rows), pl.Series(notes))
        problem, _ = bad_rows[rows[0]]
        self.findings.append(
            Finding.of(
                "bad_rows",
                *(f"{self.cells.name} has ", Tally(len(rows), "bad row"), f", {consequence}: "),
                self.cells.places(rows),
                f". The first {problem}. Look there for a missing cell or an unquoted separator.",
                serious=len(rows) > 0.05 * len(mask),
                changed=True,
            )
        )
        return mask.scatter(rows, True)

    def add_unreadable(self, name: str, kind: str, where: pl.Series, remedy: str, *options: str) -> None:
        rows = where.arg_true()
        if rows.is_empty():
            return
        written = as_text(self.cells.frame[name].alias("").gather(rows)).str.strip_chars()
        self.add(rows, f"{name}: unreadable {kind} '" + written + "'")
        self.findings.append(
            Finding.of(
                "unreadable",
                *(f"{name!r} has ", Tally(len(rows), "cell"), f" that cannot be read as a {kind}, such as "),
                *(*examples(written), " (", self.cells.places(rows, most=3)),
                f"). Each is missing, with its text in the row's note. {remedy}",
                columns=(name,),
                serious=len(rows) > 0.2 * len(where),
                changed=True,
                options=options,
            )
        )

    def series(self) -> pl.Series:
        notes = pl.Series("notes", dtype=pl.String).clear(self.cells.frame.height)
        if not self._parts:
            return notes
        joined = pl.concat(self._parts).group_by("row").agg(pl.col("note").str.join("; ")).sort("row")
        return notes.scatter(joined["row"], joined["note"])


def examples(cells: pl.Series) -> list[object]:
    return quotes(cells.str.head(40).unique(maintain_order=True).head(4))


def note_changes(columns: Sequence[TypedColumn], notes: Notes) -> None:
    for kind, (what, remedy) in _WORDING.items():
        total, names, indicators = 0, [], list[str]()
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
            indicators += typed.format.limit_indicators if kind == "limit" else ()
        if not total:
            continue
        groups = list(by_examples.items())
        if rest := [name for _, own in groups[_MOST_LISTED:] for name in own]:
            groups[_MOST_LISTED:] = [(("others",), rest)]
        listed = [part for cells, own in groups for part in ("; ", *cells, f" in {quoted(own, most=20)}")]
        marked = f"They are marked in {quoted(indicators)}. " if indicators else ""
        parts = "Read ", Tally(total, "cell"), f" {what}: ", *listed[1:], f". {marked}{remedy}"
        options = _OPTIONS.get(kind, ("types",))
        notes.findings.append(Finding.of(kind, *parts, columns=tuple(names), changed=True, options=options))


def _examples(written: pl.Series, values: pl.Series) -> tuple[object, ...]:
    parts: list[object] = []
    for row in sorted(written.arg_unique().head(3), key=lambda row: written[row]):
        parts += [", ", Quote.of(written[row]), *([" as ", Quote.of(values[row])] if values[row] else [])]
    return tuple(parts[1:])
