"""Ways to split rows into training and held-out ones.

Every split keeps duplicates and groups together. When the data has a time column, held-out rows come after
the training rows, whatever the order of the table. Otherwise it is stratified by the classes, or by ranges
of a numeric target.
"""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from tabwright.core.errors import TabwrightError
from tabwright.core.options import Count, Options
from tabwright.evaluation.dataset import Dataset, Positions

__all__ = ["HoldOut", "KFold", "LeaveOneOut"]


class Fold(NamedTuple):
    training: Positions
    held_out: Positions


class Split(Options):
    def folds_of(self, data: Dataset, seed: int) -> list[Fold]:
        # A stream of its own: made-up tables are often drawn from the same small seed.
        random = np.random.default_rng(seed).spawn(8)[-1]
        folds = [fold for fold in self._folds(data, random) if all(map(len, fold))]
        if not folds:
            what = (
                "different times" if data.times is not None else "groups" if data.grouped else "distinct rows"
            )
            raise TabwrightError(
                f"There are too few {what} to hold any out. Add rows, or split in another way."
            )
        return folds

    def _folds(self, data: Dataset, random: np.random.Generator) -> list[Fold]:
        raise NotImplementedError


class HoldOut(Split):
    """One split. A class with a single row stays in training."""

    share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of the rows to hold out."""
    stratify: bool = True
    """Spread the classes, or the ranges of a numeric target, evenly."""

    def _folds(self, data: Dataset, random: np.random.Generator) -> list[Fold]:
        if data.times is not None and not data.grouped:
            return [_by_time(data, 1 - self.share, 1.0)]
        place, strata, first, last = _stratified_order(data, self.stratify, random)
        # The front of each kind, not every nth unit: then dropping a column, which can turn some rows into
        # duplicates, leaves nearly the same rows held out.
        held = place - first < np.floor((last + 1) * self.share + 0.5) - np.floor(first * self.share + 0.5)
        if data.classes:
            held &= np.bincount(strata, ~held)[strata] > 0
        if not held.any():
            held = place == place.max()
        if data.times is None:
            return [Fold(np.flatnonzero(~held), np.flatnonzero(held))]
        return [_by_time(data, 1 - self.share, 1.0, held)]


class KFold(Split):
    """Each row is held out once in each repeat. By time, each of the last periods is, after all before it."""

    folds: Annotated[int, Field(ge=2)] = 5
    """How many folds to make."""
    repeats: Count = 1
    """How often to shuffle and split again."""
    stratify: bool = True
    """Spread the classes, or the ranges of a numeric target, evenly."""

    def _folds(self, data: Dataset, random: np.random.Generator) -> list[Fold]:
        folds = []
        for _ in range(self.repeats if data.times is None or data.grouped else 1):
            # Assigned back and forth, so that large groups even out.
            turn, offset = np.divmod(_stratified_order(data, self.stratify, random).place, self.folds)
            fold = np.where(turn % 2 & data.grouped, self.folds - 1 - offset, offset)
            for k in range(self.folds):
                if data.times is None:
                    folds.append(Fold(np.flatnonzero(fold != k), np.flatnonzero(fold == k)))
                else:  # The latest period first: it is most like the future.
                    start, end = (self.folds - k) / (self.folds + 1), (self.folds - k + 1) / (self.folds + 1)
                    folds.append(_by_time(data, start, end, fold == k if data.grouped else None))
        return folds


class LeaveOneOut(Split):
    """Each row, group or time is held out alone."""

    def _folds(self, data: Dataset, random: np.random.Generator) -> list[Fold]:
        keys = data.units if data.times is None else data.times
        if len(distinct := np.unique(keys)) > MOST_LEFT_OUT:
            raise TabwrightError(f"LeaveOneOut would need over {MOST_LEFT_OUT:,} fits. Use KFold.")
        if data.times is None:
            return [Fold(np.flatnonzero(keys != key), np.flatnonzero(keys == key)) for key in distinct]
        return [_before(data, keys == key) for key in distinct]


MOST_LEFT_OUT = 5000


class _Order(NamedTuple):
    """Units, ordered by stratum and size, and at random within each such kind. Each field is by row."""

    place: Positions
    stratum: Positions
    first: Positions
    last: Positions
    """The places at which the row's kind starts and ends."""


def _stratified_order(data: Dataset, stratify: bool, random: np.random.Generator) -> _Order:
    _, leaders, unit, sizes = np.unique(
        data.units, return_index=True, return_inverse=True, return_counts=True
    )
    if not stratify:
        strata = np.zeros(len(sizes), np.intp)
    elif data.classes:  # A unit counts as its rarest class.
        rarity = np.argsort(np.argsort(np.bincount(data.y), kind="stable"))
        strata = np.full(len(sizes), data.classes)
        np.minimum.at(strata, unit, rarity[data.y])
    else:
        ranks = np.argsort(np.argsort(np.bincount(unit, data.y) / sizes, kind="stable"))
        strata = ranks * min(10, max(len(sizes) // 20, 1)) // len(sizes)
    kinds = strata * 64 - np.log2(sizes).astype(int)
    order = np.lexsort((random.random(len(data))[leaders], kinds))
    first, end = (np.searchsorted(kinds[order], kinds, side=side) for side in ("left", "right"))
    return _Order(np.argsort(order)[unit], strata[unit], first[unit], end[unit] - 1)


def _by_time(data: Dataset, start: float, end: float, among: np.ndarray | None = None) -> Fold:
    """Hold out the rows between two shares of the way through time. Equal times are never split up."""
    assert data.times is not None
    ordered = np.append(np.sort(data.times), np.inf)
    first, last = (ordered[round(share * len(data))] for share in (start, end))
    if first == ordered[0]:  # Something has to come before.
        first = ordered[np.searchsorted(ordered, first, side="right")]
    period = (data.times >= first) & (data.times < last)
    if among is not None and (period & among).any():
        return _before(data, period & among)
    if among is not None:  # None of the chosen groups is seen in this period, so take one that is.
        period &= data.units == data.units[period.argmax()]
    return _before(data, period)


def _before(data: Dataset, held: np.ndarray) -> Fold:
    assert data.times is not None
    first = data.times[held].min(initial=np.inf)
    earlier = (data.times + data.gap <= first) & (data.times < first) & ~np.isin(data.units, data.units[held])
    return Fold(np.flatnonzero(earlier), np.flatnonzero(held))
