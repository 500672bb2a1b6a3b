"""Which labels the out-of-fold predictions disagree with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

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
    excess: tuple[int, float] | None = None
    """A count of very unlikely labels, where it is well above what the probabilities predict, and that.

    Never for a numeric target, where nothing tells a wrong value from a long tail.
    """

    @property
    def ranking(self) -> NDArray[np.intp]:
        return np.lexsort((-self.doubt, ~self.is_suspect))


def doubts(truth: NDArray[Any], predicted: Floats) -> Doubts:
    """`predicted` must come from models that did not learn from the row."""
    return (
        _about_classes(truth, predicted) if predicted.shape[1] > 1 else _about_values(truth, predicted[:, 0])
    )


def _about_classes(truth: NDArray[np.intp], chances: Floats) -> Doubts:
    """Every label that a row could have is judged, which gives the number of suspects to expect."""
    classes, rows = chances.shape[1], np.arange(len(truth))
    second, first = np.argsort(chances, axis=1)[:, -2:].T
    rival = np.where(np.arange(classes) == first[:, None], second[:, None], first[:, None])
    theirs = np.take_along_axis(chances, rival, axis=1)
    doubt, counts = theirs / np.maximum(theirs + chances, 1e-300), np.bincount(truth, minlength=classes)
    # As in confident learning, the rival must be about as likely as it is for its own rows.
    usual = np.bincount(truth, chances[rows, truth], classes) / np.maximum(counts, 1)
    is_typical = theirs >= np.minimum(usual[rival], _SURE)
    # A rare class is unlikely in every row, which says nothing against any one of them.
    is_suspect = (doubt >= _SURE) & is_typical & (chances < 0.5 * counts / len(truth))
    excess = None
    for limit in (0.01, 0.05, 0.2):  # A model that learns from wrong labels comes to expect the milder ones.
        unlikely = is_suspect & (chances < limit)
        found, expected = int(unlikely[rows, truth].sum()), float(chances[unlikely].sum())
        if found >= max(1.5 * expected, 3) and pdtrc(found - 1, expected) < 0.001:
            excess = found, expected
    return Doubts(rival[rows, truth], doubt[rows, truth], is_suspect[rows, truth], excess)


def _about_values(truth: Floats, predicted: Floats) -> Doubts:
    """Errors are compared with those of similar predictions, since large values have larger errors."""
    errors, spread = np.abs(truth - predicted), np.empty(len(truth))
    for band in np.array_split(np.argsort(predicted, kind="stable"), int(np.clip(len(truth) // 100, 1, 10))):
        spread[band] = np.quantile(errors[band], 0.8) / 1.28
    doubt = errors / np.maximum(spread, max(0.01 * truth.std(), 1e-300))
    return Doubts(predicted, doubt, doubt >= _FAR)
