"""The score of a saved model on new labelled rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, counted
from tabwright.core.findings import Finding, Tally, warn_of
from tabwright.core.frames import level_numbers, random_rows
from tabwright.core.result import Result
from tabwright.core.schema import series
from tabwright.core.stats import Floats
from tabwright.engines.choose import open_partitioned
from tabwright.engines.gather import AnyRows, gathered, names_in
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.table import PartitionedTable
from tabwright.evaluation.confidence_intervals import Estimate, compare, first_scores, scores_beside_baseline
from tabwright.evaluation.dataset import resampled_units
from tabwright.evaluation.duplicates import duplicate_units, joined
from tabwright.evaluation.metrics import metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.evaluation.verdict import State, judge
from tabwright.options import NewRowOptions
from tabwright.prediction.drift import MOST_COMPARED
from tabwright.prediction.model import SupervisedModel
from tabwright.preparation.holdout import unknown_classes
from tabwright.recipe.new_rows import NewRows


class Evaluation(Result):
    rows: int
    test: dict[str, Estimate]
    baseline: dict[str, Estimate]
    """Of always predicting the training rows' mean or class shares."""
    interval_coverage: float | None
    findings: list[Finding]
    state: State
    verdict: str
    """The state in a sentence, with its evidence."""

    @property
    def holds(self) -> bool:
        return self.state in ("holds", "unclear")

    def __repr__(self) -> str:
        return f"Evaluation({counted(self.rows, 'row')}, {first_scores(self.test)})"


def evaluate(
    model: SupervisedModel, table: Any, options: NewRowOptions, expected: Estimate | None = None
) -> Evaluation:
    """`expected` is the model's score in training, by its own metric."""
    source = open_partitioned(table, options, options.engine, options.master, model.assembly.format)
    rows, name, findings = labelled_rows(model, source or table, options)
    sample = rows if isinstance(rows, pl.DataFrame) else PartitionedTable(rows).sample(MOST_COMPARED)
    findings += model.drift(sample, model.target.name)
    findings += about_seen_rows(model, random_rows(sample, MOST_COMPARED), "The model")
    outcomes = outcomes_on(model, rows, name, findings)
    result = evaluation_of(model, rows, outcomes, findings, expected)
    warn_of([*findings, *([] if result.holds else [Finding("verdict", result.verdict, serious=True)])])
    return result


def labelled_rows(
    model: SupervisedModel, table: Any, options: NewRowOptions
) -> tuple[Any, str, list[Finding]]:
    """The assembled rows that can be scored, the table's name, and what was noticed.

    The rows are a frame, or `Partitions` if the table is in partitions.
    """
    new, target, without_history = (
        model.read(table, options, model.target.name),
        model.target,
        options.without_history,
    )

    def stages(rows: NewRows) -> pl.DataFrame:
        """Which rows pass each test, and those before it."""
        sound = ~rows.bad_rows
        timely = sound if without_history else sound & ~rows.lacks_history
        labelled = timely & series(rows.frame, target.name).is_not_null()
        known = labelled & LocalTable(rows.frame).values(target.as_number()).is_not_null()
        return pl.DataFrame({"sound": sound, "timely": timely, "labelled": labelled, "known": known})

    kept, findings = new.each(lambda rows: rows.frame.filter(stages(rows)["known"])), new.findings
    if kept.height < new.table.height:
        counts = new.each(lambda rows: stages(rows).sum())
        sound, timely, labelled, known = gathered(counts, names_in(counts)).sum().row(0)
        if early := sound - timely:
            absent = " whose earlier rows are absent."
            findings.append(Finding.of("no_history", "Set aside ", Tally(early, "row"), absent))
        if unlabelled := timely - labelled:
            lack = f" with no {target.name!r}."
            findings.append(Finding.of("unlabelled", "Set aside ", Tally(unlabelled, "row"), lack))
        if unknown := labelled - known:
            findings.append(unknown_classes(unknown, new.name))
    if not kept.height:
        raise TabwrightError(
            f"No row of {new.name} has a value of {target.name!r} that the model knows, so there is "
            "nothing to score. Fill that column in, or use predict."
        )
    return kept, new.name, findings


def outcomes_on(model: SupervisedModel, rows: AnyRows, name: str, findings: list[Finding]) -> Outcomes:
    """Weighted and resampled as in training, where the new rows have those columns."""
    target, present = model.target, names_in(rows)
    truth = gathered(
        rows, [target.name], lambda frame: LocalTable(frame).values(target.as_number()).to_frame()
    )
    y = truth.to_series().to_numpy().astype(np.intp if target.classes else np.float64)
    schema, weight = model.assembly.outputs, np.ones(rows.height)
    if column := schema.with_role("weight"):
        weight = _weights(_those_present(rows, [column.name]), column.name, name, findings)
    units = duplicate_units(rows, [each for each in model.inputs if each in present], y)
    group = column.name if (column := schema.with_role("group")) else model.entity
    if group is not None and group in present:
        units = joined(units, level_numbers(gathered(rows, [group]).to_series()))
    elif group is not None:
        message = f"{name} lacks the group {group!r}, so the score's interval may be too narrow."
        findings.append(Finding("ungrouped", message, (group,)))
    elif model.period:
        timeline = model.period.timeline
        units = resampled_units(units, timeline.times(_those_present(rows, timeline.names)))
    return Outcomes(y, _predicted(model, rows), weight, units, model.decision, objective=target.objective)


def _predicted(model: SupervisedModel, rows: AnyRows) -> Floats:
    if isinstance(rows, pl.DataFrame):
        return model.predicted(rows)
    made = rows.collect(lambda frame, _: pl.Series(model.predicted(frame).ravel()).to_frame())
    return made.to_series().to_numpy().reshape(rows.height, -1)


def _those_present(rows: AnyRows, names: Sequence[str]) -> pl.DataFrame:
    present = [name for name in names_in(rows) if name in names]
    return gathered(rows, present) if present else pl.DataFrame(height=rows.height)


def evaluation_of(
    model: SupervisedModel,
    rows: AnyRows,
    outcomes: Outcomes,
    findings: list[Finding],
    expected: Estimate | None,
) -> Evaluation:
    def always(constant: Floats | float) -> Outcomes:
        return outcomes.with_predictions(np.broadcast_to(constant, outcomes.predicted.shape))

    metric, coverage = metric_named(model.metric, outcomes.classes), None
    test, theirs, gain = scores_beside_baseline(metric, outcomes, always(model.baseline))
    if model.best_constant is not None:
        gain = compare(metric, outcomes, always(model.best_constant), "")
    if model.intervals:
        low, high = model.bounds(_those_present(rows, model.placing), outcomes.predicted)
        coverage = outcomes.share_between(low, high)
    now = test.get(metric.name)
    verdict = judge(metric.label, now, expected, gain.gain, higher_is_better=metric.higher_is_better)
    return Evaluation(rows.height, test, theirs, coverage, findings, *verdict)


def about_seen_rows(model: SupervisedModel, frame: pl.DataFrame, name: str) -> list[Finding]:
    if not (share := model.seen.suspects(frame)[1] if model.seen else 0):
        return []
    message = (
        f"{name} learned from about {share:.0%} of these rows, so its score is too good. Use other rows."
    )
    return [Finding("seen_rows", message, serious=True)]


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
