"""The steps of `train` and `refit`: read, hold out, check for leaks, search, fit, score and summarise."""

import math
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any

import lightgbm  # noqa: F401  Loaded now, so that the wait is not timed as part of a candidate's fit.
import polars as pl
import sklearn.ensemble  # noqa: F401
from threadpoolctl import threadpool_limits

from tabwright.analysis.ai_act import intended_use
from tabwright.analysis.headline_score import (
    OUTER_FOLDS,
    checked_intervals,
    how_split,
    period_of,
    score_nested,
    score_test_set,
)
from tabwright.analysis.other_scores import add_splits, diagnose_best
from tabwright.analysis.prediction_drift import reference_of
from tabwright.analysis.run_findings import about_search, about_steps
from tabwright.analysis.summary import Summary
from tabwright.analysis.summary_builder import SummaryBuilder, seconds_to_summarise
from tabwright.api.all_rows import on_all_rows
from tabwright.api.wrong_labels import found_in_training
from tabwright.automl.budget import Clock
from tabwright.automl.design import Design
from tabwright.automl.interpolator import fit_interpolator
from tabwright.automl.replay import Replay
from tabwright.automl.scoring_plan import plan_scoring
from tabwright.automl.screening import CandidateBuilder
from tabwright.automl.selection import Selection, choose
from tabwright.automl.self_training import about_self_training
from tabwright.core.findings import Finding
from tabwright.evaluation.given_splits import as_split
from tabwright.evaluation.simple_rules import baseline_constant
from tabwright.evaluation.stricter_splits import names_of
from tabwright.forecasting.advice import about_forecasting
from tabwright.options import TrainOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.prediction.seen_rows import SeenRows
from tabwright.preparation.holdout import choose_test_set
from tabwright.preparation.privacy import Disclosure
from tabwright.preparation.problem import Problem
from tabwright.preparation.sampling import affordable_problem, affordable_rows
from tabwright.preparation.whole_recipe import model_fields, whole_recipe

_SEARCH_SHARE = 0.93
"""Of the time left, for the search and the final fits. The rest is for scoring, diagnosis and the report."""
_SECONDS_TO_SCORE = 0.6
_WITHIN_SHARE, _WITHIN_AT_MOST = 0.65, 0.75
"""Under a stricter split learners stop early, so that search needs the smaller part."""


Trained = tuple[SupervisedModel, Summary, str, pl.DataFrame]
"""What a `Run` is made of: the model, its summary, the text of its recipe and the suspect labels."""


def announcer(options: TrainOptions) -> Callable[[str], None]:
    started = monotonic()

    def announce(activity: str) -> None:
        if options.progress:
            options.progress(activity, (monotonic() - started) / options.budget)

    return announce


def train_model(table: Any, options: TrainOptions, replay: Replay | None = None) -> Trained:
    """With a `replay`, an earlier run's design takes the place of the search."""
    started, announce = monotonic(), announcer(options)
    options = options if options.split is None else options.replace(split=as_split(options.split))
    announce("Reading the table")
    use = None if options.use is None else intended_use(options.use, compares_groups=bool(options.sensitive))
    problem = (replay.read if replay else affordable_problem)(table, options)
    summary = SummaryBuilder(table, problem, options, use)
    # Starting Spark and reading a large table there could take all of the search's time.
    seconds = options.budget + (monotonic() - started if problem.whole else 0)
    clock = Clock(math.inf if options.candidates or replay else seconds, started, announce=announce)
    # Folds run side by side, which is quicker than spreading each matrix product over the cores.
    with threadpool_limits(1), clock.stopping_on_interrupt():
        return _train(problem, options, clock, summary, replay)


