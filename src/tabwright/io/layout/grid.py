"""Everything in a text file or on a sheet, before the table has been found in it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabwright.io.cells import name_key

Row = tuple[str | None, ...]
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))).replace("\x1c\x1d\x1e\x1f", "")
"""What Polars takes for spaces, so that a row which it finds filled has a cell here too."""
_BREAK = re.compile(r"\r\n?|\n")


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
        return stripped(self.cells.row(index))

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
    return tuple((cell or "").strip(_SPACES) or None for cell in row)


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
