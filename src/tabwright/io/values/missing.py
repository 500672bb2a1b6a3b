"""Cells as text, and the ways in which people and programs write that a value is missing."""

import math
from collections.abc import Collection
from functools import lru_cache

import numpy as np
import polars as pl

ALWAYS_MISSING = frozenset(
    {"", "?", "NULL", "null", "(null)", "<null>", "\\N", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NaT"}
    | {"#N/A", "#NA", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
)

MISSING_AMONG_VALUES = frozenset(
    {word.lower() for word in ALWAYS_MISSING}
    | {"na", "n.a.", "n.a", "n/d", "nd", "n.d.", "k.a.", "none", "nil", "missing", "unknown", "undefined"}
    | {"not available", "not applicable", "no data", "blank", "(blank)", "empty", "tbd", "??", "???"}
    | {"-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "*", "0000-00-00", "0000-00-00 00:00:00"}
    | {"inf", "-inf", "+inf", "infinity", "-infinity", "+infinity", "∞", "-∞", "-nan"}
)
"""In lower case. These can be real text, and so are missing only among numbers, dates, times and booleans."""

DOUBTFUL = ("NA", "na", "N.A.", "n.a.", "-", "--", "unknown", "Unknown", "missing", "Missing")
"""Kept in text columns, and pointed out."""

SPACES = " \t\r\n\x0b\x0c\xa0\u2007\u2009\u202f\u200b\u3000\ufeff\0"
"""With the zero byte that pads the fields of fixed-width exports."""
_SHORT = 20_000
"""Below this length, a mask is quicker than the query that `gather_every` plans."""


def blanked(text: pl.Series, words: Collection[str]) -> pl.Series:
    """Text without the spaces around it, and null in place of `words`."""
    text = text.str.strip_chars(SPACES)
    return without(text, text.is_in(list(words)))


def blanked_among_values(text: pl.Series) -> pl.Series:
    """Also narrows the full-width digits of East Asian keyboards."""
    if text.str.contains("[！-～]").any():
        text = text.str.normalize("NFKC")
    return without(text, text.str.to_lowercase().is_in(list(MISSING_AMONG_VALUES)))


def without(values: pl.Series, gone: pl.Series) -> pl.Series:
    """Null wherever `gone` is true."""
    return values.zip_with(~gone.fill_null(False), values.clear(1)) if gone.any() else values


def spread_sample(values: pl.Series, size: int = 1000) -> pl.Series:
    """Filled cells from all along a column."""
    filled = values.drop_nulls() if values.has_nulls() else values
    step = len(filled) // size + 1
    if step == 1:
        return filled
    return filled.filter(_every(step, len(filled))) if len(filled) < _SHORT else filled.gather_every(step)


@lru_cache(maxsize=8)
def _every(step: int, rows: int) -> pl.Series:
    return pl.Series(np.arange(rows) % step == 0)


def finite(numbers: pl.Series) -> pl.Series:
    # A finite sum is the quickest proof that there is nothing to do.
    return numbers if math.isfinite(numbers.sum()) else without(numbers, ~numbers.is_finite())


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():  # pandas holds whole numbers as floats once one is missing.
        return finite(cells).cast(pl.String).str.strip_suffix(".0")
    return cells.bin.encode("hex") if cells.dtype == pl.Binary else cells.cast(pl.String)


def lost(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """Which cells held something and gave no value."""
    return text.is_not_null() & values.is_null() if values.null_count() > text.null_count() else None
