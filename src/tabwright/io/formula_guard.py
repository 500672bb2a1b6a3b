"""Text that a spreadsheet would run as a formula is written behind an apostrophe, and read back without."""

from collections import Counter

import polars as pl

from tabwright.core.errors import quoted
from tabwright.core.findings import Finding, Tally

_RISKY = r"^'*\s*[=+\-@]"
# A sign before plain words or digits, as in a key or a telephone number, gives a spreadsheet nothing to run.
_PLAIN = r"^\s*(?:[+\-]+|@)[\w\s.,'%?#@()/\-]*$"
_CALL_OR_CELL = r"\p{L}[\w.]*\s*\(|\b[A-Za-z]{1,3}[0-9]+\b"


def guarded(text: pl.Series) -> tuple[pl.Series, int]:
    """The text to write, and how many cells were changed."""
    risky = text.str.contains(_RISKY)
    if risky.any():
        risky &= ~text.str.contains(_PLAIN) | text.str.contains(_CALL_OR_CELL)
    count = int(risky.sum())
    return ("'" + text).zip_with(risky.fill_null(False), text) if count else text, count


def about_guards(counts: Counter[str]) -> list[Finding]:
    """From the number of guarded cells in each column."""
    if not (columns := tuple(+counts)):
        return []
    advice = (
        f" of {quoted(columns)} that a spreadsheet could run as a formula. Tabwright takes it off on "
        "reading, but other programs keep it. .parquet, .xlsx, .jsonl and databases need no such guard."
    )
    parts = "Wrote an apostrophe before ", Tally(counts.total(), "cell"), advice
    return [Finding.of("guarded_cells", *parts, columns=columns, serious=True)]


def unguarded_cells(frame: pl.DataFrame, written: bytes) -> pl.DataFrame:
    """The names and cells of a table that was `written` so."""
    if b"'" not in written and (b"=" not in written or b'"' not in written):
        return frame
    names = unguarded(pl.Series(frame.columns, dtype=pl.String))
    names = names if names.n_unique() == len(names) else pl.Series(frame.columns)
    return pl.DataFrame({name: unguarded(each.alias("")) for name, each in zip(names, frame, strict=True)})


def unguarded(text: pl.Series) -> pl.Series:
    """Also unwraps `="007"`, with which exports keep a spreadsheet from dropping zeros."""
    if text.str.starts_with('="').any():
        text = text.str.replace(r'^="([^"]*)"$', "$1")
    return text.str.replace(r"^'('*\s*[=+\-@])", "$1") if text.str.starts_with("'").any() else text
