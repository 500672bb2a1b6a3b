"""Whether a shuffled split would overstate the score, in a table that has times or repeated entities."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from tabwright.core.frames import level_numbers
from tabwright.core.schema import Column, series
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.confidence_intervals import compare
from tabwright.evaluation.cross_validation import CrossValidation
from tabwright.evaluation.dataset import Dataset, Positions, periods_of
from tabwright.evaluation.duplicates import joined
from tabwright.evaluation.metrics import mean_loss, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, KFold
from tabwright.evaluation.structure import entities_in, is_choice_of_dates, timelines_in
from tabwright.options import TrainOptions
from tabwright.prediction.timeline import Timeline

_LEAST_ROWS, _MOST_ROWS = 60, 6000
_FOLDS = 3
_MUCH_WORSE, _WORSE = 1.1, 1.04
_WANDERING, _ALIKE = 0.025, 0.17
"""The shares of the errors' variance that matter, where they lie between periods and between entities."""
Structure = Timeline | Column


def names_of(structure: Structure) -> tuple[str, ...]:
    return (structure.name,) if isinstance(structure, Column) else structure.names


def imposed(structure: Structure, data: Dataset, source: Dataset) -> Dataset:
    """`data`, to be split by this time or entity of `source`, which has the same rows."""
    if rest := data.unlabelled:
        data = replace(data, unlabelled=replace(rest, split_by=(*rest.split_by, structure)))
    if isinstance(structure, Column):
        groups = level_numbers(series(source.frame, structure.name))
        return replace(data, units=joined(data.units, groups), grouped=True, structure=structure)
    times = structure.times(source.frame)
    # A row with no time counts as the earliest, so it is learned from and never scored.
    return replace(data, times=np.where(np.isnan(times), np.nanmin(times), times), structure=structure)


@dataclass(frozen=True)
class SplitTrial:
    """A quick model's predictions for the same rows, under a shuffled split and under a stricter one."""

    structure: Structure
    shuffled: Outcomes
    strict: Outcomes
    matters: bool
    is_binding: bool = True
    """Whether new rows are sure to differ in this way."""


def try_stricter_splits(
    data: Dataset, whole: Dataset, probe: Callable[[Dataset], Candidate], options: TrainOptions
) -> list[SplitTrial]:
    """Times go first, and the first trial that sets the split is the last.

    `whole` is `data` with its identifiers and its columns of rare levels, which can still mark entities.
    """
    if data.times is not None or data.grouped or options.independent or options.test is not None:
        return []  # The user has said how rows are to be held out.
    if len(data) < _LEAST_ROWS:
        return []
    timelines = timelines_in(whole)
    entities = entities_in(whole, timelines)[:2]
    if not (timelines or entities):
        return []
    optional = [each for each in timelines[:2] if is_choice_of_dates(each, whole)]
    if len(data) > _MOST_ROWS:
        # Sampling rows would thin the entities, and with them the leak. So take whole ones.
        unit = imposed(entities[0], data, whole).units if entities else data.units
        draw = np.random.default_rng(options.seed).random(unit.max() + 1)[unit]
        limit = max(np.sort(draw)[_MOST_ROWS], np.unique(draw)[:20][-1])
        rows = np.flatnonzero(draw <= limit)[: 4 * _MOST_ROWS]
        data, whole = data.take(rows), whole.take(rows)

    def predicted(rows: Dataset, folds: list[Fold]) -> Outcomes:
        cv = CrossValidation(rows, folds, options.seed, options.thread_count)
        outcomes = cv.run(probe(rows))[0].outcomes if rows.schema.features else cv.baseline
        return replace(outcomes.take(np.argsort(cv.rows)), ahead=None)

    mixed, trials = KFold(folds=_FOLDS).folds_of(data, options.seed), []
    shuffled = predicted(data, mixed)
    structures: list[Structure] = [*timelines[:2], *entities]
    for structure in structures:
        strict = imposed(structure, data, whole)
        if strict.times is not None:
            period = periods_of(strict.times, _FOLDS + 1)
            folds = [
                Fold(np.flatnonzero(period != k), np.flatnonzero(period == k)) for k in np.unique(period)
            ]
        elif len(np.unique(strict.units)) >= 2 * _FOLDS:
            folds = KFold(folds=_FOLDS).folds_of(strict, options.seed)
        else:
            continue
        if len(folds) < 2:
            continue
        outcomes = predicted(strict, folds)
        matters = _is_worse(outcomes, shuffled)
        # The quick model may merely be misled by values that it never saw, and do as well without them.
        if matters and (own := [name for name in names_of(structure) if name in data.schema]):
            outcomes = min(outcomes, predicted(strict.without(own), folds), key=mean_loss)
            matters = _is_worse(outcomes, shuffled)
        if not matters and strict.times is not None:
            # Without the dates, what moves with time is in the errors.
            undated = data.without(name for each in timelines for name in each.names if name in data.schema)
            periods = periods_of(strict.times, int(np.clip(len(data) // 40, 4, 10)))
            matters = _error_share_between(predicted(undated, mixed), periods) > _WANDERING
        elif not matters and mean_loss(outcomes) > _WORSE * mean_loss(shuffled):
            # A better model would make more of it.
            matters = _error_share_between(outcomes, strict.units) > _ALIKE
        trials.append(SplitTrial(structure, shuffled, outcomes, matters, structure not in optional))
        if matters and trials[-1].is_binding:
            break
    return trials


def _error_share_between(outcomes: Outcomes, groups: Positions) -> float:
    """The share of the errors' variance that lies between groups of rows, or 0 if chance could explain it."""
    truth = np.eye(outcomes.classes)[outcomes.truth] if outcomes.classes else outcomes.truth[:, None]
    errors = truth - outcomes.predicted
    errors -= errors.mean(axis=0)
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    between = sum((np.bincount(group, column) ** 2 / sizes).sum() for column in errors.T)
    total, free, rest = (errors**2).sum(), len(sizes) - 1, len(groups) - len(sizes)
    if not (total and free and rest):
        return 0.0
    within = max((total - between) / rest, 1e-12 * total)
    return float((between - free * within) / total * (fdtrc(free, rest, between / free / within) < 0.005))


def _is_worse(strict: Outcomes, shuffled: Outcomes) -> bool:
    """Beyond chance, and by much; or by a little that is much of what the model gains over a constant."""
    metric = metric_named(None, strict.classes)
    constant = shuffled.with_predictions(
        np.broadcast_to(shuffled.predicted.mean(0), shuffled.predicted.shape)
    )
    own, easy = metric(strict), metric(shuffled)
    if (gain := metric(constant) - easy) <= 0:
        return False  # There is no score to overstate.
    matters = own >= _MUCH_WORSE * easy or (own >= _WORSE * easy and own - easy > gain / 2)
    return matters and compare(metric, strict, replace(shuffled, units=strict.units), "").gain.high < 0
