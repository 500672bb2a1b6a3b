"""Telling which new rows a model has certainly not learned from, without holding any row.

It is a Bloom filter with one hash, kept so full that about two in five of all possible rows match it. So a
match is weak evidence about anyone, while a row that does not match was never in training.
"""

import zlib
from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.frames import as_numbers
from tabwright.core.record import Record
from tabwright.core.schema import Column, series

BITS_PER_ROW = 2
MOST_ALIKE = 0.3
_STANDARD_ERRORS = 3.0


class SeenRows(Record, eq=False):
    columns: tuple[Column, ...]
    bits: NDArray[np.uint8]
    alike: float
    """The share of training rows that equal another, which is how often a new row would by chance."""

    @classmethod
    def of(cls, frame: pl.DataFrame, columns: Sequence[Column]) -> Self | None:
        """None where rows are often alike, since new rows would then equal old ones by chance."""
        hashes = hashes_of(frame, columns)
        alike = float(1 - (np.unique(hashes, return_counts=True)[1] == 1).sum() / frame.height)
        if alike > MOST_ALIKE:
            return None
        bits = np.zeros(8 * (BITS_PER_ROW * frame.height // 8 + 1), bool)
        bits[hashes % np.uint64(len(bits))] = True
        return cls(tuple(columns), np.packbits(bits), alike)

    def suspects(self, frame: pl.DataFrame) -> tuple[NDArray[np.bool_], float]:
        """The rows that may have been in training, and about what share was. None, if chance explains it."""
        bits = np.unpackbits(self.bits).astype(bool)
        distinct, position = np.unique(hashes_of(frame, self.columns), return_inverse=True)
        matches = bits[distinct % np.uint64(len(bits))]
        chance = 1 - (1 - bits.mean()) * (1 - self.alike)
        excess = matches.sum() - chance * len(matches)
        if excess <= _STANDARD_ERRORS * np.sqrt(len(matches) * chance * (1 - chance)):
            return np.zeros(frame.height, bool), 0.0
        return matches[position], float(excess / len(matches) / (1 - chance))


def hashes_of(frame: pl.DataFrame, columns: Sequence[Column]) -> NDArray[np.uint64]:
    """Polars' own hashes change between its versions. These also survive a trip through 32-bit floats."""
    hashes = np.zeros(frame.height, np.uint64)
    for column in columns:
        values = series(frame, column.name)
        if values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
            with np.errstate(over="ignore"):
                numbers = as_numbers(values, column.kind).astype(np.float32)
            codes = np.nan_to_num(numbers + np.float32(0), nan=-np.pi).view(np.uint32)
        else:
            texts = values.cast(pl.String).str.to_lowercase().fill_null("")
            levels = texts.unique()
            sums = [zlib.crc32(level.encode()) for level in levels]
            codes = texts.replace_strict(levels, sums, return_dtype=pl.UInt32).to_numpy()
        hashes = (hashes ^ codes.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
