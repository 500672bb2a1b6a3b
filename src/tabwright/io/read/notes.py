"""What there is to say about single rows, and its summary for the whole table."""

import polars as pl

from tabwright.core.findings import Finding, Tally, quotes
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
        problem = bad_rows[rows[0]].partition(":")[0]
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
