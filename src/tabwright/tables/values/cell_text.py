"""Cells as text, and which of them gave no value."""

import polars as pl

from tabwright.tables.values.numbers import finite


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():  # pandas holds whole numbers as floats once there is a gap.
        return finite(cells).cast(pl.String).str.strip_suffix(".0")
    return cells.bin.encode("hex") if cells.dtype == pl.Binary else cells.cast(pl.String)


def lost(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """Which cells held something and gave no value."""
    return text.is_not_null() & values.is_null() if values.null_count() > text.null_count() else None


def is_mostly(text: pl.Series, readable: pl.Series) -> bool:
    """Whether the cells that do not fit are slips or stand-ins, and not a part of what the column says."""
    strays = text.filter(~readable).drop_nulls()
    if len(strays) <= 0.02 * text.count():
        return True
    kinds = strays.n_unique()
    values = text.filter(readable).n_unique()
    if len(strays) <= 0.1 * text.count() and values >= 10 * kinds:
        return True
    # A few words among many values, such as "absent" among marks; but not 1, 2, 3, "more".
    wordy = not strays.str.contains("[0-9]").any()
    enough = values >= (4 if len(strays) == 1 else 10 * kinds)
    return (wordy or len(strays) == 1) and kinds <= 3 and enough and len(strays) * 2 <= text.count()
