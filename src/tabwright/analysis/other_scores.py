"""Scores beside the headline: under a stricter split, and without a column that dominates."""

from tabwright.analysis.diagnosis import Diagnosis, diagnosis_of, permutation_importance, without_if_dominant
from tabwright.analysis.summary_builder import SummaryBuilder
from tabwright.automl.budget import Clock
from tabwright.automl.scoring_plan import ScoringPlan
from tabwright.automl.selection import Selection
from tabwright.core.errors import quoted
from tabwright.core.findings import Finding
from tabwright.core.schema import Column
from tabwright.evaluation.after_effects import could_follow_target, seems_to_follow_target
from tabwright.evaluation.cross_validation import Trial
from tabwright.evaluation.metrics import mean_loss
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.stricter_splits import names_of

_FITS_TO_DIAGNOSE = 7
_GAIN_TO_SPARE = 0.12
"""The share of the best gain over the baseline that a candidate may lack, and still stand for the run."""


def add_splits(plan: ScoringPlan, summary: SummaryBuilder) -> None:
    """The scores under each split that was tried. Only a difference that matters is worth a finding."""
    for trial in plan.trials:
        names = names_of(trial.structure)
        by, unseen = ("group", "levels") if isinstance(trial.structure, Column) else ("time", "periods")
        what = f"A quick model, on unseen {unseen} of {quoted(names)}"
        strict = summary.add_score(f"by_{by}", what, names[0], trial.strict)
        easy = summary.add_score("shuffled", "The same, on shuffled rows", names[0], trial.shuffled)
        if not trial.matters:
            continue
        named = f"--{by} {names[0]!r}"
        if trial.is_binding:
            cause = "The target moves with {}" if by == "time" else "Rows with the same {} are alike"
            rows = "later rows" if by == "time" else "new ones"
            message = (
                f"{cause.format(quoted(names))}, so the model is chosen for {rows}, and scored on them. "
            )
            message += f"To give them the whole budget, pass {named}. " * (len(names) == 1)
            message += "If new rows will be mixed in just as these are, pass --independent."
        else:
            message = (
                f"The score is for the dates in {quoted(names)}: a quick model has {strict} on other dates, "
                f"against {easy} on these. If new rows will have later dates, pass {named}."
            )
        options = (by, "independent") if trial.is_binding else (by,)
        summary.findings.append(Finding(f"{by}_split", message, names, options=options))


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
    late = clock.with_grace()  # A leak may hide behind a dominant column.
    for each in importance[:2] if len(importance) > 1 else ():
        is_open = each.column not in summary.problem.assembled.kept and could_follow_target(
            cv.data, each.column
        )
        if is_open and (both := without_if_dominant(trial, each, late)):
            _add_dominant_column(summary, each.column, *both)
    return diagnosis_of(trial, importance, clock)


def _add_dominant_column(summary: SummaryBuilder, name: str, trial: Trial, without: Outcomes) -> None:
    present = summary.add_score("with_column", f"Cross-validated with {name!r}", name, trial.outcomes)
    absent = summary.add_score("without_column", f"Cross-validated without {name!r}", name, without)
    if not seems_to_follow_target(trial.cv.data.take(trial.cv.rows), name, trial.outcomes, without):
        return
    message = (
        f"Much of the score rests on {name!r}: cross-validation gives {present} with it, and {absent} "
        f"without, and it may be a result of the target. Is it known at prediction time? If not, train "
        f"again with --drop {name!r}; if so, --keep says so."
    )
    summary.findings.append(
        Finding("dominant_column", message, (name,), serious=True, options=("drop", "keep"))
    )
