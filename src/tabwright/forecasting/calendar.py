"""The periods of a dated table: which there are, their seasons, and what the calendar says of each."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tabwright.core.errors import counted
from tabwright.core.record import Record
from tabwright.core.stats import Floats

Ints = NDArray[np.int64]
HOUR, DAY, WEEK, YEAR = 3600, 86_400, 604_800, 31_557_600
MONDAY = 4 * DAY
"""The first one of 1970, in seconds."""
_UNITS = {
    "second": {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60, "second": 1},
    "month": {"year": 12, "quarter": 3, "month": 1},
    "number": {"period": 1},
}


class SeriesCalendar(Record):
    """Periods are numbered without a break. A tick is a second or a month from 1970, or a plain number."""

    unit: Literal["second", "month", "number"]
    step: int
    """The ticks in a period."""
    anchor: int = 0
    """The tick of period 0."""
    day: int = 1
    """For months: the day that stands for each, or the last day if the month is shorter."""
    open: tuple[int, ...] = ()
    """The periods of the week that exist, counted from the anchor, if not all do."""
    cycle: int = 0
    """For plain numbers: the season that the values show."""

    @property
    def period(self) -> str:
        """Such as `week` or `15 minutes`."""
        if self.unit == "number":
            return "period"
        name, size = next(each for each in _UNITS[self.unit].items() if self.step % each[1] == 0)
        name = name if self.step == size else counted(self.step // size, name)
        return f"business {name}" if self.open and self.step == size else name

    def counted(self, periods: int) -> str:
        return (
            counted(periods, f"period of {self.period}", f"periods of {self.period}")
            if (self.period[0].isdigit())
            else counted(periods, self.period)
        )

    @property
    def seasons(self) -> tuple[float, ...]:
        """In periods, shortest first."""
        if self.unit == "number":
            return (self.cycle,) if self.cycle else ()
        if self.unit == "month":
            return (12 / self.step,) if self.step <= 6 else ()
        week = len(self.open) or WEEK / self.step
        if self.step >= DAY:
            return tuple(each for each in (week, week * YEAR / WEEK) if each >= 2)
        day = len({slot * self.step % DAY for slot in self.open}) or DAY / self.step
        days = (day,) if week % day == 0 else ()  # A short Saturday puts the days out of step.
        return tuple(dict.fromkeys(each for each in (*days, week) if 2 <= each <= 2016))

    def ticks_of(self, moments: Ints) -> Ints:
        """From seconds, or from plain numbers."""
        return months_of(moments) if self.unit == "month" else moments

    def periods_of(self, moments: Ints) -> tuple[Ints, NDArray[np.bool_]]:
        """The period that each moment is in, and whether that period exists."""
        periods = (self.ticks_of(moments) - self.anchor) // self.step
        if not self.open:
            return periods, np.ones(len(periods), bool)
        weeks, slots = np.divmod(periods, WEEK // self.step)
        ranks = np.searchsorted(self.open, slots, side="right") - 1
        return weeks * len(self.open) + ranks, np.isin(slots, self.open)

    def moments_of(self, periods: Ints) -> Ints:
        if self.open:
            weeks, ranks = np.divmod(periods, len(self.open))
            periods = weeks * (WEEK // self.step) + np.array(self.open)[ranks]
        ticks = self.anchor + periods * self.step
        if self.unit != "month":
            return ticks
        return np.minimum(seconds_of(ticks) + (self.day - 1) * DAY, seconds_of(ticks + 1) - DAY)

    def days_of(self, periods: Ints) -> tuple[Ints, Ints]:
        """The first day of each period, and the day after its last, from 1970."""
        if self.unit == "month":
            # A quarter that is dated by its last month began two months earlier.
            first = self.anchor + periods * self.step - (self.step - 1) * (self.day > 27)
            return seconds_of(first) // DAY, seconds_of(first + self.step) // DAY
        first, length = self.moments_of(periods) // DAY, max(self.step // DAY, 1)
        if length == 7 and (self.anchor - MONDAY) // DAY % 7 in (4, 5):
            first = first - 6  # A week that is dated on a Friday or a Saturday ends then.
        return first, first + length

    def parts(self, periods: Ints) -> Floats:
        """A row for each period: its place in the day, the week, the month and the year."""
        if self.unit == "number":
            return (periods % max(self.cycle, 1))[:, None].astype(float)
        moments = self.moments_of(periods)
        months = months_of(moments)
        if self.unit == "month":
            return (months % 12)[:, None].astype(float)
        parts = [(moments - seconds_of(months - months % 12)) // DAY, (moments - seconds_of(months)) // DAY]
        if self.step < WEEK:
            parts += [(moments - MONDAY) // DAY % 7, months % 12]
        if self.step < DAY:
            parts += [moments % DAY]
        return np.column_stack(parts).astype(float)

    def effects(self, periods: Ints, country: str | None) -> Floats:
        """A row for each effect that no season holds: working days, Easter and public holidays."""
        if self.unit == "number" or (self.unit == "month" and self.step > 3):
            return np.empty((0, len(periods)))
        first, end = self.days_of(periods)

        def within(days: Ints) -> Ints:
            return np.searchsorted(days, end) - np.searchsorted(days, first)

        years = range(*(months_of(np.array([first.min(), end.max()]) * DAY) // 12 + [1970, 1971]))
        effects = [within(_easters(years) - 2)] if self.unit == "month" or self.step >= DAY else []
        if self.unit == "month" and self.step == 1:
            effects.append(np.busday_count(first.astype("M8[D]"), end.astype("M8[D]")))
        if country:
            days = public_holidays(country, years)
            weekdays = np.is_busday(days.astype("M8[D]"))
            effects += [within(days[weekdays]), within(days[~weekdays])]
            if self.unit == "second" and self.step <= DAY:
                effects += [within(np.setdiff1d(days + shift, days)) for shift in (-1, 1)]
        return np.array(effects, float).reshape(-1, len(periods))

    def with_open(self, moments: Ints) -> "SeriesCalendar":
        """Without the days or hours of the week on which, over three weeks or more, there is never a row."""
        if (
            self.unit != "second"
            or self.step > DAY
            or WEEK % self.step
            or np.ptp(moments) < 3 * WEEK - 3 * DAY
        ):
            return self
        slots = np.unique((moments - self.anchor) % WEEK // self.step)
        is_regular = len(moments) > 0.75 * len(slots) * np.ptp(moments) / WEEK
        return (
            replace(self, open=tuple(slots.tolist()))
            if is_regular and len(slots) < WEEK // self.step
            else self
        )


def months_of(seconds: Ints) -> Ints:
    return seconds.astype("M8[s]").astype("M8[M]").astype(np.int64)


def seconds_of(months: Ints) -> Ints:
    return months.astype("M8[M]").astype("M8[s]").astype(np.int64)


def public_holidays(country: str, years: range) -> Ints:
    """Days from 1970, in order. `country` may name a part of one, as in `DE-BY`."""
    import holidays

    code, _, part = country.upper().partition("-")
    found = holidays.country_holidays(code, subdiv=part or None, years=years)
    return np.array(sorted(found), "M8[D]").astype(np.int64)


def _easters(years: range) -> Ints:
    from dateutil.easter import easter  # type: ignore[import-untyped]

    return np.array([easter(year) for year in years if 1 <= year <= 9999], "M8[D]").astype(np.int64)
