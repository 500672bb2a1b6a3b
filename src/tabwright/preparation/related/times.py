"""When each table's records were made, and what in them became known only later."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabwright.core.errors import UsageError, quoted, suggestion
from tabwright.core.findings import Finding
from tabwright.core.formula import quote_name
from tabwright.core.frames import random_rows
from tabwright.core.schema import Column, series, unused_name
from tabwright.core.stats import Floats
from tabwright.io.cells import name_key
from tabwright.io.values.identifiers import words_of
from tabwright.preparation.related import names
from tabwright.preparation.related.links import Links
from tabwright.preparation.related.tables import MAIN, Table
from tabwright.steps.helpers.child_rows import in_days

_YEARS = {"year", "yr", "season"}
_JUDGED_ROWS = 100_000


@dataclass(frozen=True)
class Times:
    """The part that each of one table's dates plays."""

    recorded: str | None = None
    """The time of record, as the table has it."""
    time: str | None = None
    """The same on the rows' clock."""
    formulas: Mapping[str, str] = field(default_factory=dict)
    """What puts it on that clock."""
    later: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each date that may lie ahead of a row, with the amounts that are filled in along with it."""
    earlier: Sequence[str] = ()
    """Dates that are never after the time of record, such as that of birth."""
    unusable: Sequence[str] = ()
    """Columns that may tell of a row's future, with no saying when they became known."""
    findings: Sequence[Finding] = ()

    @property
    def withheld(self) -> set[str]:
        """The columns that are not plain facts of the record."""
        tied = (name for own in self.later.values() for name in own)
        return {self.recorded or "", *self.later, *tied, *self.earlier, *self.unusable}


def find_times(links: Links, given: Mapping[str, str | None], used: Sequence[str]) -> dict[str, Times]:
    tables = links.tables
    for table, column in given.items():
        if table == MAIN or table not in tables:
            known = [name for name in tables if name != MAIN]
            raise UsageError(f"--related-time names the table {table!r}. {suggestion(table, known)}")
        schema = tables[table].schema
        if column is not None and (column not in schema or schema[column].kind not in ("date", "number")):
            clocks = [each.name for each in schema if each.kind == "date" or names.is_measure(each.name)]
            raise UsageError(
                f"The table {table!r} has no date or number {column!r}. {suggestion(column, clocks)}"
            )
    return {name: _times_of(name, links, given) for name in used}


def _times_of(name: str, links: Links, given: Mapping[str, str | None]) -> Times:
    table, main = links.tables[name], links.tables[MAIN]
    clock, keys = main.schema.with_role("time"), [key.columns for key in links.keys_of(name)]
    dates = [c.name for c in table.schema if c.kind == "date" and table.values(c.name).count()]
    shared = {key.columns for own in links.keys_of(MAIN) for key in links.same_as(own) if key.table == name}
    repeated = {key for key in keys if not table.is_nearly_unique(*key)}
    is_log = bool(repeated & shared and shared <= repeated) or len(repeated) == len(keys)
    recorded, findings = given.get(name), list[Finding]()
    if name not in given and table.is_the_rows and clock:
        recorded = clock.name
    elif name not in given:
        # A year in a table of things, such as that of a car, is seldom when its record was made.
        numbers = [
            each
            for each in _numeric_clocks(table, main, clock)
            if is_log or not holds_years(table, each) or (clock and name_key(each) == name_key(clock.name))
        ]
        prefers_numbers = clock is not None and clock.kind == "number" and bool(numbers)
        recorded = numbers[0] if prefers_numbers else _chosen(table, dates, keys, is_log, findings)
        recorded = recorded or next(iter(numbers), None)
    if clock is None:
        return Times(recorded, recorded, earlier=[date for date in dates if date != recorded])
    times = Times(recorded, *_on_clock(table, recorded, main, clock), findings=findings)
    ticks = [
        n for n in _numeric_clocks(table, main, clock) if n != recorded and _may_follow(table, n, recorded)
    ]
    others = [*(date for date in dates if date != recorded), *ticks]
    free = [c.name for c in table.schema if c.kind != "date" and c.name not in (recorded, *ticks)]
    return _with_other_dates(
        times, table, clock, others, [n for n in free if not any(n in key for key in keys)]
    )


