"""From a log of events to labelled rows: each entity at regular dates, with what it did next."""

from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import OptionError, TabwrightError, UsageError, counted, suggestion
from tabwright.core.findings import Finding, Tally
from tabwright.core.schema import Column, kind_of, series
from tabwright.options import OutcomeOptions
from tabwright.steps.helpers.keys import group_codes
from tabwright.steps.helpers.summaries import summarise
from tabwright.steps.helpers.timeline import Timeline, as_clock, as_span, check_clock, moved, seconds_in

DATE, OUTCOME = "date", "outcome"
MOST_ROWS, MOST_DATES = 50_000_000, 10_000
Span = float | str


def labelled_rows(
    events: pl.DataFrame, name: str, options: OutcomeOptions
) -> tuple[pl.DataFrame, list[Finding]]:
    """A period runs from its date up to, but not including, the date that is `ahead` later."""
    kind, amount = _outcome(options.outcome)
    for column in filter(None, (options.entity, options.time, amount)):
        if column not in events:
            raise TabwrightError(f"{name} has no column {column!r}. {suggestion(column, events.columns)}")
    if options.entity in (DATE, OUTCOME, options.time):
        raise UsageError(f"The entity cannot be {options.entity!r}, which the result has too. Rename it.")
    if amount and kind_of(series(events, amount)) not in ("number", "boolean"):
        raise TabwrightError(
            f"{amount!r} in {name} does not hold numbers, so it has no sum. Use --outcome count."
        )
    if (clock := kind_of(series(events, options.time))) not in ("date", "number"):
        raise TabwrightError(
            f"{options.time!r} in {name} holds neither dates nor numbers. Read it as one with "
            f"--type {options.time + '=date'!r}, or choose another --time."
        )
    ahead = as_span("ahead", options.ahead)
    every = ahead if options.every is None else as_span("every", options.every)
    try:
        check_clock(Column(options.time, clock), ahead, every)
    except TabwrightError as error:
        raise UsageError(str(error).partition(", or make it")[0].rstrip(".") + ".") from None

    is_placed = series(events, options.entity).is_not_null() & series(events, options.time).is_not_null()
    findings = []
    if lost := events.height - int(is_placed.sum()):
        lack = f" with no {options.entity!r} or no {options.time!r}."
        findings.append(Finding.of("unplaced", "Left out ", Tally(lost, "event"), lack))
    if not (events := events.filter(is_placed)).height:
        raise TabwrightError(f"No row of {name} has both {options.entity!r} and {options.time!r}.")
    entities, times = series(events, options.entity), as_clock(series(events, options.time))
    end = _end(times, min(ahead, every, key=seconds_in), options.until, findings)
    dates = _dates(times, end, every)
    ends = moved(dates, ahead, 1).earliest
    if not (is_finished := ends <= end).any():
        raise TabwrightError(
            f"{name} runs from {times.min()!s} to {end[0]!s}, too short for any history and then a period of "
            f"{options.ahead}. Choose a shorter --ahead, or give a longer log."
        )

    codes = group_codes([entities], len(entities))
    line = Timeline(codes, times)
    known = np.unique(codes)
    firsts = line.rows[line.start(known)]
    since = dates.search_sorted(times.gather(firsts), "right").to_numpy()
    if (size := int((len(dates) - since).sum())) > MOST_ROWS:
        raise UsageError(f"That would make {size:,} rows, over {MOST_ROWS:,}. Choose a longer --every.")
    seen = [np.flatnonzero(since <= place) for place in range(len(dates))]
    who, when = np.concatenate(seen), np.repeat(np.arange(len(dates)), [len(each) for each in seen])
    starts, stops = (line.before(known[who], bound.gather(when)) for bound in (dates, ends))
    if amount:
        values = series(events, amount)
        if missing := values.null_count():
            findings.append(
                Finding.of(
                    "missing_amounts",
                    f"{amount!r} is missing in ",
                    Tally(missing, "event"),
                    ", which add nothing.",
                )
            )
        outcome = summarise(values.fill_null(0).gather(line.rows), starts, stops, "sum", least=0).round(10)
    else:
        counts = pl.Series(stops - starts)
        outcome = counts if kind == "count" else ((counts > 0) == (kind == "any")).cast(pl.Int64)
    if seconds_in(every) < seconds_in(ahead):
        message = (
            "The periods overlap, so neighbouring rows share events, and a score from them is somewhat too "
            "good. Leave out --every for a score to rely on."
        )
        findings.append(Finding("overlap", message, serious=True, options=("every",)))
    if dates.dtype == pl.Datetime(time_zone=None) or dates.dtype == pl.Datetime("ns"):
        dates = dates.cast(pl.Date) if (dates.dt.truncate("1d") == dates).all() else dates
    columns = {options.entity: entities.gather(firsts[who]), DATE: dates.gather(when)}
    return pl.DataFrame(columns | {OUTCOME: outcome.set(~is_finished.gather(when), None)}), findings


