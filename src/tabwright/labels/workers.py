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
class Standings:
    accuracy: Floats
    kinds: list[str | None]
    checked: Answers
    """The answers that a peer or a honeypot can check."""
    confusion: Floats
    """For each of their replies, the expected number of items of each true label."""
    seen: Floats
    """The same for each worker."""


def judge(answers: Answers, beliefs: Floats) -> Standings:
    is_checkable = (answers.per_item > 1) | (answers.gold != UNKNOWN)
    checked = answers if is_checkable.all() else answers.take(is_checkable[answers.item])
    worker, label = checked.replies
    confusion = checked.incidence.T @ beliefs
    seen = np.zeros(checked.said.shape)
    np.add.at(seen, worker, confusion)
    right = np.bincount(worker, confusion[np.arange(len(label)), label], answers.workers).astype(float)
    accuracy = ratio(right, checked.said.sum(axis=1))
    return Standings(accuracy, _kinds(accuracy, checked.said, seen), checked, confusion, seen)


def _kinds(accuracy: Floats, said: Floats, seen: Floats) -> list[str | None]:
    """By Cohen's kappa against the estimated labels, and its standard error were the worker guessing."""
    count = said.sum(axis=1)
    given, true = ratio(said, count[:, None]), ratio(seen, count[:, None])
    luck = (given * true).sum(axis=1)
    skill = ratio(accuracy - luck, 1 - luck)
    variance = (luck + luck**2 - (given * true * (given + true)).sum(axis=1)).clip(1e-12)
    error = ratio(np.sqrt(ratio(variance, count)), 1 - luck)
    is_skilled = (skill >= _SLIGHT_SKILL) & (skill > 2.3 * error)
    is_unskilled = ~is_skilled & (skill + 1.64 * error < _FAIR_SKILL)
    is_monotonous = given.max(axis=1) >= 0.9
    # One answer throughout is no fault in a worker who was hardly shown anything else.
    shown_others = count - seen[np.arange(len(said)), said.argmax(axis=1)]
    verdicts = {
        None: (count < LEAST_ANSWERS) | (is_monotonous & (shown_others < 3)),
        "uniform spammer": is_monotonous & is_unskilled,
        "malicious": (skill < -3 * error) & (accuracy < 0.7 * luck),
        "expert": is_skilled & (accuracy >= 0.9) & (skill >= 0.8),
        "normal": is_skilled,
        "random spammer": is_unskilled,
    }
    names = list(verdicts)
    return [names[first] for first in np.argmax(list(verdicts.values()), axis=0)]
