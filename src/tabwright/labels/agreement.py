"""How far workers agree, beyond what chance would give."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from tabwright.core.stats import Floats
from tabwright.labels.answers import Answers, crosstab, ratio


def krippendorff_alpha(answers: Answers) -> float:
    """For unordered labels: 1 is full agreement and 0 is chance. NaN if there is nothing to compare."""
    paired = answers.per_item > 1
    votes, sizes = answers.votes[paired], answers.per_item[paired]
    observed = ((sizes**2 - np.einsum("ij,ij->i", votes, votes)) / (sizes - 1)).sum()
    expected = sizes.sum() ** 2 - (votes.sum(axis=0) ** 2).sum()
    return float(1 - (sizes.sum() - 1) * observed / expected) if expected else math.nan


def peer_scores(answers: Answers, trusted: NDArray[np.bool_]) -> Floats:
    """How often a worker agrees with a trusted peer on the same item, less how often on another item.

    Any way of answering that ignores the item earns 0 on average, and one constant answer earns exactly 0.
    """
    peers = answers if trusted.all() else answers.take(trusted[answers.worker])
    own = trusted[answers.worker].astype(float)
    others = peers.per_item[answers.item] - own
    share = np.where(others > 0, 1 / np.maximum(others, 1), 0.0)
    shape = (answers.workers, answers.classes)
    same_item = answers.by_worker((peers.votes[answers.item, answers.label] - own) * share)
    reach = coo_array((share, (answers.worker, answers.item)), shape=(answers.workers, answers.items))
    peer_labels = reach @ peers.votes - crosstab(answers.worker, answers.label, shape, own * share)
    own_labels = crosstab(answers.worker, answers.label, shape, (others > 0).astype(float))
    count = own_labels.sum(axis=1)
    other_items = (own_labels * peer_labels).sum(axis=1) - same_item
    return (ratio(same_item, count) - ratio(other_items, count * (count - 1))).round(12) + 0.0
