"""Whether a shuffled split overstates the score, in a table that has times or repeated entities."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from tabwright.core.frames import level_numbers
from tabwright.core.schema import Column, series
from tabwright.core.stats import Floats
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.confidence_intervals import compare
from tabwright.evaluation.cross_validation import CrossValidation, OutOfFold
from tabwright.evaluation.dataset import Dataset, Positions, numbers_in
from tabwright.evaluation.duplicates import joined
from tabwright.evaluation.metrics import metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import HoldOut, KFold
from tabwright.options import TrainOptions

_LEAST_ROWS = 60
_MOST_ROWS = 8000
_FOLDS = 4
_CLEARLY_WORSE = 1.04
_EPOCH_SECONDS = (6e8, 2.5e9)  # 1989 to 2049.


@dataclass(frozen=True)
class Structure:
    by: Literal["time", "group"]
    column: Column

    def imposed_on(self, data: Dataset, source: Dataset) -> Dataset:
        """`data`, to be split by this column of `source`, which has the same rows."""
        if rest := data.unlabelled:
            split_by = (*rest.split_by, replace(self.column, role=self.by))
            data = replace(data, unlabelled=replace(rest, split_by=split_by))
        if self.by == "group":
            groups = level_numbers(series(source.frame, self.column.name))
            return replace(data, units=joined(data.units, groups), grouped=True)
        times = numbers_in(source.frame, self.column)
        return replace(data, times=times).take(np.flatnonzero(~np.isnan(times)))


@dataclass(frozen=True)
class SplitComparison:
    """A quick model's predictions for the same rows, under a shuffled split and under the stricter one."""

    structure: Structure
    strict: OutOfFold
    shuffled: Outcomes
    recurs: bool = False
    """For groups: each is seen throughout the period, so future rows will be of the same groups."""

    @cached_property
    def worsening(self) -> float:
        """How many times larger the stricter error is, if that is beyond chance; otherwise 1."""
        strict, metric = self.strict.outcomes, metric_named(None, self.shuffled.classes)
        ratio = metric(strict) / max(metric(self.shuffled), 1e-300)
        is_real = compare(metric, strict, self.shuffled, "shuffled").gain.high < 0
        return ratio if is_real and ratio >= _CLEARLY_WORSE else 1.0


def strictest(comparisons: Iterable[SplitComparison]) -> SplitComparison | None:
    """The split that is clearly worse than shuffling, and by most."""
    worse = (each for each in comparisons if not each.recurs and each.worsening > 1)
    return max(worse, key=lambda each: each.worsening, default=None)


def try_stricter_splits(
    data: Dataset, whole: Dataset, probe: Callable[[], Candidate], options: TrainOptions
) -> list[SplitComparison]:
    """`whole` is `data` before columns were left out: a column that is left out can still mark entities."""
    if data.times is not None or data.grouped or options.independent or options.test is not None:
        return []  # The user has said how rows are to be held out.
    if len(data) < _LEAST_ROWS or not (structures := [*_times(whole), *_entities(whole)]):
        return []
    if len(data) > _MOST_ROWS:
        # Sampling rows would thin the entities, and with them the leak. So take whole ones.
        entity = next((s.imposed_on(data, whole).units for s in structures if s.by == "group"), data.units)
        draw = np.random.default_rng(options.seed).random(entity.max() + 1)[entity]
        limit = max(np.sort(draw)[_MOST_ROWS], np.unique(draw)[:20][-1])
        rows = np.flatnonzero(draw <= limit)[: 4 * _MOST_ROWS]
        data, whole = data.take(rows), whole.take(rows)
    candidate, cv = probe(), CrossValidation.of(data, KFold(folds=_FOLDS), options)
    shuffled = np.empty((len(data), max(data.classes, 1)))
    shuffled[cv.rows] = cv.run(candidate)[0].predicted
    comparisons = []
    for structure in structures:
        strict = structure.imposed_on(data, whole)
        dated = np.flatnonzero(
            series(whole.frame, structure.column.name).is_not_null() | (structure.by == "group")
        )
        # Either way, the model learns from as many rows as it does when they are shuffled.
        split = KFold(folds=_FOLDS) if structure.by == "group" else HoldOut(share=1 / _FOLDS)
        if len(np.unique(strict.units if strict.times is None else strict.times)) < _FOLDS:
            continue
        cv = CrossValidation.of(strict, split, options)
        outcomes = cv.run(candidate)[0].outcomes
        scored = OutOfFold(cv, outcomes, f"a split by {structure.by}, with a quick model")
        same_rows = outcomes.with_predictions(shuffled[dated[cv.rows]])
        recurs = structure.by == "group" and any(
            _is_panel(whole, structure, s) for s in structures if s.by == "time"
        )
        comparisons.append(SplitComparison(structure, scored, same_rows, recurs))
    return comparisons


