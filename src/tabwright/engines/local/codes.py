"""A column as its distinct values and each row's position among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.schema import safe_name

_FEW_ROWS = 2000
"""Up to here, Python is done before Polars has started."""
_FIRST_ROWS = 50_000
_BLOCK_ROWS = 250_000
_SLOT_BITS = 18


@dataclass(frozen=True, eq=False)
class Codes:
    levels: list[Any]
    """The distinct values in ascending order, and then None, whether or not any value is missing."""
    positions: NDArray[np.unsignedinteger]

    @cached_property
    def position_of(self) -> dict[Any, int]:
        return dict(zip(self.levels, range(len(self.levels)), strict=True))

    @cached_property
    def _objects(self) -> NDArray[Any]:
        return np.fromiter(self.levels, object, len(self.levels))

    def at(self, positions: NDArray[np.intp]) -> list[Any]:
        return self._objects[positions].tolist()

    def find(self, values: Sequence[Any]) -> NDArray[np.intp]:
        """Each value's position among the levels, or one past the last if it is none of them."""
        found = map(self.position_of.get, values, repeat(len(self.levels)))
        return np.fromiter(found, np.intp, len(values))


def encode(values: pl.Series) -> Codes:
    if len(values) <= _FEW_ROWS:
        if len(values) > _FEW_ROWS // 5 and _has_few_labels(values):
            return _of_few_labels(safe_name(values))
        cells = values.to_list()
        codes = Codes([*sorted(set(cells) - {None}), None], np.empty(len(cells), np.uint16))
        codes.positions[:] = np.fromiter(map(codes.position_of.__getitem__, cells), np.uint16, len(cells))
        return codes
    if isinstance(values.dtype, pl.Categorical):
        return _of_categories(safe_name(values))
    return (_of_text if values.dtype == pl.String else _of_others)(safe_name(values))


def of_small_integers(values: pl.Series) -> Codes | None:
    """With floats for levels. None unless all are from 0 to 255, as the classes of a target are."""
    small = safe_name(values).cast(pl.UInt8, strict=False) if values.dtype.is_integer() else None
    if small is None or small.has_nulls():
        return None
    levels = small.unique().sort().to_numpy()
    ranks = np.searchsorted(levels, np.arange(256)).astype(np.min_scalar_type(len(levels)))
    return Codes([*levels.astype(float).tolist(), None], ranks.take(small.to_numpy()))


def _has_few_labels(values: pl.Series) -> bool:
    return (
        isinstance(values.dtype, pl.String)
        and not values.has_nulls()
        and len({*values.head(30).to_list()}) < 20
    )


def _of_few_labels(values: pl.Series) -> Codes:
    """Only the levels become Python's strings."""
    coded = values.cast(pl.Categorical(categories := pl.Categories.random()))
    codes = Codes([*sorted(found := list(map(str, categories))), None], np.empty(len(values), np.uint16))
    codes.positions[:] = codes.find(found).take(coded.to_physical().to_numpy())
    return codes


def _of_others(values: pl.Series) -> Codes:
    distinct = values.unique().drop_nulls().sort()
    is_quicker = values.dtype.is_numeric() and not values.has_nulls() and len(distinct) <= _FEW_ROWS
    found = distinct.search_sorted(values, side="left") if is_quicker else values.rank("dense") - 1
    positions = found.fill_null(len(distinct)).to_numpy().astype(np.min_scalar_type(len(distinct)))
    return Codes([*distinct.to_list(), None], positions)


def _of_text(values: pl.Series) -> Codes:
    """Polars hashes text ten times as fast as it looks it up, so guess by the hash and check the guess."""
    if len(values) < 4 * _FIRST_ROWS:
        return _looked_up(values)
    early = values.head(_FIRST_ROWS).unique().drop_nulls().sort()
    if len(early) > _FIRST_ROWS // 2:
        return _looked_up(values)
    guesses = early.extend_constant(None, 1).rechunk()
    slots = np.zeros(2**_SLOT_BITS, np.uint32)
    slots[_slots(guesses)] = np.arange(len(guesses))
    positions: NDArray[Any] = np.empty(len(values), np.min_scalar_type(len(early)))
    misses = []
    for start in range(0, len(values), _BLOCK_ROWS):
        block = values.slice(start, _BLOCK_ROWS)
        positions[start : start + _BLOCK_ROWS] = guessed = slots.take(_slots(block))
        is_wrong = block.ne_missing(guesses.gather(pl.Series(guessed)))
        misses.append(start + is_wrong.arg_true().to_numpy().astype(np.intp))
    wrong = np.concatenate(misses)
    settled = _looked_up(pl.concat([guesses, values.gather(wrong)]))
    if len(settled.levels) > len(guesses):
        positions = settled.positions[: len(guesses)].take(positions)
    positions[wrong] = settled.positions[len(guesses) :]
    return Codes(settled.levels, positions)


def _slots(values: pl.Series) -> NDArray[np.int64]:
    return values.hash().to_numpy().view(np.int64) & (2**_SLOT_BITS - 1)


def _looked_up(values: pl.Series) -> Codes:
    return _of_categories(values.cast(pl.Categorical(pl.Categories.random())))


def _of_categories(values: pl.Series) -> Codes:
    """A block at a time, since NumPy first widens all the numbers that it counts or looks up."""
    numbers = values.to_physical()
    missing = cast(int, numbers.max() or 0) + 1
    numbers = numbers.fill_null(missing) if numbers.has_nulls() else numbers
    blocks = [numbers.slice(start, _BLOCK_ROWS).to_numpy() for start in range(0, len(values), _BLOCK_ROWS)]
    is_seen = np.zeros(missing + 1, bool)
    for block in blocks:
        is_seen[block] = True
    seen = np.flatnonzero(is_seen[:-1])
    found = pl.Series(seen, dtype=pl.UInt32).cat.to(values.dtype).cast(pl.String)
    order = found.arg_sort()
    ranks = np.full(missing + 1, len(seen), np.min_scalar_type(len(seen)))
    ranks[seen[order.to_numpy()]] = np.arange(len(seen))
    return Codes([*found.gather(order).to_list(), None], np.concatenate([ranks.take(b) for b in blocks]))
