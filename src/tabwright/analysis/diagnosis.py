"""Permutation importance, and learning and validation curves, for one cross-validated candidate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.automl.budget import Clock
from tabwright.core.errors import TabwrightError
from tabwright.core.result import Result
from tabwright.core.schema import series
from tabwright.core.threads import parallel_map
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.confidence_intervals import compare
from tabwright.evaluation.cross_validation import CrossValidation, Trial
from tabwright.evaluation.metrics import mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.models.samples import FitOptions, OutOfTime

_PERMUTED_ROWS, _MOST_PERMUTED = 24_000, 80
_SCREENED_CELLS, _SWAPPED = 2_000_000, 0.05
_LEAST_ROWS = 1000
_DOMINANT = 1 / 3
"""The share of the gain over the baseline from which one column is asked about."""


class Importance(Result):
    column: str
    loss: float
    """How much the log loss or RMSE of held-out rows rises when the column is shuffled."""
    share: float


class CurvePoint(Result):
    at: float
    training: float
    held_out: float


class Diagnosis(Result):
    candidate: str
    metric: str
    importance: tuple[Importance, ...]
    learning_curve: tuple[CurvePoint, ...]
    option: str | None
    validation_curve: tuple[CurvePoint, ...]
    """For values of `option`, from stiff to flexible."""
    verdicts: tuple[str, ...]
    """Any of `too_simple`, `overfitting` and `more_rows`."""
    advice: str


def permutation_importance(trial: Trial, clock: Clock, *, of_all: bool = False) -> tuple[Importance, ...]:
    cv = trial.cv
    sources = {name for model in trial.models for c in model.recipe.outputs.features for name in c.sources}
    names = [name for name in cv.data.schema.names if name in sources]
    if len(names) > _MOST_PERMUTED and not of_all:
        names = _most_felt(trial, names)
    affordable = _PERMUTED_ROWS * np.clip(clock.left / 3, 0.2, 1)
    affordable *= min(_MOST_PERMUTED / cv.data.frame.width, 1)  # A wide row takes longer.
    rows = int(np.clip(affordable / max(len(names), 1), 40, 1500)) // len(cv.folds) + 1
    by_fold = parallel_map(lambda k: _rises(trial, k, names, rows), range(len(cv.folds)), cv.threads)
    rises = np.mean(by_fold, axis=0)
    total = np.maximum(rises, 0).sum() or 1.0
    order = np.argsort(-rises, kind="stable")
    return tuple(Importance(names[i], float(rises[i]), float(max(rises[i], 0) / total)) for i in order)


def _most_felt(trial: Trial, names: list[str]) -> list[str]:
    """Of a wide table, the columns worth shuffling one by one.

    Each row has a few columns swapped at once, and a column counts by how far its rows' predictions move.
    """
    frame, model, random = trial.cv.data.frame, trial.models[0], np.random.default_rng(0)
    count = int(np.clip(_SCREENED_CELLS // frame.width, 1000, 4000))
    own, donors = random.integers(frame.height, size=(2, count))
    swapped = random.random((len(names), count)) < _SWAPPED
    mixed = frame[own].with_columns(
        series(frame, name).gather(np.where(rows, donors, own)).alias(name)
        for name, rows in zip(names, swapped, strict=True)
    )
    before, after = np.split(model.predict(pl.concat([frame[own], mixed], rechunk=True)), 2)
    # Ranks, since the few columns that matter most would drown the rest.
    moved = np.abs(after - before).sum(axis=1).argsort().argsort() - count / 2
    return [names[i] for i in np.sort(np.argsort(-(swapped @ moved), kind="stable")[:_MOST_PERMUTED])]


def _rises(trial: Trial, fold: int, names: list[str], most: int) -> list[float]:
    """How much the loss on one fold rises when each column is shuffled."""
    data, held_out, random = trial.cv.data, trial.cv.caches[fold].held_out, np.random.default_rng(fold)
    # Rows repeat in a small fold, each time with another donor, which steadies the result.
    rows = held_out.take(np.resize(random.permutation(len(held_out)), min(most, 8 * len(held_out))))
    donors = data.frame[random.integers(len(data), size=len(rows))]
    truth = Outcomes(rows.y, np.empty(0), rows.weight, rows.units)
    losses = []
    for start in range(-1, len(names), 40):
        frames = [
            rows.frame if i < 0 else rows.frame.with_columns(donors.get_column(names[i]))
            for i in range(start, min(start + 40, len(names)))
        ]
        predicted = trial.models[fold].predict(pl.concat(frames, rechunk=True))
        losses += [_loss(truth.with_predictions(each)) for each in np.split(predicted, len(frames))]
    return [loss - losses[0] for loss in losses[1:]]


def without_if_dominant(trial: Trial, importance: Importance, clock: Clock) -> tuple[Trial, Outcomes] | None:
    """The trial and its outcomes without a column, if that loses much of the gain or multiplies the loss.

    If time is short, both are of fewer training rows.
    """
    cv, name = trial.cv, importance.column
    own, baseline = mean_loss(trial.outcomes), mean_loss(cv.baseline)
    if importance.share < 0.15 or own > 0.95 * baseline:
        return None
    if compare(metric_named(None, cv.data.classes), trial.outcomes, cv.baseline, "baseline").gain.low <= 0:
        return None  # There is no sure gain to lose.
    needed = 1.5 * trial.seconds_per_fit * len(cv.folds) / min(cv.threads, len(cv.folds))
    if needed > clock.left:
        share = clock.left / needed / 2
        cv = cv.subsampled(lambda rows: max(int(share * rows), _LEAST_ROWS), 0)
    # Shuffling a column takes away what it knows, and leaves any recipe that names it working.
    frame = cv.data.frame.with_columns(series(cv.data.frame, name).shuffle(0).alias(name))
    blind = replace(cv, data=replace(cv.data, frame=frame), caches=())
    limit = FitOptions(cv.seed, deadline=clock.deadline)

    def again(on: CrossValidation) -> Trial:
        return on.run(trial.candidate, fit_options=limit, tune_on_held_out=True, keep_going=True)[0]

    trial, without = trial if cv is trial.cv else again(cv), again(blind)
    if trial.error or without.error or any(fit.was_cut_short for fit in without.fits):
        return None
    own = mean_loss(trial.outcomes)
    is_dominant = mean_loss(without.outcomes) - own >= min(_DOMINANT * (baseline - own), 5 * own)
    return (trial, without.outcomes) if is_dominant else None


def diagnosis_of(
    trial: Trial,
    importance: tuple[Importance, ...],
    clock: Clock,
    vary: tuple[str, Sequence[float]] | None = None,
) -> Diagnosis:
    """Points of the curves are left out if the time runs out."""
    cv, candidate = trial.cv, trial.candidate
    option, values = vary or candidate.learner.flexibility or (None, ())
    jobs = [(share, candidate) for share in (0.5, 0.25, 0.125)]
    if option:
        settled = candidate.learner.settled([fit.tuned for fit in trial.fits])
        jobs += [(1.0, replace(candidate, learner=settled.replace(**{option: value}))) for value in values]
    points = parallel_map(lambda job: _refitted_point(cv, clock, *job), jobs, cv.threads)
    full = _point(trial)
    learning = tuple(point for point in (*reversed(points[:3]), full) if point)
    validation = tuple(
        replace(point, at=value) for point, value in zip(points[3:], values, strict=True) if point
    )
    verdicts = _verdicts(full, points[0], _loss(cv.baseline))
    advice = " ".join(_ADVICE[verdict] for verdict in verdicts) or _BALANCED
    metric = metric_named(None, cv.data.classes).name
    return Diagnosis(candidate.name, metric, importance, learning, option, validation, verdicts, advice)


def _refitted_point(
    cv: CrossValidation, clock: Clock, share: float, candidate: Candidate
) -> CurvePoint | None:
    if share < 1:
        cv = cv.subsampled(lambda rows: max(int(share * rows), 2), 0).keeping()
    fit_options = FitOptions(cv.seed, deadline=clock.deadline, stop=clock.stop)
    try:
        (trial,) = cv.run(candidate, fit_options=fit_options, tune_on_held_out=True)
    except (TabwrightError, OutOfTime):  # Some steps need more rows than this.
        return None
    return _point(trial) if clock.left else None


def _point(trial: Trial) -> CurvePoint:
    cache = trial.cv.caches[0]
    seen = cache.prepare(trial.candidate).training.at_most(2000, 0)
    own = Outcomes(
        seen.y, trial.models[0].predict_matrix(seen.x, seen.index), seen.weight, np.arange(len(seen.y))
    )
    return CurvePoint(len(cache.fold.training), _loss(own), _loss(trial.outcomes))


def _loss(outcomes: Outcomes) -> float:
    """Log loss or RMSE."""
    return metric_named(None, outcomes.classes)(outcomes)


def _verdicts(full: CurvePoint, half: CurvePoint | None, baseline: float) -> tuple[str, ...]:
    gap = 1 - full.training / max(full.held_out, 1e-300)
    improving = half is not None and half.held_out > 1.03 * full.held_out
    found = {
        "too_simple": gap < 0.1 and not improving and full.held_out > 0.5 * baseline,
        "overfitting": gap > 0.35 and full.held_out > 0.1 * baseline,
        "more_rows": improving and full.held_out < baseline,
    }
    return tuple(verdict for verdict, holds in found.items() if holds)


_ADVICE = {
    "too_simple": "Too simple, or the columns know no more (high bias): it does little better on its own "
    "training rows than on new ones. More rows will not help much; better columns or a more flexible model "
    "might.",
    "overfitting": "Overfitting (high variance): it does much better on its own training rows than on new "
    "ones. The reported score allows for that.",
    "more_rows": "Likely to gain from more rows: the error was still falling when the rows were doubled.",
}
_BALANCED = "Neither too simple nor overfitting, and no sign that more rows would change much."
