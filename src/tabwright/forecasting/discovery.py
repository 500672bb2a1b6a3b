"""Finding the series of a dated table, their period, and what its other columns are for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.findings import Finding
from tabwright.core.schema import kind_of
from tabwright.forecasting.calendar import (
    DAY,
    HOUR,
    MONDAY,
    WEEK,
    Ints,
    SeriesCalendar,
    months_of,
    seconds_of,
)
from tabwright.forecasting.layout import Covariate, SeriesLayout
from tabwright.forecasting.panel import Panel, mean_of

_SAMPLED_ROWS = 300_000
_MOST_KEYS, _MOST_PAST = 6, 12
_KNOWN_LEVELS, _STATIC_LEVELS = 8, 200
EVERY = {
    "hour": SeriesCalendar("second", HOUR),
    "day": SeriesCalendar("second", DAY),
    "week": SeriesCalendar("second", WEEK, MONDAY),
    "month": SeriesCalendar("month", 1),
    "quarter": SeriesCalendar("month", 3),
    "year": SeriesCalendar("month", 12),
}


def distinct_of(moments: Ints) -> Ints:
    return pl.Series(moments).unique().sort().to_numpy()


class SeriesColumns(NamedTuple):
    columns: tuple[str, ...]
    apart: float
    """The share of the rows that have a series and a date of their own."""
    filled: float
    """The share of the table's dates, between each series' first and last, for which it has a row."""


def find_series(frame: pl.DataFrame, moments: Ints, offered: Sequence[str]) -> SeriesColumns:
    """The fewest of the `offered` columns that tell the rows of a date apart.

    A key adds rows about as fast as it adds periods to fill. A measurement tells rows apart too, but the
    series that it would make are mostly gaps.
    """
    distinct = distinct_of(moments)
    if len(distinct) == len(moments):
        return SeriesColumns((), 1.0, 1.0)
    if len(moments) > _SAMPLED_ROWS:
        distinct = distinct[:: min(len(moments) // _SAMPLED_ROWS + 1, max(len(distinct) // 8, 1))]
        chosen = pl.Series(moments).is_in(pl.Series(distinct).implode())
        frame, moments = frame.filter(chosen), moments[chosen.to_numpy()]
    codes = {
        name: frame.get_column(name).alias("").rank("dense")
        for name in offered
        if _could_be_key(frame.get_column(name))
    }
    names = {name: f"key {place}" for place, name in enumerate(codes)}
    rows = pl.DataFrame({"at": np.searchsorted(distinct, moments), **{names[n]: c for n, c in codes.items()}})

    def measured(keys: Sequence[str]) -> tuple[int, int]:
        at = pl.col("at")
        each = rows.group_by([names[key] for key in keys] or pl.lit(0)).agg(
            filled=at.n_unique(), span=at.max() - at.min() + 1
        )
        return int(each["filled"].sum()), max(int(each["span"].sum()), 2 * each.height)

    keys: list[str] = []
    filled, span = measured(keys)
    while filled < len(moments) and len(keys) < _MOST_KEYS:
        tried = {name: measured([*keys, name]) for name in codes if name not in keys}
        gains = {
            name: (round(np.log(more / filled) / np.log(max(wider / span, more / filled)), 2), more)
            for name, (more, wider) in tried.items()
            if more > filled * 1.01
        }
        if not gains or gains[best := max(gains, key=gains.__getitem__)][0] < 0.3:
            break
        keys.append(best)
        filled, span = tried[best]
    for key in list(keys):
        if measured(rest := [each for each in keys if each != key])[0] == filled:
            keys = rest
    return SeriesColumns(
        tuple(name for name in offered if name in keys), filled / len(moments), filled / measured(keys)[1]
    )


def _could_be_key(values: pl.Series) -> bool:
    values = values.alias("")
    if values.dtype.is_float():
        return bool((values == values.round()).all()) and values.n_unique() <= len(values) / 2
    return (
        kind_of(values) in ("number", "boolean", "category", "text") and values.n_unique() <= len(values) / 2
    )


def find_calendar(distinct: Ints, is_dated: bool) -> SeriesCalendar | None:
    """None if the moments keep to no period."""
    gaps: Ints = np.diff(distinct)
    if not is_dated:
        return SeriesCalendar("number", int(np.gcd.reduce(gaps)), int(distinct[0]))
    months = months_of(distinct)
    days = (distinct - seconds_of(months)) // DAY + 1
    # Series may be dated on different days of the month, but one that is weekly has four days in each.
    if np.median(gaps) >= 27 * DAY and (gaps % WEEK != 0).any():
        step = _commonest(np.diff(np.unique(months)).astype(int))
        is_last = (months_of(distinct + 4 * DAY) != months).mean() > 0.8 and len(set(days)) + (
            days[0] > 29
        ) > 1
        return SeriesCalendar("month", step, int(months[-1]) % step, 31 if is_last else _commonest(days))
    usual = min(
        (60, 300, 600, 900, 1800, HOUR, DAY, WEEK), key=lambda step: abs(np.log(np.median(gaps) / step))
    )
    for step, slack in ((_commonest(gaps), 0.0), (int(np.gcd.reduce(gaps)), 0.0), (usual, 0.3)):
        anchor = _commonest(distinct % step) if not slack else int(np.median(distinct % step))
        away = np.abs((distinct - anchor + step // 2) % step - step // 2)
        filled = len(distinct) * step / (np.ptp(distinct) + step)
        if (away <= slack * step).mean() >= 0.9 and (0.6 if slack else 0.1) <= filled <= 1.15:
            return SeriesCalendar("second", step, anchor).with_open(distinct[away <= slack * step])
    return None


def find_staggered(
    frame: pl.DataFrame, moments: Ints, offered: Sequence[str]
) -> tuple[SeriesCalendar, SeriesColumns] | None:
    """For series that each keep a day of their own, as meters that are read in turn do."""
    offered = [name for name in offered if "day" not in name.casefold()]
    for calendar in (EVERY[name] for name in ("week", "month", "quarter", "year")):
        periods = calendar.periods_of(moments)[0]
        found = find_series(frame, periods, offered)
        if found.columns and found.apart == 1 and found.filled > 0.8 and np.ptp(periods) > 4:
            return calendar, found
    return None


def _commonest(values: Ints) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def coarser_calendar(
    every: str, own: SeriesCalendar | None, distinct: Ints, is_dated: bool
) -> SeriesCalendar:
    if not is_dated:
        raise UsageError("--every needs dates, and the time column holds plain numbers. Leave it out.")
    calendar = EVERY[every]
    if own and _seconds(own) > _seconds(calendar):
        raise UsageError(
            f"--every {every} is shorter than the table's own period, which is {own.period}. Leave it out."
        )
    if own and _seconds(own) == _seconds(calendar):
        return own
    return (
        calendar.with_open(np.unique(distinct // calendar.step) * calendar.step)
        if calendar.unit == "second"
        else calendar
    )


def _seconds(calendar: SeriesCalendar) -> int:
    return calendar.step * (30 * DAY if calendar.unit == "month" else 1)


def strays(distinct: Ints, moments: Ints) -> np.ndarray:
    """The few rows that lie far from all others, such as one with a mistyped year."""
    spare = max(len(distinct) // 50, 1)
    if len(distinct) < 12:
        return np.zeros(len(moments), bool)
    gaps, core = np.diff(distinct), distinct[-1 - spare] - distinct[spare]
    wide = np.flatnonzero(gaps > max(core / 2, 20 * np.median(gaps)))
    low = max((distinct[gap + 1] for gap in wide if gap < spare), default=distinct[0])
    high = min((distinct[gap] for gap in wide if gap >= len(gaps) - spare), default=distinct[-1])
    return (moments < low) | (moments > high)


def with_covariates(
    layout: SeriesLayout, frame: pl.DataFrame, known: Sequence[str], others: Sequence[str]
) -> tuple[SeriesLayout, list[Finding]]:
    """Also why each of the `others` that has no use is left out."""
    for name in known:
        if kind_of(frame.get_column(name)) not in ("number", "boolean", "category"):
            raise TabwrightError(
                f"--known takes numbers, flags and categories, and {name!r} is none. Leave it out."
            )
    past: list[Covariate] = []
    static, unused = [], []
    series = pl.Series(layout.numbered(frame, layout.keys_of(frame))) if others else pl.Series()
    for name in others:
        values, why = frame.get_column(name).alias(""), ""
        kind, distinct = kind_of(values), values.drop_nulls().n_unique() if kind_of(values) != "other" else 2
        if distinct < 2:
            why = "has one value only" if distinct else "is empty"
        elif kind not in ("number", "boolean", "category"):
            why = "is neither a number nor a category"
        elif (
            pairs := pl.DataFrame({"series": series, "value": values}).drop_nulls().unique()
        ).height == pairs["series"].n_unique():
            if kind == "category" and distinct == pairs.height > 2:
                why = "is another name for the series"
            else:
                static.append(_covariate(frame, name, _STATIC_LEVELS))
        elif kind == "category":
            why = "is a category that changes over time. To use it, name it with --known or --series"
        elif len(past) == _MOST_PAST:
            why = f"is past the limit of {_MOST_PAST} columns that are used through their past"
        else:
            past.append(Covariate(name))
        if why:
            unused.append(Finding("unused", f"{name!r} {why}.", (name,)))
    if len(layout.series) > 1:  # What a store's items share is worth learning.
        static += [_covariate(frame, name, _STATIC_LEVELS) for name in layout.series]
    ahead = tuple(_covariate(frame, name, _KNOWN_LEVELS) for name in known)
    return replace(layout, known=ahead, past=tuple(past), static=tuple(static)), unused


def _covariate(frame: pl.DataFrame, name: str, most: int) -> Covariate:
    values = frame.get_column(name).alias("level")
    if kind_of(values) in ("number", "boolean"):
        return Covariate(name)
    counts = (
        values.drop_nulls().cast(pl.String).value_counts().sort(["count", "level"], descending=[True, False])
    )
    return Covariate(name, tuple(counts["level"].head(most)))


def absent_means_zero(panel: Panel, target: pl.Series) -> bool:
    """Whether the table lists only the periods in which something happened.

    It then has no zero and no empty cell, and its series either count small things or are mostly gaps.
    """
    y = panel.y[:: len(panel.y) // 2000 + 1]
    seen = ~np.isnan(y)
    spans = seen.shape[1] - seen[:, ::-1].argmax(axis=1) - seen.argmax(axis=1)
    values, gaps = y[seen], 1 - seen.sum() / max(spans[seen.any(axis=1)].sum(), 1)
    if (
        not len(values)
        or gaps < 0.02
        or (values == 0).any()
        or (values < 0).mean() > 0.05
        or target.has_nulls()
    ):
        return False
    counts_small_things = (values == values.round()).all() and (values == 1).mean() > gaps / 4
    # A series that is measured less often than the others has gaps too, but is steady between them.
    is_uneven = np.median(mean_of(np.abs(y - mean_of(y)[:, None])) / (mean_of(np.abs(y)) + 1e-300)) > 0.3
    return bool(counts_small_things or (gaps > 0.3 and is_uneven))


def find_cycle(panel: Panel) -> int:
    """For periods that are only numbered: the lag at which changes repeat, before the last third."""
    changes = np.diff(panel.y[:200, : panel.length * 2 // 3][:, -3000:], axis=1)
    changes = changes - mean_of(changes)[:, None]
    changes = np.nan_to_num(changes / (np.sqrt(mean_of(changes**2))[:, None] + 1e-300))
    length, total = changes.shape[1], (changes**2).sum()
    lags = np.arange(2, min(length * 2 // 5, 400) + 1)
    if not len(lags) or not total:
        return 0
    alike = np.array([(changes[:, lag:] * changes[:, :-lag]).sum() for lag in lags]) / total
    return (
        int(lags[(alike > 0.85 * alike.max()).argmax()]) if alike.max() > max(3.5 / total**0.5, 0.15) else 0
    )
