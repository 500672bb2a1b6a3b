"""Prediction intervals for ordered classes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats


def class_range(
    probabilities: Floats, decided: NDArray[np.intp], ranks: Sequence[int], level: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's lowest and highest class. They hold the decided one, and `level` of the probability.

    >>> class_range(np.array([[0.02, 0.6, 0.35, 0.03]]), np.array([1]), (0, 1, 2, 3), 0.9)
    (array([1]), array([2]))
    """
    order, own, tail = np.argsort(ranks), np.asarray(ranks)[decided], (1 - level) / 2
    at_most = probabilities[:, order].cumsum(axis=1)[:, :-1]
    low, high = (at_most <= tail).sum(axis=1), (at_most < 1 - tail).sum(axis=1)
    return order[np.minimum(low, own)], order[np.maximum(high, own)]
