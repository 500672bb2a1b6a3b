"""A saved model's score in each period of some labelled rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.formatting import figure, short_number
from tabwright.core.result import Result
from tabwright.core.schema import Column, kind_of, series
from tabwright.evaluation.confidence_intervals import Estimate, estimates
from tabwright.evaluation.metrics import Metric
from tabwright.evaluation.outcomes import Outcomes
from tabwright.io.read.table import read_table
from tabwright.prediction.model import SupervisedModel
from tabwright.prediction.timeline import Timeline

_MOST_PERIODS, _LEAST_ROWS = 16, 30
_SPANS = {"1h": "%F %H:00", "1d": "%F", "1w": "week of %F", "1mo": "%Y-%m", "1q": "%Y Q%q", "1y": "%Y"}
_MATTERS, _MARGIN = 0.1, 1.5
"""The latest period is a second look at the same rows, so it takes more evidence than the first."""


class PeriodScore(Result):
    name: str
    rows: int
    score: Estimate | None


def times_of(
    model: SupervisedModel, frame: pl.DataFrame, named: str | None, source: str
) -> tuple[str | None, pl.Series | None]:
    """The column that was named, or else the model's own time, or else the only date."""
    if named is not None:
        if named not in frame:
            raise TabwrightError(f"{source} has no column {named!r}. {suggestion(named, frame.columns)}")
        values = series(frame, named)
        if values.dtype == pl.String:  # Training did not have it, so it was not read.
            values = read_table(values.to_frame("time")).frame.to_series()
        if kind_of(values) not in ("date", "number") or len(values) != frame.height:
            raise TabwrightError(
                f"{named!r} in {source} holds neither dates nor numbers. Name another --time."
            )
        frame, timeline = values.to_frame(named), Timeline((Column(named, kind_of(values)),))
    elif model.period:
        timeline = model.period.timeline
    elif len(dates := [each.name for each in frame if kind_of(each) == "date"]) == 1:
        timeline = Timeline((Column(dates[0], "date"),))
    else:
        return None, None
    times = pl.Series(timeline.times(frame), nan_to_null=True)
    if timeline.has_dates:
        times = (times * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    return ", ".join(timeline.names), times


def scores_by_period(times: pl.Series, outcomes: Outcomes, metric: Metric) -> list[PeriodScore]:
    """By the shortest calendar unit that gives few enough periods. Numbers are cut into equal shares."""
    most = min(_MOST_PERIODS, times.count() // _LEAST_ROWS)
    if most < 2:
        return []
    for span, form in _SPANS.items() if times.dtype.is_temporal() else ():
        starts = times.dt.truncate(span)
        if starts.drop_nulls().n_unique() <= most or span == "1y":
            ordered = starts.drop_nulls().unique().sort()
            names = ordered.dt.strftime(form).to_list()
            break
    else:
        cuts = np.unique(np.quantile(times.drop_nulls().to_numpy(), np.arange(most) / most, method="lower"))
        places = np.searchsorted(cuts, times.fill_null(cuts[0]).to_numpy(), side="right") - 1
        starts, ordered = pl.Series(cuts[places]).set(times.is_null(), None), pl.Series(cuts)
        names = [f"from {short_number(cut)}" for cut in cuts]
    periods = []
    for name, start in zip(names[-_MOST_PERIODS:], ordered[-_MOST_PERIODS:], strict=True):
        rows = outcomes.take((starts == start).fill_null(False).to_numpy())
        # Within one period, blocks of time would leave too few units to resample.
        rows = replace(rows, units=np.arange(len(rows.truth))) if np.unique(rows.units).size < 10 else rows
        score = estimates([metric], rows).get(metric.name) if len(rows.truth) >= _LEAST_ROWS else None
        periods.append(PeriodScore(name, len(rows.truth), score))
    return periods if len(periods) > 1 else []


def has_worsened_lately(
    periods: Sequence[PeriodScore], metric: Metric, expected: Estimate | None
) -> str | None:
    """A verdict, where good earlier periods would hide that the latest is clearly worse than training."""
    latest = next((each for each in reversed(periods) if each.score), None)
    if not (latest and latest.score and expected):
        return None
    better, worse = (latest.score, expected) if metric.higher_is_better else (expected, latest.score)
    noise = _MARGIN * np.hypot(better.high - better.value, worse.value - worse.low)
    if worse.value - better.value <= max(noise, _MATTERS * abs(expected.value)):
        return None
    scores = (
        f"its {metric.label} is {figure(latest.score.value)}, against {figure(expected.value)} in training"
    )
    return f"The model has become worse in the latest period, {latest.name}: {scores}. Refit it."
