"""Checks that clusters are real. They are needed because k-means splits even noise into stable clusters."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

from tabwright.clustering.partition import Members, k_means, neighbourhood
from tabwright.core.stats import Floats

_DEEP_ENOUGH = 0.75


def silhouette(distances: Floats, members: Members) -> float:
    """Rousseeuw's mean silhouette, from the distances between rows, which serve every candidate."""
    is_defined = 1 < len(np.unique(members)) < len(members)
    return float(silhouette_score(distances, members, metric="precomputed")) if is_defined else 0.0


def agreement(members: Members, again: Sequence[Members]) -> float:
    """The adjusted Rand index with clusterings of other samples: 1 for the same groups, 0 for chance."""
    return float(np.mean([adjusted_rand_score(members, each) for each in again]))


def has_valleys(x: Floats, centres: Floats, seed: int) -> bool:
    """Whether rows thin out between every two centres.

    Each half of the rows is measured between centres fitted to the other half: with many columns, there is
    always some direction in which the fitted rows look separated.
    """
    along: dict[tuple[int, int], list[Floats]] = {pair: [] for pair in combinations(range(len(centres)), 2)}
    for fitted, measured in ((x[::2], x[1::2]), (x[1::2], x[::2])):
        partition = k_means(fitted, len(centres), seed, start=centres)
        members = partition.assign(measured)[0]
        for (first, second), places in along.items():
            step = partition.centres[second] - partition.centres[first]
            rows = measured[(members == first) | (members == second)] - partition.centres[first]
            places.append(rows @ step / max(step @ step, 1e-300))
    return all(_dips(np.concatenate(places)) for places in along.values())


def _dips(places: Floats) -> bool:
    """`places` run from 0 at one centre to 1 at the other. Stretches of equal length are compared."""
    low, *between, high = (int((np.abs(places - middle) < 0.17).sum()) for middle in (0, 0.4, 0.5, 0.6, 1))
    peak, valley = min(low, high), min(between)
    return valley <= _DEEP_ENOUGH * peak and peak - valley > 1.5 * (peak + valley) ** 0.5


def has_gaps(x: Floats, regions: Members) -> bool:
    """Whether the dense regions lie much further apart than the rows within them do."""
    distances = cdist(x, x)
    reach = np.partition(distances, neighbourhood(len(x)), axis=1)[:, neighbourhood(len(x))]
    inside = np.flatnonzero(regions >= 0)
    members = regions[inside[distances[:, inside].argmin(axis=1)]]
    links = np.maximum(distances, np.maximum.outer(reach, reach))
    for first, second in combinations(range(regions.max() + 1), 2):
        usual = max(np.median(reach[regions == first]), np.median(reach[regions == second]))
        if links[np.ix_(members == first, members == second)].min() <= 1.7 * usual:
            return False
    return True


def without_groups(x: Floats, blocks: Sequence[Members], random: np.random.Generator) -> Floats:
    """A table like `x` that has no groups, beyond the levels of single columns.

    Measured columns become an even cloud with the same spread. Each of the `blocks`, the indicators or few
    values of one source column, is shuffled apart from the others.
    """
    measured = measured_columns(x, blocks)
    spread = np.linalg.svd(x[:, measured] - x[:, measured].mean(axis=0), compute_uv=False) / len(x) ** 0.5
    cloud = random.uniform(-(3**0.5), 3**0.5, (len(x), len(spread))) * spread
    return np.hstack([cloud, *(x[np.ix_(random.permutation(len(x)), block)] for block in blocks)])


def measured_columns(x: Floats, blocks: Sequence[Members]) -> Members:
    return np.setdiff1d(np.arange(x.shape[1]), np.concatenate([np.arange(0), *blocks]))
