"""What a table's data rows look like, so that titles, headers and footnotes can be told from them."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabwright.io.layout.grid import CellGrid, Row, stripped, texts
from tabwright.io.values.missing import MISSING_AMONG_VALUES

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


def is_value(cell: str | None) -> bool:
    return cell is not None and len(cell) < 60 and bool(_VALUE.match(cell))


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
        filled = sorted(sum(cell is not None for cell in row) for row in rows)
        usual = filled[len(filled) * 2 // 3]
        rows = [row for row in rows if sum(cell is not None for cell in row) * 2 > usual] or rows
        valued, used = [], []
        for index, column in enumerate(zip(*rows, strict=True)):
            values, words = sum(map(is_value, column)), sum(map(is_word, column))
            if values > 2 * words:
                valued.append(index)
            if sum(cell is not None for cell in column) * 5 > len(rows):
                used.append(index)
        # In a very sparse table no column stands out.
        return cls(rows, valued, used or list(range(grid.cells.width)), usual)

    def tally(self, row: Row) -> tuple[int, int]:
        """How many values, and how many words, a row has where the data have values."""
        return sum(is_value(row[i]) for i in self.valued), sum(is_word(row[i]) for i in self.valued)

    def is_heading(self, row: Row) -> bool:
        values, words = self.tally(row)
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
