"""Two models on the same labelled rows. Both are resampled alike, so that the rows' own noise cancels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.analysis.new_rows_score import about_seen_rows, outcomes_on
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Finding, Tally
from tabwright.core.formatting import figure
from tabwright.core.result import Result
from tabwright.engines.choose import is_spark_frame
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.confidence_intervals import Comparison, Estimate, compare, estimates
from tabwright.evaluation.cross_validation import OutOfFold
from tabwright.evaluation.metrics import Metric, metric_named, reported_metrics
from tabwright.evaluation.outcomes import Outcomes
from tabwright.io.read.load import load
from tabwright.options import CompareOptions, NewRowOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.preparation.problem import Problem
from tabwright.recipe.new_rows import NewRows

_LEAST_ROWS = 20


class Difference(Result):
    rows: int
    metric: str
    first: dict[str, Estimate]
    second: dict[str, Estimate]
    difference: dict[str, Estimate]
    """The second's score less the first's, with its 95% interval."""
    better: str | None
    """`first` or `second`, if the main metric tells them apart."""
    verdict: str
    findings: list[Finding]

    def __repr__(self) -> str:
        return f"Difference({self.verdict})"


def compare_models(
    models: Sequence[SupervisedModel], names: Sequence[str], table: Any, options: CompareOptions
) -> Difference:
    first, second = models
    if (first.target.name, bool(first.labels)) != (second.target.name, bool(second.labels)):
        tasks = " and ".join(f"{m.target.name!r} by {'classes' if m.labels else 'number'}" for m in models)
        raise UsageError(f"The runs predict {tasks}, so their scores cannot be compared.")
    if is_spark_frame(table):
        raise UsageError("compare scores rows in memory. Pass it a sample, such as frame.toArrow().")
    table = load(table, options) if isinstance(table, str) and table == "-" else table
    read = [model.read(table, _suiting(model, options, models), model.target.name) for model in models]
    name, usable = read[0].name, [_scorable(*each, options) for each in zip(models, read, strict=True)]
    if len(usable[0]) != len(usable[1]):
        raise TabwrightError(f"The two recipes make different rows of {name}. Score each run with evaluate.")
    if not (both := usable[0] & usable[1]).any():
        raise TabwrightError(f"No row of {name} has a value of {first.target.name!r} that both runs know.")
    findings = [*read[0].findings, *read[1].findings]
    if lost := int((~both).sum()):
        findings.append(
            Finding.of("unlabelled", "Set aside ", Tally(lost, "row"), " that a run cannot score.")
        )
    frames = [rows.frame.filter(both) for rows in read]
    for model, frame, own_name in zip(models, frames, names, strict=True):
        findings += about_seen_rows(model, frame, own_name)
    theirs = outcomes_on(first, frames[0], name, findings)
    own = _like(theirs, first.labels, second, frames[1])
    if not first.labels and not np.allclose(own.truth, theirs.truth):
        raise TabwrightError(f"The two recipes make different targets of {name}. Score each with evaluate.")

    metric = metric_named(options.metric or first.metric, theirs.classes)
    metrics = [each for each in reported_metrics(metric, theirs) if each.suits(own.classes)]
    scores = [estimates(metrics, each) for each in (theirs, own)]
    if metric.name not in scores[0].keys() & scores[1].keys():
        raise TabwrightError(
            f"The {metric.label} has no value on {name}. Add rows, or name another --metric."
        )
    gains = {m.name: compare(m, own, theirs, names[0]) for m in metrics if all(m.name in s for s in scores)}
    differences = {m.name: _signed(m, gains[m.name].gain) for m in metrics if m.name in gains}
    better = {"better": "second", "worse": "first"}.get(gains[metric.name].verdict)
    verdict = (
        f"{names[1]} {gains[metric.name].in_words}: {_evidence(metric, own, theirs, gains[metric.name])}."
    )
    if any(each.kind == "seen_rows" for each in findings):
        verdict += " But some of these rows were learned from, so this is no fair test."
    return Difference(
        len(own.truth),
        metric.name,
        scores[0],
        scores[1],
        differences,
        better,
        verdict,
        [*dict.fromkeys(findings)],
    )


def against_old(
    old: SupervisedModel, problem: Problem, scored: OutOfFold, options: NewRowOptions
) -> tuple[list[Comparison], list[Finding]]:
    """A refitted model beside the old one, on those of its scored rows that the old one has not seen."""
    data, assembled = scored.cv.data.take(scored.cv.rows), problem.assembled
    assert data.origins is not None
    # The old model reads the rows itself where it can, since the new table may spell its levels otherwise.
    numbers = problem.row_numbers
    if (
        (data.origins >= 0).all()
        and not numbers.has_nulls()
        and problem.rows["read"] == assembled.reading.frame.height
    ):
        read = old.read(assembled.reading.frame, options, old.target.name)
        frame = read.frame[numbers[data.origins] - 1]
    else:
        frame = data.frame.with_columns(
            pl.lit(None).alias(name) for name in old.inputs if name not in data.frame
        )
    is_fair = _is_labelled(old, frame)
    findings, rows = [], "rows that neither has seen"
    if old.seen:
        suspects, share = old.seen.suspects(frame)
        is_fair &= ~suspects
        if share:
            message = (
                f"About {share:.0%} of the scored rows were in the first run too. They helped to choose the "
                "design, so the score may be slightly too good."
            )
            findings.append(Finding("seen_rows", message))
    else:
        rows = "held-out rows, which the old one may have seen"
    if is_fair.sum() < _LEAST_ROWS:
        message = (
            "Too few scored rows are new to the old model to compare the two. Try compare on later rows."
        )
        return [], [*findings, Finding("not_compared", message)]
    made = scored.outcomes.made
    own = replace(scored.outcomes.take(is_fair), made=None if made is None else made[is_fair])
    theirs = _like(own, problem.labels, old, frame.filter(is_fair))
    metric, count = metric_named(old.metric, own.classes), f"{int(is_fair.sum()):,} {rows}"
    found = compare(metric, own, theirs, "the old model")
    if found.verdict == "worse":
        message = f"The new model {found.in_words} on {count}: {_evidence(metric, own, theirs, found)}."
        findings.append(
            Finding("worse_than_old", f"{message} Keep the old one, or train anew.", serious=True)
        )
    return [replace(found, other=f"the old model, on {count}")], findings


def _suiting(
    model: SupervisedModel, options: NewRowOptions, both: Sequence[SupervisedModel]
) -> NewRowOptions:
    """Without the other tables that only the other model reads."""
    own, other = model.assembly, next((each for each in both if each is not model), model).assembly
    tables = {k: v for k, v in (options.tables or {}).items() if k in own.tables or k not in other.tables}
    return replace(
        options, tables=tables, related=None if other.has_related > own.has_related else options.related
    )


def _is_labelled(model: SupervisedModel, frame: pl.DataFrame) -> NDArray[np.bool_]:
    return LocalTable(frame).values(model.target.as_number()).is_not_null().to_numpy(writable=True)


def _scorable(model: SupervisedModel, rows: NewRows, options: NewRowOptions) -> NDArray[np.bool_]:
    unsound = rows.bad_rows if options.without_history else rows.bad_rows | rows.lacks_history
    return _is_labelled(model, rows.frame) & ~unsound.to_numpy()


def _like(other: Outcomes, labels: Sequence[str], model: SupervisedModel, frame: pl.DataFrame) -> Outcomes:
    """The model's outcomes, with the `other` one's weights, units, costs and positive class."""
    truth = LocalTable(frame).values(model.target.as_number()).to_numpy().astype(other.truth.dtype)
    predicted, decision = model.predicted(frame), model.decision
    made = decision.classes_of(predicted) if labels else None
    if len(labels) == len(model.labels) == 2:
        is_swapped = bool((truth != other.truth).all())
        positive = other.decision.positive
        assert positive is not None
        decision = replace(other.decision, positive=1 - positive if is_swapped else positive)
    return replace(other, truth=truth, predicted=predicted, decision=decision, made=made, folds=None)


def _signed(metric: Metric, gain: Estimate) -> Estimate:
    return gain if metric.higher_is_better else Estimate(0.0 - gain.value, 0.0 - gain.high, 0.0 - gain.low)


def _evidence(metric: Metric, own: Outcomes, theirs: Outcomes, found: Comparison) -> str:
    scores = f"its {metric.label} is {figure(metric(own))} against {figure(metric(theirs))}"
    return f"{scores}, a difference of {_signed(metric, found.gain)}"
