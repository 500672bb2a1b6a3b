"""Building the summary of a run. Nothing here takes part in any choice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from tabwright.analysis.ai_act import IntendedUse
from tabwright.analysis.diagnosis import Diagnosis
from tabwright.analysis.error_analysis import residuals_of, worst_segments
from tabwright.analysis.fairness import fairness_findings, fairness_of, sensitive_column
from tabwright.analysis.headline_score import from_origins
from tabwright.analysis.partial_dependence import effects_of
from tabwright.analysis.provenance import RowCount, provenance_of
from tabwright.analysis.run_findings import about_decisions, about_gain, about_use, by_gravity
from tabwright.analysis.step_accounts import accounts_of
from tabwright.analysis.summary import LeaderboardRow, OtherScore, SimpleRule, StepReason, Summary
from tabwright.automl.budget import Clock
from tabwright.automl.selection import Selection, metric_and_decision, score_of
from tabwright.core.findings import Finding
from tabwright.core.formatting import figure
from tabwright.core.frames import only
from tabwright.evaluation.confidence_intervals import (
    Comparison,
    compare,
    estimates,
    over_origins,
    scores_beside_baseline,
)
from tabwright.evaluation.cross_validation import OutOfFold
from tabwright.evaluation.curves import curves_of
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.leaks import with_remedy
from tabwright.evaluation.metrics import METRICS, metric_named, reported_metrics
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.simple_rules import baseline_name, baseline_of, best_simple_rule
from tabwright.models import Learner
from tabwright.options import TrainOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.preparation.privacy import Disclosure
from tabwright.preparation.problem import Problem, usable_rows
from tabwright.profiling.advice import advised
from tabwright.profiling.relations import Relations
from tabwright.profiling.table import CELLS_IN_PASSING, for_pairs, profile_of
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.recipe import Recipe

_SET_ASIDE = {"undated": "with no time", "weightless": "of no weight", "unlabelled": "with no target"}


def seconds_to_summarise(data: Dataset, test_rows: int) -> float:
    """To keep in hand for `SummaryBuilder.build` and the report. Each class has its own curves."""
    return 0.8 + 1.5e-6 * test_rows * max(data.classes, 10) + 4e-4 * data.frame.width


class SummaryBuilder:
    """It is made before the search, so that the clock counts the profile and bad options fail early.

    The stages of training then add their findings and scores.
    """

    def __init__(self, source: Any, problem: Problem, options: TrainOptions, use: IntendedUse | None) -> None:
        self.problem, self.options, self.use = problem, options, use
        reading, fitting = problem.assembled.reading, problem.assembled.fitting
        frame = usable_rows(fitting.table.frame, fitting.schema, reading.name)[0]
        names = list(dict.fromkeys(options.sensitive))
        self.sensitive = [sensitive_column(name, frame, fitting.schema, reading.name) for name in names]
        self.sensitive_values = only(frame, names) if names else None
        self.metric = metric_and_decision(problem, options)[0]
        has_classes = bool(problem.data.classes)
        profile = profile_of(
            frame, fitting.schema, reading.name, has_classes=has_classes, cells=CELLS_IN_PASSING
        )
        self.profile, self.sample = advised(profile), for_pairs(frame)
        self.provenance = provenance_of(source, reading.frame, options)
        self.findings = list(problem.findings)
        self.other_scores: list[OtherScore] = []

    def add_score(self, kind: str, description: str, column: str, outcomes: Outcomes) -> str:
        """Record a score beside the headline, and give it in words."""
        metrics = [metric_named(None, outcomes.classes), METRICS["roc_auc" if outcomes.classes else "r2"]]
        found = estimates(metrics, outcomes)
        self.other_scores.append(OtherScore(kind, description, column, found))
        return " and ".join(f"{METRICS[name].label} {figure(each.value)}" for name, each in found.items())

    def build(
        self,
        model: SupervisedModel,
        design: Recipe,
        rows: Dataset,
        selection: Selection,
        scored: OutOfFold,
        *,
        left_out: Sequence[Finding],
        learners: Sequence[Learner],
        diagnosis: Diagnosis | None,
        coverage: float | None,
        disclosure: Disclosure,
        clock: Clock,
    ) -> Summary:
        """`rows` are those that the `model` learned from, and `design` is its recipe before fitting."""
        problem, outcomes, decision, labels = self.problem, scored.outcomes, model.decision, model.labels
        constant = baseline_of(scored)
        test, baseline, gain = scores_beside_baseline(self.metric, outcomes, constant, scored.cv.widening)
        if origins := from_origins(selection, scored):
            test = over_origins(test, reported_metrics(self.metric, outcomes), origins)
        rule = self._simple_rule(selection, scored, constant)
        features = problem.assembled.file_columns(model.inputs)
        profile = self.profile.withholding(disclosure.unused)

        lead, held_out = selection.lead_of(model.ensemble), scored.cv.data.take(scored.cv.rows)
        used = {source for column in lead.recipe.outputs.features for source in column.sources}
        ranked = [each.column for each in diagnosis.importance] if diagnosis else []
        ranked = list(dict.fromkeys([*ranked, *(each.second for each in profile.with_target)]))
        described = profile.by_name.keys() & rows.frame.columns
        columns = [profile.by_name[name] for name in ranked if name in described]
        varied = [column for column in columns if column.name in used]
        relations = Relations(self.sample, [*profile.columns, *self.sensitive])
        fairness = [
            fairness_of(held_out.aside.get_column(c.name), c, outcomes, labels, relations, {*used, *features})
            for c in self.sensitive
            if held_out.aside is not None
        ]

        # A year that never changes is needed all the same, as part of a date.
        left_out = [
            each for each in left_out if each.kind != "unusable" or each.columns[0] not in model.inputs
        ]
        read = {n for stage in lead.recipe.stages if stage.step.title == "Quantities" for n in stage.columns}
        self.findings = [f for f in self.findings if f.kind != "mixed_units" or not read >= {*f.columns}]
        findings = [*about_use(self.use), *map(with_remedy, left_out)]
        findings += [*disclosure.findings(self.findings, learners), *about_gain(gain, rule, scored)]
        findings += about_decisions(outcomes, labels)
        findings += [found for each in fairness for found in fairness_findings(each, are_shares=bool(labels))]
        return Summary(
            source=problem.assembled.reading.name,
            task=model.target.task,
            target=model.target.name,
            classes=labels,
            positive=None if decision.positive is None else labels[decision.positive],
            threshold=None if decision.positive is None else decision.threshold,
            costs=decision.costs,
            metric=model.metric,
            rows=problem.rows
            | {"used": len(rows), "training": len(selection.cv.data), "test": len(held_out)},
            features=tuple(features),
            excluded=_excluded(problem, features, left_out),
            scored_on=scored.method,
            is_nested=scored.is_nested,
            test=test,
            baseline=baseline,
            simple_rule=rule,
            comparisons=(gain, *self._against_runner_up(selection)),
            other_scores=tuple(self.other_scores),
            interval_coverage=coverage,
            interval_level=self.options.level,
            findings=tuple(by_gravity(dict.fromkeys(findings))),
            model=selection.lead.candidate.name if len(selection.members) == 1 else "blend",
            best_single=selection.ranked[0].candidate.name,
            simplest=selection.simplest.candidate.name,
            lead=selection.lead.candidate.name,
            leaderboard=tuple(self._leaderboard(selection)),
            folds=len(selection.cv.folds),
            recipe=tuple(
                StepReason(step.title, step.columns if isinstance(step.columns, tuple) else (), reason)
                for step, reason in zip(design.steps, design.reasons, strict=True)
            ),
            curves=curves_of(outcomes),
            diagnosis=diagnosis,
            profile=profile,
            provenance=replace(self.provenance, row_counts=tuple(self._row_counts(len(rows), model.recipe))),
            preparation=accounts_of(design, model.recipe, lead.recipe, rows.frame, profile, ranked),
            effects=effects_of(lead.predict, rows.frame, varied, _shown_outputs(model, rows)),
            segments=worst_segments(held_out.frame, columns, outcomes),
            residuals=None if outcomes.classes else residuals_of(outcomes),
            fairness=tuple(fairness),
            use=self.use,
            seconds=round(monotonic() - clock.started, 1),  # Last, so that it counts the work above.
        )

    def _simple_rule(self, selection: Selection, scored: OutOfFold, constant: Outcomes) -> SimpleRule:
        columns, widening = [c.name for c in selection.cv.data.schema.features], scored.cv.widening
        schema = scored.cv.data.schema
        keys = [n for n in self.problem.assembled.row_keys if n in schema and schema[n].role != "identifier"]
        name, theirs = best_simple_rule(scored, self.metric, columns, keys)
        # A rule that gains next to nothing on the constant has won by chance.
        gain = compare(self.metric, theirs, constant, "").gain
        is_baseline = gain.low <= 0 and not gain.value > 0.02 * abs(self.metric(constant))
        if is_baseline:
            name, theirs = baseline_name(scored.cv.data), constant
        other = f"the baseline, {name}" if is_baseline else f"the best simple rule, {name}"
        scores = estimates(reported_metrics(self.metric, theirs), theirs, widening)
        return SimpleRule(
            name, scores, compare(self.metric, scored.outcomes, theirs, other, widening), is_baseline
        )

    def _against_runner_up(self, selection: Selection) -> list[Comparison]:
        """On the folds: scoring a second model on the test set would invite choosing by it."""
        rival = next((trial for trial in selection.ranked if [trial] != list(selection.members)), None)
        if rival is None or rival.candidate.is_baseline:
            return []
        theirs = selection.held_out.with_predictions(rival.predicted)
        role = "the best single model" if rival is selection.ranked[0] else "the runner-up"
        return [compare(self.metric, selection.held_out, theirs, f"{role}, {rival.candidate.name}")]

    def _leaderboard(self, selection: Selection) -> Iterator[LeaderboardRow]:
        for trial in dict.fromkeys([*selection.ranked, *selection.trials]):
            outcomes = (
                selection.held_out.with_predictions(trial.predicted) if trial in selection.ranked else None
            )
            yield LeaderboardRow(
                name=trial.candidate.name,
                learner=repr(trial.candidate.learner),
                steps=tuple(step.title for step in trial.candidate.steps),
                status=trial.status.value,
                score=None if outcomes is None else score_of(self.metric, outcomes, self.options),
                seconds=round(sum(fit.seconds for fit in trial.fits), 2),
                weight=selection.weights.get(trial, 0.0),
            )

    def _row_counts(self, learned_from: int, recipe: FittedRecipe) -> Iterator[RowCount]:
        counts = self.problem.rows
        yield RowCount("Read", rows := counts["read"])
        if (held := self.problem.assembled.reading.frame.height) < rows:
            yield RowCount("Sampled while reading", rows := held)
        if counts["bad"]:
            yield RowCount("Without ragged or shifted rows", rows := rows - counts["bad"])
        assembly = self.problem.assembled.assembly.stages
        for stage in assembly:
            yield RowCount(stage.step.title, rows := stage.rows or rows)
        for kind, lack in _SET_ASIDE.items():
            if kind in counts:
                yield RowCount(f"Without rows {lack}", rows := rows - counts[kind])
        if learned_from < rows:
            yield RowCount("Sampled, to keep the budget", rows := learned_from)
        for stage in recipe.stages[len(assembly) :]:
            yield RowCount(stage.step.title, rows := stage.rows or rows)


def _excluded(problem: Problem, features: Sequence[str], left_out: Sequence[Finding]) -> dict[str, str]:
    excluded = {name: finding.message for finding in left_out for name in finding.columns}
    schema, used = problem.assembled.fitting.schema, set(features)
    for column in problem.assembled.reading.schema:
        role = schema[column.name].role if column.name in schema else "feature"
        if column.name not in used and role != "target":
            why = "is not used by the recipe" if role == "feature" else f"is the {role} column"
            excluded.setdefault(column.name, f"{column.name!r} {why}.")
    return excluded


def _shown_outputs(model: SupervisedModel, rows: Dataset) -> dict[str, int]:
    """The predictions that effects are shown for: the value, the positive class, or the commonest classes."""
    if not model.labels:
        return {model.target.name: 0}
    if (positive := model.decision.positive) is not None:
        return {model.labels[positive]: positive}
    return {model.labels[k]: int(k) for k in np.argsort(-np.bincount(rows.y), kind="stable")[:5]}
