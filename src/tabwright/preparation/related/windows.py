"""Windows of time that suit a table of events, found from when its records and the rows fall."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabwright.steps.helpers.child_rows import in_days
from tabwright.steps.helpers.keys import NOWHERE, shared_codes
from tabwright.steps.helpers.timeline import Timeline, seconds_in, shared_clock

_SHORT = ("1m", "10m", "1h", "6h", "1d", "3d")
_LONG = ("7d", "14d", "28d", "56d", "91d", "182d", "1y", "2y", "3y", "5y", "10y")
"""Whole weeks or years, so that every window has its share of weekends or of seasons."""
_MOST_WINDOWS = 5
_GROWTH = 1.4
"""A window is kept if the next longer one holds this many times its records."""


@dataclass(frozen=True)
class Reach:
    windows: tuple[float | str, ...] = ()
    """Shortest first."""
    is_whole: bool = True
    """Whether the table starts early enough for totals over the whole past to mean the same at any time."""
    seen: float = 1.0
    """The share of the rows that have any earlier record."""
    linked: float = 1.0
    """The share that have any record at all."""
    records: float = 1.0
    """How many a row has on average, if it has any."""
    start: Any = None
    """When the table starts."""


def reach_of(ours: list[pl.Series], times: pl.Series, theirs: list[pl.Series], moments: pl.Series) -> Reach:
    """`ours` and `times` are those of a sample of the rows."""
    sides = (s.dt.replace_time_zone(None) if s.dtype == pl.Datetime else s for s in (times, moments))
    times, moments = shared_clock(*sides)
    codes, their_codes = shared_codes(ours, theirs, (len(times), len(moments)))
    asking = (codes != NOWHERE) & times.is_not_null().to_numpy()
    codes, times, line = codes[asking], times.filter(asking), Timeline(their_codes, moments)
    firsts, ends = line.start(codes), line.before(codes, times)
    if not (has_any := ends > firsts).any():
        return Reach(seen=0.0, linked=float((line.end(codes) > firsts).sum() / max(len(asking), 1)))
    days, now = in_days(moments), in_days(times)
    start = np.nanquantile(days, 0.001)
    # Most rows have this much history, so a window no longer than it is seldom cut short.
    available = 1.05 * np.quantile(now[has_any] - start, 0.25)
    spans = _spans(days[line.rows], available) if times.dtype.is_numeric() else [*_SHORT, *_LONG]
    windows, longer = list[float | str](), (ends - firsts).mean() * _GROWTH / 1.1
    for span in reversed(spans):
        if seconds_in(span) / (86_400 if isinstance(span, str) else 1) <= available:
            counts = ends - line.since(codes, times, span)
            # A window that is mostly empty is noise, and the first to suffer from a late export.
            if (counts > 0).sum() < (0.3 if windows else 0.15) * has_any.sum():
                break
            if counts.mean() * _GROWTH <= longer:
                windows.append(span)
                longer = counts.mean()
    if len(windows) > _MOST_WINDOWS:  # The short ones are the noisiest, so they are thinned out first.
        windows = [*windows[:2], *windows[2:][:: -(-(len(windows) - 2) // (_MOST_WINDOWS - 2))]]
    totals = ends - firsts
    was_there = days[line.rows[firsts[has_any]]] <= start + 0.1 * (np.nanmax(now) - start)
    early, late = totals[now <= np.quantile(now, 0.25)].mean(), totals[now >= np.quantile(now, 0.75)].mean()
    return Reach(
        tuple(reversed(windows)),
        is_whole=bool(was_there.mean() < 0.25 and late <= _GROWTH * early),
        seen=float(has_any.mean()),
        records=float(totals[has_any].mean()),
        start=moments.min() if times.dtype.is_numeric() else moments.cast(pl.Date).min(),
    )


def _spans(moments: np.ndarray, longest: float) -> list[float | str]:
    """Round numbers of a numeric clock's units, from its finest step."""
    steps = np.diff(np.unique(moments))
    low = np.floor(np.log10(max(np.median(steps), longest / 1e4) if len(steps) else 1))
    return [float(f"{digit}e{power}") for power in range(int(low), int(low) + 6) for digit in (1, 2, 3, 5)]
