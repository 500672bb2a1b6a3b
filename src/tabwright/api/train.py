"""The train job: read, hold out a test set, check for leaks, search, refit, score and summarise."""

import math
from dataclasses import replace
from time import monotonic
from typing import Any, cast

import lightgbm  # noqa: F401  Loaded now, so that the wait is not timed as part of a candidate's fit.
import sklearn.ensemble  # noqa: F401
from threadpoolctl import threadpool_limits

from tabwright.analysis.ai_act import intended_use
from tabwright.analysis.headline_score import OUTER_FOLDS, score_nested, score_test_set, strict_folds
from tabwright.analysis.other_scores import diagnose_best, headline_score
from tabwright.analysis.run_findings import about_search
from tabwright.analysis.summary_builder import SECONDS_TO_SUMMARISE, SummaryBuilder
from tabwright.api.forecast import forecast
from tabwright.api.run import Run
from tabwright.api.wrong_labels import found_in_training
from tabwright.automl.budget import Clock
from tabwright.automl.screening import screen
from tabwright.automl.selection import choose
from tabwright.automl.self_training import about_self_training
from tabwright.core.findings import warn_of
from tabwright.core.signatures import taking
from tabwright.evaluation.stricter_splits import strictest, try_stricter_splits
from tabwright.io.files.inputs import remembers_inputs
from tabwright.options import TrainOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.preparation.holdout import choose_test_set
from tabwright.preparation.privacy import Disclosure
from tabwright.preparation.problem import Problem
from tabwright.preparation.sampling import affordable_problem, affordable_rows
from tabwright.preparation.whole_recipe import model_fields, whole_recipe

_SEARCH_SHARE = 0.93
"""Of the time left, for the search and the final fits. The rest is for scoring, diagnosis and the report."""


@remembers_inputs
@taking(TrainOptions)
def train(table: Any, options: TrainOptions) -> Run:
    """Find a good model of `target`, and score it honestly. `table` is a path, a database URL or a frame.

    With a `horizon`, the result is a `Forecast`.
    """
    started = monotonic()

    def announce(activity: str) -> None:
        if options.progress:
            options.progress(activity, (monotonic() - started) / options.budget)

    if options.horizon:
        return cast(Run, forecast(table, options, announce))
    announce("Reading the table")
    use = None if options.use is None else intended_use(options.use, compares_groups=bool(options.sensitive))
    problem = affordable_problem(table, options)
    summary = SummaryBuilder(table, problem, options, use)
    clock = Clock(math.inf if options.candidates else options.budget, started, announce=announce)
    # Folds run side by side, which is quicker than spreading each matrix product over the cores.
    with threadpool_limits(1), clock.stopping_on_interrupt():
        run = _train(problem, options, clock, summary)
    warn_of(run.summary.findings)
    return run


def _train(problem: Problem, options: TrainOptions, clock: Clock, summary: SummaryBuilder) -> Run:
    # Hold out the test set. A small table has none, and is scored by nested cross-validation.
    labelled, sampled = affordable_rows(replace(problem.data, aside=summary.sensitive_values), options)
    data, test, about_test = choose_test_set(problem, labelled, options)
    data = replace(data, shareable=not options.keep_rows)
    training = data if test is None else data.take(test.training)
    summary.findings += [*sampled, *about_test]

    clock.announce("Looking for leaks")
    screened = screen(training, problem.assembled, options.seed)
    splits = try_stricter_splits(screened.data, training, screened.probe, options)

    # Search. The fixed work at the end weighs more on a short budget.
    search_share = _SEARCH_SHARE - min(2 * SECONDS_TO_SUMMARISE / options.budget, 0.2)
    search_clock = clock.part(search_share / (OUTER_FOLDS + 1 if test is None else 1))
    refits, worst = 1.0 + (training.times is not None), strictest(splits)
    lead_refits = len(strict_folds(worst.structure.imposed_on(data, data), options.seed)) if worst else 0
    selection = choose(problem, screened, options, search_clock, refits, lead_refits)
    summary.findings += about_self_training(labelled, selection.trials, selection.weights)

    clock.announce("Fitting the final model")
    ensemble, late = selection.refit(labelled, clock.with_grace())

    clock.announce("Scoring")
    if test is None:
        shuffled = score_nested(problem, data, selection, options, clock.part(search_share))
    else:
        shuffled = score_test_set(selection, data, test, options, clock.with_grace())
    wrong_labels, about_labels = found_in_training(problem, selection, shuffled)
    summary.findings += about_labels
    scored = headline_score(shuffled, splits, selection, clock.with_grace(), summary)
    # If a stricter split gave the headline, the intervals are from its rows, so those cannot check them.
    intervals = (selection.held_out if scored is shuffled else scored.outcomes).prediction_intervals(
        options.level
    )
    coverage = scored.outcomes.coverage(intervals and intervals.for_target(training.y))

    clock.announce("Finding what the model relies on")
    diagnosis_clock = replace(clock, seconds=clock.seconds - SECONDS_TO_SUMMARISE)
    diagnosis = diagnose_best(selection, diagnosis_clock, summary)

    # Put the model together, and summarise.
    assembled, lead = problem.assembled, selection.lead_of(ensemble)
    summary.findings += [*lead.recipe.findings, *about_search(selection.trials, late, clock)]
    recipe, fitted = whole_recipe(assembled, screened.left_out, selection.lead.candidate, lead.recipe)
    inputs = tuple(name for name in labelled.schema.names if name in ensemble.inputs)
    disclosure = Disclosure(assembled, inputs, [each.recipe for each in ensemble.models], data.shareable)
    model = SupervisedModel(
        **model_fields(assembled, inputs, fitted, summary.profile.withholding(disclosure.unused)),
        target=labelled.target,
        classes=problem.classes.to_frame(),
        labels=tuple(problem.labels),
        ensemble=ensemble,
        decision=selection.held_out.decision,
        intervals=intervals and intervals.for_target(labelled.y),
        baseline=labelled.constant(),
        metric=summary.metric.name,
    )
    built = summary.build(
        model,
        recipe,
        labelled,
        selection,
        scored,
        left_out=screened.left_out,
        diagnosis=diagnosis,
        coverage=coverage if scored is shuffled else None,
        disclosure=disclosure,
        clock=clock,
    )
    return Run(*disclosure.applied_to((model, built), built.public), recipe.to_toml(), wrong_labels)
