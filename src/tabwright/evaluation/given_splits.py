"""Scikit-learn's splitters, and whatever else it takes as `cv`, as splits."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.splits import Fold, KFold, Split

_MOST_OUTER_FOLDS, _LEAST_SCORED = 10, 30


class GivenSplit(Split):
    """Training rows that duplicate a held-out row, or share its group, are left out of that fold."""

    splitter: Any
    """It has `split(X, y, groups)`, or is a list of pairs of positions among the labelled rows."""

    def __repr__(self) -> str:
        return f"{len(self.splitter)} given folds" if isinstance(self.splitter, list) else repr(self.splitter)

    def _folds(self, data: Dataset, random: np.random.Generator) -> list[Fold]:
        try:
            pairs = list(self._pairs(data))
        except (ValueError, IndexError) as error:
            remedy = " Name the column of groups with group=." * ("groups" in str(error) and not data.grouped)
            raise TabwrightError(f"The splitter {self!r} cannot split these rows: {error}{remedy}") from None
        folds = []
        for training, held_out in pairs:
            training = training[~np.isin(data.units[training], data.units[held_out])]
            times = data.times if len(training) and len(held_out) else None
            if times is not None and times[training].max() > (first := times[held_out].min()):
                raise UsageError(
                    f"With time=, models learn from earlier rows only, and {self!r} mixes them. Use "
                    "TimeSeriesSplit, or leave time= out."
                )
            if times is not None:
                training = training[(times[training] < first) & (times[training] + data.gap <= first)]
            folds.append(Fold(np.sort(training), np.sort(held_out)))
        return folds

    def _pairs(self, data: Dataset) -> Iterable[tuple[Any, Any]]:
        if isinstance(self.splitter, list):  # These may be only some of the rows that it numbers.
            assert data.origins is not None
            among = partial(np.isin, data.origins)
            return [(np.flatnonzero(among(a)), np.flatnonzero(among(b))) for a, b in self.splitter]
        order = np.arange(len(data)) if data.times is None else np.argsort(data.times, kind="stable")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = self.splitter.split(
                order[:, None], data.y[order], data.units[order] if data.grouped else None
            )
            return [(order[training], order[held_out]) for training, held_out in pairs]


def as_split(given: Any) -> Split:
    from sklearn.model_selection import PredefinedSplit

    if isinstance(given, Split):
        return given
    if isinstance(given, int):
        return KFold(folds=given)
    if isinstance(given, PredefinedSplit):
        given = given.split()
    if hasattr(given, "get_n_splits") and not isinstance(given, type):
        return GivenSplit(splitter=given)
    with suppress(TypeError, ValueError):
        if pairs := [(_positions(a), _positions(b)) for a, b in given]:
            return GivenSplit(splitter=pairs)
    raise UsageError(
        "A split is one of tw.splits, a scikit-learn splitter, a number of folds, or a list of pairs of "
        "training and held-out positions."
    )


AnySplit = Annotated[Any, BeforeValidator(as_split)]


def _positions(rows: Any) -> Any:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, casting="same_kind")


def inner_folds(given: Any, data: Dataset, seed: int) -> list[Fold]:
    """For a search. None are left if the test set took the only fold of a list."""
    split = None if given is None else as_split(given)
    if isinstance(split, GivenSplit) and isinstance(split.splitter, list):
        with suppress(TabwrightError):
            return split.folds_of(data, seed)
        return []
    return split.folds_of(data, seed) if split else []


def outer_folds(given: Any, data: Dataset, seed: int) -> list[Fold]:
    """For the reported score. Each costs a search, and a few rows say little, so leave-one-out gives none."""
    folds = [] if given is None else as_split(given).folds_of(data, seed)[-_MOST_OUTER_FOLDS:]
    return folds if sum(len(fold.held_out) for fold in folds) >= _LEAST_SCORED else []