def _may_follow(table: Table, name: str, recorded: str | None) -> bool:
    """Whether a number that tells the time may be of something after the record, as a year of death is."""
    if names.says_later(name) or names.says_overwritten(name) or _unix_unit(table, name):
        return True
    is_alike = recorded is not None and table.schema[recorded].kind == "number"
    return is_alike and bool(
        (table.values(name) > table.values(recorded or "")).sum() * 2 > table.values(name).count()
    )


def _with_other_dates(times: Times, table: Table, clock: Column, dates: list[str], free: list[str]) -> Times:
    """`free` are the columns that are neither keys nor dates."""
    earlier, later, unusable, tied = list[str](), list[str](), list[str](), dict[str, list[str]]()
    for date in dates:
        is_stamp = table.distinct(date) == 1 and not table.values(date).has_nulls()
        if is_stamp or names.says_overwritten(date):
            unusable.append(date)
        elif table.schema[date].kind == clock.kind and _is_never_later(table, date, times.recorded):
            earlier.append(date)
        else:
            (later if table.schema[date].kind == clock.kind else unusable).append(date)
            for column in _filled_with(table, date, times.recorded, free):
                tied.setdefault(column, []).append(date)
    # A status may move on again after the date, and the count by that date says as much.
    amounts = {c: own[0] for c, own in tied.items() if len(own) == 1 and table.schema[c].kind == "number"}
    unusable += [column for column in tied if amounts.get(column) not in later]
    by_date = {date: [column for column in amounts if amounts[column] == date] for date in later}
    return replace(times, later=by_date, earlier=earlier, unusable=unusable)


def _chosen(
    table: Table, dates: list[str], keys: list[tuple[str, ...]], is_log: bool, findings: list[Finding]
) -> str | None:
    """Of several dates that may be the time of record, the latest is safe."""
    least = table.frame.height * (0.5 if is_log else 0.9)
    dates = [d for d in dates if table.values(d).count() >= least and not names.says_birth(d)]
    dates = [d for d in dates if is_log or table.distinct(d) > 1 or names.says_made(d, table.name)]
    for key in keys if len(dates) > 1 else ():  # A customer's own date, copied into each of their orders.
        varying = [d for d in dates if table.distinct(*key, d) > 1.05 * table.distinct(*key) + 1]
        dates = varying or dates
    settled = [d for d in dates if not names.says_overwritten(d)]
    dates = settled if settled or not is_log else dates
    dates.sort(key=lambda date: np.nanmedian(in_days(table.values(date))))
    if made := [date for date in dates if names.says_made(date, table.name)]:
        return made[-1]
    if not (possible := [date for date in dates if not names.says_later(date)]):
        return next(iter(dates), None)
    if len(possible) > 1:
        message = (
            f"Which of {quoted(possible)} says when a record of {table.name!r} was made? The latest was "
            f"taken, which is safe. To choose, pass {time_option(table.name, possible[0])}."
        )
        findings.append(Finding("unsure_time", message, serious=True, options=("related_time",)))
    return possible[-1]


def time_option(table: str, column: str) -> str:
    return f"--related-time {shlex.quote(f'{table}={column}')}"


def _numeric_clocks(table: Table, main: Table, clock: Column | None) -> list[str]:
    """The columns of numbers that tell the time, the likeliest first."""
    numbers = [c.name for c in table.schema if c.kind == "number" and table.distinct(c.name)]
    numbers = [n for n in numbers if not names.says_birth(n) and not names.is_code(n)]
    numbers.sort(key=lambda name: names.says_later(name) or names.says_overwritten(name))
    years = [name for name in numbers if holds_years(table, name)]
    if clock is None or clock.kind == "date":
        return [name for name in numbers if _unix_unit(table, name)] + years
    words = set(words_of(clock.name))
    units = words & names.TIME_UNITS or names.CLOCK_WORDS
    same = [name for name in numbers if name_key(name) == name_key(clock.name)]
    alike = [name for name in numbers if words_of(name)[-1] in units or words_of(name)[0] in units]
    return [*same, *(years if holds_years(main, clock.name, any_name=True) else alike)]


def holds_years(table: Table, name: str, any_name: bool = False) -> bool:
    values = table.values(name)
    is_named = any_name or not _YEARS.isdisjoint(names.plain_words(name))
    return (
        is_named
        and values.dtype.is_numeric()
        and bool(values.count())
        and bool(values.is_between(1800, 2099).all())
    )