def _train(
    problem: Problem, options: TrainOptions, clock: Clock, summary: SummaryBuilder, replay: Replay | None
) -> Trained:
    # Hold out the test set. A small table has none, and is scored by nested cross-validation.
    labelled, sampled = affordable_rows(replace(problem.data, aside=summary.sensitive_values), options)
    given, test, about_test = choose_test_set(problem, labelled, options)
    given = replace(given, shareable=not options.keep_rows)
    summary.findings += [*about_forecasting(problem, options), *sampled, *about_test]

    clock.announce("Looking for leaks")
    plan = plan_scoring(given, test, problem.assembled, options)
    data, test, screened = plan.data, plan.test, plan.screened
    add_splits(plan, summary)

    # Search. The fixed work at the end weighs more on a short budget.
    closing = seconds_to_summarise(data, len(data if test is None else test.held_out))
    search_share = _SEARCH_SHARE - min((closing + _SECONDS_TO_SCORE) / options.budget, 0.3)
    within_clock = clock.part(_WITHIN_SHARE * search_share)

    def shuffled(builder: CandidateBuilder) -> Selection:
        return (
            replay.within(builder, options)
            if replay
            else choose(problem, builder, options, within_clock, 1.0)
        )

    within, others = fit_interpolator(plan, given, shuffled, options, clock.part(_WITHIN_AT_MOST))
    search_clock = clock.part(search_share / (OUTER_FOLDS + 1 if test is None else 1))
    refits = len(labelled) / len(screened.data) + (data.times is not None)
    selection = (
        replay.selection(plan, options)
        if replay
        else choose(problem, screened, options, search_clock, refits)
    )
    summary.findings += about_self_training(labelled, selection.trials, selection.weights)

    clock.announce("Fitting the final model")
    on_all = on_all_rows(
        plan, given, labelled, selection, (within, others), clock, summary, is_refit=bool(replay)
    )
    if on_all:  # On Spark, of which the search saw a sample.
        problem, clock, (within, others) = on_all.problem, on_all.clock, on_all.within
        selection, ensemble, late = on_all.refitted.selection, on_all.refitted.shipped, list[str]()
    else:
        ensemble, late = selection.refit(labelled, clock.with_grace())

    clock.announce("Scoring")
    if replay:
        scored = replay.score(selection, options, how_split(data))
    elif test is None:
        scored = score_nested(problem, data, selection, options, clock.part(search_share))
    else:
        fitted_on_all = on_all.refitted.scored if on_all else None
        scored = score_test_set(selection, data, test, options, clock.with_grace(), fitted_on_all)
    wrong_labels, about_labels = found_in_training(problem, selection, scored)
    intervals, coverage = checked_intervals(selection, scored, options.level)

    clock.announce("Finding what the model relies on")
    diagnosis_clock = replace(clock, seconds=0 if replay else clock.seconds - closing)
    diagnosis = diagnose_best(selection, diagnosis_clock, summary)

    # Put the model together, and summarise.
    assembled, lead = problem.assembled, selection.lead_of(ensemble)
    summary.findings += [
        *about_labels,
        *about_steps(lead.recipe),
        *about_search(selection.trials, late, clock),
    ]
    # The lead has no use for the entity, though the second ensemble may.
    unused = [
        Finding("entity", f"{n!r} says nothing of a new one.", (n,)) for n in filter(None, [data.entity])
    ]
    recipe, fitted = whole_recipe(
        assembled, [*screened.left_out, *unused], selection.lead.candidate, lead.recipe
    )
    period, used, pipelines = period_of(labelled, selection, scored), ensemble.inputs, ensemble.models
    if within and data.structure:
        used |= {*within.ensemble.inputs, *names_of(data.structure)}
        pipelines += within.ensemble.models
    inputs = tuple(name for name in labelled.schema.names if name in used)
    disclosure = Disclosure(assembled, inputs, [each.recipe for each in pipelines], data.shareable)
    model = SupervisedModel(
        **model_fields(assembled, inputs, fitted, summary.profile.withholding(disclosure.unused)),
        target=labelled.target,
        classes=problem.classes.to_frame(),
        labels=tuple(problem.labels),
        ensemble=ensemble,
        decision=selection.held_out.decision,
        intervals=intervals and intervals.for_target(labelled.y),
        baseline=baseline_constant(labelled),
        metric=summary.metric.name,
        best_constant=None if labelled.classes else float(labelled.constant()[0]),
        entity=data.entity,
        period=period,
        level=options.level,
        within=within,
        seen=SeenRows.of(labelled.frame, [labelled.schema[name] for name in inputs]),
        predictions_reference=reference_of(scored.outcomes, problem.labels),
    )
    built = summary.build(
        model,
        recipe,
        labelled,
        selection,
        scored,
        left_out=screened.left_out,
        learners=[learner for each in (*others, selection) for learner in each.learners],
        diagnosis=diagnosis,
        coverage=None if replay else coverage,  # A refit's intervals come from its scored rows.
        disclosure=disclosure,
        clock=clock,
    )
    model, built = on_all.recorded(model, built, scored) if on_all else (model, built)
    built = replace(built, design=Design.of(problem, options, screened.left_out, selection, *others))
    return *disclosure.applied_to((model, built), built.public), recipe.to_toml(), wrong_labels
