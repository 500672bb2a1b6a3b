"""Findings about a finished run: its search, its gain over the baseline and its intended use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tabwright.analysis.ai_act import IntendedUse
from tabwright.automl.budget import Clock
from tabwright.core.findings import Finding, Quote
from tabwright.core.formatting import figure
from tabwright.evaluation.confidence_intervals import Comparison, compare
from tabwright.evaluation.cross_validation import OutOfFold, Status, Trial
from tabwright.evaluation.metrics import METRICS

_FEW_ROWS = 5


def about_search(trials: Sequence[Trial], late: Sequence[str], clock: Clock) -> Iterator[Finding]:
    """`late` names the members that there was no time to refit."""
    for trial in trials:
        if trial.status is Status.FAILED:
            reason = Quote(str(trial.error).rstrip("."))  # An error may show a cell.
            yield Finding.of(
                "failed_candidate", f"The candidate {trial.candidate.name} failed: ", reason, "."
            )
    if clock.stop.is_set():
        yield Finding("interrupted", "Training was interrupted, so this is the best model up to then.")
    elif hurried := [trial.candidate.name for trial in trials if _was_cut_short(trial)]:
        message = (
            f"The budget was too short for {' and '.join(hurried)} to finish learning. A longer --budget is "
            "likely to give a better model."
        )
        yield Finding("short_budget", message, options=("budget",))
    if late:
        message = (
            f"There was no time to refit {', '.join(late)} on all rows, so the models of the folds are used."
        )
        yield Finding("not_refitted", message)


def _was_cut_short(trial: Trial) -> bool:
    """Only the first learners count: the search is meant to run out of time on its later ones."""
    counts = trial.candidate.is_required and not trial.candidate.is_baseline
    return counts and bool(trial.fits) and all(fit.was_cut_short for fit in trial.fits)


def about_gain(against_baseline: Comparison, scored: OutOfFold) -> list[Finding]:
    few = _few_large_errors(scored)
    if against_baseline.gain.low > 0:
        return few
    if few and compare(METRICS["mae"], scored.outcomes, scored.baseline, "", scored.cv.widening).gain.low > 0:
        return [replace(finding, serious=True) for finding in few]
    verdict = "is worse than" if against_baseline.gain.high < 0 else "cannot be told apart from"
    message = f"On these rows the model {verdict} a constant guess. It needs more rows, or better columns."
    return [*few, Finding("no_gain", message, serious=True)]


def _few_large_errors(scored: OutOfFold) -> list[Finding]:
    """Whether a handful of rows makes half of the squared error."""
    outcomes = scored.outcomes
    if outcomes.classes or not outcomes.errors.any():
        return []
    shares = np.sort(outcomes.weight * outcomes.errors**2)[::-1].cumsum()
    shares /= shares[-1]
    if (few := int(np.searchsorted(shares, 0.5)) + 1) > min(len(shares) / 100, _FEW_ROWS):
        return []
    own, guess = (figure(METRICS["mae"](each)) for each in (outcomes, scored.baseline))
    message = (
        f"{few} of the {len(shares):,} scored rows made {shares[few - 1]:.0%} of the squared error, so RMSE "
        f"and R² say little. The mean absolute error is steadier: {own}, against {guess} for a constant "
        "guess. wrong_labels.csv ranks the rows with the largest errors."
    )
    return [Finding("few_large_errors", message, count=few)]


def about_use(use: IntendedUse | None) -> Iterator[Finding]:
    if use and use.tier in ("unacceptable", "high-risk"):
        verdict = "prohibited" if use.tier == "unacceptable" else "high-risk"
        message = (
            f"The use {use.purpose!r} is likely {verdict} under the EU AI Act ({use.provision}). The report "
            "lists what follows. This is guidance, not legal advice."
        )
        yield Finding("ai_act", message, serious=True)
