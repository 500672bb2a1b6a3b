"""Where to cut a column into bins. Each function takes complete values and gives the inner edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

_MOST_INTERVALS = 1000


def kmeans_edges(values: Floats, bins: int) -> Floats:
    from sklearn.cluster import KMeans

    distinct = np.unique(values)
    if len(distinct) <= bins:
        return _between(distinct, np.arange(1, len(distinct)))
    low, span = distinct[0], distinct[-1] - distinct[0]
    start = (np.arange(bins)[:, None] + 0.5) / bins
    fitted = KMeans(bins, init=start, n_init=1).fit((values[:, None] - low) / span)
    centres = np.unique(fitted.cluster_centers_) * span + low
    return _between(centres, np.arange(1, len(centres)))


def tree_edges(values: Floats, target: Floats, bins: int, min_share: float, *, classes: bool) -> Floats:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    # Trees round to 32 bits, which ranks survive and times in seconds do not.
    distinct, ranks = np.unique(values, return_inverse=True)
    tree = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(
        max_leaf_nodes=bins, min_samples_leaf=max(1, int(np.ceil(min_share * len(values)))), random_state=0
    )
    outcome = target if classes else (target - target.mean()) / (target.std() or 1)
    nodes = tree.fit(ranks[:, None], outcome).tree_
    return _between(distinct, np.sort(nodes.threshold[nodes.children_left >= 0]).astype(np.intp) + 1)


def chimerge_edges(values: Floats, classes: Floats, bins: int, p_value: float | None) -> Floats:
    """Kerber's method: merge the two neighbouring intervals whose classes differ least, again and again."""
    from scipy.special import chdtri

    distinct, ranks = np.unique(values, return_inverse=True)
    starts = np.arange(len(distinct))
    if len(distinct) > _MOST_INTERVALS:
        starts = np.unique(np.sort(ranks)[np.arange(_MOST_INTERVALS) * len(ranks) // _MOST_INTERVALS])
    labels = np.unique(classes, return_inverse=True)[1]
    counts = np.zeros((len(starts), labels.max() + 1))
    np.add.at(counts, (np.searchsorted(starts, ranks, side="right") - 1, labels), 1)
    needed = 0.0 if p_value is None else chdtri(max(counts.shape[1] - 1, 1), p_value)
    scores = _chi_squared(counts)
    while len(scores) and (len(starts) > bins or scores.min() < needed):
        first = int(scores.argmin())
        counts[first] += counts[first + 1]
        counts, starts = np.delete(counts, first + 1, axis=0), np.delete(starts, first + 1)
        scores, before = np.delete(scores, first), max(first - 1, 0)
        scores[before : first + 1] = _chi_squared(counts[before : first + 2])
    return _between(distinct, starts[1:])


def _chi_squared(counts: Floats) -> Floats:
    """For each interval and the next."""
    left, right = counts[:-1], counts[1:]
    left_rows, right_rows = left.sum(axis=1, keepdims=True), right.sum(axis=1, keepdims=True)
    terms = (left * right_rows - right * left_rows) ** 2 / np.maximum(left + right, 1)
    return (terms / (left_rows * right_rows)).sum(axis=1)


def _between(distinct: Floats, starts: NDArray[Any]) -> Floats:
    """Halfway below each value that starts a bin."""
    below, above = distinct[starts - 1], distinct[starts]
    return np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))
