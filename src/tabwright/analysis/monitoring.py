"""Whether a model still holds on new rows: their drift, that of its predictions, and any score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from tabwright.analysis.new_rows_score import (
    Evaluation,
    about_seen_rows,
    evaluation_of,
    labelled_rows,
    outcomes_on,
)
from tabwright.analysis.prediction_drift import NAME, as_column
from tabwright.analysis.score_over_time import PeriodScore, has_worsened_lately, scores_by_period, times_of
from tabwright.core.errors import TabwrightError, UsageError, counted, quoted
from tabwright.core.findings import Finding
from tabwright.core.frames import random_rows
from tabwright.core.result import Result
from tabwright.engines.choose import is_spark_frame
from tabwright.evaluation.confidence_intervals import Estimate
from tabwright.evaluation.metrics import metric_named
from tabwright.io.new_rows.table import load_like
from tabwright.options import MonitorOptions
from tabwright.prediction.drift import LEAST_ROWS, Shift, shifts
from tabwright.prediction.model import SupervisedModel
from tabwright.prediction.reasons.explainer import Explainer

State = Literal["holds", "unclear", "drifted", "shifted", "faulty", "worse", "broken"]
Status = Literal["steady", "later", "moved", "faulty"]
_ALARMS = ("shifted", "faulty", "worse", "broken")
_FAULTS = {
    "empty_column": "it is empty in every row",
    "scale_jump": "its values are many times larger or smaller than in training, as in other units",
    "per_cent": "it seems to hold fractions, where training had per cents",
    "unreadable": "many of its cells cannot be read",
}
_STRANGE, _FAR = 0.4, 0.2
"""Shares of a column's rows: outside training's values, for a fault; and moved, for a large drift."""
_RELIED_ON = 0.05
_PREDICTED = 5000


class Drift(Result):
    column: str
    reliance: float | None
    """Its share of what moves the model's predictions."""
    drift: float
    """The largest change in a share of the rows: those missing, of one level, or up to one value."""
    status: Status
    evidence: str


class Checks(Result):
    source: str
    target: str
    metric: str
    classes: int
    rows: int
    state: State
    holds: bool
    verdict: str
    columns: list[Drift]
    """Those that the model relies on most come first."""
    predictions: Drift | None
    labels: Drift | None
    evaluation: Evaluation | None
    expected: Estimate | None
    """The score in training."""
    time: str | None
    periods: list[PeriodScore]
    findings: list[Finding]

    @property
    def named_columns(self) -> list[tuple[str, Drift]]:
        return [(each.column, each) for each in self.columns]

    @property
    def named_outcomes(self) -> list[tuple[str, Drift]]:
        both = ("the predictions", self.predictions), (f"the labels, {self.target}", self.labels)
        return [(name, each) for name, each in both if each]


def checks_of(
    model: SupervisedModel, table: Any, options: MonitorOptions, expected: Estimate | None
) -> Checks:
    if is_spark_frame(table):
        raise UsageError("monitor checks rows in memory. Pass it a sample, such as frame.toArrow().")
    assert model.assembly.format
    cells = load_like(table, model.assembly.format, options, model.assembly.for_outputs(model.inputs).needed)
    new, target = model.read(cells, options), model.target.name
    unsound = new.bad_rows if options.without_history else new.bad_rows | new.lacks_history
    frame, findings = new.frame.filter(~unsound), new.findings
    if not frame.height:
        raise TabwrightError(f"{new.name} has no rows to check. Check the export that made it.")
    by_name = {each.name: each for each in shifts(model.reference, frame)}
    columns = _columns(model, by_name, findings)
    time, _ = times_of(model, frame, options.time, new.name)

    evaluation, periods, lately = None, [], None
    if target in frame and frame.get_column(target).count():
        labelled, name, more = labelled_rows(model, cells, options)
        findings = [*findings, *more, *about_seen_rows(model, labelled, "The model")]
        outcomes = outcomes_on(model, labelled, name, findings)
        evaluation = evaluation_of(model, labelled, outcomes, [], expected)
        if (times := times_of(model, labelled, options.time, name)[1]) is not None:
            metric = metric_named(model.metric, outcomes.classes)
            periods = scores_by_period(times, outcomes, metric)
            lately = has_worsened_lately(periods, metric, expected)
    labels = _drift(by_name[target], None) if evaluation and target in by_name else None
    predictions = _predictions(model, frame, any(each.status != "steady" for each in columns))
    state, verdict = _verdict(frame.height, columns, predictions, evaluation, lately)
    return Checks(
        *(
            new.name,
            target,
            model.metric,
            len(model.labels),
            frame.height,
            state,
            state not in _ALARMS,
            verdict,
        ),
        *(columns, predictions, labels, evaluation, expected, time if periods else None, periods),
        list({finding.message: finding for finding in findings}.values()),
    )


