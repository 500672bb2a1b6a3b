"""From a raw table and the options to a panel of series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.core.findings import Finding, Tally
from tabwright.core.schema import UTC_OFFSET_SUFFIX, kind_of
from tabwright.forecasting import discovery
from tabwright.forecasting.backtest import LEAST_PERIODS
from tabwright.forecasting.calendar import Ints, SeriesCalendar
from tabwright.forecasting.lags import target_lags
from tabwright.forecasting.layout import SeriesLayout, dated_rows, panel_of
from tabwright.forecasting.panel import Panel
from tabwright.forecasting.time_columns import TimeColumns, find_time_columns
from tabwright.forecasting.wide import lengthened
from tabwright.io.options import read_options
from tabwright.io.values.context import KEPT_AS_TEXT
from tabwright.options import TrainOptions
from tabwright.preparation.assembly import Assembled, assemble
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.order import split_assembly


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
    assembled, is_wide = _assembled(table, options)
    reading, source, target = assembled.reading, assembled.reading.name, options.target
    findings = [each for each in reading.findings if each.kind != "identifier"]
    assembly, frame, recipe_text, lags = _after_recipe(assembled, findings)
    for name in (*options.series, *options.known):
        if name not in frame:
            raise TabwrightError(f"{source} has no column {name!r}. {suggestion(name, frame.columns)}")
    if kind_of(frame.get_column(target)) != "number":
        cause = next((f.message for f in findings if f.kind in KEPT_AS_TEXT and target in f.columns), "")
        raise TabwrightError(
            f"A forecast is of numbers, and {target!r} in {source} is not. "
            f"{cause or 'Choose another --target.'}"
        )
    left_out = [each for each in assembled.left_out if each.kind != "identifier"] + lags
    gone = {name for each in left_out for name in each.columns}
    if leaks := gone.intersection(options.known):
        raise UsageError(
            f"{quoted(leaks)} cannot be known ahead. "
            f"{next(f for f in left_out if leaks & {*f.columns}).message}"
        )
    named = [target, *options.series, *options.known, *gone]
    time = find_time_columns(frame, options.time, named, source)
    frame, moments = dated_rows(frame, time, findings)
    frame, moments, distinct = _without_strays(frame, moments, time, source, findings)

    extras = {name for column in reading.format.columns for name in column.extras}
    others = [
        n
        for n in frame.columns
        if n not in (*named, *time.names, *extras) and not n.endswith(UTC_OFFSET_SUFFIX)
    ]
    own = discovery.find_calendar(distinct, time.is_dated)
    calendar = _calendar(own, distinct, time, options, source)
    series = tuple(options.series)
    if not series:
        series, apart = discovery.find_series(frame, moments, others)
        if (options.every or options.combine) and (apart < 0.9 or own is None):  # These rows are events.
            series = ()
    layout = SeriesLayout(
        target,
        time,
        calendar,
        series,
        combine=options.combine or ("sum" if options.every else None),
        is_coarser=calendar != own,
        country=options.holidays,
    )
    identifiers = [
        f
        for f in assembled.left_out
        if f.kind == "identifier" and not {*f.columns} & {*series, *named, *time.names}
    ]
    unusable = {*series, *(name for each in identifiers for name in each.columns)}
    layout, unused = discovery.with_covariates(
        layout, frame, options.known, [n for n in others if n not in unusable]
    )
    sums_events = layout.combine == "sum" and options.absent is None
    layout = replace(layout, absent_is_zero=options.absent == "zero" or sums_events)
    keys, panel = panel_of(frame, moments, layout, source, findings)
    if options.absent is None and not sums_events and not is_wide and discovery.absent_means_zero(panel):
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
    findings += discovery.about_series(layout, panel, panel.live(options.horizon))
    rows = {"read": reading.frame.height, "bad": int(reading.bad_rows.sum())}
    rows["used"] = frame.height - frame.get_column(target).null_count()
    return SeriesData(
        source,
        _with_few_checks(assembly, layout),
        recipe_text,
        layout,
        keys,
        panel,
        rows,
        findings,
        [*left_out, *identifiers, *unused],
        is_wide,
    )


def _assembled(table: Any, options: TrainOptions) -> tuple[Assembled, bool]:
    """Also whether the table had a column for each period."""
    assert options.time
    # A forecast finds its own time columns, which may be several, or text.
    plain = options.replace(
        time=None if "," in options.time else options.time,
        task="regression",
        keep=(*options.keep, *options.known),
    )
    try:
        return assemble(table, plain), False
    except UsageError:
        raise
    except TabwrightError:
        if str(table) == "-" or not (
            long := lengthened(table, read_options(options.read), options.time, options.target)
        ):
            raise
    assembled = assemble(long[0], plain.replace(read={}))
    findings = tuple(each for each in long[1].findings if each.serious or each.changed)
    return replace(assembled, reading=replace(assembled.reading, name=long[1].name, findings=findings)), True


def _after_recipe(
    assembled: Assembled, findings: list[Finding]
) -> tuple[FittedRecipe, pl.DataFrame, str, list[Finding]]:
    """The recipe's steps that learn nothing, their result, their text, and the lags among its columns."""
    steps = assembled.recipe.steps if assembled.recipe else ()
    leading, rest = split_assembly(steps)
    assembly, frame, text = (
        assembled.assembly,
        assembled.fitting.table.frame,
        assembled.recipe_with((), ()).to_toml(),
    )
    if len(leading) > assembled.steps_done:
        end = assembled.start.through(leading)
        assembly, frame = replace(end.fitted(), format=assembled.format), end.table.frame
        text = assembled.recipe_with(
            leading[assembled.steps_done :], [""] * (len(leading) - assembled.steps_done)
        ).to_toml()
    findings += assembly.findings
    if rest:
        message = (
            f"A forecast prepares its own features, so it does not use the recipe from {rest[0].title} on."
        )
        findings.append(Finding("unused_steps", message, serious=True))
    lags = [
        Finding("lag", f"{name!r} is made from the target, whose past the forecast reads itself.", (name,))
        for name in target_lags(assembly)
    ]
    return assembly, frame, text, lags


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


def _with_few_checks(assembly: FittedRecipe, layout: SeriesLayout) -> FittedRecipe:
    """Later dates, new series and a target that has grown are what a forecast expects of new rows."""
    assert assembly.format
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
        for column in assembly.format.columns
    )
    return replace(assembly, format=replace(assembly.format, columns=tuple(columns)))
