"""Gathering the facts of a run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tabwright.analysis.headline_score import Scored
from tabwright.analysis.other_scores import Diagnostics
from tabwright.analysis.summary import Reason, Standing, Summary
from tabwright.automl.racing import Entry
from tabwright.automl.selection import Chosen, score_of
from tabwright.core.findings import Finding
from tabwright.core.formatting import figure
from tabwright.evaluation.confidence_intervals import Comparison, compare, estimates
from tabwright.evaluation.curves import curves_of
from tabwright.evaluation.leaks import with_remedy
from tabwright.evaluation.metrics import METRICS, Metric, metric_named, reported_metrics
from tabwright.options import TrainOptions
from tabwright.preparation.problem import Problem
from tabwright.recipe.recipe import Recipe

_FEW_ROWS = 5


def summarise(
    problem: Problem,
    options: TrainOptions,
    chosen: Chosen,
    scored: Scored,
    opinions: Diagnostics,
    inputs: Sequence[str],
    recipe: Recipe,
    findings: Sequence[Finding],
) -> Summary:
    outcomes, baseline, decision = scored.outcomes, scored.baseline, chosen.held_out.decision
    metric = metric_named(options.metric, outcomes.classes)
    metrics = reported_metrics(metric, outcomes)
    comparisons = [
        compare(metric, outcomes, baseline, "the baseline", scored.widening),
        *_with_runner_up(chosen, metric),
    ]
    features, left_out = problem.assembled.file_columns(inputs), chosen.screened.left_out
    # Bands that were made from the scored rows cannot be checked on them.
    bands = None if opinions.bands else chosen.bands
    return Summary(
        source=problem.assembled.reading.name,
        task=problem.data.target.task,
        target=problem.data.target.name,
        classes=tuple(problem.labels),
        positive=None if decision.positive is None else problem.labels[decision.positive],
        threshold=None if decision.positive is None else decision.threshold,
        costs=decision.costs,
        metric=metric.name,
        rows=problem.rows | {"training": len(chosen.screened.data), "test": len(outcomes.truth)},
        features=tuple(features),
        excluded=_excluded(problem, features, left_out),
        scored_on=scored.method,
        test=estimates(metrics, outcomes, scored.widening),
        baseline=estimates(metrics, baseline, scored.widening),
        comparisons=tuple(comparisons),
        other_scores=tuple(opinions.scores),
        interval_coverage=bands.coverage(outcomes.truth, outcomes.predicted[:, 0], outcomes.weight)
        if bands
        else None,
        findings=tuple(
            dict.fromkeys([*map(with_remedy, left_out), *findings, *_about_the_gain(comparisons[0], scored)])
        ),
        model=chosen.lead.candidate.name if len(chosen.members) == 1 else "blend",
        best_single=chosen.ranked[0].candidate.name,
        simplest=chosen.simplest.candidate.name,
        leaderboard=_leaderboard(chosen, metric, options),
        folds=len(chosen.benches),
        recipe=tuple(
            Reason(step.title, step.columns if isinstance(step.columns, tuple) else (), reason)
            for step, reason in zip(recipe.steps, recipe.reasons, strict=True)
        ),
        curves=curves_of(outcomes),
        diagnosis=opinions.diagnosis,
        lead=chosen.lead.candidate.name,
        seconds=0.0,
        is_nested=scored.is_nested,
    )


def _with_runner_up(chosen: Chosen, metric: Metric) -> list[Comparison]:
    """On the folds: scoring a second model on the sealed rows would invite choosing by them."""
    rivals = [entry for entry in chosen.ranked if [entry] != list(chosen.members)]
    if not rivals or rivals[0].candidate.learner.name == "baseline":
        return []
    theirs = chosen.held_out.with_predictions(rivals[0].predicted)
    rival = "the runner-up" if rivals[0] is not chosen.ranked[0] else "the best single model"
    return [compare(metric, chosen.held_out, theirs, f"{rival}, {rivals[0].candidate.name}")]


def _about_the_gain(against_baseline: Comparison, scored: Scored) -> list[Finding]:
    few = _few_large_errors(scored)
    if against_baseline.gain.low > 0:
        return few
    if few and compare(METRICS["mae"], scored.outcomes, scored.baseline, "", scored.widening).gain.low > 0:
        return [replace(finding, serious=True) for finding in few]
    verdict = "is worse than" if against_baseline.gain.high < 0 else "cannot be told apart from"
    message = (
        f"On these rows the model {verdict} a constant guess. It needs more rows, or more telling columns."
    )
    return [*few, Finding("no_gain", message, serious=True)]


def _few_large_errors(scored: Scored) -> list[Finding]:
    """Whether a handful of rows makes half of the squared error."""
    outcomes = scored.outcomes
    if outcomes.classes or not outcomes.errors.any():
        return []
    shares = np.sort(outcomes.weight * outcomes.errors**2)[::-1].cumsum()
    shares /= shares[-1]
    if (few := int(np.searchsorted(shares, 0.5)) + 1) > min(len(shares) / 100, _FEW_ROWS):
        return []
    own, guess = (figure(METRICS["mae"](each)) for each in (outcomes, scored.baseline))
    message = (
        f"{few} of the {len(shares):,} scored rows made {shares[few - 1]:.0%} of the squared error, so RMSE "
        f"and R² say little. The mean absolute error is steadier: {own}, against {guess} for a constant "
        "guess. wrong_labels.csv ranks the rows that stray most."
    )
    return [Finding("few_large_errors", message)]


def _excluded(problem: Problem, features: Sequence[str], left_out: Sequence[Finding]) -> dict[str, str]:
    excluded = {name: finding.message for finding in left_out for name in finding.columns}
    schema = problem.assembled.fitting.schema
    for column in problem.assembled.reading.schema:
        role = schema[column.name].role if column.name in schema else "feature"
        if column.name not in features and role != "target":
            why = "is not used by the recipe" if role == "feature" else f"is the {role} column"
            excluded.setdefault(column.name, f"{column.name!r} {why}.")
    return excluded


def _leaderboard(chosen: Chosen, metric: Metric, options: TrainOptions) -> tuple[Standing, ...]:
    def standing(entry: Entry) -> Standing:
        outcomes = chosen.held_out.with_predictions(entry.predicted) if entry in chosen.ranked else None
        return Standing(
            name=entry.candidate.name,
            learner=repr(entry.candidate.learner),
            steps=tuple(step.title for step in entry.candidate.steps),
            status=entry.status,
            score=None if outcomes is None else score_of(metric, outcomes, options),
            seconds=round(sum(fit.seconds for fit in entry.fits), 2),
            weight=chosen.weights.get(entry, 0.0),
        )

    return tuple(map(standing, dict.fromkeys([*chosen.ranked, *chosen.entries])))
