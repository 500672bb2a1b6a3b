"""Small things that every layer does to a Polars frame, safely for any column name."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.schema import Kind
from tabwright.core.stats import Floats
from tabwright.core.target import label_of


def only(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame([frame.get_column(name) for name in names] or None, height=frame.height)


def row_hashes(frame: pl.DataFrame, names: Iterable[str], seed: int = 0) -> NDArray[np.uint64]:
    """Equal for rows that agree in these columns, within one version of Polars."""
    columns = [frame.get_column(name).alias(str(place)) for place, name in enumerate(names)]
    # Whole numbers are floats in a file or a part that has a fraction, and must hash alike in all.
    alike = [each.cast(pl.Float64) if each.dtype.is_numeric() else each for each in columns]
    hashes = pl.DataFrame(alike).hash_rows(seed).to_numpy() if alike else np.zeros(frame.height, np.uint64)
    for place, (exact, rounded) in enumerate(zip(columns, alike, strict=True)):
        if exact.dtype.is_integer() and (rounded.abs() >= 2**53).any():  # Add the digits that a float loses.
            lost = (exact.cast(pl.Int128) - rounded.cast(pl.Int128)).fill_null(0).cast(pl.Int64, strict=False)
            mixed = lost.hash(seed + place).to_numpy()
            hashes = np.where(lost.to_numpy() == 0, hashes, hashes ^ mixed)
    return hashes


def level_numbers(values: pl.Series) -> NDArray[np.int64]:
    """Each value's place among the distinct values, from 1. Missing is 0."""
    values = values.alias("")
    if not values.count():
        return np.zeros(len(values), np.int64)
    if values.dtype in (pl.Float64, pl.Int64) and not values.has_nulls():  # Polars takes long to start.
        return np.unique(values.to_numpy(), return_inverse=True)[1] + 1
    if values.dtype == pl.String:  # Sorting the distinct values is far quicker than sorting all the text.
        places = values.cast(pl.Enum(values.drop_nulls().unique().sort())).to_physical().cast(pl.Int64) + 1
    else:
        places = values.rank("dense")
    return places.fill_null(0).to_numpy().astype(np.int64)


def sample_of(frame: pl.DataFrame, cells: int, least: int, most: int) -> pl.DataFrame:
    """Random rows, as many as fill about this many cells. They are the same each time."""
    return random_rows(frame, int(np.clip(cells // max(frame.width, 1), least, most)))


def random_rows(frame: pl.DataFrame, most: int) -> pl.DataFrame:
    return frame if frame.height <= most else frame[random_positions(frame.height, most)]


def random_positions(height: int, most: int) -> NDArray[np.int64]:
    """Ascending, and the same each time, so that every engine samples the same rows."""
    if height <= most:
        return np.arange(height)
    return np.sort(np.random.default_rng(0).choice(height, most, replace=False))


def as_numbers(values: pl.Series, kind: Kind) -> Floats:
    """Dates as days from 1970, times of day as hours, and text as its length. Missing is NaN."""
    values = values.alias("")
    if kind == "text":
        values = values.cast(pl.String).str.len_chars()
    elif kind == "date":
        values = values.cast(pl.Datetime("ms")).to_physical() * (1 / 86_400_000)
    elif kind == "time":
        values = values.to_physical() * (1 / 3.6e12)
    numbers = values.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_labels(values: pl.Series) -> pl.Series:
    """As `label_of` spells each level. Polars' own text differs for fractions and times."""
    if not (values.dtype.is_float() or values.dtype.is_temporal()) or values.null_count() == len(values):
        return values.cast(pl.String)
    distinct = values.drop_nulls().unique()
    return values.replace_strict(distinct, [label_of(level) for level in distinct], default=None)
