"""The score of a saved model on new labelled rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.findings import Finding, Tally, warn_of
from tabwright.core.frames import level_numbers
from tabwright.core.result import Result
from tabwright.core.schema import series
from tabwright.core.stats import Floats
from tabwright.engines.choose import is_spark_frame
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.confidence_intervals import Estimate, first_scores, scores_beside_baseline
from tabwright.evaluation.metrics import metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.options import NewRowOptions
from tabwright.prediction.model import SupervisedModel
from tabwright.preparation.holdout import unknown_classes


class Evaluation(Result):
    rows: int
    test: dict[str, Estimate]
    baseline: dict[str, Estimate]
    """Of always predicting the training rows' mean or class shares."""
    interval_coverage: float | None
    findings: list[Finding]

    def __repr__(self) -> str:
        return f"Evaluation({counted(self.rows, 'row')}, {first_scores(self.test)})"


def evaluate(model: SupervisedModel, table: Any, options: NewRowOptions) -> Evaluation:
    if is_spark_frame(table):
        raise UsageError("evaluate scores rows in memory. Pass it a sample, such as frame.toArrow().")
    new = model.read(table, options, model.target.name)
    sound = ~new.bad_rows if options.without_history else ~(new.bad_rows | new.lacks_history)
    frame, findings = new.frame.filter(sound), new.findings
    if early := int((~new.bad_rows & ~sound).sum()):
        findings.append(
            Finding.of("no_history", "Set aside ", Tally(early, "row"), " whose earlier rows are absent.")
        )
    unlabelled = series(frame, model.target.name).null_count()
    frame = frame.filter(LocalTable(frame).values(model.target.as_number()).is_not_null())
    if unlabelled:
        lack = f" with no {model.target.name!r}."
        findings.append(Finding.of("unlabelled", "Set aside ", Tally(unlabelled, "row"), lack))
    if unknown := int(sound.sum()) - unlabelled - frame.height:
        findings.append(unknown_classes(unknown, new.name))
    if not frame.height:
        raise TabwrightError(
            f"No row of {new.name} has a value of {model.target.name!r} that the model knows, so there is "
            "nothing to score. Fill that column in, or use predict."
        )
    findings += model.drift(frame, model.target.name)
    outcomes = replace(_outcomes(model, frame, new.name, findings), objective=model.target.objective)
    warn_of(findings)
    baseline = outcomes.with_predictions(np.tile(model.baseline, (frame.height, 1)))
    test, theirs, _ = scores_beside_baseline(metric_named(model.metric, outcomes.classes), outcomes, baseline)
    return Evaluation(frame.height, test, theirs, outcomes.coverage(model.intervals), findings)


def _outcomes(model: SupervisedModel, frame: pl.DataFrame, name: str, findings: list[Finding]) -> Outcomes:
    """Weighted and grouped as in training, where the new rows have those columns."""
    truth = LocalTable(frame).values(model.target.as_number()).to_numpy()
    weight, units = np.ones(frame.height), np.arange(frame.height)
    if column := model.assembly.outputs.with_role("weight"):
        weight = _weights(frame, column.name, name, findings)
    if (column := model.assembly.outputs.with_role("group")) and column.name in frame:
        units = level_numbers(series(frame, column.name))
    elif column:
        message = f"{name} lacks the group {column.name!r}, so the score's interval may be too narrow."
        findings.append(Finding("ungrouped", message, (column.name,)))
    truth = truth.astype(np.intp) if model.target.classes else truth
    return Outcomes(truth, model.predicted(frame), weight, units, model.decision)


def _weights(frame: pl.DataFrame, column: str, name: str, findings: list[Finding]) -> Floats:
    given = series(frame, column) if column in frame else pl.Series().clear(frame.height)
    given = given.cast(pl.Float64, strict=False)
    given = given.set((given < 0).fill_null(False), None)
    if not (given > 0).any():
        message = (
            f"{name} has no weights in {column!r}, so this score is unweighted, and cannot be compared with "
            "the weighted score of training. Add the column."
        )
        findings.append(Finding("unweighted", message, (column,), serious=True))
        return np.ones(frame.height)
    if lacking := given.null_count():
        fault = f"The weight {column!r} is missing or negative in ", Tally(lacking, "row")
        rest = f" of {name}. Each is given the mean weight of the others."
        findings.append(Finding.of("unweighted", *fault, rest, columns=(column,), serious=True))
    return given.fill_null(strategy="mean").to_numpy()
