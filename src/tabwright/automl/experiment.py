"""One recipe and one learner, fitted and judged on rows of a problem, as `assess` and `search` need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from tabwright.automl.methods import Point
from tabwright.automl.portfolio import usual_style
from tabwright.automl.proposals import Designer
from tabwright.automl.selection import Screened, judging_of, score_of, screen, tuned_decision
from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.step import Step
from tabwright.core.threads import parallel_map
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.cross_validation import FoldCache, cross_validate, held_out_outcomes
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.metrics import Metric
from tabwright.evaluation.splits import Fold, KFold, Split
from tabwright.models import as_learner
from tabwright.models.learner import FitOptions
from tabwright.options import ModelOptions
from tabwright.prediction.decision import Decision
from tabwright.preparation.problem import Problem
from tabwright.recipe.recipe import Recipe

_LEAST_ROWS_TO_JUDGE = 60


@dataclass(frozen=True)
class Experiment:
    problem: Problem
    options: ModelOptions
    training: Dataset
    """The rows from which leaks are judged and the recipe is planned."""

    @cached_property
    def screened(self) -> Screened:
        return screen(self.training, self.problem.assembled, self.options.seed)

    @cached_property
    def judging(self) -> tuple[Metric, Decision]:
        return judging_of(self.problem, self.options)

    def candidate(self, model: Any, point: Mapping[str, Any] | None = None) -> Candidate:
        """The design at one point of a search space."""
        point = dict(point or {})
        learner = as_learner(point.pop("model", model))
        designer = self._designer(point.pop("steps")) if "steps" in point else self.screened.designer
        candidate = designer.candidate(learner.name, usual_style(learner), learner)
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
        return replace(candidate, steps=steps, learner=learner)

    def _designer(self, given: Recipe | Sequence[Step[Any]]) -> Designer:
        assembled = self.problem.assembled
        done = assembled.recipe.steps[: assembled.steps_done] if assembled.recipe else ()
        recipe = Recipe([*done, *(given.steps if isinstance(given, Recipe) else given)])
        if (key := repr(recipe)) not in self._designers:
            self._designers[key] = Designer(
                self.screened.data, replace(assembled, recipe=recipe), self.options.seed
            )
        return self._designers[key]

    @cached_property
    def _designers(self) -> dict[str, Designer]:
        return {}

    def decision(self, candidate: Candidate) -> Decision:
        """A threshold is tuned by cross-validation within the training rows, never on those that score it."""
        (metric, decision), data, seed = self.judging, self.screened.data, self.options.seed
        if self.options.threshold is not None or not (metric.needs_decision or self.options.cost):
            return decision
        inner = cross_validate(
            data, KFold(folds=3).folds_of(data, seed), candidate, seed, self.options.thread_count
        )
        return tuned_decision(metric, replace(inner, decision=decision), self.options)


class Trials:
    """The points that one search has tried on one set of training rows."""

    def __init__(self, experiment: Experiment, model: Any, split: Split) -> None:
        self.experiment, self.model = experiment, model
        self.data = experiment.screened.data
        self.folds = split.folds_of(self.data, experiment.options.seed)
        self.tried: list[tuple[Point, float, float, str]] = []

    def judge(self, points: Sequence[Point], share: float) -> list[float]:
        experiment, options = self.experiment, self.experiment.options
        (metric, decision), seed, threads = experiment.judging, options.seed, options.thread_count
        candidates = [experiment.candidate(self.model, point) for point in points]
        # In this order, neighbours share the longest start of their recipes.
        order = sorted(range(len(points)), key=lambda i: repr(candidates[i].steps))

        def bench_of(fold: Fold) -> FoldCache:
            kept = max(round(share * len(fold.training)), _LEAST_ROWS_TO_JUDGE)
            training = np.sort(np.random.default_rng(seed).permutation(fold.training)[:kept])
            return FoldCache(self.data, Fold(training, fold.held_out), seed)

        def attempt(job: tuple[int, FoldCache]) -> Any:
            try:
                return job[1].fit(candidates[job[0]], FitOptions(seed)).predicted
            except Exception as error:  # A learner may raise anything, and the others must go on.
                return error

        by_point: list[list[Any]] = [[] for _ in points]
        # A fold for each thread at a time bounds the memory. Threads share the folds that are left over.
        for start in range(0, len(self.folds), threads):
            jobs = list(product(order, map(bench_of, self.folds[start : start + threads])))
            for (i, _), result in zip(jobs, parallel_map(attempt, jobs, threads), strict=True):
                by_point[i].append(result)
        rows = replace(held_out_outcomes(self.data, self.folds), decision=decision)
        for point, parts in zip(points, by_point, strict=True):
            error, score = next((part for part in parts if isinstance(part, Exception)), None), np.nan
            if error is None and np.isfinite(predicted := np.concatenate(parts)).all():
                score = score_of(metric, rows.with_predictions(predicted), options)
            status = "scored" if np.isfinite(score) else f"failed: {error or 'its score is not a number'}"
            self.tried.append((point, share, score, status))
        return [metric.badness(score) for _, _, score, _ in self.tried[len(self.tried) - len(points) :]]

    def ranked(self) -> list[tuple[Point, float, float, str]]:
        badness = self.experiment.judging[0].badness
        return sorted(self.tried, key=lambda trial: (trial[3] != "scored", -trial[1], badness(trial[2])))

    def best(self) -> Point:
        point, _, _, status = self.ranked()[0]
        if status != "scored":
            raise TabwrightError(f"No candidate could be scored, so there is no winner. The first {status}")
        return point

    def leaderboard(self) -> pl.DataFrame:
        name, lines = self.experiment.judging[0].name, []
        for point, share, score, status in self.ranked():
            shown = {key: v if isinstance(v, str | float | int) else repr(v) for key, v in point.items()}
            lines.append(
                shown
                | {name: None if np.isnan(score) else score, "share_of_rows": float(share), "status": status}
            )
        return pl.DataFrame({key: [line[key] for line in lines] for key in lines[0]}, strict=False)
