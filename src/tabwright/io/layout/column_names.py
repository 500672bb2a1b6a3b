"""Giving a table's columns their names, and finding the rows that do not line up with them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import counted, quoted
from tabwright.core.findings import Finding
from tabwright.io.cells import Cells, distinct_names, wrong_width
from tabwright.io.layout.grid import CellGrid, Row, usual_width
from tabwright.io.values.identifiers import is_named_like_key


def named_cells(grid: CellGrid, header: Row | None, header_width: int | None) -> Cells:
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
        findings.append(Finding("skipped_columns", message, count=len(columns) - len(kept)))
    if header is None and grid.widths is not None:
        kept = list(range(max(kept, default=0) + 1))  # Without names, a column is known by its place.
    names, renamed = distinct_names(written[i] for i in kept)
    unnamed = tuple(name for name, i in zip(names, kept, strict=True) if not written[i])
    if unnamed and header is not None:
        message = f"Named {counted(len(unnamed), 'column')} of {grid.name} that had none: {quoted(unnamed)}."
        findings.append(Finding("unnamed_columns", message, unnamed, count=len(unnamed)))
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
