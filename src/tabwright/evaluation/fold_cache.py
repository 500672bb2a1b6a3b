"""Fitting candidates on one fold. Recipes that start with the same steps share the fitting of those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import RLock
from time import monotonic
from typing import Any

import numpy as np

from tabwright.core.context import Context
from tabwright.core.frames import only
from tabwright.core.operations import Keep, Resample
from tabwright.core.schema import Column
from tabwright.core.stats import Floats
from tabwright.core.step import Step
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.dataset import Dataset, numbers_in
from tabwright.evaluation.monotone import directions_after
from tabwright.evaluation.splits import Fold
from tabwright.models.learner import Tuned
from tabwright.models.samples import FitOptions, Samples
from tabwright.models.self_training import SelfTraining
from tabwright.prediction.ensemble import Pipeline, index_of, matrix_of
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.runner import Fitting

_KEPT_RECIPES = 8
_TUNING_CELLS = 400_000
"""Rows times classes. More would slow early stopping, and not steady it."""
_Prefix = tuple[Fitting[LocalTable], LocalTable, float]
"""After a recipe's first steps: the training rows, the held-out rows, and the seconds spent so far."""


@dataclass(frozen=True)
class FoldFit:
    model: Pipeline | None
    """None where it was freed."""
    predicted: Floats
    """For the held-out rows."""
    tuned: Tuned
    seconds: float
    """For the learner alone."""
    preparing_seconds: float
    was_cut_short: bool


@dataclass(frozen=True)
class _Prepared:
    recipe: FittedRecipe
    training: Samples
    held_out: Samples
    class_correction: Floats | None
    seconds: float


class FoldCache:
    def __init__(self, data: Dataset, fold: Fold, seed: int) -> None:
        self.data, self.fold, self.seed = data, fold, seed
        self._prefixes: dict[tuple[str, ...], _Prefix] = {}
        self._prepared: dict[tuple[object, ...], _Prepared] = {}
        self._lock = RLock()

    @classmethod
    def on_all(cls, data: Dataset, seed: int) -> "FoldCache":
        return cls(data, Fold(np.arange(len(data)), np.arange(0)), seed)

    @cached_property
    def training(self) -> Dataset:
        return self.data.take(self.fold.training)

    @cached_property
    def held_out(self) -> Dataset:
        return self.data.take(self.fold.held_out)

    def fit(
        self, candidate: Candidate, fit_options: FitOptions, *, tune_on_held_out: bool = False
    ) -> FoldFit:
        """Tuning on the held-out rows is quicker, but overstates their score: use it only to choose."""
        ready = self.prepare(candidate)
        started = monotonic()
        most = max(_TUNING_CELLS // max(self.data.classes, 20), 1000)
        validation = ready.held_out.at_most(most, self.seed) if tune_on_held_out else None
        if validation and ready.class_correction is not None:
            weight = validation.weight / ready.class_correction[validation.y]
            validation = replace(validation, weight=weight)
        learner, fit_options = candidate.learner, replace(fit_options, validation=validation)
        if isinstance(learner, SelfTraining):
            predictor, tuned = learner.fit_beside(ready.training, self._unlabelled(ready), fit_options)
        else:
            predictor, tuned = learner.fit(ready.training, fit_options)
        model = Pipeline(ready.recipe, predictor, ready.class_correction, self._index_columns(candidate))
        was_cut_short = fit_options.is_spent
        predicted = model.predict_matrix(ready.held_out.x, ready.held_out.index)
        return FoldFit(model, predicted, tuned, monotonic() - started, ready.seconds, was_cut_short)

    def _unlabelled(self, ready: _Prepared) -> Floats:
        """Prepared as new rows are: the recipe has learned nothing from them."""
        if self.training.unlabelled is None:
            return ready.training.x[:0]
        rows = self.training.unlabelled.usable(self.data.schema)
        rows = only(rows, [name for name in self.data.schema.names if name in rows])
        return matrix_of(ready.recipe.apply(rows, {})[0], ready.recipe.outputs)

    def _index_columns(self, candidate: Candidate) -> tuple[Column, ...]:
        # The group column that only marks duplicates has no source, so new rows would lack it.
        columns = (c for c in self.data.schema if c.role in ("time", "group") and c.sources)
        return tuple(columns) if candidate.learner.uses_index else ()

    def prepare(self, candidate: Candidate) -> _Prepared:
        key, index = tuple(map(repr, candidate.steps)), self._index_columns(candidate)

        def make() -> _Prepared:
            return self._finish(self._prefix(candidate.steps, key), index)

        with self._lock:
            return _cached(self._prepared, (key, index), make, _KEPT_RECIPES)

    def _prefix(self, steps: Sequence[Step[Any]], key: tuple[str, ...]) -> _Prefix:
        def extend() -> _Prefix:
            if not steps:
                return self.training.fitting(self.seed), LocalTable(self.held_out.frame), 0.0
            before, held_out, seconds = self._prefix(steps[:-1], key[:-1])
            started, fitting = monotonic(), before.then(steps[-1])
            for stage in fitting.stages[len(before.stages) :]:
                if not isinstance(stage.operation, Keep | Resample):
                    held_out = held_out.run(stage.operation, Context(stage.step.title, stage.before))
            return fitting, held_out, seconds + monotonic() - started

        return _cached(self._prefixes, key, extend, 8 * _KEPT_RECIPES)

    def _finish(self, prefix: _Prefix, index: tuple[Column, ...]) -> _Prepared:
        (fitting, transformed, seconds), source, held = prefix, self.training, self.held_out
        frame, y, weight, correction = source.frame, source.y, source.weight, None
        if any(isinstance(stage.operation, Keep | Resample) for stage in fitting.stages):
            frame = fitting.table.frame
            y = fitting.table.values(source.target.as_number()).to_numpy().astype(source.y.dtype)
            column = fitting.schema.with_role("weight")
            weight = numbers_in(frame, column) if column else np.ones(len(y))
        groups = [column.one_hot_of for column in fitting.schema.features]
        x = matrix_of(fitting.table.frame, fitting.schema)
        directions = directions_after(fitting.stages, fitting.schema, dict(source.target.directions))
        training = Samples(
            x,
            y,
            weight / weight.mean(),
            source.classes,
            groups,
            index_of(frame, index),
            source.target.objective,
            directions,
            [column.name for column in fitting.schema.features],
        )
        if source.classes and any(stage.step.rebalances for stage in fitting.stages):
            true_shares = replace(training, y=source.y, weight=source.weight).constant()
            correction = (true_shares + 1e-12) / (training.constant() + 1e-12)
        x = matrix_of(transformed.frame, fitting.schema)
        held_out = replace(training, x=x, y=held.y, weight=held.weight, index=index_of(held.frame, index))
        return _Prepared(fitting.fitted(), training, held_out, correction, seconds)


def _cached(cache: dict[Any, Any], key: Any, make: Callable[[], Any], most: int) -> Any:
    value = cache.pop(key) if key in cache else make()
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]
    return value
