"""Rows among and below the data that are not records: totals, comments and footnotes."""

import re

import numpy as np

from tabwright.io.layout.body import Body, is_value, is_word
from tabwright.io.layout.grid import CellGrid
from tabwright.io.layout.totals import NAMED_TOTAL, TOTAL, is_total
from tabwright.io.table_layout import Layout

MOST_FOOTER_ROWS = 100
NOTE = re.compile(
    r"(?i)[*†©#]|\(?\d+ (rows?|records?)\b|[\[(]?\d[\])] |[-=_`~]{3}|\x1a|page \d|end of\b"
    r"|\w[\w ]{0,25}:(\s|$)"
    r"|(sources?|notes?|footnotes?|generated|exported|printed|created|downloaded|confidential|copyright)\b"
)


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
    # A gap or two is ordinary in a wide table, and a subtotal leaves more.
    sparse = np.flatnonzero(filled < body.usual_filled - len(body.used) // 8)
    for index in body.used[:3] if len(sparse) else ():
        cells = grid.cells.to_series(index).gather(sparse).str.strip_chars()
        for row in sparse[cells.str.contains(NAMED_TOTAL).fill_null(False).to_numpy()].tolist():
            cut = grid.row(row)
            if sum(map(is_word, cut)) == 1 and any(
                cut[i] is None for i in always if i not in body.valued or i < index
            ):
                found.add(row)
        if (
            index == 0
            and grid.widths is not None
            and not any((row[0] or "").startswith("#") for row in body.rows)
        ):
            comments = cells.str.starts_with("#").fill_null(False).to_numpy() & (
                grid.widths[sparse] < len(body.used)
            )
            found.update(sparse[comments].tolist())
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
        is_narrow = len(cells) < body.usual_filled and (len(cells) == 2 or not body.tally(row)[0])
        return (marked or is_prose) and (is_narrow or body.is_heading(row))
    if is_value(text) or column > body.used[0]:
        return False
    after_gap = grid.follows_gap(index) and _is_compact(grid, index)
    is_bare_total = re.fullmatch(rf"(?i)(?:{TOTAL}):?", text) and text not in above
    return marked or is_prose or bool(after_gap or is_bare_total) or (column in body.valued and is_word(text))


def _is_compact(grid: CellGrid, end: int) -> bool:
    """Whether the rows follow one another with no lines between, so that a gap has a meaning."""
    return bool(np.median(np.diff(grid.positions[max(0, end - 20) : end + 1])) == 1)
