"""Rows among and below the data that are not records: totals, comments and footnotes."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from tabwright.io.layout.grid import Body, CellGrid, Row, is_value, is_word
from tabwright.io.table_format import Layout
from tabwright.io.values.numbers import WrittenNumbers

TOTAL = (
    r"(?:grand |sub[- ]?)?totals?|sum|summe|gesamt|gesamtsumme|zwischensumme|totale|totaal|total général"
    r"|sous-total|合计|合計|小计|小計|итого"
)
NAMED_TOTAL = (
    rf"(?i)^(?:(?:{TOTAL})\b.{{0,40}}|.{{0,40}} (?:sub)?total:?|(?:carried|brought) forward|übertrag)$"
)
BARE_TOTAL = re.compile(rf"(?i)(?:{TOTAL}):?")
ENOUGH_EVIDENCE = 4
"""For `sum_evidence`: four rows that add up, or fewer with longer numbers or in more columns."""
_SUMMARY = re.compile(rf"(?i)(?:{TOTAL}|average|avg|mean|median|count|min|max|all|overall)(?: ?\(.*\))?:?")
MOST_FOOTER_ROWS = 100
NOTE = re.compile(
    r"(?i)[*†©#]|\(?\d+ (rows?|records?)\b|[\[(]?\d[\])] |[-=_`~]{3}|\x1a|page \d|end of\b"
    r"|\w[\w ]{0,25}:(\s|$)"
    r"|(sources?|notes?|footnotes?|generated|exported|printed|created|downloaded|confidential|copyright)\b"
)


def is_total(grid: CellGrid, index: int, body: Body, layout: Layout) -> bool:
    is_unlikely = layout.is_settled and not layout.has_total
    row = grid.row(index)
    words = [(i, cell) for i, cell in enumerate(row) if cell is not None and is_word(cell)]
    if len(words) > 3 or not any(map(is_value, row)) or index < 2:
        return False
    if not words:
        enough = 3 * ENOUGH_EVIDENCE if is_unlikely else 1 if layout.is_settled else ENOUGH_EVIDENCE
        return lacks_label(row, body) and sum_evidence(grid.take(slice(index + 1)), body) >= enough
    column, label = words[0]
    is_summary = _SUMMARY.fullmatch(label)
    if not is_summary and not re.match(NAMED_TOTAL, label):
        return False
    if len(words) > 1:  # As in "Total, all regions".
        return bool(is_summary) and _compared(grid, index, body) == "sum" and not _recurs(grid, index, column)
    if column in body.valued:
        return True
    if _recurs(grid, index, column):
        return False
    # "Total" is also a company, and "Max" a name.
    verdict = _compared(grid, index, body)
    has_blanks = any(row[i] is None and all(each[i] for each in body.rows if each != row) for i in body.used)
    is_bare = bool(BARE_TOTAL.fullmatch(label))
    if verdict == "sum" or (is_bare and has_blanks):
        return True
    return not is_unlikely and (
        (is_bare and verdict != "ordinary") or (bool(is_summary) and verdict == "mean")
    )


def lacks_label(row: Row, body: Body) -> bool:
    """Some printed lists mark a total with a star."""
    return row[body.used[0]] in (None, "*")


def sum_evidence(grid: CellGrid, body: Body) -> int:
    """How unlikely it is that the last row, which lacks a label, is the sum of the others by chance.

    Each digit of a sum counts one, and each term past the second counts two. 0 if it is no such row.
    """
    index = grid.cells.height - 1
    row = grid.row(index)
    blanks = (grid.cells.to_series(i) for i in body.used if row[i] in (None, "*"))
    if any(map(is_word, row)) or not any(column.count() * 2 >= index > 0 for column in blanks):
        return 0
    evidence = []
    for above, last in _numbers(grid, index, body):
        if len(above) == 1 and above[0] != last:
            return 0  # The next date or invoice number is close to the one above it, and no rounded sum.
        if _adds_up(above, last):
            is_exact = np.isclose(above.sum(), last, rtol=1e-9, atol=0)
            digits = len(f"{abs(last):.9e}".partition("e")[0].replace(".", "").rstrip("0"))
            evidence.append(
                (digits if is_exact else min(digits, 2)) + 2 * max(int(np.count_nonzero(above)) - 2, 0)
            )
        else:
            evidence.append(0)
    return int(sum(evidence)) if evidence.count(0) * 2 <= len(evidence) else 0


def _adds_up(terms: np.ndarray, total: float) -> bool:
    """Nearly, since the terms may have been rounded."""
    return bool(total and np.isclose(terms.sum(), total, rtol=0.002, atol=0))


def _recurs(grid: CellGrid, index: int, column: int) -> bool:
    """Whether a label is one of its column's categories."""
    labels = grid.cells.to_series(column)
    return (labels.head(index) == labels[index]).any()


