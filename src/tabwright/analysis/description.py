"""What a run says about its data and its model, beyond the scores. It takes no part in any choice."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.analysis.ai_act import IntendedUse, intended_use
from tabwright.analysis.errors import residuals_of, worst_segments
from tabwright.analysis.fairness import fairness_findings, fairness_of
from tabwright.analysis.headline_score import Scored
from tabwright.analysis.partial_dependence import effects_of
from tabwright.analysis.provenance import Provenance, RowCount, provenance_of
from tabwright.analysis.step_accounts import accounts_of
from tabwright.analysis.summary import Summary
from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.evaluation.dataset import Dataset
from tabwright.options import TrainOptions
from tabwright.prediction.ensemble import Pipeline
from tabwright.preparation.problem import Problem, usable_rows
from tabwright.profiling.advice import advised
from tabwright.profiling.columns import ColumnProfile, describe
from tabwright.profiling.relations import Relations
from tabwright.profiling.table import CELLS_IN_PASSING, Profile, for_pairs, profile_of
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.recipe import Recipe

SECONDS_TO_DESCRIBE = 0.8
"""To keep in hand for `Description.added_to` and the page."""
_SET_ASIDE = {"undated": "with no time", "weightless": "of no weight", "unlabelled": "with no target"}


def use_of(options: TrainOptions) -> IntendedUse | None:
    if options.use is None:
        return None
    return intended_use(options.use, compares_groups=bool(options.sensitive))


@dataclass(frozen=True)
class Description:
    """The part that is made before the search, so that the clock counts it and bad options fail early."""

    problem: Problem
    """With the sensitive columns set aside in its data."""
    profile: Profile
    provenance: Provenance
    use: IntendedUse | None
    sensitive: list[ColumnProfile]
    sample: pl.DataFrame

    @classmethod
    def of(
        cls, source: Any, problem: Problem, options: TrainOptions, use: IntendedUse | None
    ) -> "Description":
        reading, fitting = problem.assembled.reading, problem.assembled.fitting
        frame = usable_rows(fitting.table.frame, fitting.schema, reading.name, {}, [])[0]
        names = list(dict.fromkeys(options.sensitive))
        sensitive = [_sensitive(frame, problem, name) for name in names]
        if names:
            problem = replace(problem, data=replace(problem.data, aside=only(frame, names)))
        has_classes = bool(problem.data.classes)
        profile = profile_of(
            frame, fitting.schema, reading.name, has_classes=has_classes, cells=CELLS_IN_PASSING
        )
        provenance = provenance_of(source, reading.frame, options, options.seed)
        return cls(problem, advised(profile), provenance, use, sensitive, for_pairs(frame))

    def added_to(
        self,
        summary: Summary,
        scored: Scored,
        rows: Dataset,
        model: Pipeline,
        design: Recipe,
        whole: FittedRecipe,
        unused: Collection[str],
    ) -> Summary:
        """`rows` are those that the final model learned from, and `model` is its best member."""
        outcomes, profile = scored.outcomes, self.profile.withholding(unused)
        held_out = scored.data.take(np.concatenate([fold.held_out for fold in scored.folds]))
        ranked = [each.column for each in summary.diagnosis.importance] if summary.diagnosis else []
        ranked = list(dict.fromkeys([*ranked, *(each.second for each in profile.with_target)]))
        columns = [profile.by_name[name] for name in ranked if name in profile.by_name and name in rows.frame]
        used = {source for column in model.recipe.outputs.features for source in column.sources}
        relations = Relations(self.sample, [*profile.columns, *self.sensitive])
        inputs = {*used, *summary.features}
        fairness = [
            fairness_of(held_out.aside.get_column(c.name), c, outcomes, summary.classes, relations, inputs)
            for c in self.sensitive
            if held_out.aside is not None
        ]
        findings = [f for each in fairness for f in fairness_findings(each, are_shares=bool(summary.classes))]
        return replace(
            summary,
            findings=(*self._about_use(), *summary.findings, *findings),
            rows=summary.rows | {"used": len(rows)},
            profile=profile,
            provenance=replace(self.provenance, row_counts=tuple(self._row_counts(len(rows), whole))),
            preparation=accounts_of(design, whole, model.recipe, rows.frame, profile, ranked),
            effects=effects_of(
                model.predict, rows.frame, [c for c in columns if c.name in used], _outputs(summary, rows)
            ),
            segments=worst_segments(held_out.frame, columns, outcomes),
            residuals=None if outcomes.classes else residuals_of(outcomes),
            fairness=tuple(fairness),
            use=self.use,
        )

    def _about_use(self) -> Sequence[Finding]:
        use = self.use
        if use is None or use.tier not in ("unacceptable", "high-risk"):
            return []
        verdict = "prohibited" if use.tier == "unacceptable" else "high-risk"
        message = (
            f"The use {use.purpose!r} is likely {verdict} under the EU AI Act ({use.provision}). The report "
            "lists what follows. This is guidance, not legal advice."
        )
        return [Finding("ai_act", message, serious=True)]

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


def _sensitive(frame: pl.DataFrame, problem: Problem, name: str) -> ColumnProfile:
    schema, source = problem.assembled.fitting.schema, problem.assembled.reading.name
    if name not in schema:
        raise TabwrightError(
            f"--sensitive: {source} has no column {name!r}. {suggestion(name, schema.names)}"
        )
    column = schema[name]
    if column.role == "target":
        raise UsageError(f"--sensitive names the target, {name!r}. Name a column of groups, such as sex.")
    found = describe(frame.get_column(name), replace(column, role="feature"))
    if column.role == "identifier" or found.withheld or not (found.levels or found.numbers):
        raise TabwrightError(
            f"--sensitive: {name!r} in {source} has no groups to compare: it is empty, or holds "
            "identifiers or free text. Name a column of categories or numbers."
        )
    return found


def _outputs(summary: Summary, rows: Dataset) -> dict[str, int]:
    """The predictions that effects are shown for: the value, the positive class, or the commonest classes."""
    if not summary.classes:
        return {summary.target: 0}
    if summary.positive is not None:
        return {summary.positive: summary.classes.index(summary.positive)}
    return {summary.classes[k]: int(k) for k in np.argsort(-np.bincount(rows.y), kind="stable")[:5]}
