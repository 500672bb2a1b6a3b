"""Assess, search and diagnose any recipe and learner, with the same guards against leaks as `train`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import InstanceOf
from threadpoolctl import threadpool_limits

from tabwright.analysis.diagnosis import Diagnosis, diagnosis_of, permutation_importance
from tabwright.automl.budget import Clock
from tabwright.automl.experiment import Experiment
from tabwright.automl.hyperparameter_search import Grid, Halving, Method, Narrowing, Point, Random, Range
from tabwright.automl.selection import metric_and_decision
from tabwright.core.errors import UsageError, suggestion
from tabwright.core.findings import Finding
from tabwright.core.result import Result
from tabwright.core.signatures import taking
from tabwright.core.stats import Floats
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.confidence_intervals import (
    Comparison,
    Estimate,
    first_scores,
    scores_beside_baseline,
)
from tabwright.evaluation.cross_validation import CrossValidation
from tabwright.evaluation.curves import Curves, curves_of
from tabwright.evaluation.fold_cache import FoldCache
from tabwright.evaluation.given_splits import AnySplit
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.simple_rules import baseline_of
from tabwright.evaluation.splits import HoldOut, KFold, Split
from tabwright.models import Learner
from tabwright.models.samples import FitOptions
from tabwright.options import ENGINE, ModelOptions
from tabwright.prediction.decision import Decision
from tabwright.preparation.problem import Problem, read_problem
from tabwright.recipe.recipe import Recipe

_FIVE_FOLDS, _A_FIFTH = KFold(), HoldOut()
_METHODS = {"grid": Grid(), "random": Random(), "narrowing": Narrowing(), "halving": Halving()}


class Assessment(Result, eq=False):
    scores: dict[str, Estimate]
    """The main metric comes first."""
    baseline: dict[str, Estimate]
    against_baseline: Comparison
    curves: Curves
    classes: list[str]
    positive: str | None
    findings: list[Finding]
    outcomes: Outcomes
    """The held-out rows' truth and predictions, fold after fold."""
    rows: np.ndarray
    """The position of each of those among the labelled rows."""

    def __repr__(self) -> str:
        return f"Assessment({first_scores(self.scores)})"


class SearchResult(Result, eq=False):
    best: Point
    recipe: Recipe
    model: Learner
    leaderboard: pl.DataFrame
    """Its scores made the choice, so the best of them is optimistic. Report `test`."""
    test: Assessment | None


class AssessOptions(ModelOptions):
    model: Any = "boosting"
    """A learner, its name, or a scikit-learn estimator."""
    split: AnySplit = _FIVE_FOLDS
    """How rows are held out: one of `tw.splits`, or whatever scikit-learn takes as `cv`."""
    vary: Mapping[str, Any] | None = None
    """The learner's hyperparameter for the validation curve, and its values."""


class SearchOptions(AssessOptions):
    space: Any = field(kw_only=False)
    """Values to try, or a `Range`, for any of `model`, `steps`, `model.<option>` and `<Step>.<option>`."""
    method: InstanceOf[Method] | str = "grid"
    """`grid`, `random`, `narrowing` or `halving`, or its class from `tw.searches`."""
    test: AnySplit | None = _A_FIFTH
    """How the test set is held out. `split` chooses within the other rows."""


@taking(AssessOptions, without=("vary", *ENGINE))
def assess(table: Any, options: AssessOptions) -> Assessment:
    """Score one design on held-out rows."""
    return _assessed(read_problem(table, options), options, options.split, Experiment.candidate)


@taking(SearchOptions, without=("vary", *ENGINE))
def search(table: Any, options: SearchOptions) -> SearchResult:
    """Find the best design in a space, and score the search itself on rows that it never saw.

    For `split` and `test`, two hold-outs give a train/validation/test split, and two k-folds give nested
    cross-validation.
    """
    method, test = options.method, options.test
    if isinstance(method, str) and method not in _METHODS:
        raise UsageError(f"There is no search method {method!r}. {suggestion(method, _METHODS)}")
    space = {
        name: values if isinstance(values, Range) else _listed(name, values)
        for name, values in options.space.items()
    }
    problem = read_problem(table, options)
    searches: list[Experiment] = []

    def run(experiment: Experiment) -> Candidate:
        searches.append(experiment)
        (_METHODS[method] if isinstance(method, str) else method).run(
            space, partial(experiment.try_points, options.split), np.random.default_rng(options.seed)
        )
        return experiment.candidate(experiment.best())

    scored = _assessed(problem, options, test, run) if test else None
    with threadpool_limits(1):
        # With one test split, the winner is the one that was scored. Otherwise all rows choose it.
        if len(searches) != 1:
            run(Experiment(problem, options, problem.data))
        winner = searches[-1].candidate(searches[-1].best())
    recipe = problem.assembled.recipe_with(winner.steps, winner.reasons)
    return SearchResult(searches[-1].best(), recipe, winner.learner, searches[-1].leaderboard(), scored)


@taking(AssessOptions, without=ENGINE)
def diagnose(table: Any, options: AssessOptions) -> Diagnosis:
    """Learning and validation curves with a verdict, and importance by column, on held-out rows."""
    problem = read_problem(table, options)
    cv = CrossValidation.of(problem.data, options.split, options)
    experiment = Experiment(problem, options, problem.data.take(cv.folds[0].training))
    with threadpool_limits(1):
        cv = replace(cv, data=problem.data.without(experiment.builder.data.removed)).keeping()
        (trial,) = cv.run(experiment.candidate(), tune_on_held_out=True)
        vary = next(iter((options.vary or {}).items()), None)
        return diagnosis_of(trial, permutation_importance(trial, Clock(), of_all=True), Clock(), vary)


def _listed(name: str, values: Any) -> list[Any]:
    listed = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(listed, str) or not isinstance(listed, Sequence) or not listed:
        raise UsageError(f"Give {name!r} a list of values to try, or a Range.")
    return list(listed)


def _assessed(
    problem: Problem, options: ModelOptions, split: Split, design: Callable[[Experiment], Candidate]
) -> Assessment:
    """Everything, the leak checks and the plan too, is redone on each fold's training rows."""
    cv = CrossValidation.of(problem.data, split, options)
    metric, decision = metric_and_decision(problem, options)
    left_out: list[Finding] = []

    def predict(cache: FoldCache) -> tuple[Floats, Decision]:
        experiment = Experiment(problem, options, cache.training)
        candidate = design(experiment)
        left_out.extend(experiment.builder.left_out)
        cache = FoldCache(cv.data.without(experiment.builder.data.removed), cache.fold, cv.seed)
        return cache.fit(candidate, FitOptions(cv.seed)).predicted, experiment.decision(candidate)

    with threadpool_limits(1):
        scored = cv.predict(predict)
    return Assessment(
        *scores_beside_baseline(metric, scored.outcomes, baseline_of(scored), cv.widening),
        curves_of(scored.outcomes),
        problem.labels,
        None if decision.positive is None else problem.labels[decision.positive],
        [*{finding.columns: finding for finding in left_out}.values(), *problem.findings],
        scored.outcomes,
        cv.rows,
    )