def _drift(shift: Shift, reliance: float | None) -> Drift:
    return Drift(shift.name, reliance, shift.change, "moved" if shift.moved else "steady", shift.evidence)


def _columns(model: SupervisedModel, by_name: dict[str, Shift], findings: Sequence[Finding]) -> list[Drift]:
    explainer, time = Explainer(model), model.assembly.outputs.with_role("time")
    clocks = {*(model.period.timeline.names if model.period else ()), *([time.name] if time else ())}
    faults = {
        name: each.kind for each in findings if each.kind in _FAULTS and each.serious for name in each.columns
    }
    reliance, columns = explainer.reliance(), []
    for source in explainer.sources:
        name = source.name
        own = [by_name[each] for each in source.values.columns if each in by_name]
        shift = max(
            own, key=lambda each: (bool(each.moved), each.change), default=Shift(name, 0, "", None, 0)
        )
        drift = replace(_drift(shift, reliance[name]), column=name)
        if shift.name != name:
            drift = replace(drift, evidence=f"in {shift.name}, {shift.evidence}")
        if name in faults:
            drift = replace(drift, status="faulty", evidence=_FAULTS[faults[name]])
        elif name in clocks and shift.moved:
            drift = replace(drift, status="later")  # As a matter of course.
        elif shift.strange >= _STRANGE and shift.name in model.assembly.inputs:
            drift = replace(drift, status="faulty")
        columns.append(drift)
    return sorted(columns, key=lambda each: -(each.reliance or 0))


def _predictions(model: SupervisedModel, frame: pl.DataFrame, has_cause: bool) -> Drift | None:
    if model.predictions_reference is None:
        return None
    values = as_column(model.predicted(random_rows(frame, _PREDICTED)), model.labels, model.decision)
    drift = _drift(shifts([model.predictions_reference], values.to_frame(NAME))[0], None)
    # The reference is from the models of the folds, which differ a little from the final one.
    return drift if has_cause else replace(drift, status="steady")


def _verdict(
    rows: int,
    columns: Sequence[Drift],
    predictions: Drift | None,
    evaluation: Evaluation | None,
    lately: str | None,
) -> tuple[State, str]:
    def matters(column: Drift) -> bool:
        """A plain fault in reading counts in all but the idlest columns."""
        least = min(_RELIED_ON, 0.5 / len(columns))
        return (column.reliance or 0) >= least / (5 if column.evidence in _FAULTS.values() else 1)

    moved = [each for each in columns if each.status in ("moved", "faulty")]
    if faulty := [each for each in moved if each.status == "faulty" and matters(each)]:
        others = f" Check {quoted(each.column for each in faulty[1:])} too." * (len(faulty) > 1)
        fault = f"{faulty[0].column!r} looks wrong: {faulty[0].evidence}.{others}"
        return (
            "faulty",
            f"These predictions cannot be trusted. {fault} Mend the rows, or refit if they are right.",
        )
    names = f"{quoted((each.column for each in moved), 4)} {'have' if moved[1:] else 'has'} changed"
    if evaluation and not evaluation.holds:
        return evaluation.state, evaluation.verdict + f" {names}." * bool(moved)
    if lately:
        return "worse", lately
    if evaluation and evaluation.state == "holds":
        return ("drifted", f"{evaluation.verdict} But {names}.") if moved else ("holds", evaluation.verdict)
    is_far = any(each.drift >= _FAR and matters(each) for each in moved)
    if is_far or (moved and predictions and predictions.status == "moved" and predictions.drift >= _FAR):
        remedy = "Check the rows, and then score the model on labelled ones, or refit."
        return (
            "shifted",
            f"These rows are far from those of training, so its score may not hold: {names}. {remedy}",
        )
    if moved:
        return "drifted", f"The model is likely to hold: {names}, but too little to matter much to it."
    if evaluation:
        return "unclear", evaluation.verdict
    if rows < LEAST_ROWS:
        return (
            "unclear",
            f"With {counted(rows, 'row')}, drift cannot be told from chance. It takes {LEAST_ROWS}.",
        )
    return "holds", "The rows are like those of training. They have no labels, so the score was not checked."
