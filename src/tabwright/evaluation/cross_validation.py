"""One set of training rows, on which many candidates are fitted. Recipes that start alike share the work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import RLock
from time import monotonic
from typing import Any

import numpy as np

from tabwright.core.context import Context
from tabwright.core.expr import col
from tabwright.core.frames import only
from tabwright.core.operations import Keep, Resample
from tabwright.core.stats import Floats
from tabwright.core.step import Step
from tabwright.core.threads import parallel_map
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold
from tabwright.models.learner import Baseline, FitOptions, Samples, Tuned
from tabwright.models.self_training import SelfTraining
from tabwright.prediction.ensemble import Pipeline, matrix_of
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.runner import Fitting

_KEPT_RECIPES = 8


@dataclass(frozen=True)
class Fit:
    model: Pipeline
    predicted: Floats
    """For the held-out rows."""
    tuned: Tuned
    seconds: float
    """For the learner alone."""
    preparing_seconds: float
    was_cut_short: bool


@dataclass(frozen=True)
class _Prefix:
    fitting: Fitting[LocalTable]
    held_out: LocalTable
    seconds: float = 0.0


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
        self._prepared: dict[tuple[str, ...], _Prepared] = {}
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

    def fit(self, candidate: Candidate, fit_options: FitOptions, *, tune_on_held_out: bool = False) -> Fit:
        """Tuning on the held-out rows is quicker, but flatters their score: use it only to choose."""
        ready = self.prepare(candidate.steps)
        started = monotonic()
        validation = ready.held_out if tune_on_held_out else None
        if validation and ready.class_correction is not None:
            weight = validation.weight / ready.class_correction[validation.y]
            validation = replace(validation, weight=weight)
        learner, fit_options = candidate.learner, replace(fit_options, validation=validation)
        if isinstance(learner, SelfTraining):
            predictor, tuned = learner.fit_beside(ready.training, self._unlabelled(ready), fit_options)
        else:
            predictor, tuned = learner.fit(ready.training, fit_options)
        model = Pipeline(ready.recipe, predictor, ready.class_correction)
        was_cut_short, predicted = fit_options.is_spent, model.predict_matrix(ready.held_out.x)
        return Fit(model, predicted, tuned, monotonic() - started, ready.seconds, was_cut_short)

    def _unlabelled(self, ready: _Prepared) -> Floats:
        """Prepared as new rows are: the recipe has learned nothing from them."""
        if self.training.unlabelled is None:
            return ready.training.x[:0]
        rows = self.training.unlabelled.usable(self.data.schema)
        rows = only(rows, [name for name in self.data.schema.names if name in rows])
        return matrix_of(ready.recipe.apply(rows, {})[0], ready.recipe.outputs)

    def prepare(self, steps: Sequence[Step[Any]]) -> _Prepared:
        key = tuple(map(repr, steps))
        with self._lock:
            return _remembered(
                self._prepared, key, lambda: self._finish(self._prefix(steps, key)), _KEPT_RECIPES
            )

    def _prefix(self, steps: Sequence[Step[Any]], key: tuple[str, ...]) -> _Prefix:
        def extend() -> _Prefix:
            if not steps:
                return _Prefix(self.training.fitting(self.seed), LocalTable(self.held_out.frame))
            before, started = self._prefix(steps[:-1], key[:-1]), monotonic()
            fitting, held_out = before.fitting.then(steps[-1]), before.held_out
            for stage in fitting.stages[len(before.fitting.stages) :]:
                if not isinstance(stage.operation, Keep | Resample):
                    held_out = held_out.run(stage.operation, Context(stage.step.title, stage.before))
            return _Prefix(fitting, held_out, before.seconds + monotonic() - started)

        return _remembered(self._prefixes, key, extend, 8 * _KEPT_RECIPES)

    def _finish(self, prefix: _Prefix) -> _Prepared:
        fitting, source, held = prefix.fitting, self.training, self.held_out
        y, weight, correction = source.y, source.weight, None
        if any(isinstance(stage.operation, Keep | Resample) for stage in fitting.stages):
            y = fitting.table.values(source.target.as_number()).to_numpy().astype(source.y.dtype)
            column = fitting.schema.with_role("weight")
            weight = fitting.table.values(col(column)).to_numpy() if column else np.ones(len(y))
        groups = [column.one_hot_of for column in fitting.schema.features]
        x = matrix_of(fitting.table.frame, fitting.schema)
        training = Samples(x, y, weight / weight.mean(), source.classes, groups)
        if source.classes and any(stage.step.rebalances for stage in fitting.stages):
            true_shares = replace(training, y=source.y, weight=source.weight).constant()
            correction = (true_shares + 1e-12) / (training.constant() + 1e-12)
        held_out = Samples(
            matrix_of(prefix.held_out.frame, fitting.schema), held.y, held.weight, held.classes, groups
        )
        return _Prepared(
            FittedRecipe.of(source.schema, fitting), training, held_out, correction, prefix.seconds
        )


def held_out_outcomes(data: Dataset, folds: Sequence[Fold], predicted: Floats | None = None) -> Outcomes:
    """The folds' held-out rows, end to end. By default the predictions are the baseline's."""
    rows = np.concatenate([fold.held_out for fold in folds])
    if predicted is None:
        guesses = []
        for training, held_out in folds:
            seen = Samples(
                np.empty((len(training), 0)), data.y[training], data.weight[training], data.classes
            )
            guesses.append(Baseline().fit(seen, FitOptions())[0].predict(np.empty((len(held_out), 0))))
        predicted = np.concatenate(guesses)
    return Outcomes(data.y[rows], predicted, data.weight[rows], data.independent_units(rows))


def _remembered(cache: dict[Any, Any], key: Any, make: Callable[[], Any], most: int) -> Any:
    value = cache.pop(key) if key in cache else make()
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]
    return value


def cross_validate(
    data: Dataset, folds: Sequence[Fold], candidate: Candidate, seed: int, threads: int
) -> Outcomes:
    """Predict each fold's held-out rows from a recipe and a learner that saw nothing of them."""

    def predict(fold: Fold) -> Floats:
        return FoldCache(data, fold, seed).fit(candidate, FitOptions(seed)).predicted

    predicted = np.concatenate(parallel_map(predict, folds, threads))
    return held_out_outcomes(data, folds, predicted)
