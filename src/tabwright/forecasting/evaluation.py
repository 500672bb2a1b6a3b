"""The score of a saved forecast on what came after its origin."""

from dataclasses import replace
from typing import Any

import numpy as np

from tabwright.core.errors import TabwrightError, counted
from tabwright.core.findings import Finding, Tally, warn_of
from tabwright.core.result import Result
from tabwright.evaluation.confidence_intervals import Estimate, first_scores
from tabwright.evaluation.verdict import State, judge
from tabwright.forecasting.blend import banded, blended
from tabwright.forecasting.history import with_newer
from tabwright.forecasting.model import ForecastModel
from tabwright.forecasting.scores import METRICS, Backtest
from tabwright.forecasting.summary import ForecastSummary
from tabwright.forecasting.windows import windows_of
from tabwright.options import NewRowOptions


class ForecastEvaluation(Result):
    rows: int
    test: dict[str, Estimate]
    baseline: dict[str, Estimate]
    """Of repeating the last season."""
    interval_coverage: float
    findings: list[Finding]
    state: State
    verdict: str
    """The state in a sentence, with its evidence."""

    @property
    def holds(self) -> bool:
        return self.state in ("holds", "unclear")

    def __repr__(self) -> str:
        return f"ForecastEvaluation({counted(self.rows, 'value')}, {first_scores(self.test)})"


def evaluate(
    model: ForecastModel, summary: ForecastSummary, table: Any, options: NewRowOptions
) -> ForecastEvaluation:
    test, findings = _backtest(model, table, options)
    own, theirs, metric = test.estimates(), test.baseline.estimates(), summary.metric
    gain = test.comparison(metric).gain if metric in own else None
    verdict = judge(METRICS[metric], own.get(metric), summary.test[metric], gain, baseline="seasonal naive")
    result = ForecastEvaluation(len(test.truth), own, theirs, float(test.inside.mean()), findings, *verdict)
    warn_of([*findings, *([] if result.holds else [Finding("verdict", result.verdict, serious=True)])])
    return result


def _backtest(model: ForecastModel, table: Any, options: NewRowOptions) -> tuple[Backtest, list[Finding]]:
    """Forecasts from the model's origin, and from one horizon later, and so on to the end of the table."""
    keys, newer, findings = model.read_history(table, options)
    layout, blend = model.layout, model.blend
    # Rows up to the origin are what the model learned from, so they stay as it has them.
    newer = replace(newer, y=np.where(newer.start + np.arange(newer.length) > model.origin, newer.y, np.nan))
    if not (count := int((~np.isnan(newer.y)).sum())):
        raise TabwrightError(
            f"The table has no value of {layout.target!r} after {layout.date(model.origin)}, where training "
            "ended, so there is nothing to score. Give later rows."
        )
    panel = with_newer(layout, model.series, model.history, keys, newer)[1]
    origins = np.arange(model.origin - panel.start, panel.length - 1, blend.horizon)
    seen = ~np.isnan(panel.y)
    # A series that has no value at an origin is forecast from its last one before.
    latest = np.maximum.accumulate(np.where(seen, np.arange(panel.length), -1), axis=1)[:, origins]
    series, at = np.nonzero((latest >= 0) & (latest > origins - blend.horizon))
    windows = windows_of(panel, series, latest[series, at], blend.horizon)
    forecast = blended([each.forecast(windows) for each in blend.members], blend.weights, windows)
    is_later = windows.origins[:, None] + windows.steps > origins[at, None]
    test = Backtest.of(
        windows, np.where(is_later, windows.truth(panel), np.nan), *banded(forecast, windows, blend.intervals)
    )
    if not len(test.truth):
        raise TabwrightError(
            f"No row of the table is within the horizon of earlier values of its series, so there is nothing "
            f"to score. Give the rows from {layout.date(model.origin + 1)} on."
        )
    if lost := count - len(test.truth):
        findings.append(
            Finding.of(
                "no_history", "Set aside ", Tally(lost, "value"), " with no recent history to forecast from."
            )
        )
    return test, findings
