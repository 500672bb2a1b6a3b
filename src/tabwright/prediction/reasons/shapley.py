"""Shapley values of any function of rows, against a background of independent columns.

The exact values of a surrogate come first. Where the function differs from the surrogate by enough to
matter, the Shapley values of that difference are estimated from random orders of the columns, and added.
Every draw is the same each time, so a row gets the same values alone and in a batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.frames import only, row_hashes
from tabwright.core.stats import Floats
from tabwright.prediction.reasons.background import Source, draw_rows
from tabwright.prediction.reasons.surrogate import Products, Singles, curves_of

Function = Callable[[pl.DataFrame], Floats]
"""From rows to (rows, outputs)."""
Positions = NDArray[np.intp]
_FITTED_ROWS = 16_000
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 8192, 2_000_000
_TOLERANCE = 0.045
"""The error of the surrogate that is let pass with six columns, as a share of the predictions' spread."""
_ORDERS = (32, 128, 512)


@dataclass(frozen=True)
class Pool:
    """For each source, its background values and then those of some rows. Mixed rows are picked from it."""

    values: list[pl.DataFrame]
    own: Positions
    """Where each row's values are, as (rows, sources)."""

    @classmethod
    def of(cls, sources: Sequence[Source], rows: pl.DataFrame) -> "Pool":
        values, own = [], np.empty((rows.height, len(sources)), np.intp)
        for place, source in enumerate(sources):
            given = only(rows, source.values.columns)
            keys = row_hashes(given, given.columns)
            _, first, position = np.unique(keys, return_index=True, return_inverse=True)
            values.append(stacked(source.values, given[first]))
            own[:, place] = position + source.values.height
        return cls(values, own)

    @classmethod
    def of_background(cls, sources: Sequence[Source]) -> "Pool":
        return cls([source.values for source in sources], np.empty((0, len(sources)), np.intp))

    def rows(self, picks: Positions) -> pl.DataFrame:
        return pl.DataFrame(
            [column for values, pick in zip(self.values, picks.T, strict=True) for column in values[pick]]
        )


