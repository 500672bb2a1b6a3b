"""How good each worker is and of what kind, and how far they agree beyond chance."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import coo_array

from tabwright.core.stats import Floats
from tabwright.labels.answers import UNKNOWN, Answers, crosstab, ratio
from tabwright.labels.coding import Coded

LEAST_ANSWERS = 10
_LEAST_HONEYPOTS = 3
_SLIGHT_SKILL = 0.15
_FAIR_SKILL = 0.5


def usual_pass_mark(classes: int) -> float:
    """A fifth of the way from guessing to perfection.

    >>> usual_pass_mark(2), usual_pass_mark(4)
    (0.6, 0.4)
    """
    return round(0.2 + 0.8 / classes, 6)


def passing(answers: Answers, pass_mark: float) -> NDArray[np.bool_]:
    """Nobody fails on too few honeypots."""
    asked, right = answers.honeypot_scores()
    return (asked < _LEAST_HONEYPOTS) | (right >= pass_mark * asked - 1e-9)


def worker_tables(
    coded: Coded, posteriors: Floats, passed: NDArray[np.bool_]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each worker's scores and confusion matrix, from the answers that a peer or a honeypot can check."""
    answers = coded.answers
    is_checkable = (answers.per_item > 1) | (answers.gold != UNKNOWN)
    checked = answers if is_checkable.all() else answers.take(is_checkable[answers.item])
    worker, label = checked.replies
    # The expected number of items of each true label: for each reply, and then for each worker.
    confusion = checked.incidence.T @ posteriors
    seen = np.zeros(checked.label_counts.shape)
    np.add.at(seen, worker, confusion)
    right = np.bincount(worker, confusion[np.arange(len(label)), label], answers.workers).astype(float)
    accuracy = ratio(right, checked.label_counts.sum(axis=1))
    scores = {
        "worker": coded.workers,
        "answers": answers.label_counts.sum(axis=1).astype(int),
        "accuracy": _rounded(accuracy),
        "peer_score": _rounded(peer_scores(answers, passed)),
        "kind": pl.Series(_kinds(accuracy, checked.label_counts, seen), dtype=pl.String),
    }
    if (answers.gold != UNKNOWN).any():
        asked, right = answers.honeypot_scores()
        scores["honeypots"], scores["honeypot_accuracy"] = asked.astype(int), _rounded(ratio(right, asked))
        scores["passed"] = passed

    reply, truth = np.nonzero(confusion >= 0.005)
    order = np.lexsort((label[reply], truth, worker[reply]))
    reply, truth = reply[order], truth[order]
    counts = confusion[reply, truth]
    matrices = {
        "worker": coded.workers.gather(worker[reply]),
        "truth": coded.labels.gather(truth),
        "answer": coded.labels.gather(label[reply]),
        "answers": counts.round(2),
        "share": _rounded(counts / seen[worker[reply], truth]),
    }
    return pl.DataFrame(scores), pl.DataFrame(matrices)


def _rounded(values: Floats) -> pl.Series:
    return pl.Series(values.round(4), nan_to_null=True)


def _kinds(accuracy: Floats, label_counts: Floats, seen: Floats) -> list[str | None]:
    """By Cohen's kappa against the estimated labels, and its standard error were the worker guessing."""
    count = label_counts.sum(axis=1)
    given, true = ratio(label_counts, count[:, None]), ratio(seen, count[:, None])
    chance = (given * true).sum(axis=1)
    skill = ratio(accuracy - chance, 1 - chance)
    variance = (chance + chance**2 - (given * true * (given + true)).sum(axis=1)).clip(1e-12)
    error = ratio(np.sqrt(ratio(variance, count)), 1 - chance)
    is_skilled = (skill >= _SLIGHT_SKILL) & (skill > 2.3 * error)
    is_unskilled = ~is_skilled & (skill + 1.64 * error < _FAIR_SKILL)
    is_constant = given.max(axis=1) >= 0.9
    # One answer throughout is no fault in a worker who was hardly shown anything else.
    shown_others = count - seen[np.arange(len(label_counts)), label_counts.argmax(axis=1)]
    tests = {
        None: (count < LEAST_ANSWERS) | (is_constant & (shown_others < 3)),
        "uniform spammer": is_constant & is_unskilled,
        "malicious": (skill < -3 * error) & (accuracy < 0.7 * chance),
        "expert": is_skilled & (accuracy >= 0.9) & (skill >= 0.8),
        "normal": is_skilled,
        "random spammer": is_unskilled,
    }
    names = list(tests)
    return [names[first] for first in np.argmax(list(tests.values()), axis=0)]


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
