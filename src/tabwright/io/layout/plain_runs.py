"""Which of the runs of rows under one header are records and nothing else."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabwright.io.layout.footer import NAMED_TOTAL, footer_start, lacks_label
from tabwright.io.layout.grid import Body, CellGrid
from tabwright.io.layout.header import Header, find_header
from tabwright.io.layout.pages import DASHES
from tabwright.io.layout.sections import find_sections
from tabwright.io.table_format import Layout


def are_plain(grid: CellGrid, runs: Sequence[range]) -> list[bool]:
    """Whether `find_table` would keep all the rows of each run, below the header in the grid's first row.

    All rows are screened at once, and only the ends of each run are judged by the rules. Doubt means no.
    """
    body, filled, header = Body.of(grid), grid.filled(), Header(grid.row(0), (0,), 1)
    doubtful = _doubtful_rows(grid, body, filled)

    def is_plain(run: range) -> bool:
        if not run or doubtful[run.start : run.stop].any():
            return False
        records = grid.take(rows := slice(run.start, run.stop))
        own = grid.take(np.append(0, np.arange(run.start, run.stop)))
        last = records.row(len(run) - 1)
        return (
            not (lacks_label(last, body) or body.is_heading(last) or body.is_heading(own.row(1)))
            and find_header(own, body) == header
            and footer_start(records, body, Layout()) == len(run)
            and not find_sections(records, body, filled[rows])
        )

    return list(map(is_plain, runs))


def _doubtful_rows(grid: CellGrid, body: Body, filled: np.ndarray) -> np.ndarray:
    """Those that are ragged or nearly empty, or may be a rule, a subtotal or a repeat of the header."""
    width, names = len(header := grid.row(0)), [(name or "").lower() for name in header]
    doubtful = (grid.widths != width) | (filled < min(width, 3))
    is_blank = np.ones(len(filled), dtype=bool)
    for index in {0, *body.used[:3], body.used[-1], width - 1}:
        cells = grid.cells.to_series(index).str.strip_chars().fill_null("")
        is_odd: pl.Series = cells.str.contains(DASHES) | (cells.str.to_lowercase() == names[index])
        doubtful |= (is_odd | cells.str.contains(NAMED_TOTAL)).to_numpy()
        is_blank &= (cells == "").to_numpy()
    return doubtful | is_blank
