"""The train job: seal, choose, score once, refit."""

import math
from dataclasses import replace
from time import monotonic
from typing import Any

import lightgbm  # noqa: F401  Loaded now, so that the wait is not timed as part of a candidate's fit.
import numpy as np
import sklearn.ensemble  # noqa: F401
from threadpoolctl import threadpool_limits

from tabwright.analysis.description import SECONDS_TO_DESCRIBE, Description, use_of
from tabwright.analysis.headline_score import (
    OUTER_FOLDS,
    score_nested,
    score_sealed,
)
from tabwright.analysis.other_scores import Diagnostics
from tabwright.analysis.summarise import summarise
from tabwright.api.run import Run
from tabwright.api.wrong_labels import found_in_training
from tabwright.automl.budget import Clock
from tabwright.automl.racing import Entry
from tabwright.automl.selection import Chosen, choose, judging_of, screen
from tabwright.automl.self_training import about_self_training
from tabwright.core.findings import Finding, warn_of
from tabwright.core.signatures import taking
from tabwright.io.files.inputs import remembers_inputs
from tabwright.models.learner import Samples
from tabwright.options import TrainOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.preparation.holdout import choose_test_set
from tabwright.preparation.sampling import affordable_problem, affordable_rows
from tabwright.preparation.sharing import Disclosure
from tabwright.preparation.whole_recipe import model_fields, whole_recipe

_SEARCH_SHARE = 0.93
"""Of the time left, for the search and the final fits. The rest is for scoring, diagnosis and the report."""


@remembers_inputs
@taking(TrainOptions)
def train(table: Any, options: TrainOptions) -> Run:
    """Find a good model of `target`, and score it honestly. `table` is a path, a database URL or a frame."""
    started = monotonic()

    def announce(activity: str) -> None:
        if options.progress:
            options.progress(activity, (monotonic() - started) / options.budget)

    announce("Reading the table")
    use = use_of(options)
    description = Description.of(table, affordable_problem(table, options), options, use)
    clock = Clock(math.inf if options.candidates else options.budget, started, announce=announce)
    # Folds run side by side, which is quicker than spreading each matrix product over the cores.
    with threadpool_limits(1), clock.stopping_on_interrupt():
        run = _train(description, options, clock)
    warn_of(run.summary.findings)
    return run


def _train(description: Description, options: TrainOptions, clock: Clock) -> Run:
    problem, threads, seed = description.problem, options.thread_count, options.seed
    judging = judging_of(problem, options)
    labelled, sampled = affordable_rows(problem.data, options)
    data, fold, about_test = choose_test_set(problem, labelled, options)
    data = replace(data, shareable=not options.keep_rows)
    training = data if fold is None else data.take(fold.training)

    clock.announce("Looking for leaks")
    screened = screen(training, problem.assembled, seed)
    opinions = Diagnostics.before_choosing(screened, training, options)

    # The fixed work at the end weighs more on a short budget.
    search_share = _SEARCH_SHARE - min(2 * SECONDS_TO_DESCRIBE / options.budget, 0.2)
    own_clock = clock.part(search_share / (OUTER_FOLDS + 1 if fold is None else 1))
    refits = 1.0 + (training.times is not None)
    chosen = choose(screened, options, judging, own_clock, refits, opinions.fits_needed(data))

    clock.announce("Fitting the final model")
    ensemble, late = chosen.refit(labelled, clock.with_grace(), threads, seed)

    clock.announce("Scoring")
    if fold is None:
        shuffled = score_nested(problem, data, chosen, options, judging, clock.part(search_share))
    else:
        shuffled = score_sealed(chosen, data, fold, options, clock.with_grace())
    wrong_labels, doubted = found_in_training(problem, chosen, shuffled)
    scored = opinions.headline(shuffled, chosen, clock.with_grace())

    clock.announce("Finding what the model relies on")
    opinions.diagnose(chosen, replace(clock, seconds=clock.seconds - SECONDS_TO_DESCRIBE))

    lead = ensemble.members[chosen.members.index(chosen.lead)][0]
    recipe, fitted = whole_recipe(problem.assembled, screened.left_out, chosen.lead.candidate, lead.recipe)
    inputs = tuple(name for name in labelled.schema.names if name in ensemble.inputs)
    findings = [*problem.findings, *sampled, *about_test]
    findings += [*about_self_training(labelled, chosen.entries, chosen.weights), *doubted]
    findings += [*opinions.findings, *lead.recipe.findings, *_about_the_search(chosen, late, clock)]
    recipes = [model.recipe for member in ensemble.members for model in member]
    disclosure = Disclosure(problem.assembled, inputs, recipes, data.shareable)
    findings = list(disclosure.findings(findings, [entry.candidate.learner for entry in chosen.members]))
    summary = summarise(problem, options, chosen, scored, opinions, inputs, recipe, findings)
    summary = description.added_to(summary, scored, labelled, lead, recipe, fitted, disclosure.unused)
    bands = opinions.bands or chosen.bands
    assert summary.profile
    profile, assembled = summary.profile, problem.assembled
    model = SupervisedModel(
        **model_fields(assembled, inputs, fitted, profile),
        target=labelled.target,
        classes=problem.classes.to_frame(),
        labels=summary.classes,
        ensemble=ensemble,
        decision=chosen.held_out.decision,
        intervals=bands and bands.for_target(labelled.y),
        baseline=Samples(np.empty(0), labelled.y, labelled.weight, labelled.classes).constant(),
        metric=summary.metric,
    )
    summary = replace(summary, seconds=round(monotonic() - clock.started, 1))
    return Run(*disclosure.applied_to((model, summary), profile.public), recipe.to_toml(), wrong_labels)


def _about_the_search(chosen: Chosen, late: list[str], clock: Clock) -> list[Finding]:
    failed = [entry for entry in chosen.entries if entry.status.startswith("failed")]
    findings = [
        Finding("failed_candidate", f"The candidate {e.candidate.name} {e.status.rstrip('.')}.")
        for e in failed
    ]
    if clock.stop.is_set():
        findings.append(
            Finding("interrupted", "Training was interrupted, so this is the best model up to then.")
        )
    elif hurried := [e.candidate.name for e in chosen.entries if _was_hurried(e)]:
        message = (
            f"The budget was too short for {' and '.join(hurried)} to finish learning. A longer --budget is "
            "likely to give a better model."
        )
        findings.append(Finding("short_budget", message))
    if late:
        message = (
            f"There was no time to refit {', '.join(late)} on all rows, so the models of the folds are used."
        )
        findings.append(Finding("not_refitted", message))
    return findings


def _was_hurried(entry: Entry) -> bool:
    """Only the first learners count: the search is meant to run out of time on its later ones."""
    is_learner = entry.candidate.learner.name != "baseline"
    return entry.required and is_learner and bool(entry.fits) and all(fit.was_cut_short for fit in entry.fits)
