"""Isolation forests: a row that few random splits set apart is unusual."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.algorithms.trees import Trees
from tabwright.core.stats import Floats


def isolation_forest(matrix: Floats, seed: int) -> Trees:
    """Each leaf holds its path's length, as a share of the length to be expected."""
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(random_state=seed % 2**32).fit(matrix)
    usual = _search_length(np.array(forest.max_samples_))
    trees = [estimator.tree_ for estimator in forest.estimators_]
    lengths = [(t.compute_node_depths() - 1 + _search_length(t.n_node_samples)) / usual for t in trees]
    return Trees.of(forest.estimators_, lengths)


def anomaly_scores(forest: Trees, matrix: Floats) -> Floats:
    """From 0 to 1. Ordinary rows score under a half."""
    return 2.0 ** -forest.mean(matrix)[:, 0]


def _search_length(rows: NDArray[Any]) -> Floats:
    """The mean depth of an unsuccessful search in a binary tree of so many rows."""
    many = np.maximum(rows, 3)
    return np.where(rows <= 2, rows - 1, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many)
