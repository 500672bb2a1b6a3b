"""Choosing the positive class and the decision threshold."""

import re
from dataclasses import replace

import numpy as np

from tabwright.core.errors import UsageError, suggestion
from tabwright.evaluation.metrics import Metric
from tabwright.evaluation.outcomes import Outcomes
from tabwright.prediction.decision import Decision

_YES = ("yes", "y", "true", "t", "1", "positive", "pos")
_NO = ("no", "n", "false", "f", "0", "negative", "neg", "none", "absent")
_NEGATIONS = ("not", "no", "non", "never", "without", "didnt", "doesnt", "dont", "isnt", "wont", "cannot")
_NEGATING_PREFIXES = ("non", "not", "no")


def positive_class(labels: list[str], counts: list[int], named: object = None) -> int | None:
    """The class that was named; else the one that means yes, or that the other denies; else the rarer."""
    folded = [label.casefold() for label in labels]
    if named is not None:
        if len(labels) != 2:
            raise UsageError(
                "A positive class needs a target with exactly two classes. Leave --positive out."
            )
        wanted = str(named).strip().removesuffix(".0")
        if wanted not in labels and wanted.casefold() not in folded:
            raise UsageError(f"The target has no class {named!r}. {suggestion(wanted, labels)}")
        return labels.index(wanted) if wanted in labels else folded.index(wanted.casefold())
    if len(labels) != 2:
        return None
    if folded != ["1", "2"] and (yes := [i for i, label in enumerate(folded) if label in _YES]):
        return yes[0]
    denials = [_denies(folded[0], folded[1]), _denies(folded[1], folded[0])]
    return denials.index(False) if sum(denials) == 1 else int(counts[1] <= counts[0])


def _denies(label: str, other: str) -> bool:
    """As `not fire` and `nonsmoker` do. In `abnormal` or `invalid`, the prefix marks the class sought."""
    words, others = (re.findall(r"[^\W_]+", re.sub("['\u2019]", "", text)) for text in (label, other))
    is_word = (label in _NO and len(label) + len(other) > 2) or any(word in _NEGATIONS for word in words)
    return is_word or any("".join(words) == prefix + "".join(others) for prefix in _NEGATING_PREFIXES)


def tune(metric: Metric, outcomes: Outcomes) -> Decision:
    """The decision rule that serves the metric best on these held-out predictions."""
    decision, classes = outcomes.decision, outcomes.classes
    if not (metric.needs_decision and metric.tunes_threshold):
        return decision
    if decision.positive is None:
        if not metric.balances_classes:
            return decision
        return replace(decision, balance=tuple((1 / outcomes.predicted.mean(axis=0)).tolist()))
    # Each row counts half as its label and half as its calibrated probabilities. That steadies the choice
    # when errors are few.
    rows = np.tile(np.arange(len(outcomes.truth)), classes)
    truth = np.repeat(np.arange(classes), len(outcomes.truth))
    belief = (outcomes.predicted[rows, truth] + (outcomes.truth[rows] == truth)) / 2
    smoothed = replace(outcomes.take(rows), truth=truth, weight=outcomes.weight[rows] * belief)
    observed = np.quantile(outcomes.predicted[:, decision.positive], np.linspace(0.02, 1, 50))
    thresholds = np.unique(np.round([*np.linspace(0.02, 0.98, 49), *observed], 4))
    rules = [replace(decision, threshold=float(threshold)) for threshold in thresholds]
    badness = np.array([metric.badness(metric(replace(smoothed, decision=rule))) for rule in rules])
    best = np.flatnonzero(badness <= badness.min() + 1e-12)
    return rules[best[len(best) // 2]]
