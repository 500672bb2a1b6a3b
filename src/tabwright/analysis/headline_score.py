"""The score that is reported: from rows that took no part in any choice."""

from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.automl.screening import screen
from tabwright.automl.selection import Selection, choose
from tabwright.core.errors import counted
from tabwright.core.stats import Floats
from tabwright.evaluation.cross_validation import CrossValidation, OutOfFold
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.fold_cache import FoldCache
from tabwright.evaluation.given_splits import outer_folds
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, KFold
from tabwright.options import TrainOptions
from tabwright.prediction.decision import Decision
from tabwright.prediction.ensemble import Ensemble
from tabwright.prediction.intervals import PredictionIntervals, floor_of
from tabwright.prediction.timeline import Period
from tabwright.preparation.problem import Problem

OUTER_FOLDS = 5


def score_test_set(
    selection: Selection,
    data: Dataset,
    fold: Fold,
    options: TrainOptions,
    clock: Clock,
    ensemble: Ensemble | None = None,
) -> OutOfFold:
    """Of the `ensemble` that was fitted without the test rows, or by default of the selection's own."""
    cv = CrossValidation(data, [fold], options.seed, options.thread_count)
    scored = cv.predict(
        partial(_predict_held_out, selection, clock, ensemble=ensemble), selection.held_out.decision
    )
    origin = "of the test file" if options.test is not None else f"held out before training{how_split(data)}"
    return replace(scored, method=f"{counted(len(cv.rows), 'row')} {origin}")


def score_nested(
    problem: Problem, data: Dataset, selection: Selection, options: TrainOptions, clock: Clock
) -> OutOfFold:
    """Make every choice again without each fifth of the rows, and predict that fifth."""
    folds = outer_folds(options.split, data, options.seed) or KFold(folds=OUTER_FOLDS).folds_of(
        data, options.seed
    )
    if data.times is not None:  # The first period alone cannot be split again.
        folds = [fold for fold in folds if np.ptp(data.times[fold.training])] or folds
    tried = sum(not trial.candidate.is_baseline for trial in selection.trials)
    again = options.replace(candidates=max(tried, 1))
    if options.member not in (None, "best", "simplest"):
        again = again.replace(member=None, model=selection.lead.candidate.learner)
    folds_done = count()

    def search_and_predict(cache: FoldCache) -> tuple[Floats, Decision]:
        done = next(folds_done)
        quiet = replace(clock.part(1 / (len(folds) - done)), announce=lambda _: None)
        clock.announce(f"Scoring by nested cross-validation ({done + 1} of {len(folds)})")
        builder = screen(cache.training, problem.assembled, options.seed, may_be_empty=True, is_timed=True)
        return _predict_held_out(choose(problem, builder, again, quiet, refits=0), Clock(), cache)

    cv = CrossValidation(data, folds, options.seed, threads=1)  # Each search uses all the threads itself.
    method = f"{counted(len(cv.rows), 'row')} by nested cross-validation{how_split(data)}"
    return replace(cv.predict(search_and_predict, selection.held_out.decision), method=method, is_nested=True)


def from_origins(selection: Selection, scored: OutOfFold) -> Outcomes | None:
    """In a split by time: the predictions from every origin that was tried, the scored ones last."""
    if scored.outcomes.ahead is None or selection.held_out.ahead is None:
        return None
    is_whole = scored.is_nested or scored.cv is selection.cv
    return scored.outcomes if is_whole else selection.held_out.followed_by(scored.outcomes)


def checked_intervals(
    selection: Selection, scored: OutOfFold, level: float
) -> tuple[PredictionIntervals | None, float | None]:
    """The prediction intervals to ship, and the share of the scored rows that the search's own covered."""
    training = selection.cv.data
    monotone = bool(training.target.directions)
    intervals = selection.held_out.prediction_intervals(level, monotone=monotone)
    coverage = scored.outcomes.coverage(intervals and intervals.for_target(training.y))
    origins = from_origins(selection, scored)
    return origins.prediction_intervals(level, monotone=monotone) if origins else intervals, coverage


def period_of(learned: Dataset, selection: Selection, scored: OutOfFold) -> Period | None:
    timeline, origins = scored.cv.data.timeline, from_origins(selection, scored)
    if timeline is None or origins is None or origins.ahead is None:
        return None
    times = timeline.times(learned.frame)
    return Period(timeline, float(np.nanmin(times)), float(np.nanmax(times)), float(origins.ahead.max()))


def _predict_held_out(
    selection: Selection, clock: Clock, cache: FoldCache, ensemble: Ensemble | None = None
) -> tuple[Floats, Decision]:
    # By time, the folds' models have not seen the latest training rows, which matter most.
    ensemble = ensemble or (
        selection.bagged() if cache.data.times is None else selection.refit(cache.training, clock)[0]
    )
    predicted = ensemble.predict(cache.held_out.frame, selection.cv.threads)
    return _floored(predicted, cache), selection.held_out.decision


def _floored(predicted: Floats, cache: FoldCache) -> Floats:
    """What `predict` would return, had the model learned from the fold's training rows alone."""
    data = cache.data
    return predicted if data.classes else np.maximum(predicted, floor_of(data.y[cache.fold.training]))


def how_split(data: Dataset) -> str:
    if data.entity:
        return f", whose {data.entity!r} was unseen"
    if data.structure:
        return f", by time ({data.structure})"
    ways = ["time"] * (data.times is not None) + ["group"] * data.grouped
    return f", by {' and '.join(ways)}" if ways else ""