def _times(data: Dataset) -> Iterator[Structure]:
    """Dates; and whole numbers that are Unix times, or that only ever rise down the table."""
    found = []
    for column in data.schema:
        values = series(data.frame, column.name)
        if column.role not in ("feature", "identifier") or values.null_count() > len(values) / 10:
            continue
        if column.kind == "number" and column.role == "feature" and values.dtype.is_integer():
            is_epoch = values.is_between(*_EPOCH_SECONDS).all()
            is_time = is_epoch or (values.is_sorted() and _entity_effect(level_numbers(values), data) < 0.2)
        else:
            is_time = column.kind == "date"
        if is_time and values.n_unique() >= 8:
            found.append(column)
    found.sort(key=lambda column: column.kind != "date")
    return (Structure("time", column) for column in found[:2])


def _entities(data: Dataset) -> Iterator[Structure]:
    """Columns of many labels, none dominant, that repeat, and whose rows are alike in their target."""
    effects = {}
    for column in data.schema:
        values = series(data.frame, column.name)
        is_label = column.kind in ("category", "text") or values.dtype.is_integer()
        if column.role not in ("feature", "identifier") or not is_label:
            continue
        codes = level_numbers(values)
        sizes = np.bincount(codes)[1:]
        is_hour = values.dtype.is_integer() and values.is_between(0, 24).all() and len(sizes) >= 23
        if is_hour or len(sizes) < max(15, len(data) ** 0.5 / 5) or sizes.max() > len(data) / 10:
            continue
        if sizes[sizes > 1].sum() >= 0.3 * len(data) and (effect := _entity_effect(codes, data)) > 0.05:
            effects[column] = effect
    return (Structure("group", column) for column in sorted(effects, key=lambda c: -effects[c])[:2])


def _entity_effect(codes: Positions, data: Dataset) -> float:
    """The share of the target's variance by which a value differs from the next, beyond chance.

    A measurement such as age scores about 0, since its neighbouring values are alike.
    """
    y: Floats = (np.eye(data.classes)[data.y] if data.classes else data.y[:, None])[codes > 0]
    level = codes[codes > 0] - 1
    sizes = np.bincount(level)
    if len(sizes) < 2 or len(y) == len(sizes):
        return 0.0
    means = np.column_stack([np.bincount(level, column) for column in y.T]) / sizes[:, None]
    within = ((y - means[level]) ** 2).sum() / (len(y) - len(sizes))
    chance = 1 / sizes[1:] + 1 / sizes[:-1]
    between = np.average((np.diff(means, axis=0) ** 2).sum(axis=1) - within * chance, weights=1 / chance) / 2
    return float(between / max(y.var(axis=0).sum(), 1e-300))


def _is_panel(data: Dataset, group: Structure, time: Structure) -> bool:
    groups, times = (level_numbers(series(data.frame, each.column.name)) for each in (group, time))
    return bool(len(np.unique(groups * (times.max() + 1) + times)) >= 0.5 * groups.max() * times.max())
