"""Scores beside the headline: under a stricter split, and without a column that dominates."""

from collections.abc import Sequence

from tabwright.analysis.diagnosis import Diagnosis, diagnosis_of, permutation_importance, without_if_dominant
from tabwright.analysis.headline_score import score_strictly
from tabwright.analysis.summary_builder import SummaryBuilder
from tabwright.automl.budget import Clock
from tabwright.automl.selection import Selection
from tabwright.core.findings import Finding
from tabwright.evaluation.cross_validation import OutOfFold
from tabwright.evaluation.metrics import mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.stricter_splits import SplitComparison, Structure, strictest

_FITS_TO_DIAGNOSE = 7
_GAIN_TO_SPARE = 0.12
"""The share of the best gain over the baseline that a candidate may lack, and still stand for the run."""


def headline_score(
    shuffled: OutOfFold,
    splits: Sequence[SplitComparison],
    selection: Selection,
    clock: Clock,
    summary: SummaryBuilder,
) -> OutOfFold:
    """The score under the strictest split, if that is worse. The others are added to the summary."""
    scored, metric = shuffled, metric_named(None, shuffled.outcomes.classes)
    if worst := strictest(splits):
        strict = score_strictly(selection, shuffled.cv.data, worst, clock)
        if metric(strict.outcomes) > metric(shuffled.outcomes):
            _add_headline_split(summary, worst.structure, shuffled, strict)
            scored = strict
    for split in splits:
        if split is not worst or scored is shuffled:
            _add_other_split(summary, split)
    return scored


def _add_other_split(summary: SummaryBuilder, split: SplitComparison) -> None:
    name, by = split.structure.column.name, split.structure.by
    how = f"by {by} ({name!r})"
    description = f"A quick model on shuffled rows, to compare with the split {how}"
    shuffled = summary.add_score("shuffled", description, name, split.shuffled)
    strict = summary.add_score(f"by_{by}", f"A quick model, split {how}", name, split.strict.outcomes)
    if by == "group" and split.structure.column.kind == "number" and split.worsening == 1:
        return  # It is most likely a measurement, and no entity at all.
    if split.recurs:
        verdict = f"Each {name!r} is seen throughout the period, so the headline is for known ones"
    else:
        verdict = "That is worse" if split.worsening > 1 else "That is not clearly worse"
    message = (
        f"Also scored {how}: on {'the latest quarter of the' if by == 'time' else 'the'} training rows, "
        f"a quick model has {strict}, against {shuffled} for the same rows under a shuffled split. "
        f"{verdict}. {_remedy(split.structure)}"
    )
    is_serious = split.worsening > 1 and not split.recurs
    summary.findings.append(Finding(f"{by}_split", message, (name,), is_serious, options=(by,)))


def _add_headline_split(
    summary: SummaryBuilder, structure: Structure, shuffled: OutOfFold, strict: OutOfFold
) -> None:
    name, by = structure.column.name, structure.by
    optimistic = summary.add_score("shuffled", f"On {shuffled.method}", name, shuffled.outcomes)
    honest = summary.add_score(f"by_{by}", f"On {strict.method}", name, strict.outcomes)
    cause = (
        "Later rows are harder than shuffled ones"
        if by == "time"
        else f"Rows with the same {name!r} are alike"
    )
    message = (
        f"{cause}, so the headline score is by {by}: {honest} on {strict.method}, against {optimistic} on "
        f"shuffled rows. {_remedy(structure)} If new rows will be mixed in just as these are, pass "
        "--independent."
    )
    summary.findings.append(Finding(f"{by}_split", message, (name,), True, options=(by, "independent")))


def _remedy(structure: Structure) -> str:
    purpose = "the future" if structure.by == "time" else "new ones"
    return f"To choose the model for {purpose}, pass --{structure.by} {structure.column.name!r}."


def diagnose_best(selection: Selection, clock: Clock, summary: SummaryBuilder) -> Diagnosis | None:
    """Of the best candidate that there is time for. A dominant column is added to the summary."""
    cv = selection.cv
    losses = {
        trial: mean_loss(trial.outcomes) for trial in selection.ranked if not trial.candidate.is_baseline
    }
    if not losses or clock.stop.is_set():
        return None
    # Few held-out rows make noisy curves, and are cheap, so small tables use every fold.
    folds = len(cv.folds) if len(cv.data) < 1000 else 2
    best, floor = min(losses.values()), mean_loss(cv.baseline)
    good = [trial for trial in losses if losses[trial] <= best + _GAIN_TO_SPARE * abs(floor - best)]
    allowance = clock.left * min(cv.threads, folds) / folds / _FITS_TO_DIAGNOSE
    quickest = min(good, key=lambda each: each.seconds_per_fit)
    trial = next((each for each in good if each.seconds_per_fit <= allowance), quickest).first(folds)
    importance = permutation_importance(trial, clock)
    for each in importance[:2] if len(importance) > 1 else ():
        if without := without_if_dominant(trial, each):
            _add_dominant_column(summary, each.column, trial.outcomes, without)
    return diagnosis_of(trial, importance, clock)


def _add_dominant_column(summary: SummaryBuilder, name: str, with_it: Outcomes, without: Outcomes) -> None:
    present = summary.add_score("with_column", f"Cross-validated with {name!r}", name, with_it)
    absent = summary.add_score("without_column", f"Cross-validated without {name!r}", name, without)
    message = (
        f"Much of the score rests on {name!r}: cross-validation gives {present} with it, and {absent} "
        f"without. Is it known at prediction time? If not, train again with --drop {name!r}."
    )
    summary.findings.append(Finding("dominant_column", message, (name,), serious=True, options=("drop",)))
