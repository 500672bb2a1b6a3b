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
from tabwright.evaluation.splits import Fold, KFold
from tabwright.evaluation.stricter_splits import SplitComparison
from tabwright.models.learner import OutOfTime
from tabwright.options import TrainOptions
from tabwright.prediction.decision import Decision
from tabwright.prediction.intervals import floor_of
from tabwright.preparation.holdout import SMALL_TABLE, holdout_fold
from tabwright.preparation.problem import Problem

OUTER_FOLDS = 5


def score_test_set(
    selection: Selection, data: Dataset, fold: Fold, options: TrainOptions, clock: Clock
) -> OutOfFold:
    cv = CrossValidation(data, [fold], options.seed, options.thread_count)
    scored = cv.predict(partial(_predict_held_out, selection, clock), selection.held_out.decision)
    origin = "of the test file" if options.test is not None else f"held out before training{_how(data)}"
    return replace(scored, method=f"{counted(len(cv.rows), 'row')} {origin}")


def score_nested(
    problem: Problem, data: Dataset, selection: Selection, options: TrainOptions, clock: Clock
) -> OutOfFold:
    """Make every choice again without each fifth of the rows, and predict that fifth."""
    folds = KFold(folds=OUTER_FOLDS).folds_of(data, options.seed)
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
        builder = screen(cache.training, problem.assembled, options.seed, may_be_empty=True)
        return _predict_held_out(choose(problem, builder, again, quiet, refits=0), Clock(), cache)

    cv = CrossValidation(data, folds, options.seed, threads=1)  # Each search uses all the threads itself.
    method = f"{counted(len(cv.rows), 'row')} by nested cross-validation{_how(data)}"
    return replace(cv.predict(search_and_predict, selection.held_out.decision), method=method, is_nested=True)


def strict_folds(strict: Dataset, seed: int) -> list[Fold]:
    has_few_groups = strict.grouped and len(np.unique(strict.units)) < SMALL_TABLE and len(strict) < 5000
    return KFold(folds=OUTER_FOLDS).folds_of(strict, seed) if has_few_groups else [holdout_fold(strict, seed)]


def score_strictly(selection: Selection, data: Dataset, split: SplitComparison, clock: Clock) -> OutOfFold:
    """The score under a split that the user did not ask for.

    The ensemble's best member stands in for it: fitting them all again would take a third of the budget.
    """
    structure, lead, decision = split.structure, selection.only(selection.lead), selection.held_out.decision
    strict, seed = structure.imposed_on(data, data), selection.cv.seed

    def refit_and_predict(cache: FoldCache) -> tuple[Floats, Decision]:
        ensemble, late = lead.refit(cache.training, clock, seeds=1)
        if late:  # The folds' models would stand in, and they saw these rows.
            raise OutOfTime
        return _floored(ensemble.predict(cache.held_out.frame), cache), decision

    cv = CrossValidation(strict, strict_folds(strict, seed), seed, selection.cv.threads)
    try:
        scored = cv.predict(refit_and_predict, decision)
    except OutOfTime:  # The quick model's score stands in: the shuffled one is known to be too good.
        return replace(split.strict, outcomes=replace(split.strict.outcomes, decision=decision))
    rows, name = counted(len(cv.rows), "row"), structure.column.name
    method = (
        f"the latest {rows} by {name!r}" if structure.by == "time" else f"{rows} whose {name!r} was unseen"
    )
    return replace(scored, method=method + " (by the ensemble's best member)" * (len(selection.members) > 1))


def _predict_held_out(selection: Selection, clock: Clock, cache: FoldCache) -> tuple[Floats, Decision]:
    # By time, the folds' models have not seen the latest training rows, which matter most.
    ensemble = selection.bagged() if cache.data.times is None else selection.refit(cache.training, clock)[0]
    predicted = ensemble.predict(cache.held_out.frame, selection.cv.threads)
    return _floored(predicted, cache), selection.held_out.decision


def _floored(predicted: Floats, cache: FoldCache) -> Floats:
    """What `predict` would return, had the model learned from the fold's training rows alone."""
    data = cache.data
    return predicted if data.classes else np.maximum(predicted, floor_of(data.y[cache.fold.training]))


def _how(data: Dataset) -> str:
    ways = ["time"] * (data.times is not None) + ["group"] * data.grouped
    return f", by {' and '.join(ways)}" if ways else ""
