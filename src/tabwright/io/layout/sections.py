"""Titles that stand among the records, as in a ledger, and the subtotals that close their sections."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabwright.io.layout.footer import BARE_TOTAL, ENOUGH_EVIDENCE, TOTAL, sum_evidence
from tabwright.io.layout.grid import Body, CellGrid, is_value, is_word, texts
from tabwright.io.layout.pages import Titles, title_of

_MOST_LEVELS = 6
_PERIOD = re.compile(r"(19|20)\d\d|.*\d[-/.]\d+[-/.]\d.*|\d{4}-\d\d|[A-Za-z].*")
_TOTAL_LABEL = rf"(?i)^\s*(?:(?:{TOTAL})\b|.*\b(?:{TOTAL}):?\s*$)"


@dataclass(frozen=True)
class Sections:
    rows: np.ndarray
    """The rows of titles."""
    totals: np.ndarray
    titles: Titles
    own_columns: int = 0
    """How many columns at the left the records leave to the titles."""
    is_certain: bool = True
    """False where the titles could as well be records that have only a name."""


def find_sections(grid: CellGrid, body: Body, filled: np.ndarray, expected: bool = False) -> Sections | None:
    """`expected` says that an earlier file had titles in a column of its records."""
    if len(filled) < 2 or filled[0] >= filled[1:_MOST_LEVELS].max() or texts(grid.row(0))[0].startswith("#"):
        return None
    return _in_own_columns(grid, body, filled) or _in_shared_column(grid, body, filled, expected)


def with_titles_filled(grid: CellGrid, sections: Sections) -> CellGrid:
    """Copy each title down its column, as far as the next title of its level or a higher one."""
    is_title = np.zeros(grid.cells.height, dtype=bool)
    is_title[sections.rows] = True
    starts = np.zeros_like(is_title)
    columns = grid.cells.get_columns()
    for index, column in enumerate(columns[: sections.own_columns]):
        starts |= is_title & column.is_not_null().to_numpy()
        written = [title_of((cell,)) or None for cell in column.filter(pl.Series(starts))]
        titles = Titles(grid.positions[starts], written).at(grid.positions)
        columns[index] = column.fill_null(titles)
    return replace(grid, cells=pl.DataFrame(columns))


def closing_totals(grid: CellGrid, body: Body, titles: Titles, own_columns: int = 0) -> np.ndarray:
    """The rows of totals at the end of each section."""
    height = grid.cells.height
    starts = np.searchsorted(grid.positions, titles.positions)
    is_start = np.isin(np.arange(height + 1), [*starts, height])
    labels = grid.cells[:, : own_columns + 3]
    is_named = labels.select(pl.any_horizontal(pl.all().str.contains(_TOTAL_LABEL)).fill_null(False))
    names = titles.at(grid.positions)
    if own_columns:  # In any language, "Total for Acme" says more than the title does.
        label = grid.cells[:, :own_columns].select(pl.coalesce(pl.all())).to_series().str.strip_chars()
        is_named = is_named.select(
            pl.first() | label.str.contains(pl.lit(names), literal=True).fill_null(False)
        )
    closing = is_named.to_series().to_numpy() & ~is_start[:-1]
    rows: list[int] = []
    for row in np.flatnonzero(closing)[::-1].tolist():
        if (is_start[row + 1] or rows[-1:] == [row + 1]) and any(map(is_value, grid.row(row))):
            rows.append(row)
    if len(rows) < max(2, len(starts) / 2):  # "Total Oil" may be the last record of one section.
        rows = [row for row in rows if _is_plain_total(grid, row, names[row] or "", own_columns)]
    ends = np.append(starts[1:], height)
    # The last section's labelled total may be the whole table's. The others' totals are their own.
    if len(ends) > 1 and np.isin(ends[:-1] - 1, rows).all():
        return np.array(sorted(rows))
    while (is_closed := np.isin(ends - 1, rows)).any():
        ends -= is_closed
    return np.union1d(rows, _bare_totals(grid, body, starts, ends)).astype(int)


def _is_plain_total(grid: CellGrid, index: int, title: str, own_columns: int) -> bool:
    row = grid.row(index)
    return any(row[:own_columns]) or any(
        BARE_TOTAL.fullmatch(cell) or (title in cell and re.match(_TOTAL_LABEL, cell)) for cell in texts(row)
    )


def _bare_totals(grid: CellGrid, body: Body, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The last row of each section, if it has no label and is the sum of the others in the first few."""
    spans = [(a, b) for a, b in zip(starts, ends, strict=True) if b - a > 1]
    evidence = 0
    for start, end in spans[:20]:
        if not (found := sum_evidence(grid.take(slice(start, end)), body)):
            return starts[:0]
        evidence += found + (len(spans) > 1)
    if evidence < ENOUGH_EVIDENCE:
        return starts[:0]
    blanks = [not cell for cell in grid.row(int(spans[0][1]) - 1)]
    return np.array([end - 1 for _, end in spans if [not cell for cell in grid.row(int(end) - 1)] == blanks])


