"""Cells as text, and which of them gave no value."""

import polars as pl

from tabwright.io.values.numbers import finite


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():  # pandas holds whole numbers as floats once there is a gap.
        return finite(cells).cast(pl.String).str.strip_suffix(".0")
    return cells.bin.encode("hex") if cells.dtype == pl.Binary else cells.cast(pl.String)


def lost(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """Which cells held something and gave no value."""
    return text.is_not_null() & values.is_null() if values.null_count() > text.null_count() else None
