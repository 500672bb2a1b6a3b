"""The score that is reported: from rows that took no part in any choice."""

from dataclasses import dataclass, replace

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.automl.selection import Chosen, choose, screen
from tabwright.core.errors import counted
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.evaluation.confidence_intervals import CROSS_VALIDATION_WIDENING
from tabwright.evaluation.cross_validation import held_out_outcomes
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import Metric
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, KFold
from tabwright.evaluation.stricter_splits import Structure
from tabwright.options import TrainOptions
from tabwright.prediction.decision import Decision
from tabwright.prediction.intervals import floor_of
from tabwright.preparation.holdout import SMALL_TABLE, holdout_fold
from tabwright.preparation.problem import Problem

OUTER_FOLDS = 5


@dataclass(frozen=True)
class Scored:
    data: Dataset
    folds: list[Fold]
    outcomes: Outcomes
    method: str
    """How the rows were held out, in words."""
    is_nested: bool = False

    @property
    def baseline(self) -> Outcomes:
        return replace(held_out_outcomes(self.data, self.folds), decision=self.outcomes.decision)

    @property
    def widening(self) -> float:
        return CROSS_VALIDATION_WIDENING if len(self.folds) > 1 else 1.0


def predict_held_out(
    chosen: Chosen, data: Dataset, fold: Fold, options: TrainOptions, clock: Clock
) -> Floats:
    # By time, the folds' models have not seen the latest training rows, which matter most.
    threads = options.thread_count
    if data.times is None:
        ensemble = chosen.bagged()
    else:
        ensemble = chosen.refit(data.take(fold.training), clock, threads, options.seed)[0]
    return _as_shipped(ensemble.predict(data.frame[fold.held_out], threads), data, fold)


def _as_shipped(predicted: Floats, data: Dataset, fold: Fold) -> Floats:
    """What `predict` would return, had the model learned from the fold's training rows alone."""
    return predicted if data.classes else np.maximum(predicted, floor_of(data.y[fold.training]))


def score_sealed(chosen: Chosen, data: Dataset, fold: Fold, options: TrainOptions, clock: Clock) -> Scored:
    outcomes = held_out_outcomes(data, [fold], predict_held_out(chosen, data, fold, options, clock))
    rows = counted(len(fold.held_out), "row")
    method = (
        f"{rows} of the test file"
        if options.test is not None
        else f"{rows} sealed before training{_how(data)}"
    )
    return Scored(data, [fold], replace(outcomes, decision=chosen.held_out.decision), method)


def score_nested(
    problem: Problem,
    data: Dataset,
    chosen: Chosen,
    options: TrainOptions,
    judging: tuple[Metric, Decision],
    clock: Clock,
) -> Scored:
    """Make every choice again without each fifth of the rows, and predict that fifth."""
    folds = KFold(folds=OUTER_FOLDS).folds_of(data, options.seed)
    if data.times is not None:  # The first period alone cannot be split again.
        folds = [fold for fold in folds if np.ptp(data.times[fold.training])] or folds
    tried = sum(entry.candidate.learner.name != "baseline" for entry in chosen.entries)
    again = options.replace(candidates=max(tried, 1))
    if options.member not in (None, "best", "simplest"):
        again = again.replace(member=None, model=chosen.lead.candidate.learner)
    predicted, made = [], []
    for done, fold in enumerate(folds):
        quiet = replace(clock.part(1 / (len(folds) - done)), announce=lambda _: None)
        clock.announce(f"Scoring by nested cross-validation ({done + 1} of {len(folds)})")
        screened = screen(data.take(fold.training), problem.assembled, options.seed, may_be_empty=True)
        inner = choose(screened, again, judging, quiet, refits=0)
        predicted.append(predict_held_out(inner, data, fold, options, Clock()))
        made.append(inner.held_out.decision.classes_of(predicted[-1]))
    outcomes = held_out_outcomes(data, folds, np.concatenate(predicted))
    outcomes = replace(outcomes, decision=chosen.held_out.decision, made=np.concatenate(made))
    return Scored(
        data,
        folds,
        outcomes,
        f"{counted(len(outcomes.truth), 'row')} by nested cross-validation{_how(data)}",
        True,
    )


def strict_folds(strict: Dataset, seed: int) -> list[Fold]:
    has_few_groups = strict.grouped and len(np.unique(strict.units)) < SMALL_TABLE and len(strict) < 5000
    return KFold(folds=OUTER_FOLDS).folds_of(strict, seed) if has_few_groups else [holdout_fold(strict, seed)]


def score_strictly(
    chosen: Chosen, data: Dataset, structure: Structure, options: TrainOptions, clock: Clock
) -> Scored | None:
    """The design under a split that the user did not ask for. None if the time ran out.

    The blend's best member stands in for it: fitting them all again would take a third of the budget.
    """
    strict, lead = structure.imposed_on(data, data), chosen.only(chosen.lead)

    def predict(fold: Fold) -> Floats | None:
        ensemble, late = lead.refit(strict.take(fold.training), clock, threads, options.seed, seeds=1)
        # When it is late, the folds' models stand in, and they saw these rows.
        return None if late else _as_shipped(ensemble.predict(strict.frame[fold.held_out]), strict, fold)

    folds, threads = strict_folds(strict, options.seed), options.thread_count
    predicted = [each for each in parallel_map(predict, folds, threads) if each is not None]
    if len(predicted) < len(folds):
        return None
    outcomes = held_out_outcomes(strict, folds, np.concatenate(predicted))
    rows, name = counted(len(outcomes.truth), "row"), structure.column.name
    method = (
        f"the latest {rows} by {name!r}" if structure.by == "time" else f"{rows} whose {name!r} was unseen"
    )
    method += " (by the blend's best member)" * (len(chosen.members) > 1)
    return Scored(strict, folds, replace(outcomes, decision=chosen.held_out.decision), method)


def _how(data: Dataset) -> str:
    ways = ["time"] * (data.times is not None) + ["group"] * data.grouped
    return f", by {' and '.join(ways)}" if ways else ""
