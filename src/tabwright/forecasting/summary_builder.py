"""Putting the summary of a forecast together."""

from collections.abc import Iterator
from time import monotonic

import numpy as np
import polars as pl

from tabwright.automl.budget import Clock
from tabwright.core.errors import counted, quoted
from tabwright.core.findings import Finding, Tally
from tabwright.evaluation.confidence_intervals import Comparison
from tabwright.forecasting.backtest import LEAST_PERIODS, Plan, Searched
from tabwright.forecasting.dataset import SeriesData
from tabwright.forecasting.model import ForecastModel
from tabwright.forecasting.pictures import pictures_of
from tabwright.forecasting.summary import CandidateRow, ForecastSummary
from tabwright.forecasting.windows import context_of


def summary_of(
    data: SeriesData,
    model: ForecastModel,
    plan: Plan,
    searched: Searched,
    forecast: pl.DataFrame,
    clock: Clock,
) -> ForecastSummary:
    layout, panel, test, calendar = data.layout, data.panel, searched.test, data.layout.calendar
    tested, groups = np.unique(test.series, return_inverse=True)
    by_series = test.by(groups, [layout.label(data.keys, each) for each in tested])
    worst = sorted(range(len(tested)), key=lambda place: -(by_series[place].mase or 0))
    scores, reach = test.estimates(), int(test.steps.max())
    metric = plan.metric if plan.metric in scores else "mae"
    comparison = test.comparison(metric)
    origins = [layout.date(panel.start + each) for each in np.unique(test.origins)]
    live = np.flatnonzero(model.history.live(plan.horizon))
    sampled = f", for a sample of {len(tested):,} series" if len(tested) < 0.9 * len(live) else ""
    leaderboard = [
        CandidateRow(each.name, each.learner, "done", score, seconds, float(weight))
        for each, score, seconds, weight in zip(
            plan.candidates, searched.scores, searched.seconds, searched.weights, strict=False
        )
    ]
    leaderboard += [
        CandidateRow(each.name, each.learner, "out of time", None, 0.0, 0.0)
        for each in plan.candidates[len(leaderboard) :]
    ]
    chosen = [row.name for row in leaderboard if row.weight]
    findings = [*data.left_out, *data.findings, *_about_series(data, plan.horizon)]
    findings += _about_search(
        leaderboard, comparison, calendar.counted(reach) if reach < plan.horizon else None
    )
    kept = calendar.counted(min(context_of(calendar), panel.length))
    return ForecastSummary(
        source=data.source,
        task="forecast",
        target=layout.target,
        time=tuple(layout.time.names),
        series=layout.series,
        series_count=len(panel.y),
        period=calendar.period,
        seasons=tuple(round(each, 2) for each in calendar.seasons),
        horizon=plan.horizon,
        ahead=calendar.counted(plan.horizon),
        first=layout.date(panel.start),
        origin=layout.date(model.origin),
        found=_found(data),
        known=tuple(each.name for each in layout.known),
        past=tuple(each.name for each in layout.past),
        static=tuple(each.name for each in layout.static if each.name not in layout.series),
        holidays=layout.country,
        metric=metric,
        rows=data.rows,
        features=model.inputs,
        excluded={name: each.message for each in data.left_out for name in each.columns},
        scored_on=f"forecasts up to {calendar.counted(reach)} ahead, from {counted(len(origins), 'origin')} "
        f"between {origins[0]} and {origins[-1]}{sampled}",
        test=scores,
        baseline=test.baseline.estimates(),
        comparisons=(comparison,),
        level=plan.level,
        interval_coverage=float(test.inside.mean()),
        by_step=test.by(test.steps - 1, [str(step + 1) for step in range(reach)]),
        by_series=tuple(by_series[place] for place in worst),
        validation_origins=tuple(layout.date(panel.start + each) for each in searched.validation_origins),
        test_origins=tuple(origins),
        findings=tuple(findings),
        model=chosen[0] if len(chosen) == 1 else "blend",
        leaderboard=tuple(leaderboard),
        holds=f"The model file holds the last {kept} of each series, so that predict needs no table. Share "
        "it and the report only with those who may see them.",
        is_dated=layout.time.is_dated,
        pictures=pictures_of(model, forecast, test, tested[worst].tolist(), panel),
        seconds=monotonic() - clock.started,
    )


def _found(data: SeriesData) -> str:
    layout, panel, calendar = data.layout, data.panel, data.layout.calendar
    by = f" by {quoted(layout.series)}" if layout.series else ""
    value = f"the {layout.combine} of the rows" if layout.combine else "a value"
    seasons = " and ".join(f"{each:.0f}" for each in calendar.seasons if each < panel.length)
    return (
        f"Found {counted(len(panel.y), 'series', 'series')}{by}, with {value} for each {calendar.period} "
        f"from {layout.date(panel.start)} to {layout.date(panel.start + panel.length - 1)}, and "
        + (
            f"{'seasons' if ' ' in seasons else 'a season'} of {seasons} periods."
            if seasons
            else "no season."
        )
    )


def _about_series(data: SeriesData, horizon: int) -> Iterator[Finding]:
    layout, panel, calendar = data.layout, data.panel, data.layout.calendar
    seen, live = ~np.isnan(panel.y), panel.live(horizon)
    counts, least = (
        seen.sum(axis=1),
        max(round(calendar.seasons[0]) + 2 if calendar.seasons else 0, LEAST_PERIODS),
    )
    if gaps := int((panel.ends + 1 - seen.argmax(axis=1) - counts)[counts > 0].sum()):
        remedy = "" if layout.absent_is_zero else " If a period with no row means zero, pass --absent zero."
        fact = f"{layout.target!r} is unknown in ", Tally(gaps, "period"), " between known ones."
        yield Finding.of("missing_periods", *fact, remedy, options=("absent",))
    unusual = {
        "ended_series": (~live & (counts > 0), "ended. To forecast one, give predict a table of its dates."),
        "empty_series": (
            counts == 0,
            f"no value of {layout.target!r} yet. To forecast one, give predict its first values "
            "with --history.",
        ),
        "short_series": (
            live & (counts < least),
            f"under {calendar.counted(least)} of history, so expect larger errors there.",
        ),
    }
    for kind, (rows, rest) in unusual.items():
        if rows.any():
            yield Finding.of(kind, Tally(int(rows.sum()), "series has ", "series have "), rest)


def _about_search(
    leaderboard: list[CandidateRow], comparison: Comparison, reach: str | None
) -> Iterator[Finding]:
    """`reach` is how far ahead the test went, if that is short of the horizon."""
    if late := [row.name for row in leaderboard if row.status != "done"]:
        yield Finding(
            "out_of_time", f"There was no time for {quoted(late)}. Raise --budget.", options=("budget",)
        )
    if reach:
        message = (
            f"The history is too short to test more than {reach} ahead, so the score and the intervals may "
            "flatter later steps. Add history, or choose a shorter --horizon."
        )
        yield Finding("short_history", message, serious=True, options=("horizon",))
    if comparison.verdict == "worse":
        message = "In the test, repeating the last season did better. To ship that, pass --model baseline."
        yield Finding("worse_than_baseline", message, serious=True, options=("model",))
