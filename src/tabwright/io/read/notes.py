"""What there is to say about single rows, and its summary for the whole table."""

import polars as pl

from tabwright.core.errors import counted, quoted
from tabwright.core.findings import Finding
from tabwright.io.cells import Cells
from tabwright.io.values.cell_text import as_text


class Notes:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.findings: list[Finding] = []
        self._parts: list[pl.DataFrame] = []

    def add(self, rows: pl.Series, text: pl.Series | str) -> None:
        """Note something on the rows at these positions."""
        note = pl.lit(text) if isinstance(text, str) else text
        self._parts.append(rows.cast(pl.Int64).to_frame("row").with_columns(note=note))

    def add_bad_rows(self, bad_rows: dict[int, str], consequence: str) -> pl.Series:
        """Note the rows that are ragged or shifted, and return them as a mask."""
        mask = pl.repeat(False, self.cells.frame.height, eager=True).alias("bad_rows")
        if not bad_rows:
            return mask
        rows = sorted(bad_rows)
        self.add(pl.Series(rows), pl.Series([f"{self.cells.place(row)} {bad_rows[row]}" for row in rows]))
        message = (
            f"{self.cells.name} has {counted(len(rows), 'bad row')}, {consequence}: "
            f"{self.cells.places(rows)}. The first {bad_rows[rows[0]].partition(':')[0]}. Look there for a "
            "missing cell or an unquoted separator."
        )
        self.findings.append(Finding("bad_rows", message, serious=len(rows) > 0.05 * len(mask), changed=True))
        return mask.scatter(rows, True)

    def add_unreadable(self, name: str, kind: str, where: pl.Series, remedy: str) -> None:
        rows = where.arg_true()
        if rows.is_empty():
            return
        written = as_text(self.cells.frame[name].alias("").gather(rows)).str.strip_chars()
        self.add(rows, f"{name}: unreadable {kind} '" + written + "'")
        examples = quoted(written.str.head(40).unique(maintain_order=True).head(4), most=4)
        message = (
            f"{name!r} has {counted(len(rows), 'cell')} that cannot be read as a {kind}, such as {examples} "
            f"({self.cells.places(rows, most=3)}). Each is missing, with its text in the row's note. {remedy}"
        )
        serious = len(rows) > 0.2 * len(where)
        self.findings.append(Finding("unreadable", message, (name,), serious, changed=True))

    def series(self) -> pl.Series:
        notes = pl.Series("notes", dtype=pl.String).clear(self.cells.frame.height)
        if not self._parts:
            return notes
        joined = pl.concat(self._parts).group_by("row").agg(pl.col("note").str.join("; ")).sort("row")
        return notes.scatter(joined["row"], joined["note"])
