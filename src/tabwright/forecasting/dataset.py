"""From a raw table and the options to a panel of series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.core.findings import Finding, Tally
from tabwright.core.schema import kind_of
from tabwright.core.schema import series as column_of
from tabwright.forecasting import discovery
from tabwright.forecasting.backtest import LEAST_PERIODS
from tabwright.forecasting.calendar import Ints, SeriesCalendar
from tabwright.forecasting.layout import SeriesLayout, dated_rows, panel_of
from tabwright.forecasting.panel import Panel
from tabwright.forecasting.reading import DatedRows, read_rows
from tabwright.forecasting.time_columns import TimeColumns, find_time_columns
from tabwright.io.table_format import TableFormat
from tabwright.io.values.context import KEPT_AS_TEXT
from tabwright.options import TrainOptions
from tabwright.recipe.fitted import FittedRecipe


@dataclass(frozen=True)
class SeriesData:
    source: str
    assembly: FittedRecipe
    recipe_text: str
    layout: SeriesLayout
    keys: pl.DataFrame
    panel: Panel
    rows: dict[str, int]
    findings: list[Finding]
    left_out: list[Finding]
    is_wide: bool


def read_series(table: Any, options: TrainOptions) -> SeriesData:
    assert options.time and options.horizon
    read = read_rows(table, options)
    source, target, findings = read.source, options.target, list(read.findings)
    left_out = [each for each in read.left_out if each.kind != "identifier"]
    _check_columns(read, left_out, options)
    named = [target, *options.series, *options.known, *(name for each in left_out for name in each.columns)]
    time = find_time_columns(read.frame, options.time, named, source)
    frame, moments, distinct = _without_strays(
        *dated_rows(read.frame, time, findings), time, source, findings
    )
    extras = [name for column in read.format.columns for name in column.extras]
    others = [name for name in frame.columns if name not in (*named, *time.names, *extras)]

    own = discovery.find_calendar(distinct, time.is_dated)
    combine, offered = options.combine or ("sum" if options.every else None), options.series or others
    found = discovery.find_series(frame, moments, offered)
    is_sparse = own is None or found.filled < 0.3 or 0 < len(own.open) < 5
    if (
        is_sparse
        and time.is_dated
        and not combine
        and (staggered := discovery.find_staggered(frame, moments, offered))
    ):
        calendar, found = staggered
    else:
        calendar = _calendar(own, distinct, time, options, source)
    are_events = bool(combine) and (own is None or found.apart < 0.9 or found.filled < 0.5)
    series = tuple(options.series) or (() if are_events or found.apart < 0.6 else found.columns)
    layout = SeriesLayout(
        target,
        time,
        calendar,
        series,
        combine=combine,
        is_coarser=calendar != own,
        country=options.holidays,
        absent_is_zero=options.absent == "zero" if options.absent else are_events and combine == "sum",
    )
    identifiers = [
        f for f in read.left_out if f.kind == "identifier" and {*f.columns} <= {*others} - {*series}
    ]
    spoken_for = {*series, *(name for each in identifiers for name in each.columns)}
    layout, unused = discovery.with_covariates(
        layout, frame, options.known, [n for n in others if n not in spoken_for]
    )

    if read.is_wide and layout.past:  # Such as each year's total beside its months.
        names = tuple(each.name for each in layout.past)
        unused.append(
            Finding("unused", f"The periods of {quoted(names)} are not those of the target.", names)
        )
        layout = replace(layout, past=())

    keys, panel = panel_of(frame, moments, layout, source, findings)
    if not (options.absent or layout.absent_is_zero or combine == "mean") and discovery.absent_means_zero(
        panel, column_of(frame, target)
    ):
        layout = replace(layout, absent_is_zero=True)
        keys, panel = panel_of(frame, moments, layout, source, [])
        message = (
            f"{target!r} is never 0, and many periods have no row, so those are taken as 0. If they are "
            "unknown, pass --absent missing."
        )
        findings.append(Finding("absent_is_zero", message, (target,), changed=True, options=("absent",)))
    if not time.is_dated:
        calendar = replace(calendar, cycle=discovery.find_cycle(panel))
        layout, panel = replace(layout, calendar=calendar), replace(panel, calendar=calendar)
    _check_length(panel, options.horizon, source)
    return SeriesData(
        source=source,
        assembly=_with_few_checks(read.assembly, read.format, layout),
        recipe_text=read.recipe_text,
        layout=layout,
        keys=keys,
        panel=panel,
        rows=read.rows | {"used": frame.height - column_of(frame, target).null_count()},
        findings=findings,
        left_out=[*left_out, *identifiers, *unused],
        is_wide=read.is_wide,
    )


def _check_columns(read: DatedRows, left_out: list[Finding], options: TrainOptions) -> None:
    frame, target = read.frame, options.target
    for name in (*options.series, *options.known):
        if name not in frame:
            raise TabwrightError(f"{read.source} has no column {name!r}. {suggestion(name, frame.columns)}")
    if kind_of(column_of(frame, target)) != "number":
        causes = (f.message for f in read.findings if f.kind in KEPT_AS_TEXT and target in f.columns)
        raise TabwrightError(
            f"A forecast is of numbers, and {target!r} in {read.source} is not. "
            + next(causes, "Choose another --target.")
        )
    for finding in left_out:
        if leaks := {*finding.columns} & {*options.known}:
            raise UsageError(f"{quoted(leaks)} cannot be known ahead. {finding.message}")


def _without_strays(
    frame: pl.DataFrame, moments: Ints, time: TimeColumns, source: str, findings: list[Finding]
) -> tuple[pl.DataFrame, Ints, Ints]:
    """Also the distinct moments."""
    distinct = discovery.distinct_of(moments)
    if len(distinct) < LEAST_PERIODS:
        raise _too_short(source, f"{len(distinct)} different values of {quoted(time.names)}")
    if (strays := discovery.strays(distinct, moments)).any():
        first = " ".join(str(each[0]) for each in time.columns(moments[strays][:1]))
        fact = "Set aside ", Tally(int(strays.sum()), "row"), f" dated far from all others, such as {first}. "
        findings.append(
            Finding.of(
                "stray_dates",
                *fact,
                "Correct the dates if they are mistyped.",
                columns=tuple(time.names),
                serious=True,
            )
        )
        frame, moments = frame.filter(~strays), moments[~strays]
        distinct = discovery.distinct_of(moments)
    return frame, moments, distinct


def _calendar(
    own: SeriesCalendar | None, distinct: Ints, time: TimeColumns, options: TrainOptions, source: str
) -> SeriesCalendar:
    if options.holidays and not time.is_dated:
        raise UsageError("--holidays needs dates, and the time column holds plain numbers. Leave it out.")
    if options.every:
        return discovery.coarser_calendar(options.every, own, distinct, time.is_dated)
    if own is None:
        raise TabwrightError(
            f"The times in {quoted(time.names)} of {source} keep to no period, so its rows look like single "
            "events. Say which period to forecast, such as --every day or --every week. The rows of each are "
            "then added up, or with --combine mean, averaged."
        )
    return own


def _check_length(panel: Panel, horizon: int, source: str) -> None:
    longest = int((~np.isnan(panel.y)).sum(axis=1).max())
    if longest < LEAST_PERIODS:
        raise _too_short(source, f"{panel.calendar.counted(longest)} in its longest series")
    if horizon > 2 * panel.length:
        raise TabwrightError(
            f"--horizon {horizon} is over twice the {panel.calendar.counted(panel.length)} that {source} "
            "covers. Choose a shorter one, or add history."
        )


def _too_short(source: str, what: str) -> TabwrightError:
    return TabwrightError(
        f"{source} has only {what}, and a forecast needs {LEAST_PERIODS} periods. Add history."
    )


def _with_few_checks(assembly: FittedRecipe, format: TableFormat, layout: SeriesLayout) -> FittedRecipe:
    """Later dates, new series and a target that has grown are what a forecast expects of new rows."""
    known = {each.name for each in layout.known}
    used = {
        layout.target,
        *layout.series,
        *layout.time.names,
        *(each.name for each in (*layout.past, *layout.static)),
    }
    used = set(assembly.inputs_behind([*used, *known]))
    columns = (
        column
        if column.name in known
        else replace(
            column,
            low=None,
            high=None,
            had_gaps=True,
            pooled=True,
            categories=column.categories * (column.name in used),
            magnitudes=column.magnitudes * (column.name == layout.target),
        )
        for column in format.columns
    )
    return replace(assembly, format=replace(format, columns=tuple(columns)))
