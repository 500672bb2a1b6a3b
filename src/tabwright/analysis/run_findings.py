"""Findings about a finished run: its search, its gain over the baseline and its intended use."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tabwright.analysis.ai_act import IntendedUse
from tabwright.analysis.summary import SimpleRule
from tabwright.automl.budget import Clock
from tabwright.core.errors import counted
from tabwright.core.findings import Finding, Quote, folded
from tabwright.core.formatting import figure, percent
from tabwright.evaluation.confidence_intervals import Comparison, compare
from tabwright.evaluation.cross_validation import OutOfFold, Status, Trial
from tabwright.evaluation.metrics import METRICS
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.simple_rules import baseline_of
from tabwright.recipe.fitted import FittedRecipe

_FEW_ROWS = 5
_GRAVEST = ("ai_act", "leak", "no_gain", "dominant_column", "group_split", "time_split", "no_positives")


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


def about_steps(recipe: FittedRecipe) -> list[Finding]:
    """One finding of each kind, however many columns have it."""
    kinds: dict[str, list[Finding]] = {}
    for finding in recipe.findings:
        kinds.setdefault(finding.kind, []).append(finding)
    return folded(kinds.values(), least=2)


def about_gain(against_baseline: Comparison, rule: SimpleRule, scored: OutOfFold) -> list[Finding]:
    few, gain = _few_large_errors(scored), rule.comparison.gain
    if gain.low > 0 or (gain.value > 0 and against_baseline.gain.low > 0):
        return few
    if (
        few
        and gain.value > 0
        and compare(METRICS["mae"], scored.outcomes, baseline_of(scored), "").gain.low > 0
    ):
        return [replace(finding, serious=True) for finding in few]
    remedy = "It needs more rows, or better columns."
    if against_baseline.gain.low > 0:
        remedy = "Use that rule, or give the model a longer --budget or better columns."
    verdict = rule.comparison.in_words if gain.value > 0 else f"does not beat {rule.comparison.other}"
    message = f"On these rows the model {verdict}. {remedy}"
    return [*few, Finding("no_gain", message, serious=True)]


def about_decisions(outcomes: Outcomes, labels: Sequence[str]) -> Iterator[Finding]:
    if (positive := outcomes.decision.positive) is None:
        return
    claimed, actual = (outcomes.decided == positive).sum(), (outcomes.truth == positive).sum()
    if claimed <= actual / 20 and outcomes.decision.costs is None:
        rows = f"only {counted(int(claimed), 'scored row is', 'scored rows are')}" if claimed else "no row is"
        fact = f"At the threshold of {outcomes.decision.threshold:g}, {rows} predicted "
        rest = (
            f", though {percent(actual / len(outcomes.truth))} of rows are. Rank rows by their probability, "
            "or set the threshold with --metric f1, --cost FP:FN or --threshold."
        )
        parts = fact, Quote.of(labels[positive]), rest
        yield Finding.of("no_positives", *parts, serious=True, options=("metric", "cost", "threshold"))


def by_gravity(findings: Iterable[Finding]) -> list[Finding]:
    """Warnings, then changed values, then notes. What makes the score false or the model useless leads."""
    places = {kind: place for place, kind in enumerate(_GRAVEST)}
    return sorted(findings, key=lambda f: (not f.serious, places.get(f.kind, len(places)), not f.changed))


def _few_large_errors(scored: OutOfFold) -> list[Finding]:
    """Whether a handful of rows makes half of the squared error."""
    outcomes = scored.outcomes
    if outcomes.classes or not outcomes.errors.any():
        return []
    shares = np.sort(outcomes.weight * outcomes.errors**2)[::-1].cumsum()
    shares /= shares[-1]
    if (few := int(np.searchsorted(shares, 0.5)) + 1) > min(len(shares) / 100, _FEW_ROWS):
        return []
    own, guess = (figure(METRICS["mae"](each)) for each in (outcomes, baseline_of(scored)))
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
