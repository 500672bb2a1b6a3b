"""From answers to a probability of each label for each item."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from tabwright.core.stats import Floats
from tabwright.labels.answers import UNKNOWN, Answers, Codes, crosstab

_MOST_ROUNDS = 100
_TOLERANCE = 1e-5
"""The change in log-likelihood, for each answer, at which EM stops."""
_PRIOR_ANSWERS = 0.5
"""For each label, this many pseudo-counts pull a row of a confusion matrix towards the worker's skill."""
_USUAL_SKILL = 0.6
_SKILL_ANSWERS = 4.0
"""A worker's skill is in turn pulled towards the usual one, by this many."""
_CORRELATIONS = (0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5)
_MOST_CELLS_TO_SOFTEN = 100_000


def majority(answers: Answers) -> tuple[Codes, Floats]:
    """Labels and their shares of the votes. A tie goes to the label given most often, then to the first."""
    votes = _with_gold(answers.votes.copy(), answers)
    labels = (votes + answers.votes.sum(axis=0) / (len(answers.label) + 1)).argmax(axis=1)
    return labels, votes.max(axis=1) / np.maximum(votes.sum(axis=1), 1)


def dawid_skene(answers: Answers, start: Floats | None = None) -> Floats:
    """Estimate by turns each worker's confusion matrix and each item's label (Dawid and Skene, 1979)."""
    starts = [answers.votes if start is None else start]
    if start is None and (answers.gold != UNKNOWN).any():
        # From a lying majority's votes, EM would settle on the lie.
        starts.append(_trusting_honeypots(answers))
    return max((_run_em(answers, each) for each in starts), key=lambda found: found[1])[0]


def confidences(answers: Answers, posteriors: Floats) -> Floats:
    """The chance that each likeliest label is right.

    The model takes answers for independent, but a hard item misleads many workers at once, so it is
    overconfident. They are softened as for answers with some correlation: the one under which each answer is
    best predicted from the others to its item.
    """
    shares = (posteriors.sum(axis=0) + 1) / (answers.items + answers.classes)
    chances = _reply_chances(answers, answers.incidence.T @ posteriors, shares)
    shared = np.flatnonzero((answers.per_item > 2) & (answers.gold == UNKNOWN))
    sample = answers.incidence[shared[:: len(answers.item) * answers.classes // _MOST_CELLS_TO_SOFTEN + 1]]
    item, reply = sample.nonzero()
    others = (sample @ np.log(chances))[item] - np.log(chances[reply]) + np.log(shares)
    peers, given = np.bincount(item)[item] - 1, np.ascontiguousarray(chances[reply].T)

    def softened(logs: Floats, count: Codes, correlation: float) -> Floats:
        return softmax(np.divide(logs.T, 1 + correlation * np.maximum(count - 1, 0), order="C"), axis=0)

    def fit(correlation: float) -> float:
        return float(np.log((softened(others, peers, correlation) * given).sum(axis=0)).sum())

    correlation = max(_CORRELATIONS, key=fit) if len(item) else 0.0
    sure = softened(np.log(np.maximum(posteriors, 1e-300)), answers.per_item, correlation).max(axis=0)
    return np.where(answers.gold == UNKNOWN, sure, 1.0)


def _run_em(answers: Answers, start: Floats) -> tuple[Floats, float]:
    known = np.flatnonzero(answers.gold != UNKNOWN)
    answered = ((answers.per_item > 0) | (answers.gold != UNKNOWN)).astype(float)
    posteriors = _with_gold(start + 1e-9, answers)
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    by_reply, likelihood = answers.incidence.T, -np.inf
    for _ in range(_MOST_ROUNDS):
        shares = (answered @ posteriors + 1) / (answered.sum() + answers.classes)
        logs = answers.incidence @ np.log(_reply_chances(answers, by_reply @ posteriors, shares))
        # NumPy is far quicker along a long axis, so the labels become rows for a while.
        logs = np.ascontiguousarray(logs.T) + np.log(shares)[:, None]
        of_gold = logs[answers.gold[known], known]
        logs[:, known] = -np.inf
        logs[answers.gold[known], known] = of_gold
        peak = logs.max(axis=0)
        odds = np.exp(logs - peak)
        total = odds.sum(axis=0)
        posteriors = np.ascontiguousarray((odds / total).T)
        before, likelihood = likelihood, float((peak + np.log(total)).sum())
        if abs(likelihood - before) <= _TOLERANCE * len(answers.item):
            break
    return posteriors, likelihood


def _reply_chances(answers: Answers, counts: Floats, shares: Floats) -> Floats:
    """The chance of each reply under each true label, from their expected counts.

    The prior is a worker who knows the label with some chance, the skill, and otherwise guesses by the
    labels' shares. So a few answers are not taken for certainty, and a lone answer is not overruled merely
    because its label is rare.
    """
    (worker, label), workers = answers.replies, answers.workers
    replies = np.arange(len(worker))
    seen = csr_array((np.ones(len(worker)), (worker, replies)), shape=(workers, len(worker))) @ counts
    right, by_chance = np.bincount(worker, counts[replies, label], workers), seen @ shares
    skill = (right - by_chance + _SKILL_ANSWERS * _USUAL_SKILL) / (
        seen.sum(axis=1) - by_chance + _SKILL_ANSWERS
    )
    skill = skill.clip(0, 0.99)[worker]
    prior = np.repeat(((1 - skill) * shares[label])[:, None], answers.classes, axis=1)
    prior[replies, label] += skill
    strength = _PRIOR_ANSWERS * answers.classes
    return (counts + strength * prior) / (seen[worker] + strength)


def _trusting_honeypots(answers: Answers) -> Floats:
    """A vote in which each worker counts by the odds of being right on honeypots, which may be against."""
    asked, right = answers.honeypot_scores()
    weight = np.log((right + 1) / ((asked - right) / max(answers.classes - 1, 1) + 1))
    logs = crosstab(answers.item, answers.label, answers.votes.shape, weight[answers.worker])
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def _with_gold(scores: Floats, answers: Answers) -> Floats:
    known = np.flatnonzero(answers.gold != UNKNOWN)
    scores[known] = 0
    scores[known, answers.gold[known]] = 1
    return scores
