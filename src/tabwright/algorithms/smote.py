"""SMOTE's choices for one class: which rows each new row is made from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabwright.algorithms.nearest import Positions, nearest_others
from tabwright.core.stats import Floats

POOL_ROWS = 50_000
"""A larger class is split at random into pools, so that time grows in step with the rows."""


class Parents(NamedTuple):
    """Each field has an entry for each new row."""

    bases: Positions
    partners: Positions
    steps: Floats
    """How far from its base towards its partner the new row lies."""
    donors: list[Positions]
    """For each category, a row that has the commonest level among the base's neighbours."""


def choose_parents(numbers: Floats, levels: NDArray[np.int64], count: int, k: int, seed: int) -> Parents:
    """For `count` new rows. `k` is less than the number of rows, and NaN is missing."""
    # The generator and order of draws are imbalanced-learn's, so that a seed gives the same rows in both.
    random = np.random.RandomState(seed % 2**32)
    bases, choices = np.divmod(random.randint(len(numbers) * k, size=count), k)
    steps = random.uniform(size=count)
    present = np.maximum((~np.isnan(numbers)).sum(axis=0), 1)
    centred = np.nan_to_num(numbers - np.nansum(numbers, axis=0) / present, copy=False)
    # As in SMOTE-NC, a different level is as far away as a typical standard deviation.
    mismatch = (float(np.median(centred.std(axis=0))) ** 2 if numbers.size else 0.0) or 1.0
    pools = -(-len(numbers) // POOL_ROWS)
    # Shuffled even for one pool of categories, or ties would always go to the same few rows.
    order = random.permutation(len(numbers)) if pools > 1 or levels.size else np.arange(len(numbers))
    neighbours = np.empty((len(numbers), k), dtype=np.intp)
    for pool in np.array_split(order, pools):
        neighbours[pool] = pool[nearest_others(centred[pool], levels[pool], mismatch, k)]
    donors = [_commonest(column, neighbours)[bases] for column in levels.T]
    return Parents(bases, neighbours[bases, choices], steps, donors)


def _commonest(levels: NDArray[np.int64], neighbours: Positions) -> Positions:
    """On a tie, the nearest neighbour wins."""
    seen = levels[neighbours]
    votes = sum(seen == seen[:, [place]] for place in range(seen.shape[1]))
    return neighbours[np.arange(len(seen)), np.argmax(votes, axis=1)]
