"""What a printed list repeats among its records: rules, page numbers, and the titles and header."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabwright.io.layout.footer import NOTE
from tabwright.io.layout.grid import PAGE_NUMBER, Body, CellGrid, Row, is_rule, is_word, row_key, texts
from tabwright.io.layout.header import MOST_TITLE_ROWS, Header

_PAGE_MARK = re.compile(
    rf"(?i)[-–|,(\[ ]{{0,4}}(?:\b{PAGE_NUMBER}|(?<=\()\d{{1,3}} ?(?:/|of) ?\d{{1,3}}(?=\))"
    r"|\b(?:continued(?: on next page)?|cont['’]?d|cont\.)(?=[)\]]|[. ]*$))[)\].]*"
    r"|(?<=\S)\s{3,}\d{1,3}$|^- ?\d+ ?-$"
)
DASHES = r"^\s*[-=_+–—─═*~:]*[-=_─═*~]{3}"
_TIME = re.compile(r"\d\d?:\d\d(?::\d\d)?")


@dataclass(frozen=True)
class Titles:
    """The title of each section, and the line or sheet row at which it takes effect."""

    positions: np.ndarray
    texts: list[str | None]

    def at(self, positions: np.ndarray) -> pl.Series:
        sections = np.searchsorted(self.positions, positions, side="right")
        return pl.Series([None, *self.texts], dtype=pl.String).gather(sections)


@dataclass(frozen=True)
class Pages:
    rows: np.ndarray
    """The rows below the first header that are not records."""
    titles: Titles | None = None
    """Where the title above the header changes from page to page."""
    title_line: int = 0
    """As in `Layout`."""


def title_of(row: Row) -> str:
    """A line's text, without what changes on each page of one section."""
    return " ".join(_PAGE_MARK.sub(" ", " ".join(cell.strip() for cell in texts(row))).split())


def find_pages(grid: CellGrid, header: Header, body: Body, filled: np.ndarray, title_line: int) -> Pages:
    """`title_line` is where an earlier file had its titles, which this one may have only one of."""
    start, top = header.data_start, header.top
    skipped = _rules(grid, start, body)
    above = [row for i in range(top - 1, max(top - 20, -1), -1) if not is_rule(row := grid.row(i))]
    above = [row for row in above if title_of(row)]
    pages, positions = [[title_of(row) for row in above]], [0]
    block = {row_key(grid.row(index)) for index in range(top, start)}
    for index in _repeats(grid, header, body):
        first = last = index
        while first > start and row_key(grid.row(first - 1)) in block:
            first -= 1
        while last + 1 < len(filled) and row_key(grid.row(last + 1)) in block:
            last += 1
        first, lines = _lines_above(grid, first, start, above, body)
        skipped.update(range(first, last + 1))
        pages.append(lines)
        positions.append(grid.positions[index])
    if len(pages) == 1 and above:
        for index in _titles_with_no_header(grid, start, above[0], body, filled):
            skipped.add(index)
            pages.append([title_of(grid.row(index))])
            positions.append(grid.positions[index])
    # The pages of a printed list may differ in the time of printing.
    is_printed = any(is_rule(row := grid.row(i)) or _PAGE_MARK.search(" ".join(texts(row))) for i in skipped)
    steady = [[_TIME.sub("", line) for line in page] for page in pages] if is_printed else pages
    varying = [n for n in range(len(above)) if len({page[n] for page in steady if len(page) > n}) > 1]
    title_line = title_line or (varying[-1] + 1 if varying else 0)
    if len(body.used) > 1 and (top or len(pages) > 1):
        skipped.update(_strays(grid, start, filled, {"", *pages[0]}))
    rows = np.array(sorted(skipped), dtype=int)
    if not 0 < title_line <= len(above):
        return Pages(rows)
    # A page with no title goes on with the section before it.
    titled = [(at, page) for at, page in zip(positions, pages, strict=True) if len(page) >= title_line]
    titles = Titles(np.array([at for at, _ in titled]), [page[title_line - 1] for _, page in titled])
    return Pages(rows, titles, title_line)


