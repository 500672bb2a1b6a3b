"""Which labels the out-of-fold predictions disagree with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

_SURE = 0.8
_FAR = 6.0
"""In robust standard deviations of the errors."""


@dataclass(frozen=True)
class Doubts:
    suggested: NDArray[Any]
    """The likeliest other class, or the predicted value."""
    doubt: Floats
    is_suspect: NDArray[np.bool_]

    @property
    def ranking(self) -> NDArray[np.intp]:
        return np.lexsort((-self.doubt, ~self.is_suspect))


def doubts(truth: NDArray[Any], predicted: Floats) -> Doubts:
    """`predicted` must come from models that did not learn from the row."""
    return (
        _about_classes(truth, predicted) if predicted.shape[1] > 1 else _about_values(truth, predicted[:, 0])
    )


def _about_classes(truth: NDArray[np.intp], chances: Floats) -> Doubts:
    classes = chances.shape[1]
    own = chances[np.arange(len(truth)), truth]
    others = np.where(np.arange(classes) == truth[:, None], -1, chances)
    rival, doubt = others.argmax(axis=1), others.max(axis=1) / (others.max(axis=1) + own)
    counts = np.bincount(truth, minlength=classes)
    # As in confident learning, the rival must be about as likely as it is for its own rows.
    usual = np.bincount(truth, own, classes) / np.maximum(counts, 1)
    is_typical = others.max(axis=1) >= np.minimum(usual[rival], _SURE)
    # A rare class is unlikely in every row, which says nothing against any one of them.
    is_against = own < 0.5 * counts[truth] / len(truth)
    return Doubts(rival, doubt, (doubt >= _SURE) & is_typical & is_against)


def _about_values(truth: Floats, predicted: Floats) -> Doubts:
    """Errors are compared with those of similar predictions, since large values have larger errors."""
    errors, spread = np.abs(truth - predicted), np.empty(len(truth))
    for band in np.array_split(np.argsort(predicted, kind="stable"), int(np.clip(len(truth) // 100, 1, 10))):
        spread[band] = np.quantile(errors[band], 0.8) / 1.28
    doubt = errors / np.maximum(spread, max(0.01 * truth.std(), 1e-300))
    return Doubts(predicted, doubt, doubt >= _FAR)
