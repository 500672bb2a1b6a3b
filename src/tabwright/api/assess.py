"""Assess, search and diagnose any recipe and learner, with the same guards against leaks as `train`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import InstanceOf
from threadpoolctl import threadpool_limits

from tabwright.analysis.diagnosis import Diagnosis, Examination
from tabwright.analysis.headline_score import Scored
from tabwright.automl.budget import Clock
from tabwright.automl.experiment import Experiment, Trials
from tabwright.automl.methods import Grid, Halving, Method, Narrowing, Point, Random, Range
from tabwright.automl.selection import judging_of
from tabwright.core.errors import UsageError, suggestion
from tabwright.core.findings import Finding
from tabwright.core.result import Result
from tabwright.core.signatures import taking
from tabwright.core.stats import Floats
from tabwright.core.threads import parallel_map
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.confidence_intervals import Comparison, Estimate, compare, estimates, first_scores
from tabwright.evaluation.cross_validation import FoldCache, held_out_outcomes
from tabwright.evaluation.curves import Curves, curves_of
from tabwright.evaluation.metrics import reported_metrics
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.splits import Fold, HoldOut, KFold, Split
from tabwright.models import Learner
from tabwright.models.learner import FitOptions
from tabwright.options import ENGINE, ModelOptions
from tabwright.preparation.problem import Problem, frame_problem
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
    """Its scores made the choice, so the best of them is flattered. Report `test`."""
    test: Assessment | None


class AssessOptions(ModelOptions):
    model: Any = "boosting"
    """A learner, its name, or a scikit-learn estimator."""
    split: InstanceOf[Split] = _FIVE_FOLDS
    """How rows are held out: one of `tw.splits`."""
    vary: Mapping[str, Any] | None = None
    """The learner's hyperparameter for the validation curve, and its values."""


class SearchOptions(AssessOptions):
    space: Any = field(kw_only=False)
    """Values to try, or a `Range`, for any of `model`, `steps`, `model.<option>` and `<Step>.<option>`."""
    method: InstanceOf[Method] | str = "grid"
    """`grid`, `random`, `narrowing` or `halving`, or its class from `tw.searches`."""
    test: InstanceOf[Split] | None = _A_FIFTH
    """How the test set is held out. `split` chooses within the other rows."""


@taking(AssessOptions, without=("vary", *ENGINE))
def assess(table: Any, options: AssessOptions) -> Assessment:
    """Score one design on held-out rows."""
    return _held_out(
        frame_problem(table, options),
        options,
        options.split,
        lambda experiment: experiment.candidate(options.model),
    )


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
    problem = frame_problem(table, options)
    searches: list[Trials] = []

    def run(experiment: Experiment) -> Candidate:
        searches.append(found := Trials(experiment, options.model, options.split))
        (_METHODS[method] if isinstance(method, str) else method).run(
            space, found.judge, np.random.default_rng(options.seed)
        )
        return experiment.candidate(options.model, found.best())

    scored = _held_out(problem, options, test, run) if test else None
    with threadpool_limits(1):
        # With one test split, the winner is the one that was scored. Otherwise all rows choose it.
        winner = (
            searches[0].experiment.candidate(options.model, searches[0].best())
            if len(searches) == 1
            else run(Experiment(problem, options, problem.data))
        )
    given, done = problem.assembled.recipe or Recipe(), problem.assembled.steps_done
    recipe = given.with_steps([*given.steps[:done], *winner.steps], [*given.reasons[:done], *winner.reasons])
    return SearchResult(searches[-1].best(), recipe, winner.learner, searches[-1].leaderboard(), scored)


@taking(AssessOptions, without=ENGINE)
def diagnose(table: Any, options: AssessOptions) -> Diagnosis:
    """Learning and validation curves with a verdict, and importance by column, on held-out rows."""
    problem, seed = frame_problem(table, options), options.seed
    folds = options.split.folds_of(problem.data, seed)
    experiment = Experiment(problem, options, problem.data.take(folds[0].training))
    with threadpool_limits(1):
        candidate, data = (
            experiment.candidate(options.model),
            problem.data.without(experiment.screened.data.removed),
        )
        benches = [FoldCache(data, fold, seed) for fold in folds]
        fits = parallel_map(
            lambda bench: bench.fit(candidate, FitOptions(seed), tune_on_held_out=True),
            benches,
            options.thread_count,
        )
        exam = Examination(candidate, benches, fits, Clock(), options.thread_count)
        return exam.diagnose(exam.importance(), next(iter((options.vary or {}).items()), None))


def _listed(name: str, values: Any) -> list[Any]:
    listed = values.tolist() if isinstance(values, np.ndarray) else values
    if isinstance(listed, str) or not isinstance(listed, Sequence) or not listed:
        raise UsageError(f"Give {name!r} a list of values to try, or a Range.")
    return list(listed)


def _held_out(
    problem: Problem, options: ModelOptions, split: Split, design: Callable[[Experiment], Candidate]
) -> Assessment:
    """Everything, the audit and the plan too, is redone on each fold's training rows."""
    data, seed = problem.data, options.seed
    folds = split.folds_of(data, seed)
    left_out: list[Finding] = []

    def predict(fold: Fold) -> tuple[Floats, Any]:
        experiment = Experiment(problem, options, data.take(fold.training))
        candidate = design(experiment)
        left_out.extend(experiment.screened.left_out)
        predicted = (
            FoldCache(data.without(experiment.screened.data.removed), fold, seed)
            .fit(candidate, FitOptions(seed))
            .predicted
        )
        return predicted, experiment.decision(candidate)

    metric, decision = judging_of(problem, options)
    with threadpool_limits(1):
        results = parallel_map(predict, folds, options.thread_count)
    made = np.concatenate([rule.classes_of(predicted) for predicted, rule in results])
    decision = replace(decision, threshold=float(np.median([rule.threshold for _, rule in results])))
    outcomes = replace(
        held_out_outcomes(data, folds, np.concatenate([each[0] for each in results])),
        decision=decision,
        made=made,
    )
    scored, metrics = Scored(data, folds, outcomes, ""), reported_metrics(metric, outcomes)
    return Assessment(
        estimates(metrics, outcomes, scored.widening),
        estimates(metrics, scored.baseline, scored.widening),
        compare(metric, outcomes, scored.baseline, "the baseline", scored.widening),
        curves_of(outcomes),
        problem.labels,
        None if decision.positive is None else problem.labels[decision.positive],
        [*{finding.columns: finding for finding in left_out}.values(), *problem.findings],
        outcomes,
        np.concatenate([fold.held_out for fold in folds]),
    )