def _outcome(text: str) -> tuple[str, str | None]:
    kind, _, amount = text.partition(":")
    if text not in ("none", "any", "count") and not (kind == "sum" and amount):
        raise OptionError("outcome", f"takes none, any, count or sum:COL, not {text!r}.")
    return kind, amount or None


def _end(times: pl.Series, shortest: Span, until: Any, findings: list[Finding]) -> pl.Series:
    """The moment before which the log is complete. A day that it ends within is not."""
    if until is not None:
        return _given_end(times, until)
    ordered = times.unique().sort()
    last = ordered.tail(1)
    gaps = ordered.to_physical().diff().fill_null(0)
    widest = int(gaps.arg_max() or 0)
    after = int((times >= ordered[widest]).sum())
    if after <= len(times) / 100 and gaps[widest] > gaps.sum() / 2:
        raise TabwrightError(
            f"The log stops at {ordered[widest - 1]!s}, but for {counted(after, 'event')} from "
            f"{ordered[widest]!s} on. Correct those, or say where it ends with --until."
        )
    if times.dtype.is_numeric():
        return last + 1 if (times == times.floor()).all() else last
    if seconds_in(shortest) < seconds_in("1d"):
        return last.dt.truncate(str(shortest))
    return last.dt.offset_by("1d") if (ordered.dt.truncate("1d") == ordered).all() else last.dt.truncate("1d")


def _given_end(times: pl.Series, until: Any) -> pl.Series:
    try:
        if times.dtype.is_numeric():
            return pl.Series([float(until)]).cast(times.dtype)
        moment = datetime.fromisoformat(until.isoformat() if isinstance(until, date) else until)
    except (ValueError, TypeError):
        wanted = "a number" if times.dtype.is_numeric() else "a date such as 2024-01-31"
        raise OptionError("until", f"takes {wanted}, not {until!r}.") from None
    end, zone = pl.Series([moment]), getattr(times.dtype, "time_zone", None)
    return (end if moment.tzinfo and zone else end.dt.replace_time_zone(zone)).cast(times.dtype)


def _dates(times: pl.Series, end: pl.Series, every: Span) -> pl.Series:
    """Counted back from the end, so that no recent event is wasted. Each has an earlier event."""
    steps = pl.int_range(MOST_DATES, -1, -1, eager=True)
    ends = end.new_from_index(0, len(steps))
    if isinstance(every, str):
        unit = every.lstrip("0123456789")
        reach = (end - times.sort().head(1)).dt.total_seconds()[0]
        steps = steps.filter(steps <= 1.2 * reach / seconds_in(every) + 2)
        dates = ends.head(len(steps)).dt.offset_by(
            (steps * -int(every.removesuffix(unit))).cast(pl.String) + unit
        )
    else:
        dates = ends - steps * (int(every) if every.is_integer() else every)
    if (dates := dates.filter(dates > times.min())).len() > MOST_DATES:
        raise UsageError(f"That would make over {MOST_DATES:,} dates. Choose a longer --every.")
    return dates