def _rules(grid: CellGrid, start: int, body: Body) -> set[int]:
    """A list that has rules has one near its top or its end, so other tables are not searched."""
    height = grid.cells.height
    columns = [grid.cells.to_series(i) for i in {0, *body.used[:1], *body.used[-1:]}]
    dashes = DASHES if len(body.used) > 1 else r"^\s*[-=_─═]{5}"
    ends = (pl.concat([each.head(MOST_TITLE_ROWS), each.tail(20)]) for each in columns)
    if not any(each.str.contains(dashes).any() for each in ends):
        return set()
    rows = {row for each in columns for row in each.str.contains(dashes).arg_true()}
    return {row for row in rows if start <= row < height and is_rule(grid.row(row))}


def _repeats(grid: CellGrid, header: Header, body: Body) -> list[int]:
    """The rows that repeat the header."""
    if not header.rows:
        return []
    fullest = max(header.rows, key=lambda index: len(texts(grid.row(index))))
    names, written = grid.row(fullest), grid.cells.row(fullest)
    named = [i for i, name in enumerate(names) if name]
    if len(named) == 1 and named[0] not in body.valued:
        return []
    # A form feed or padding can hide either end.
    spellings = {(i, spelling) for i in (named[0], named[-1]) for spelling in (names[i], written[i])}
    spellings |= {(named[0], change(texts(names)[0])) for change in (str.lower, str.upper, str.title)}
    rows = {
        row for i, text in spellings for row in (grid.cells.to_series(i) == text).arg_true().head(100_000)
    }
    return sorted(
        row for row in rows if row >= header.data_start and row_key(grid.row(row)) == row_key(names)
    )


def _lines_above(
    grid: CellGrid, index: int, start: int, first: list[Row], body: Body
) -> tuple[int, list[str]]:
    """Where the break above a repeated header starts, and its lines that answer to the `first` page's."""
    lines: list[str] = []
    known = [title_of(row) for row in first]
    while index > start:
        row = grid.row(index - 1)
        text = title_of(row)
        if text and not is_rule(row):
            model = first[len(lines)] if len(lines) < len(first) else ()
            is_narrow = len(texts(row)) < body.usual_filled
            is_alike = is_narrow and [not cell for cell in row] == [not cell for cell in model]
            # Beyond one line that changes, a line must show that it is no record with only a name.
            if is_alike and lines != known[: len(lines)]:
                is_alike = text.split()[0] == known[len(lines)].split()[0] or grid.follows_gap(index - 1)
            if is_alike or known[len(lines) : len(lines) + 1] == [text]:
                lines.append(text)
            elif text not in known and not (len(texts(row)) == 1 and is_narrow and NOTE.match(text)):
                break
        index -= 1
    return index, lines


def _titles_with_no_header(
    grid: CellGrid, start: int, first: Row, body: Body, filled: np.ndarray
) -> list[int]:
    """Where the first title stands above the only header, later ones stand between a gap and a record."""
    lone = start + np.flatnonzero(
        (filled[start:-1] == 1) & (filled[start + 1 :] >= max(body.usual_filled, 2))
    )

    def is_title(index: int) -> bool:
        row = grid.row(index)
        is_alike = [not cell for cell in row] == [not cell for cell in first] and is_word(
            title_of(row) or None
        )
        is_note = NOTE.match(title_of(row)) and not NOTE.match(title_of(first))
        return is_alike and not is_note and grid.follows_gap(index) and not grid.follows_gap(index + 1)

    return lone.tolist() if start not in lone and all(map(is_title, lone.tolist())) else []


def _strays(grid: CellGrid, start: int, filled: np.ndarray, known: set[str]) -> list[int]:
    """Page numbers and titles that come with no header."""
    lone = start + np.flatnonzero(filled[start:] == 1)
    cells = grid.cells[lone].select(pl.coalesce(pl.all())).to_series()
    strays = [text for text in cells.unique() if title_of((text,)) in known]
    return lone[cells.is_in(strays).to_numpy()].tolist()
