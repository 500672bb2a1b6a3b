"""What a model of rows should be told, where its table or its recipe is really a forecast."""

import shlex

import numpy as np

from tabwright.core.errors import TabwrightError, counted, quoted
from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.operations import History
from tabwright.forecasting.calendar import SeriesCalendar
from tabwright.forecasting.discovery import distinct_of, find_calendar, find_series
from tabwright.forecasting.lags import target_lags
from tabwright.forecasting.layout import dated_rows
from tabwright.forecasting.time_columns import find_time_columns
from tabwright.options import TrainOptions
from tabwright.preparation.problem import Problem
from tabwright.steps.helpers.timeline import seconds_in

_LEAST_PERIODS, _LEAST_FILLED = 12, 0.7
_HORIZONS = {"hour": 48, "day": 28, "week": 13, "month": 12, "quarter": 8, "year": 5}


def about_forecasting(problem: Problem, options: TrainOptions) -> list[Finding]:
    if problem.assembled.gap or options.related is not None or options.independent:
        return []
    if lags := target_lags(problem.assembled.assembly):
        return [_about_lags(lags, problem)]
    return [] if problem.data.classes else _suggestion(problem, options)


def _about_lags(lags: dict[str, History], problem: Problem) -> Finding:
    # A window, such as a rolling mean, starts with the row before.
    nearest = [(lag, history) for history in lags.values() for lag in history.lags or [1]]
    rows = [int(lag) for lag, history in nearest if history.rows or not history.lags]
    spans = [lag for lag, history in nearest if not history.rows and history.lags]
    if rows and (not spans or min(rows) == 1):
        ahead = "one step" if min(rows) == 1 else f"at most {counted(min(rows), 'step')}"
    else:
        ahead = f"at most {min(spans, key=seconds_in)}"
    message = (
        f"The score is {ahead} ahead: each test row was given the true earlier values of "
        f"{problem.data.target.name!r}, through {quoted(lags, 3)}. Further ahead, the error can be "
        "many times larger."
    )
    remedy = "" if problem.data.classes else " To forecast and score N periods ahead, add --horizon N."
    return Finding("one_step_ahead", message + remedy, serious=True, options=("horizon",))


def _suggestion(problem: Problem, options: TrainOptions) -> list[Finding]:
    fitting = problem.assembled.fitting
    frame, dates = fitting.table.frame, [column.name for column in fitting.schema if column.kind == "date"]
    years = [name for name in frame.columns if name.casefold() == "year"]
    for name in [options.time] if options.time else [n for n in (*dates[:2], *years) if n != options.target]:
        try:
            time = find_time_columns(frame, name, [options.target], "")
        except TabwrightError:
            continue
        rows, moments = dated_rows(frame, time, [])
        distinct = distinct_of(moments)
        if (
            not time.is_dated
            or len(distinct) < _LEAST_PERIODS
            or not (calendar := find_calendar(distinct, True))
        ):
            continue
        series, apart, _ = find_series(
            rows, moments, [n for n in frame.columns if n not in (options.target, *time.names)]
        )
        count = only(rows, series).n_unique() if series else 1
        if apart == 1 and len(moments) >= _LEAST_FILLED * count * _periods(calendar, distinct):
            horizon = min(_HORIZONS.get(calendar.period.split()[-1], 12), len(distinct) // 3)
            found = f"{count:,} series by {quoted(series)}" if series else "a series"
            message = (
                f"The table looks like {found}, with a row for each {calendar.period}. To forecast "
                f"{'them' if series else 'it'}, add {'' if options.time else f'--time {shlex.quote(name)} '}"
                f"--horizon {horizon}, or as many periods as you need."
            )
            return [Finding("looks_like_series", message, options=("horizon",))]
    return []


def _periods(calendar: SeriesCalendar, distinct: np.ndarray) -> int:
    return int(np.ptp(calendar.periods_of(distinct)[0])) + 1