def _unix_unit(table: Table, name: str, any_name: bool = False) -> int | None:
    """The ticks in a day, for a count of seconds or finer from 1970."""
    is_named = names.says_made(name, "") or names.says_later(name) or names.says_overwritten(name)
    if any_name or is_named or not names.CLOCK_WORDS.isdisjoint(words_of(name)):
        for scale in (1, 10**3, 10**6, 10**9):
            if table.values(name).cast(pl.Float64).is_between(3e8 * scale, 4.2e9 * scale).all():
                return 86_400 * scale
    return None


def _on_clock(
    table: Table, recorded: str | None, main: Table, clock: Column
) -> tuple[str | None, dict[str, str]]:
    if recorded is None or table.schema[recorded].kind == clock.kind:
        return recorded, {}
    x, formula, ending = quote_name(recorded), None, "date"
    if clock.kind == "number" and holds_years(main, clock.name, any_name=True):
        formula, ending = f"year({x})", "year"
    elif clock.kind == "number" and (ticks := _unix_unit(main, clock.name, any_name=True)):
        formula, ending = f"({x} - date('1970-01-01')) * {ticks}", "ticks"
    elif clock.kind == "date" and holds_years(table, recorded, any_name=True):
        # A year's record is known only when the year is over, so it gets the date of its last day.
        formula, ending = f"date('1900-12-31') + floor(365.25 * ({x} - 1900))", "end"
    elif clock.kind == "date" and (ticks := _unix_unit(table, recorded, any_name=True)):
        formula = f"date('1970-01-01') + {x} / {ticks}"
    if formula is None:
        raise UsageError(
            f"{recorded!r} of the table {table.name!r} cannot be compared with {clock.name!r}, since only "
            "one holds dates. Name another column with --related-time, or pass "
            f"{time_option(table.name, 'none')} if all its records were known from the start."
        )
    name = unused_name(f"{recorded}_{ending}", table.schema.names)
    return name, {name: formula}


def _is_never_later(table: Table, date: str, recorded: str | None) -> bool:
    """A date that is empty until something happens is a later one, even if it happens at once."""
    if recorded is None or table.schema[recorded].kind != "date" or names.says_later(date):
        return False
    lead = in_days(table.values(date)) - in_days(table.values(recorded))
    return not (lead > 0).any() and bool((lead < 0).any())


def _filled_with(table: Table, date: str, recorded: str | None, columns: Sequence[str]) -> Iterator[str]:
    """The columns that give a later date away: a status, a refunded amount, or the days that it took."""
    frame = random_rows(table.frame, _JUDGED_ROWS)
    is_filled = series(frame, date).is_not_null()
    filled, empty = int(is_filled.sum()), int((~is_filled).sum())

    def days(name: str) -> Floats:
        is_number = table.schema[name].kind == "number"
        return in_days(series(frame, name)) / ((is_number and _unix_unit(table, name)) or 1)

    lead = days(date) - (days(recorded) if recorded else np.nan)
    for name in (name for name in columns if table.schema[name].kind != "other"):
        values, hashes = series(frame, name), series(frame, name).hash()
        is_status = words_of(name)[-1] in ("status", "state", "stage") and table.distinct(name) <= 12
        if names.share_a_stem(name, date) or (is_status and names.says_later(date)):
            yield name
            continue
        # A few values while the date is empty, which hardly a record has once it is filled.
        while_empty = hashes.filter(~is_filled).unique()
        is_plain = min(filled, empty) >= 3 and len(while_empty) <= min(max(empty // 5, 1), 10)
        is_telling = is_plain and hashes.filter(is_filled).is_in(while_empty.implode()).sum() <= 0.05 * filled
        if is_telling or (
            filled >= 10 and values.dtype.is_numeric() and rank_correlation(values, lead) > 0.9
        ):
            yield name


def rank_correlation(values: pl.Series, days: Floats) -> float:
    """Its size, whatever its sign."""
    both = pl.DataFrame([values.cast(pl.Float64).alias("x"), pl.Series("t", days, nan_to_null=True)])
    return abs(both.drop_nulls().select(pl.corr("x", "t", method="spearman").fill_nan(0)).item() or 0)
