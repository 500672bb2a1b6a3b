"""How good each worker is, and of what kind."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats
from tabwright.labels.answers import UNKNOWN, Answers, ratio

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


@dataclass(frozen=True)
class WorkerStats:
    accuracy: Floats
    kinds: list[str | None]
    checked: Answers
    """The answers that a peer or a honeypot can check."""
    confusion: Floats
    """For each of their replies, the expected number of items of each true label."""
    seen: Floats
    """The same for each worker."""


def worker_stats(answers: Answers, posteriors: Floats) -> WorkerStats:
    is_checkable = (answers.per_item > 1) | (answers.gold != UNKNOWN)
    checked = answers if is_checkable.all() else answers.take(is_checkable[answers.item])
    worker, label = checked.replies
    confusion = checked.incidence.T @ posteriors
    seen = np.zeros(checked.label_counts.shape)
    np.add.at(seen, worker, confusion)
    right = np.bincount(worker, confusion[np.arange(len(label)), label], answers.workers).astype(float)
    accuracy = ratio(right, checked.label_counts.sum(axis=1))
    return WorkerStats(accuracy, _kinds(accuracy, checked.label_counts, seen), checked, confusion, seen)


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
