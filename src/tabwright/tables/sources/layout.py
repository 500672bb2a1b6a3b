"""Finding the table in a grid, and saying what was left out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, counted, quoted
from tabwright.core.findings import Finding
from tabwright.tables.cells import Cells, distinct_names, name_key, shown, wrong_width
from tabwright.tables.format import TableFormat
from tabwright.tables.identifiers import is_named_like_key
from tabwright.tables.sources import faults
from tabwright.tables.sources.body import Body, is_word
from tabwright.tables.sources.footer import footer_start, interruptions
from tabwright.tables.sources.grid import Grid, Row, usual_width
from tabwright.tables.sources.header import MOST_TITLE_ROWS, Header, find_header, header_at


def find_table(grid: Grid, header_row: int | None = None, expected: TableFormat | None = None) -> Cells:
    """`expected` is the training table, whose names settle which row of a new file is the header."""
    grid, filled, after_gap = _without_blank_rows(grid)
    if not len(filled):
        raise faults.empty(grid.name)
    findings: list[Finding] = []

    def skip(rows: np.ndarray, what: str) -> None:
        nonlocal grid, filled
        if len(rows):
            findings.append(_skipped(grid, rows, what))
            kept = np.ones(len(filled), dtype=bool)
            kept[rows] = False
            is_top = rows[-1] == len(rows) - 1
            grid, filled = grid.take(slice(len(rows), None) if is_top else kept), filled[kept]

    if header_row is None:
        skip(_other_tables(grid, filled, after_gap), "outside the largest table")
        grid, beside = _without_side_tables(grid)
        if beside:
            findings += beside
            grid, filled, _ = _without_blank_rows(grid)
    body = Body.of(grid)
    header = _given_header(grid, header_row) if header_row is not None else _header_like(grid, body, expected)
    header_cells = [grid.row(index) for index in header.rows]
    header_width = None if grid.widths is None or not header.rows else int(grid.widths[header.rows[-1]])
    if above := [index for index in range(header.data_start) if index not in header.rows]:
        findings.append(_skipped(grid, np.array(above), "of titles, labels or units around the header"))
    grid, filled = grid.take(slice(header.data_start, None)), filled[header.data_start :]
    if len(filled):
        body = Body.of(grid, has_header=False)
        skip(np.arange(footer_start(grid, body), len(filled)), "of totals or notes below the table")
        skip(interruptions(grid, body, filled, header_cells), "of subtotals, comments or repeated headers")
    cells = _named(grid, header.names, header_width)
    if header.names is None and header_row is None and not (expected and expected.headerless):
        message = (
            f"{grid.name} seems to have no header, so its columns are named column_1, column_2 and so on. "
            "If it has one, pass --header-row (header_row= in Python)."
        )
        findings.append(Finding("no_header", message, serious=True))
    return replace(cells, findings=(*findings, *cells.findings))


def _without_blank_rows(grid: Grid) -> tuple[Grid, np.ndarray, np.ndarray]:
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
    after_gap = np.concatenate([[False], ~kept[:-1]])[: len(kept)]
    return (grid.take(kept) if len(candidates) else grid), filled[kept], after_gap[kept]


def _skipped(grid: Grid, rows: np.ndarray, what: str) -> Finding:
    first, last = grid.positions[rows[0]], grid.positions[rows[-1]]
    where = f"{grid.noun} {first}" if len(rows) == 1 else f"{grid.noun}s {first} to {last}"
    start = shown(", ".join(cell for cell in grid.row(int(rows[0]))[:20] if cell), 50)
    return Finding(
        "skipped_rows", f"Skipped {counted(len(rows), grid.noun)} {what} in {grid.name} ({where}): {start}."
    )


def _other_tables(grid: Grid, filled: np.ndarray, after_gap: np.ndarray) -> np.ndarray:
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
    return np.concatenate([np.arange(starts[first]), np.arange(ends[last], len(filled))])


def _is_all_words(row: Row) -> bool:
    cells = [cell for cell in row if cell is not None]
    words = sum(is_word(cell) and sum(map(str.isdigit, cell)) * 2 < len(cell) for cell in cells)
    return words * 3 > len(cells) * 2 and len(set(cells)) > 1


def _without_side_tables(grid: Grid) -> tuple[Grid, list[Finding]]:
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
            findings.append(_skipped(side, rows, "of a smaller table beside the largest"))
            gone += side.cells.columns
    if not gone:
        return grid, []
    cells = grid.cells.with_columns(pl.lit(None, pl.String).alias(name) for name in gone)
    return replace(grid, cells=cells), findings


def _given_header(grid: Grid, header_row: int) -> Header:
    if header_row == 0:
        return Header(None, (), 0)
    index = int(np.searchsorted(grid.positions, header_row))
    if index == len(grid.positions) or grid.positions[index] != header_row:
        raise TabwrightError(
            f"{grid.name} has nothing at {grid.noun} {header_row}. Check --header-row (header_row= in "
            "Python)."
        )
    return Header(grid.row(index), (index,), index + 1)


def name_counter(expected: TableFormat) -> Callable[[Row | None], int]:
    """A function that counts the trained names in a row."""
    keys = {name_key(name) for name in expected.names}
    return lambda row: len(keys.intersection(name_key(cell) for cell in row or () if cell))


def _header_like(grid: Grid, body: Body, expected: TableFormat | None) -> Header:
    """A few new rows show too little to judge a header by, but the trained names are known."""
    header = find_header(grid, body)
    if expected is None:
        return header
    known = name_counter(expected)
    best = max(range(min(grid.cells.height, MOST_TITLE_ROWS)), key=lambda index: known(grid.row(index)))
    if known(grid.row(best)) >= max(known(header.names), 1):
        return header_at(grid, best, body)
    return Header(None, (), 0) if expected.headerless and not known(header.names) else header


def _named(grid: Grid, header: Row | None, header_width: int | None) -> Cells:
    """Give the columns their names, and set apart the rows whose fields do not line up with them."""
    written: list[str | None] = list(header or [None] * grid.cells.width)
    columns = grid.cells.get_columns()
    findings, bad_rows = [], {}
    if grid.widths is not None and len(grid.widths):
        widths = grid.widths
        usual = usual_width(widths)
        width = header_width or usual
        if (
            usual > width
            and columns[usual - 1].count()
            and widths[0] > width
            and (widths > width).mean() > 0.9
        ):
            # R and pandas leave the name of a leading column of row labels out of the header.
            labels = columns[0]
            if (
                usual == width + 1
                and labels.n_unique() == len(labels)
                and _are_row_labels(labels, written[0] or "")
            ):
                written = [None, *written[:-1]]
            message = (
                f"The header of {grid.name} has {width} fields, and its rows have {usual}. Check the names."
            )
            findings.append(Finding("short_header", message, serious=True))
            width = usual
        named = max((i + 1 for i, name in enumerate(written) if name), default=width)
        spilt = replace(grid, cells=grid.cells[:, width:]).filled() > 0 if len(columns) > width else False
        # Some programs leave out the empty cells at the end of each row. Then being short means nothing.
        trims = (widths < min(named, width)).mean() >= 0.5 or _ends_are_trimmed(
            widths, columns, min(named, width)
        )
        short = (widths < named) & (not trims)
        # A separator too many pushes an empty last cell over the edge, where it leaves no other trace.
        long = (widths > max(width, usual)) & _has_gaps(columns[width - 1], widths == width)
        for row in np.flatnonzero(spilt | short | long).tolist():
            text = (grid.separator or ",").join(cell or "" for cell in grid.row(row)[: widths[row]])
            bad_rows[row] = wrong_width(int(widths[row]), width, text)
        columns, written = columns[:width], written[:width]
    kept = [i for i, column in enumerate(columns) if written[i] or _holds_text(column)]
    if len(kept) < len(columns) and grid.widths is not None and header is not None:
        message = f"Skipped {counted(len(columns) - len(kept), 'empty column')} with no name in {grid.name}."
        findings.append(Finding("skipped_columns", message))
    if header is None and grid.widths is not None:
        kept = list(range(max(kept, default=0) + 1))  # Without names, a column is known by its place.
    names, renamed = distinct_names(written[i] for i in kept)
    unnamed = tuple(name for name, i in zip(names, kept, strict=True) if not written[i])
    if unnamed and header is not None:
        message = f"Named {counted(len(unnamed), 'column')} of {grid.name} that had none: {quoted(unnamed)}."
        findings.append(Finding("unnamed_columns", message, unnamed))
    return Cells(
        grid.name,
        pl.DataFrame({name: columns[i] for name, i in zip(names, kept, strict=True)}),
        positions=pl.Series(grid.positions),
        position_noun=grid.noun,
        bad_rows=bad_rows,
        findings=(*findings, *renamed),
        separator=grid.separator,
        headerless=header is None,
        stored_numbers=grid.stored_numbers,
    )


def _holds_text(column: pl.Series) -> bool:
    return bool(column.count()) and bool((column.str.strip_chars() != "").any())


def _has_gaps(column: pl.Series, among: np.ndarray) -> bool:
    return column.has_nulls() and column.filter(pl.Series(among)).has_nulls()


def _ends_are_trimmed(widths: np.ndarray, columns: Sequence[pl.Series], width: int) -> bool:
    """Whether short rows are common, and no full row ends in an empty cell."""
    short = int((widths < width).sum())
    return short >= max(3, 0.1 * len(widths)) and not _has_gaps(columns[width - 1], widths >= width)


def _are_row_labels(first: pl.Series, name: str) -> bool:
    """Whether the first column is text or a count, under a name that suits neither."""
    whole = first.cast(pl.Int64, strict=False)
    counts = not whole.has_nulls() and whole.is_sorted()
    is_text = not first.cast(pl.Float64, strict=False).count()
    return (counts or is_text) and not is_named_like_key(name) and "name" not in name.lower()
