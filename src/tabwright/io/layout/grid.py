"""Everything in a text file or on a sheet, and what its data rows look like, before the table is found."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import polars as pl

from tabwright.io.cells import name_key
from tabwright.io.values.missing import MISSING_AMONG_VALUES

Row = tuple[str | None, ...]
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))).replace("\x1c\x1d\x1e\x1f", "")
"""What Polars takes for spaces, so that a row which it finds filled has a cell here too."""
_MOST_KEPT_ROWS = 50
_BREAK = re.compile(r"\r\n?|\n")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
VALUE = (
    r"(?i)^\s*(?:[-+−(<>]*(?:[$€£¥₹]|usd|eur|gbp)?\s?[-(]?[.,]?[0-9][-+0-9.,:/'’\stze]*"
    rf"(?:[%)€$£kmb+]|[ap]m|\s?[a-z°]{{1,3}}|\s€)?[-+)]?"
    rf"|(?:[0-9]{{1,2}}[- ])?{_MONTH}\.?[- ][0-9][0-9, :]*|true|false)\s*$"
)
"""Roughly: a number, a date, a time or a boolean. The same pattern serves Python and Polars."""
_VALUE = re.compile(VALUE)
PAGE_NUMBER = r"(?:page|seite|p[aá]gina|blatt|strona|sida)(?: no)?[.:]? *\d+(?: *(?:/|[a-z]{1,3} ) *\d+)?"
_LAST_PAGE_NUMBER = re.compile(rf"\b{PAGE_NUMBER}$", re.IGNORECASE)
_RULE = re.compile(r":?[-=_+–—─═┼*~ ]+:?")


@dataclass(frozen=True)
class Span:
    """Lines or rows in a message. Those of a partition are moved to their place in the whole file."""

    noun: str
    first: int
    last: int

    def __str__(self) -> str:
        is_one = self.first == self.last
        return f"{self.noun} {self.first}" if is_one else f"{self.noun}s {self.first} to {self.last}"

    def moved(self, lines: int) -> "Span":
        return Span(self.noun, self.first + lines, self.last + lines)


@dataclass(frozen=True)
class CellGrid:
    name: str
    cells: pl.DataFrame
    """Text, with null for an empty cell. Short rows are padded."""
    positions: np.ndarray
    """The line, or the sheet row, at which each row starts."""
    widths: np.ndarray | None = None
    """How many fields each row of a text file has."""
    separator: str | None = None
    stored_numbers: frozenset[str] = frozenset()
    """As in `Cells`."""
    _rows: dict[int, Row] = field(default_factory=dict, init=False, repr=False)
    """The rules ask for the same few rows again and again."""

    @property
    def noun(self) -> str:
        return "row" if self.widths is None else "line"

    def take(self, rows: np.ndarray | slice) -> "CellGrid":
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            cells = self.cells.filter(pl.Series(rows))
        else:
            cells = self.cells[rows]
        widths = None if self.widths is None else self.widths[rows]
        return replace(self, cells=cells, positions=self.positions[rows], widths=widths)

    def row(self, index: int) -> Row:
        if index not in self._rows:
            if len(self._rows) > _MOST_KEPT_ROWS:
                self._rows.clear()
            self._rows[index] = stripped(self.cells.row(index))
        return self._rows[index]

    def span(self, first: int, last: int) -> Span:
        return Span(self.noun, int(self.positions[first]), int(self.positions[last]))

    def follows_gap(self, index: int) -> bool:
        """Whether lines were left out above a row. The lines of a quoted cell are no gap."""
        step = int(self.positions[index]) - int(self.positions[index - 1])
        if step == 1 or self.widths is None:
            return step > 1
        return step > 1 + sum(len(_BREAK.findall(cell or "")) for cell in self.cells.row(index - 1))

    def filled(self) -> np.ndarray:
        """How many cells of each row hold something."""
        counts = np.full(self.cells.height, self.cells.width, dtype=np.int32)
        for column in self.cells.iter_columns():
            if column.has_nulls():
                counts[column.is_null().arg_true().to_numpy()] -= 1
        return counts


def stripped(row: Row) -> Row:
    return tuple([(cell and cell.strip(_SPACES)) or None for cell in row])


def row_key(row: Row) -> tuple[str, ...]:
    """The same for two headers that differ only in case or spacing."""
    return tuple(name_key(cell or "") for cell in row)


def texts(row: Row) -> list[str]:
    return [cell for cell in row if cell is not None]


def usual_width(widths: np.ndarray) -> int:
    """The commonest number of fields in the rows that have any."""
    if widths.min() == widths.max():
        return int(widths[0])
    return int(np.bincount(widths)[1:].argmax()) + 1


def is_value(cell: str | None) -> bool:
    return cell is not None and len(cell) < 60 and _is_short_value(cell)


@lru_cache(maxsize=1024)
def _is_short_value(cell: str) -> bool:
    return bool(_VALUE.match(cell))


def is_word(cell: str | None) -> bool:
    return cell is not None and not is_value(cell) and cell.lower() not in MISSING_AMONG_VALUES


def ends_in_page_number(row: Row) -> bool:
    return bool(_LAST_PAGE_NUMBER.search(" ".join(texts(row)[-2:])[-40:]))


def is_rule(row: Row) -> bool:
    return all(map(_RULE.fullmatch, texts(row)))


@dataclass(frozen=True)
class Body:
    rows: list[Row]
    """A sample."""
    valued: list[int]
    """The columns that hold numbers, dates or the like."""
    used: list[int]
    """The columns that hold anything, in more than a few rows."""
    usual_filled: int

    @classmethod
    def of(cls, grid: CellGrid, has_header: bool = True) -> "Body":
        height = grid.cells.height
        first = min(height // 3 + 1, 30, height - 1) if has_header else 0
        count = min(height - first, max(5, min(60, 50_000 // grid.cells.width)))
        picks = np.unique(np.linspace(first, height - 1, count).astype(int))
        rows = [stripped(row) for row in grid.cells[picks].rows()]
        records = [row for row in rows if not is_rule(row) and not ends_in_page_number(row)]
        rows = records if len(records) * 4 > len(rows) else [row for row in rows if not is_rule(row)] or rows
        if has_header and first < 30:
            rows = _without_headers(rows, [grid.row(index) for index in range(min(height, 10))])
        filled = sorted(len(texts(row)) for row in rows)
        usual = filled[len(filled) * 2 // 3]
        rows = [row for row in rows if len(texts(row)) * 2 > usual] or rows
        valued, used = [], []
        for index, column in enumerate(zip(*rows, strict=True)):
            values, words = sum(map(is_value, column)), sum(map(is_word, column))
            if values > 2 * words:
                valued.append(index)
            if len(texts(column)) * 5 > len(rows):
                used.append(index)
        # In a very sparse table no column stands out.
        return cls(rows, valued, used or list(range(grid.cells.width)), usual)

    def values_and_words(self, row: Row) -> tuple[int, int]:
        """How many values, and how many words, a row has where the data have values."""
        return sum(is_value(row[i]) for i in self.valued), sum(is_word(row[i]) for i in self.valued)

    def is_heading(self, row: Row) -> bool:
        values, words = self.values_and_words(row)
        return words > values

    def heading_rows(self, grid: CellGrid) -> np.ndarray:
        """`is_heading` for every row, judged on a few columns."""
        balance = np.zeros(grid.cells.height, dtype=np.int32)
        for index in self.valued[:12]:
            column = grid.cells.to_series(index).str.strip_chars()
            value = column.str.contains(VALUE)
            word = ~value & ~column.str.to_lowercase().is_in(list(MISSING_AMONG_VALUES))
            balance += (word.cast(pl.Int8) - value.cast(pl.Int8)).fill_null(0).to_numpy()
        return balance > 0


def _without_headers(rows: list[Row], top: list[Row]) -> list[Row]:
    """In a short table, the header's later rows and its repeats can outweigh the records."""
    header = max((row for row in top if not is_rule(row)), key=lambda row: len(texts(row)), default=None)
    if not any(map(is_value, header or ())) and rows.count(header or ()) * 2 <= len(rows):
        rows = [row for row in rows if row != header]
    has_values = [any(map(is_value, row)) for row in rows]
    labels = has_values.index(True) if True in has_values else 0
    return rows[labels:] if labels <= 3 and len(rows) - labels > 1 and all(has_values[labels:]) else rows
