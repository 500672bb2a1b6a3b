"""A trained model, with all that it needs to predict and all that is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabwright.analysis.headline_score import unknown_classes
from tabwright.analysis.summary import Summary, with_interval
from tabwright.api.saved_model import SavedModel
from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.findings import Finding, warn_of
from tabwright.core.forks import fork_safe
from tabwright.core.frames import level_numbers
from tabwright.core.record import Record
from tabwright.core.schema import series
from tabwright.core.stats import Floats
from tabwright.core.target import Target
from tabwright.engines.choose import is_spark_frame
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.confidence_intervals import Estimate, estimates
from tabwright.evaluation.metrics import metric_named, reported_metrics
from tabwright.evaluation.outcomes import Decision, Outcomes
from tabwright.evaluation.thresholds import PredictionBands
from tabwright.io.read.api import read_options
from tabwright.prediction.drift import DriftWatch
from tabwright.prediction.ensemble import Ensemble
from tabwright.prediction.reader import Intake
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.new_rows import NewRows

if TYPE_CHECKING:
    from tabwright.report.drawing import Chart


@dataclass(frozen=True)
class Evaluation:
    rows: int
    test: dict[str, Estimate]
    baseline: dict[str, Estimate]
    """Of always guessing the training rows' mean or class shares."""
    interval_coverage: float | None
    findings: list[Finding]


class Run(SavedModel, Record, eq=False):
    intake: Intake
    inputs: tuple[str, ...]
    """The assembled columns that the model uses."""
    identifiers: tuple[str, ...]
    target: Target
    classes: pl.DataFrame
    """One column, typed and spelt as in the training file."""
    ensemble: Ensemble
    decision: Decision
    bands: PredictionBands | None
    guess: Floats
    """The baseline's prediction."""
    recipe: FittedRecipe
    """The whole recipe of the best single member."""
    recipe_text: str
    summary: Summary
    wrong_labels: pl.DataFrame | None = field(default=None, metadata={"saved": False})
    """The rows whose label is most likely wrong. It names rows, so a model file does not keep it."""

    def __repr__(self) -> str:
        summary = self.summary
        score = (
            f", {summary.metric} {with_interval(summary.test[summary.metric])}"
            if summary.metric in summary.test
            else ""
        )
        return f"Run({summary.task} model of {summary.target!r}{score})"

    def drift_watch(self, *also: str) -> DriftWatch:
        """To compare assembled rows with the training rows, in the model's columns and any others named."""
        return DriftWatch(self.summary.profile, (*self.inputs, *also))

    def predictions(self, rows: NewRows) -> pl.DataFrame:
        predicted = self.predicted(rows.frame)
        if self.bands:
            values = (predicted[:, 0], *self.bands.around(predicted[:, 0]))
            made = [
                self.bands.rounded(v).alias(n)
                for n, v in zip(("prediction", "low", "high"), values, strict=True)
            ]
        else:
            made = [self.classes.to_series().gather(self.decision.classes_of(predicted)).alias("prediction")]
            made += [
                pl.Series(f"probability_{label}", predicted[:, i])
                for i, label in enumerate(self.summary.classes)
            ]
        return pl.DataFrame([*made, rows.notes.alias("notes")])

    def predicted(self, frame: pl.DataFrame) -> Floats:
        """Values or probabilities for assembled rows."""
        predicted = self.ensemble.predict(frame)
        if self.bands:
            return np.maximum(predicted, self.bands.floor)
        # Matrix products differ in their last bits with the size of the batch. Rounding hides that.
        return np.maximum(predicted.round(10), 1e-10)

    @fork_safe
    def evaluate(
        self,
        table: Any,
        /,
        *,
        tables: Mapping[str, Any] | None = None,
        without_history: bool = False,
        **read: Any,
    ) -> Evaluation:
        """Score the model on new labelled rows."""
        if is_spark_frame(table):
            raise UsageError("evaluate scores rows in memory. Pass it a sample, such as frame.toArrow().")
        needed = (*self.inputs, self.target.name)
        history = "noted" if without_history else "required"
        new = self.intake.read(table, needed, read_options(read), tables, history=history).whole()
        sound = ~new.bad_rows if without_history else ~(new.bad_rows | new.lacks_history)
        frame, findings = new.frame.filter(sound), new.findings
        if early := int((~new.bad_rows & ~sound).sum()):
            message = f"Set aside {counted(early, 'row')} whose earlier rows are absent."
            findings.append(Finding("no_history", message))
        unlabelled = series(frame, self.target.name).null_count()
        frame = frame.filter(LocalTable(frame).values(self.target.as_number()).is_not_null())
        if unlabelled:
            findings.append(
                Finding("unlabelled", f"Set aside {counted(unlabelled, 'row')} with no {self.target.name!r}.")
            )
        if strays := int(sound.sum()) - unlabelled - frame.height:
            findings.append(unknown_classes(strays, new.name))
        if not frame.height:
            raise TabwrightError(
                f"No row of {new.name} has a value of {self.target.name!r} that the model knows, so there is "
                "nothing to score. Fill that column in, or use predict."
            )
        findings += self.drift_watch(self.target.name).see(frame).findings()
        outcomes = self._outcomes(frame, new.name, findings)
        warn_of(findings)
        metrics = reported_metrics(metric_named(self.summary.metric, outcomes.classes), outcomes)
        baseline = outcomes.with_predictions(np.tile(self.guess, (frame.height, 1)))
        coverage = self.bands.coverage(outcomes) if self.bands else None
        return Evaluation(
            frame.height, estimates(metrics, outcomes), estimates(metrics, baseline), coverage, findings
        )

    def _outcomes(self, frame: pl.DataFrame, name: str, findings: list[Finding]) -> Outcomes:
        """Weighted and grouped as in training, where the new rows have those columns."""
        truth = LocalTable(frame).values(self.target.as_number()).to_numpy()
        weight, units = np.ones(frame.height), np.arange(frame.height)
        if column := self.intake.assembly.outputs.with_role("weight"):
            weight = _weights(frame, column.name, name, findings)
        if (column := self.intake.assembly.outputs.with_role("group")) and column.name in frame:
            units = level_numbers(series(frame, column.name))
        elif column:
            message = f"{name} lacks the group {column.name!r}, so the score's interval may be too narrow."
            findings.append(Finding("ungrouped", message, (column.name,)))
        truth = truth.astype(np.intp) if self.target.classes else truth
        return Outcomes(truth, self.predicted(frame), weight, units, self.decision)

    def report(self) -> str:
        from tabwright.report.page import render

        return render(self.summary)

    def charts(self) -> "dict[str, Chart]":
        """The report's charts by name, such as `roc`, `effect:age` and `column:age`."""
        from tabwright.report.page import charts_of

        return charts_of(self.summary)

    def row_lists(self) -> Mapping[str, pl.DataFrame | None]:
        return {"wrong_labels.csv": self.wrong_labels}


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
        message = (
            f"The weight {column!r} is missing or negative in {counted(lacking, 'row')} of {name}. Each is "
            "given the mean weight of the others."
        )
        findings.append(Finding("unweighted", message, (column,), serious=True))
    return given.fill_null(strategy="mean").to_numpy()
