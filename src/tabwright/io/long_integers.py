"""Whole numbers that are too long to compute with, and that stand for things rather than amounts."""

from collections.abc import Iterable

import polars as pl

from tabwright.core.expr import LARGEST_WHOLE
from tabwright.core.schema import named
from tabwright.io.values.identifiers import is_named_like_measure
from tabwright.io.values.missing import spread_sample
from tabwright.io.values.numbers import ends

LONG_TYPES = (pl.Int64, pl.UInt64, pl.Int128)
ROWS_JUDGED = 100_000


def are_long_codes(name: str, values: pl.Series, *, repeating: bool = False) -> bool:
    """Whether a column must be held as text, since floats would merge its levels or misspell them.

    Times in nanoseconds are as long, but are named so, are round, or never repeat.

    >>> are_long_codes("account", pl.Series([1234567890123456789, 1234567890123456790]))
    True
    """
    if values.dtype not in LONG_TYPES or not values.count():
        return False
    values = values.alias("")
    if max(map(abs, ends(values))) <= LARGEST_WHOLE:
        return False
    sample = spread_sample(values, ROWS_JUDGED)
    levels, as_floats = sample.n_unique(), sample.cast(pl.Float64).n_unique()
    repeats = levels <= 0.9 * len(sample)
    if repeating and not repeats:
        return False
    if is_named_like_measure(name):
        return as_floats <= 0.9 * levels
    are_all_long = bool((sample.cast(pl.Float64).abs() >= LARGEST_WHOLE).all())
    return as_floats < levels or (repeats and are_all_long and bool((sample % 1000 != 0).any()))


def long_codes_in(frame: pl.DataFrame) -> list[str]:
    return [values.name for values in frame.iter_columns() if are_long_codes(values.name, values)]


def codes_as_text(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    casts = [named(name).cast(pl.String) for name in names]
    return frame.with_columns(casts) if casts else frame
