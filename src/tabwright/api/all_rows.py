"""The part of `train` that runs on Spark: whether all rows can be used, and what the run then says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import monotonic

from tabwright.analysis.headline_score import checked_intervals
from tabwright.analysis.provenance import RowCount
from tabwright.analysis.summary import Summary
from tabwright.analysis.summary_builder import SummaryBuilder
from tabwright.automl.all_rows import AllRowsFit, Refitted, SampleIsKept, scalable
from tabwright.automl.budget import Clock
from tabwright.automl.scoring_plan import ScoringPlan
from tabwright.automl.selection import Selection
from tabwright.core.errors import quoted
from tabwright.core.findings import Finding
from tabwright.evaluation.cross_validation import OutOfFold, Trial
from tabwright.evaluation.dataset import Dataset
from tabwright.io.options import read_options
from tabwright.prediction.model import Interpolator, SupervisedModel
from tabwright.preparation.problem import Problem
from tabwright.preparation.whole_table import WholeTable

_SET_ASIDE = ("undated", "unlabelled", "weightless")
Within = tuple[Interpolator | None, list[Selection]]


@dataclass(frozen=True)
class OnAllRows:
    fit: AllRowsFit
    refitted: Refitted
    problem: Problem
    within: Within
    clock: Clock
    """The budget is for the search, so this one has stood still meanwhile."""

    def recorded(
        self, model: SupervisedModel, summary: Summary, scored: OutOfFold
    ) -> tuple[SupervisedModel, Summary]:
        """With the facts of all the rows in place of the sample's."""
        whole, refitted, sample = self.fit.whole, self.refitted, self.fit.labelled
        validated = replace(refitted.selection, held_out=refitted.validated)
        intervals, coverage = checked_intervals(validated, scored, model.level)
        model = replace(
            model,
            intervals=intervals and intervals.for_target(sample.y),
            period=model.period and replace(model.period, first=whole.first_time(model.period.timeline)),
            seen=model.seen and whole.seen(model.seen.columns),
        )
        rows = {kind: count for kind, count in summary.rows.items() if kind not in _SET_ASIDE}
        rows |= {each.kind: each.count or 0 for each in whole.findings if each.kind in _SET_ASIDE}
        rows |= {"bad": rows["read"] - whole.counts[0][1], "used": refitted.rows, "sample": len(sample)}
        counts = [("Read", rows["read"]), *whole.counts, ("Without held-out rows", refitted.rows)]
        if refitted.selection.lead in refitted.on_all:
            later = model.recipe.stages[len(model.assembly.stages) :]
            counts += [(stage.step.title, stage.rows) for stage in later if stage.rows]
        assert summary.provenance
        provenance = replace(summary.provenance, row_counts=tuple(RowCount(*each) for each in counts))
        return model, replace(summary, rows=rows, provenance=provenance, interval_coverage=coverage)


def on_all_rows(
    plan: ScoringPlan,
    given: Dataset,
    labelled: Dataset,
    selection: Selection,
    within: Within,
    clock: Clock,
    summary: SummaryBuilder,
    *,
    is_refit: bool,
) -> OnAllRows | None:
    """None where the sample's model stays. `given` has the rows on which any second ensemble was chosen."""
    problem, options, started = summary.problem, summary.options, monotonic()
    is_sampled = problem.assembled.reading.frame.height < problem.rows["read"]
    if problem.whole is None or not (is_sampled or len(labelled) < len(problem.data)):
        return None
    refusal = problem.whole.engine.why_not_together
    means = ("total",) if refusal else ("total", "together")
    try:
        if is_refit:
            raise SampleIsKept("refit does not use all the rows. Train anew for that")
        if options.split is not None:
            raise SampleIsKept("the folds of your own split cannot be carried over to the other rows")
        if plan.test is None:
            raise SampleIsKept("the sample is too small for a test set. A longer --budget takes more")
        if not scalable(selection, means, options):
            raise SampleIsKept(refusal or "only boosted and linear models can learn from all the rows")
        clock.announce("Reading all the rows")
        whole = WholeTable.read(problem.whole, problem.assembled, labelled, read_options(options.read))
        fit = AllRowsFit(whole, labelled, summary.metric, options, clock, means)
        refitted = fit.refit(selection, plan.data, plan.test)
    except SampleIsKept as reason:
        message = f"The model learned from the sample alone, on the driver: {reason}."
        summary.findings.append(Finding("engine", message, serious=True))
        return None
    try:
        within = _for_familiar_rows(fit, within, given)
    except SampleIsKept as reason:
        message = f"The second ensemble, for familiar rows, learned from the sample alone: {reason}."
        summary.findings.append(Finding("engine", message))

    recounted = {*_SET_ASIDE, "sampled", *(each.kind for each in whole.findings)}
    summary.findings[:] = [
        _about(refitted, len(labelled), problem.rows["read"]),
        *whole.findings,
        *(each for each in summary.findings if each.kind not in recounted),
    ]
    if refusal and scalable(selection, ["together"], options):
        summary.findings.append(
            Finding("engine", f"Boosting learned from the sample alone: {refusal}.", serious=True)
        )
    clock = replace(clock, seconds=clock.seconds + monotonic() - started)
    return OnAllRows(fit, refitted, replace(problem, assembled=whole.assembled), within, clock)


def _for_familiar_rows(fit: AllRowsFit, within: Within, rows: Dataset) -> Within:
    interpolator, selections = within
    if interpolator is None:
        return within
    refitted = fit.refit(selections[0], rows, None)
    intervals = refitted.validated.prediction_intervals(fit.options.level)
    intervals = intervals and intervals.for_target(rows.y)
    return replace(interpolator, ensemble=refitted.shipped, intervals=intervals), [refitted.selection]


def _about(refitted: Refitted, sampled: int, total: int) -> Finding:
    def names(trials: Sequence[Trial]) -> str:
        return quoted([trial.candidate.name for trial in trials])

    weights = refitted.selection.weights
    message = (
        f"Spark fitted {names(refitted.on_all)} on {refitted.rows:,} rows, of a table of {total:,}. "
        f"The search, the profile and the notes on columns are from a sample of {sampled:,}"
    )
    if rest := [trial for trial in weights if trial not in refitted.on_all]:
        share = sum(weights[trial] for trial in rest)
        message += f", which also taught {names(rest)}, with {share:.0%} of the weight"
    if refitted.shipped is refitted.scored:
        return Finding("all_rows", f"{message}. The score is that of this very model.")
    return Finding(
        "all_rows", f"{message}. The score is from before a last fit that added the held-out rows."
    )
