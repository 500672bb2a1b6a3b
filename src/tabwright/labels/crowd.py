"""One label for each item, with all that the answers say about the workers."""

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.errors import TabwrightError, counted
from tabwright.core.findings import Finding, Tally, quotes
from tabwright.core.result import Result
from tabwright.core.schema import unused_name
from tabwright.labels.answers import UNKNOWN, Answers, Codes
from tabwright.labels.coding import Coded
from tabwright.labels.consensus import confidences, dawid_skene, majority
from tabwright.labels.workers import (
    LEAST_ANSWERS,
    krippendorff_alpha,
    passing,
    usual_pass_mark,
    worker_tables,
)

Method = Literal["dawid-skene", "majority"]


class CrowdLabels(Result, eq=False):
    labels: pl.DataFrame
    """The item, `label` and `confidence`, in order of first appearance."""
    workers: pl.DataFrame
    confusion: pl.DataFrame
    """For each worker and true label, the share of each answer."""
    ask_again: pl.DataFrame
    """The items without a gold label, those most worth another answer first."""
    alpha: float
    """Krippendorff's alpha over all the answers."""
    findings: list[Finding]

    def __repr__(self) -> str:
        return f"CrowdLabels({counted(self.labels.height, 'item')}, {counted(self.workers.height, 'worker')})"


def combine(coded: Coded, item_name: str, method: Method, pass_mark: float | None) -> CrowdLabels:
    answers, findings = coded.answers, list(coded.findings)
    mark = usual_pass_mark(answers.classes) if pass_mark is None else pass_mark
    passed = passing(answers, mark)
    trusted = answers if passed.all() else answers.take(passed[answers.worker])
    if not len(trusted.item):
        raise TabwrightError(
            f"Every worker got under {mark:.0%} of the honeypots right. Check the gold labels, or lower "
            "--pass-mark."
        )
    posteriors = dawid_skene(trusted)
    # Those who failed are still to be described, and theirs may be the only answers to some items.
    from_everyone = posteriors if passed.all() else dawid_skene(answers, start=posteriors)
    is_open = answers.gold == UNKNOWN
    is_untrusted = (trusted.per_item == 0) & is_open
    sure = confidences(trusted, posteriors)
    if is_untrusted.any():
        posteriors = np.where(is_untrusted[:, None], from_everyone, posteriors)
        sure = np.where(is_untrusted, confidences(answers, from_everyone), sure)
    if method == "majority":
        (label, confidence), is_blank = majority(trusted), is_untrusted
    else:
        label, confidence = posteriors.argmax(axis=1), sure
        is_blank = is_untrusted & (answers.per_item == 0)
    labels = pl.DataFrame(
        [
            coded.items.alias(unused_name(item_name, ["label", "confidence", "answers"])),
            coded.labels.gather(pl.Series(label).set(pl.Series(is_blank), None)).alias("label"),
            pl.Series("confidence", np.where(is_blank, 0.0, confidence).round(6)),
        ]
    )
    order = np.lexsort((trusted.per_item, np.where(is_blank, 0.0, sure).round(6)))
    workers, confusion = worker_tables(coded, from_everyone, passed)
    alpha = krippendorff_alpha(answers)
    findings += _about_workers(coded, workers["kind"], passed, mark)
    findings += _about_items(trusted, label, is_untrusted & ~is_blank, is_blank, method)
    if alpha < 0.1 and is_open.all():
        message = (
            f"The workers hardly agree beyond chance (Krippendorff's alpha is {alpha:.2f}). If most of them "
            "guess or lie, the labels are wrong: add honeypots with --gold."
        )
        findings.append(Finding("low_agreement", message, serious=True, options=("gold",)))
    return CrowdLabels(
        labels,
        workers,
        confusion,
        labels.with_columns(answers=trusted.per_item)[order[is_open[order]]],
        alpha,
        findings,
    )


def _about_workers(coded: Coded, kinds: pl.Series, passed: NDArray[np.bool_], mark: float) -> list[Finding]:
    label_counts = coded.answers.label_counts
    groups = {
        "failed_honeypots": (~passed, f"got under {mark:.0%} of the honeypots right, and had no vote"),
        "constant_workers": (
            ((label_counts > 0).sum(axis=1) == 1) & (label_counts.sum(axis=1) >= LEAST_ANSWERS),
            "always gave the same answer, which earns a peer score of 0",
        ),
        "no_verdict": (
            kinds.is_null().to_numpy(),
            "gave too few answers that can be checked to be rated",
        ),
    }
    return [
        Finding.of(kind, Tally(len(names), "worker"), f" {what}: ", *quotes(names, 5), ".")
        for kind, (who, what) in groups.items()
        if len(names := coded.workers.filter(who))
    ]


def _about_items(
    trusted: Answers,
    label: Codes,
    is_untrusted: NDArray[np.bool_],
    is_blank: NDArray[np.bool_],
    method: Method,
) -> list[Finding]:
    is_open, votes = trusted.gold == UNKNOWN, trusted.votes
    is_single = is_open & (trusted.per_item == 1)
    overruled = int((votes[is_single, label[is_single]] == 0).sum())
    groups = {
        "single_answer": (
            is_single,
            "one answer, which is the label, unchecked"
            if method == "majority"
            else f"one answer. The confidence rests on that worker's record, which overruled {overruled:,}",
        ),
        "only_failed_workers": (
            is_untrusted,
            "answers only from workers who failed. Those are read through the workers' confusion matrices",
        ),
        "unanswered": (is_blank, "no usable answer, so the label is empty and the confidence 0"),
    }
    if method == "majority":
        groups["ties"] = (
            is_open & ~is_blank & ((votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1),
            "a tied vote. It goes to the label given most often overall, then to the first in order",
        )
    return [
        Finding.of(kind, Tally(int(which.sum()), "item has", "items have"), f" {what}.")
        for kind, (which, what) in groups.items()
        if which.any()
    ]
