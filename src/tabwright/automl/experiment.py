"""The user's own recipe and learner on one set of training rows, as `assess` and `search` need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tabwright.automl.hyperparameter_search import Point
from tabwright.automl.portfolio import constrained, usual_preprocessing
from tabwright.automl.screening import CandidateBuilder, screen
from tabwright.automl.selection import metric_and_decision, score_of, tuned_decision
from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.step import Step
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.cross_validation import CrossValidation, Status
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import Metric
from tabwright.evaluation.splits import KFold, Split
from tabwright.models import as_learner
from tabwright.options import ModelOptions
from tabwright.prediction.decision import Decision
from tabwright.preparation.problem import Problem
from tabwright.recipe.recipe import Recipe

_LEAST_TRAINING_ROWS = 60


@dataclass(frozen=True)
class Experiment:
    problem: Problem
    options: ModelOptions
    training: Dataset
    """The rows from which leaks are found and the recipe is planned."""
    tried: list[tuple[Point, float, float, Exception | None]] = field(default_factory=list)
    """Each point of a search, with its share of the rows, its score and its error."""
    _builders: dict[str, CandidateBuilder] = field(default_factory=dict)

    @cached_property
    def builder(self) -> CandidateBuilder:
        return screen(self.training, self.problem.assembled, self.options.seed)

    @cached_property
    def metric(self) -> Metric:
        return metric_and_decision(self.problem, self.options)[0]

    def candidate(self, point: Mapping[str, Any] | None = None) -> Candidate:
        """The design at one point of a search space."""
        point = dict(point or {})
        learner = as_learner(point.pop("model", self.options.model))
        builder = self._builder_with(point.pop("steps")) if "steps" in point else self.builder
        candidate = builder.candidate(learner.name, usual_preprocessing(learner), learner)
        steps = list(candidate.steps)
        for key, value in point.items():
            owner, _, option = key.rpartition(".")
            if owner in ("", "model"):
                learner = learner.replace(**{option: value})
                continue
            titles = [step.title for step in steps]
            if owner not in titles:
                raise UsageError(
                    f"The search names {key!r}, but there is no such step. "
                    f"{suggestion(owner, ['model', *titles])}"
                )
            steps = [step.replace(**{option: value}) if step.title == owner else step for step in steps]
        return replace(candidate, steps=steps, learner=constrained(learner, self.training))

    def _builder_with(self, given: Recipe | Sequence[Step[Any]]) -> CandidateBuilder:
        assembled = self.problem.assembled
        done = assembled.recipe.steps[: assembled.steps_done] if assembled.recipe else ()
        recipe = Recipe([*done, *(given.steps if isinstance(given, Recipe) else given)])
        if (key := repr(recipe)) not in self._builders:
            assembled = replace(assembled, recipe=recipe, automatic=self.options.plan)
            self._builders[key] = replace(self.builder, assembled=assembled)
        return self._builders[key]

    def decision(self, candidate: Candidate) -> Decision:
        """A threshold is tuned by cross-validation within the training rows, never on those that score it."""
        options, decision = self.options, metric_and_decision(self.problem, self.options)[1]
        if options.threshold is not None or not (self.metric.needs_decision or options.cost):
            return decision
        (trial,) = CrossValidation.of(self.builder.data, KFold(folds=3), options).run(candidate)
        return tuned_decision(self.metric, replace(trial.outcomes, decision=decision), options)

    def try_points(self, split: Split, points: Sequence[Point], share: float) -> list[float]:
        """How bad each point is, when fitted on this share of each fold's training rows."""
        options, decision = self.options, metric_and_decision(self.problem, self.options)[1]
        cv = CrossValidation.of(self.builder.data, split, options)
        cv = cv.subsampled(lambda rows: max(round(share * rows), _LEAST_TRAINING_ROWS), options.seed)
        candidates = [self.candidate(point) for point in points]
        # In this order, neighbours share the longest start of their recipes.
        order = sorted(range(len(points)), key=lambda i: repr(candidates[i].steps))
        trials = dict(zip(order, cv.run(*(candidates[i] for i in order), keep_going=True), strict=True))
        scores = []
        for position, point in enumerate(points):
            trial, score = trials[position], np.nan
            if not trial.error and np.isfinite(trial.predicted).all():
                score = score_of(self.metric, replace(trial.outcomes, decision=decision), options)
            if not trial.error and not np.isfinite(score):
                trial.fail(TabwrightError("its score is not a number"))
            self.tried.append((point, share, score, trial.error))
            scores.append(score)
        return [self.metric.badness(score) for score in scores]

    def _ranked(self) -> list[tuple[Point, float, float, Exception | None]]:
        return sorted(self.tried, key=lambda each: (bool(each[3]), -each[1], self.metric.badness(each[2])))

    def best(self) -> Point:
        point, _, _, error = self._ranked()[0]
        if error:
            raise TabwrightError(
                f"No candidate could be scored, so there is no winner. The first failed: {error}"
            )
        return point

    def leaderboard(self) -> pl.DataFrame:
        lines = []
        for point, share, score, error in self._ranked():
            line: Point = {
                key: v if isinstance(v, str | float | int) else repr(v) for key, v in point.items()
            }
            line[self.metric.name] = None if np.isnan(score) else score
            status = (Status.FAILED if error else Status.SCORED).described(error)
            lines.append(line | {"share_of_rows": float(share), "status": status})
        return pl.DataFrame({key: [line[key] for line in lines] for key in lines[0]}, strict=False)