def stacked(background: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """Both, in the types of the given rows where those can hold the background."""
    columns = []
    for made, real in zip(background, given, strict=True):
        name, made, real = real.name, made.alias(""), real.alias("")
        if real.dtype.is_integer() and (real.cast(pl.Float64).abs() > 2**53).any():
            made = made.cast(real.dtype, strict=False)
        elif real.dtype.is_temporal():
            made = made.cast(real.dtype)
        columns.append(pl.concat([made, real.cast(made.dtype)]).alias(name))
    return pl.DataFrame(columns)


def in_blocks(function: Callable[[Positions], Floats], picks: Positions) -> Floats:
    size = int(np.clip(_CELLS_AT_ONCE // picks.shape[1], 1000, 4 * _ROWS_AT_ONCE))
    return np.concatenate([function(picks[start : start + size]) for start in range(0, len(picks), size)])


def sampled(
    game: Callable[[Positions], Floats],
    sources: Sequence[Source],
    own: Positions,
    outputs: Positions,
    orders: int,
) -> Floats:
    """Each order of the columns leads from a background row to the row, and so does its reverse."""
    random, width = np.random.default_rng(orders), len(sources)
    starts = draw_rows(sources, orders // 2, random).repeat(2, axis=0)
    ranks = random.permuted(np.tile(np.arange(width), (orders // 2, 1)), axis=1).repeat(2, axis=0)
    ranks[1::2] = width - 1 - ranks[1::2]
    is_own = ranks[:, None, :] < np.arange(1, width)[:, None]
    first, last = in_blocks(game, starts), in_blocks(game, own)
    found, at_once = np.empty(own.shape), max(_CELLS_AT_ONCE // max(is_own.size, 1), 1)
    for some in np.split(np.arange(len(own)), range(at_once, len(own), at_once)):
        path = np.empty((len(some), orders, width + 1))
        path[..., 0], path[..., -1] = first[:, outputs[some]].T, last[some, outputs[some], None]
        if width > 1:
            picks = np.where(is_own, own[some, None, None], starts[:, None]).reshape(-1, width)
            between = in_blocks(game, picks).reshape(len(some), orders, width - 1, -1)
            path[..., 1:-1] = between[np.arange(len(some)), :, :, outputs[some]]
        found[some] = np.take_along_axis(np.diff(path), ranks[None], axis=2).mean(axis=1)
    return found


class Shapley:
    def __init__(self, function: Function, sources: Sequence[Source]) -> None:
        self.function, self.sources = function, sources
        random, pool = np.random.default_rng(0), Pool.of_background(sources)
        self.anchors = draw_rows(sources, 12 if len(sources) <= 12 else 8, random)
        picks = draw_rows(sources, _FITTED_ROWS, random)
        y = self._at(pool, picks)
        self.mean, self.spread = y.mean(axis=0), float(y.std(axis=0).mean()) or 1.0
        responses = self._responses(pool, [0] * len(sources))
        self.curves = curves_of(responses, [source.shares for source in sources], self.spread)
        self.background = [curves(each) for curves, each in zip(self.curves, responses, strict=True)]
        owners = np.repeat(np.arange(len(sources)), [each.axes.shape[1] for each in self.curves])
        mains, curves = _picked(self.background, picks)
        rest = (y - self.mean - mains.sum(axis=1)) / self.spread
        self.products = Products.fitted(curves, owners, rest, _TOLERANCE / 4)
        self.error = float(np.sqrt(((rest - self.products.predict(curves)) ** 2).mean()))

    def __call__(self, rows: pl.DataFrame, predicted: Floats, outputs: Positions) -> tuple[Floats, Floats]:
        """The values, as (rows, sources), and the base. They add up to the chosen output of `predicted`."""
        base = (self.mean + self.spread * self.products.coefficients[0])[outputs]
        values = np.zeros((rows.height, len(self.sources)))
        for start in range(0, rows.height, _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            values[some] = self._values(rows[some], predicted[some] - base[some], outputs[some])
        return values, base

    def _values(self, rows: pl.DataFrame, total: Floats, outputs: Positions) -> Floats:
        pool, width = Pool.of(self.sources, rows), len(self.sources)
        responses = self._responses(pool, [source.values.height for source in self.sources])
        parts = []
        for curves, response, (mains, shapes) in zip(self.curves, responses, self.background, strict=True):
            own = curves(response)
            parts.append((np.vstack([mains, own[0]]), np.hstack([shapes, own[1]])))
        mains, shapes = _picked(parts, pool.own)
        values = mains[np.arange(rows.height), :, outputs]
        values += self.spread * self.products.shapley(shapes, outputs, width)

        def difference(picks: Positions) -> Floats:
            mains, shapes = _picked(parts, picks)
            return self._at(pool, picks) - mains.sum(axis=1) - self.spread * self.products.predict(shapes)

        orders = self._orders_needed((total - values.sum(axis=1)) / self.spread)
        for count in np.unique(orders[orders > 0]).tolist():
            some = orders == count
            values[some] += sampled(difference, self.sources, pool.own[some], outputs[some], count)
        # What is still left goes to each column by its size, so one that the model ignores gets none.
        sizes = np.abs(values) + 1e-300
        return values + (total - values.sum(axis=1))[:, None] * (sizes / sizes.sum(axis=1, keepdims=True))

    def _orders_needed(self, misses: Floats) -> Positions:
        """From how far the surrogate is off, on the whole and at each row."""
        # An order costs a prediction for each column, and the error is shared among more of them.
        tolerance = _TOLERANCE * max(len(self.sources) / 6, 1) ** 2
        excess = (self.error**2 + misses**2) / 2 / tolerance**2
        return np.where(excess > 1, np.array(_ORDERS)[np.searchsorted(_ORDERS[:-1], 8 * excess)], 0)

    def _at(self, pool: Pool, picks: Positions) -> Floats:
        return in_blocks(lambda some: self.function(pool.rows(some)), picks)

    def _responses(self, pool: Pool, starts: Sequence[int]) -> list[Floats]:
        """For each source, the function at its values from `starts` on, with the others at each anchor."""
        counts = [values.height - start for values, start in zip(pool.values, starts, strict=True)]
        changed = np.repeat(np.arange(len(counts)), counts)
        to = np.concatenate([np.arange(count) + start for count, start in zip(counts, starts, strict=True)])
        size, found = max(_CELLS_AT_ONCE // self.anchors.size, 1), []
        for some in np.split(np.arange(len(to)), range(size, len(to), size)):
            picks = np.tile(self.anchors, (len(some), 1, 1))
            picks[np.arange(len(some)), :, changed[some]] = to[some, None]
            found.append(self._at(pool, picks.reshape(-1, len(counts))).reshape(*picks.shape[:2], -1))
        return np.split(np.concatenate(found), np.cumsum(counts)[:-1])


def _picked(parts: Sequence[tuple[Floats, Singles]], picks: Positions) -> tuple[Floats, Singles]:
    """The main effects, as (rows, sources, outputs), and the curves, as (curves, rows)."""
    pairs = list(zip(parts, picks.T, strict=True))
    mains = np.stack([main[pick] for (main, _), pick in pairs], axis=1)
    return mains, np.vstack([curves.take(pick, axis=1) for (_, curves), pick in pairs])