def _in_own_columns(grid: CellGrid, body: Body, filled: np.ndarray) -> Sections | None:
    """Titles to the left of all that the records fill."""
    extent = 0
    for index in range(min(len(filled), _MOST_LEVELS)):
        places = [i for i, cell in enumerate(grid.row(index)) if cell]
        is_record = len(places) > filled[0] or is_value(grid.row(index)[places[0]])
        if index and places[0] >= extent and is_record:
            # The first record may leave its own first cells empty.
            found = (_left_of(grid, body, filled, left) for left in sorted({extent, places[0]})[::-1])
            return next(filter(None, found), None)
        extent = max(extent, places[-1] + 1)
    return None


def _left_of(grid: CellGrid, body: Body, filled: np.ndarray, left: int) -> Sections | None:
    within = replace(grid, cells=grid.cells[:, :left]).filled()
    rows = np.flatnonzero(within == filled)
    titles = _titles(grid, rows)
    totals = closing_totals(grid, body, titles, left)
    mixed = np.count_nonzero(within) - len(rows) - np.count_nonzero(within[totals])
    is_named = any(is_word(cell) or _PERIOD.fullmatch(cell) for cell in texts(grid.row(0)))
    if (mixed and (len(rows) == 1 or mixed > len(rows) or left > 1)) or not (is_named or len(totals)):
        return None
    return Sections(rows, totals, titles, left)


def _in_shared_column(grid: CellGrid, body: Body, filled: np.ndarray, expected: bool) -> Sections | None:
    """Titles in the records' first column: a cell alone, or a pair such as `Region:, North`."""
    if filled[0] > 2:
        return None
    column = next(i for i, cell in enumerate(grid.row(0)) if cell)
    cells = grid.cells.to_series(column).str.strip_chars()
    is_pair = cells.str.ends_with(":").fill_null(False).to_numpy() & (filled == 2)
    is_title = cells.is_not_null().to_numpy() & ((filled == 1) | is_pair)
    if not is_title[0] or is_title[-1] or column > body.used[0]:
        return None
    rows = np.flatnonzero(is_title)
    if not expected and (len(rows) < 2 or np.count_nonzero(np.diff(rows) == 1) * 2 > len(rows)):
        return None
    titles = _titles(grid, rows)
    totals = closing_totals(grid, body, titles)
    is_record = ~is_title
    is_record[totals] = False
    if not is_record.any():
        return None
    is_certain = (
        expected
        or len(totals) * 2 >= len(rows)
        or _are_set_apart(grid, rows, is_record)
        or _are_written_otherwise(cells.gather(rows), cells.filter(pl.Series(is_record)).drop_nulls())
    )
    return Sections(rows, totals, titles, is_certain=is_certain)


def _titles(grid: CellGrid, rows: np.ndarray) -> Titles:
    return Titles(grid.positions[rows], [title_of(row) for row in grid.take(rows).cells.iter_rows()])


def _are_set_apart(grid: CellGrid, rows: np.ndarray, is_record: np.ndarray) -> bool:
    """By a blank line above, or by lacking the separators that records with empty cells have."""
    later = rows[1:][np.diff(rows) > 1][:50].tolist()
    records = np.flatnonzero(is_record)[1:50].tolist()
    if later and all(map(grid.follows_gap, later)) and not all(map(grid.follows_gap, records)):
        return True
    widths = grid.widths
    return widths is not None and widths[rows].max() + 1 < widths[is_record].min() == widths[is_record].max()


def _are_written_otherwise(titles: pl.Series, records: pl.Series) -> bool:
    """Whether all titles have a trait that no record has, or the other way round."""
    if records.is_empty() or titles.head(200).is_in(records.implode()).any():
        return False
    if records.n_unique() * 2 <= len(records):
        return True
    ours, theirs = ([_traits(text) for text in each.head(200)] for each in (titles, records))
    return bool(set.intersection(*ours) - set.union(*theirs)) or (
        len(theirs) > 1 and bool(set.intersection(*theirs) - set.union(*ours))
    )


def _traits(text: str) -> set[str]:
    forms = {
        "in capitals": text.isupper(),
        "in lower case": text[:1].islower(),
        "a value": is_value(text),
        "has digits": any(map(str.isdigit, text)),
        "has a colon": ":" in text,
    }
    return {form for form, holds in forms.items() if holds} | set(re.findall(r"[^\W\d]{3,}|[*=\[]", text))