def _numbers(grid: CellGrid, index: int, body: Body) -> Iterator[tuple[np.ndarray, float]]:
    """For a few of a row's numbers, those above it and the number itself."""
    row = grid.row(index)
    for column in [i for i in body.valued if is_value(row[i])][:6]:
        written = WrittenNumbers(grid.cells.to_series(column).head(index + 1).str.strip_chars())
        decimal = "," if written.votes()[","] > written.votes()["."] else "."
        numbers = written.plain(decimal).cast(pl.Float64, strict=False).to_numpy()
        above, last = numbers[:-1][np.isfinite(numbers[:-1])], numbers[-1]
        if len(above) and np.isfinite(last) and np.abs(above).max() <= 1e290:
            yield above, last


def _compared(grid: CellGrid, index: int, body: Body) -> str:
    """Whether a row's numbers are the `sum` or `mean` of those above, `outside` them, or `ordinary`."""
    verdicts = []
    for above, last in _numbers(grid, index, body):
        if len(above) < 2:
            continue
        # A line of averages may have a line of totals above it.
        stretches = (above, above[:-1])
        if any(_adds_up(each, last) for each in stretches if len(each) > 1):
            verdicts.append("sum")
        elif any(np.isclose(each.mean(), last, rtol=0.005, atol=0) for each in stretches):
            verdicts.append("mean")
        else:
            verdicts.append("ordinary" if above.min() <= last <= above.max() else "outside")
    for verdict in ("sum", "mean"):
        if verdicts and verdicts.count(verdict) * 2 >= len(verdicts):
            return verdict
    return "outside" if "outside" in verdicts else "ordinary"


def footer_start(grid: CellGrid, body: Body, layout: Layout) -> int:
    """The number of rows that are left without the totals and notes at the bottom."""
    end = grid.cells.height
    floor = max(1, end - MOST_FOOTER_ROWS)
    while end > floor and (_is_note(grid, end - 1, body) or is_total(grid, end - 1, body, layout)):
        end -= 1
    return end


def interruptions(grid: CellGrid, body: Body, filled: np.ndarray) -> np.ndarray:
    """The rows within the data that hold a subtotal or a comment."""
    found = set()
    always = [i for i in body.used if sum(row[i] is None for row in body.rows) * 3 < len(body.rows)]
    # An empty cell or two is ordinary in a wide table, and a subtotal leaves more.
    sparse = np.flatnonzero(filled < body.usual_filled - len(body.used) // 8)
    for index in body.used[:3] if len(sparse) else ():
        cells = grid.cells.to_series(index).gather(sparse).str.strip_chars()
        for row in sparse[cells.str.contains(NAMED_TOTAL).fill_null(False).to_numpy()].tolist():
            cut = grid.row(row)
            if sum(map(is_word, cut)) == 1 and any(
                cut[i] is None for i in always if i not in body.valued or i < index
            ):
                found.add(row)
        may_be_comments = index == 0 and not any((row[0] or "").startswith("#") for row in body.rows)
        if may_be_comments and grid.widths is not None:
            is_short = grid.widths[sparse] < len(body.used)
            found.update(sparse[cells.str.starts_with("#").fill_null(False).to_numpy() & is_short].tolist())
    return np.array(sorted(found), dtype=int)


def _is_note(grid: CellGrid, index: int, body: Body) -> bool:
    row = grid.row(index)
    cells = [(i, cell) for i, cell in enumerate(row) if cell is not None]
    column, text = cells[0]
    above = [cell for each in body.rows if each != row and (cell := each[column]) is not None]
    marked = bool(NOTE.match(text)) and sum(bool(NOTE.match(cell)) for cell in above) * 2 <= len(above)
    longest = max((len(cell.split()) for cell in above), default=0)
    is_prose = len(text.split()) >= max(4, longest + 2)
    if len(body.used) == 1:
        return bool(body.valued) and is_word(text) and (marked or is_prose)
    if len(cells) > 1:  # A note may have commas in it, or be a label and its value.
        is_narrow = len(cells) < body.usual_filled and (len(cells) == 2 or not body.values_and_words(row)[0])
        return (marked or is_prose) and (is_narrow or body.is_heading(row))
    if is_value(text) or column > body.used[0]:
        return False
    after_gap = grid.follows_gap(index) and _is_compact(grid, index)
    is_bare_total = BARE_TOTAL.fullmatch(text) and text not in above
    return marked or is_prose or bool(after_gap or is_bare_total) or (column in body.valued and is_word(text))


def _is_compact(grid: CellGrid, end: int) -> bool:
    """Whether the rows follow one another with no lines between, so that a gap has a meaning."""
    return bool(np.median(np.diff(grid.positions[max(0, end - 20) : end + 1])) == 1)
