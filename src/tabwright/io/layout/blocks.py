"""The blocks into which blank rows and columns divide a grid, and which of them are the table."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.findings import Finding, Quote, Tally
from tabwright.io.layout.grid import Body, CellGrid, Row, ends_in_page_number, is_rule, is_word, row_key


def without_blank_rows(grid: CellGrid) -> tuple[CellGrid, np.ndarray, np.ndarray]:
    """The other rows, how many cells each fills, and which of them follow a blank row."""
    filled = grid.filled()
    if not len(filled):
        return grid, filled, filled > 0
    # Spaces sort before all that is visible, and few rows outlast a column or two.
    candidates = (grid.cells.to_series() < "!").fill_null(True).arg_true().to_numpy()
    for column in grid.cells.iter_columns():
        if not len(candidates):
            return grid, filled, np.zeros(len(filled), dtype=bool)
        cells = column.gather(candidates)
        candidates = candidates[
            (cells.str.strip_chars_start().str.len_bytes() == 0).fill_null(True).to_numpy()
        ]
    kept = np.ones(len(filled), dtype=bool)
    kept[candidates] = False
    after_gap = np.concatenate([[False], ~kept[:-1]])
    return (grid.take(kept) if len(candidates) else grid), filled[kept], after_gap[kept]


def skipped(grid: CellGrid, rows: np.ndarray, what: str) -> Finding:
    start = Quote.of(", ".join(cell for cell in grid.row(int(rows[0]))[:20] if cell), 50)
    where = grid.name, " (", grid.span(rows[0], rows[-1]), "): "
    return Finding.of(
        "skipped_rows", "Skipped ", Tally(len(rows), grid.noun), f" {what} in ", *where, start, "."
    )


def other_tables(grid: CellGrid, filled: np.ndarray, after_gap: np.ndarray) -> np.ndarray:
    """The rows of smaller tables above and below the largest. A blank row alone does not end a table."""
    starts = np.union1d([0], np.flatnonzero(after_gap))
    if len(starts) == 1:
        return starts[:0]
    ends = np.append(starts[1:], len(filled))
    main = int(np.add.reduceat(filled, starts).argmax())
    if ends[main] - starts[main] < 3:
        return starts[:0]
    body = Body.of(grid.take(slice(starts[main], ends[main])))
    headings = np.flatnonzero(body.heading_rows(grid) & (filled > 1))
    is_narrow = np.maximum.reduceat(filled, starts) * 2 <= body.usual_filled
    if grid.widths is not None:
        is_narrow |= np.maximum.reduceat(grid.widths, starts) < np.median(
            grid.widths[starts[main] : ends[main]]
        )
    # A block opens a table if it has a heading at its top, or below a title, and that heading is new.
    opens: dict[int, Row] = {}
    for row in headings.tolist():
        block = int(np.searchsorted(starts, row, side="right")) - 1
        if block not in opens and (filled[starts[block] : row] <= 1).all() and _is_all_words(grid.row(row)):
            opens[block] = grid.row(row)
    # A block that repeats the largest one's header is more of it, whatever stands above that header.
    repeats: list[int] = []
    own = headings[(headings >= starts[main]) & (headings < ends[main])]
    if len(own) and _is_all_words(header := grid.row(int(own[filled[own].argmax()]))):
        key = row_key(header)
        repeats = [row for row in headings.tolist() if row_key(grid.row(row)) == key]
        if len(repeats) > 1:
            opens |= dict.fromkeys((np.searchsorted(starts, repeats, side="right") - 1).tolist(), header)
    first = max((block for block in opens if block <= main), default=0)
    names = opens.get(first)
    first = min((block for block, row in opens.items() if row == names), default=first)
    later = (
        block
        for block, row in opens.items()
        if block > main and row != names and ends[block] - starts[block] > 1
    )
    last = min(later, default=len(starts)) - 1
    # Narrow blocks at the bottom are summaries or notes. A last row alone is left for the footer to judge.
    while last > main and is_narrow[last] and (ends[last] - starts[last] > 1 or last < len(starts) - 1):
        last -= 1
    if first < main and names is not None and ends[first] - starts[first] > 1 and is_narrow[first]:
        first = next(block for block in range(first, main + 1) if not is_narrow[block] or block == main)

    def is_title(row: int) -> bool:
        if filled[row] == 1 or len(repeats) < 2:
            return bool(filled[row] == 1)
        return filled[row] < filled[repeats[0]] or ends_in_page_number(grid.row(row))

    # Titles are left for the header to skip, since they may name a section or come again on each page.
    while (
        first and len(above := range(starts[first - 1], ends[first - 1])) <= 3 and all(map(is_title, above))
    ):
        first -= 1
    return np.concatenate([np.arange(starts[first]), np.arange(ends[last], len(filled))])


def _is_all_words(row: Row) -> bool:
    cells = [cell for cell in row if cell is not None]
    words = sum(is_word(cell) and sum(map(str.isdigit, cell)) * 2 < len(cell) for cell in cells)
    return words * 3 > len(cells) * 2 and len(set(cells)) > 1 and not is_rule(row)


def without_side_tables(grid: CellGrid) -> tuple[CellGrid, list[Finding]]:
    """Drop what stands beyond an empty column and runs for only a part of the table's height."""
    counts = np.array([column.count() for column in grid.cells.iter_columns()])
    groups = [g[counts[g] > 0] for g in np.split(np.arange(len(counts)), np.flatnonzero(counts == 0))]
    groups = [group for group in groups if len(group)]
    if len(groups) < 2:
        return grid, []
    main = max(groups, key=lambda group: counts[group].sum())
    findings, gone = [], list[str]()
    for group in groups:
        side = replace(grid, cells=grid.cells[:, group.tolist()])
        rows = np.flatnonzero(side.filled())
        is_block = len(rows) > 1 and rows[-1] - rows[0] < len(rows) + 2
        if group is not main and is_block and len(rows) <= 0.7 * counts[main].max():
            findings.append(skipped(side, rows, "of a smaller table beside the largest"))
            gone += side.cells.columns
    if not gone:
        return grid, []
    cells = grid.cells.with_columns(pl.lit(None, pl.String).alias(name) for name in gone)
    return replace(grid, cells=cells), findings
