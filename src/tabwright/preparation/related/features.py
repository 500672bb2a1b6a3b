"""The steps that make features along each path. No choice here looks at the target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from tabwright.core.disclosure import LEAST_ROWS
from tabwright.core.formula import quote_name
from tabwright.core.frames import random_rows
from tabwright.core.schema import Column, kind_of, series
from tabwright.core.step import Step
from tabwright.io.values.identifiers import words_of
from tabwright.preparation.related import names
from tabwright.preparation.related.paths import Path, brought_name
from tabwright.preparation.related.table_steps import TablePlan
from tabwright.preparation.related.tables import MAIN
from tabwright.preparation.related.times import holds_years, rank_correlation
from tabwright.preparation.related.windows import Reach, reach_of
from tabwright.steps import Derive, Join, JoinAggregate
from tabwright.steps.helpers.child_rows import in_days

Planned: TypeAlias = Iterator[tuple[Step[Any], str]]
_JUDGED_ROWS, _TIMED_ROWS = 50_000, 2000
_LEAST_SHARE, _MOST_LEVELS, _FEW_LEVELS = 0.02, 8, 30


@dataclass
class _Columns:
    """What a table of events has to summarise."""

    amounts: list[str] = field(default_factory=list)
    counted: list[str] = field(default_factory=list)
    """Those whose distinct values are counted."""
    levels: dict[str, list[Any]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    """Those of few levels, whose last value is taken."""


class PathFeatures:
    """`rows` and `table` are as the earlier steps leave them. About `room` features are made at most."""

    def __init__(
        self, path: Path, plan: TablePlan, rows: pl.DataFrame, table: pl.DataFrame, room: int
    ) -> None:
        self.path, self.plan, self.rows, self.table, self.room = path, plan, rows, table, room
        self.times, self.events = plan.times[path.table], None if path.is_lookup else plan.events[path.table]
        self.time = self.events.time if self.events else self.times.time
        self.clock = plan.tables[MAIN].schema.with_role("time")
        self.reach = Reach()
        if self.clock and self.time:
            self.reach = self._reach(self.time)

    def steps(self, carried: Sequence[str]) -> Planned:
        """`carried` are a lookup's own keys, which later paths start from."""
        if not self.reach.seen and not self.plan.tables[self.path.table].read.large:
            return
        if self.path.is_lookup:
            yield from self._lookup(carried)
        elif self.path.narrows:
            yield from self._narrowed()
            return
        elif self.clock and self.time:
            yield from self._over_time()
        else:
            yield from self._of_all_records()
        for date, amounts in self.times.later.items():
            yield from self._later(date, amounts)

    def _lookup(self, carried: Sequence[str]) -> Planned:
        path, facts = (
            self.path,
            [column.name for column in self.plan.attributes(self.path.table)[: self.room]],
        )
        take, reason = (
            [*dict.fromkeys([*carried, *facts]), *self.times.earlier],
            f"The row's record in {path.table!r}",
        )
        if self.clock and self.time:
            step = self._summary(take=take, method=["last"], of_rows=["since_last"])
            yield step, f"{reason} and its age, if it was made before the row's time."
        elif take := [*take, *filter(None, [self.time])]:
            asking = series(self.rows, path.ours[0]).drop_nulls().n_unique()
            options = self.plan.lookup_options(asking, path.key)
            options |= {"optional": True} if path.after else {}
            yield Join(**self._link(), take=take, **options), f"{reason}."
        years = [
            name
            for name in facts
            if names.says_birth(name) and holds_years(self.plan.tables[path.table], name)
        ]
        if years and self.clock and self.clock.kind == "date":
            born = [brought_name(path, name, self.plan.times, True) for name in years]
            ages = {
                f"{name}_age": f"-{quote_name(name)} + year({quote_name(self.clock.name)})" for name in born
            }
            yield Derive(ages), "A year of birth means something else each year, and an age does not."

    def _narrowed(self) -> Planned:
        amounts, same = self._columns().amounts[:3], self.path.ours[-1]
        if self.clock and self.time:
            windows = [*self.reach.windows[:1], *self.reach.windows[1:][-1:], "all"]
            step = self._summary(
                take=amounts, method=["mean"], of_rows=["count", "since_first", "since_last"], windows=windows
            )
            yield step, f"The earlier records of {self.path.table!r} that have the row's {same!r} too."
        elif not self.clock:
            step = JoinAggregate(**self._link(), take=amounts, optional=True)
            yield step, f"The records of {self.path.table!r} that have the row's {same!r} too."

    def _over_time(self) -> Planned:
        reach, columns, name = self.reach, self._columns(), self.path.table
        windows = list(reach.windows)
        # A wide table gets fewer summaries of every column, before it gets fewer columns.
        is_full = len(columns.amounts) * (2 * len(windows) + 8) <= self.room
        if not is_full and len(windows) > 3:
            windows = [windows[0], windows[len(windows) // 2], windows[-1]]
        amounts = columns.amounts[: max(self.room // (2 * len(windows) + 4), 1)]
        counts = ["count", "days"] if reach.records > 3 and self._has_several_a_day() else ["count"]
        totals = reach.is_whole or not windows
        if windows:
            of_rows = [*counts, *["since_first"] * (not totals)]
            step = self._summary(take=amounts, method=["sum", "mean"], of_rows=of_rows, windows=windows)
            yield step, f"What {name!r} recorded in the windows before the row's time."
        whole = self._summary(
            take=amounts,
            method=[*["sum"] * totals, *["rate", "max"] * is_full, "mean", "last"],
            per_column=dict.fromkeys(columns.labels, ("last",)),
            shares=columns.levels,
            rates_from=reach.start if not totals and reach.seen < 0.5 else None,
            of_rows=[*[*counts, "since_first"] * totals, "rate", "since_last"],
        )
        cut = "" if totals else " The table starts too late for totals, so there are rates."
        yield whole, f"All that {name!r} recorded before the row's time.{cut}"
        longest, amounts = windows[-1:], amounts if is_full else []
        if reach.records >= 2 and (amounts or columns.counted or longest):
            step = self._summary(
                take=amounts,
                method=["min", "max", "trend", "change"] if longest else ["min", "trend"],
                per_column=dict.fromkeys(columns.counted, ("distinct",)),
                shares=columns.levels if longest and is_full else {},
                of_rows=["change"] if longest else [],
                windows=longest,
            )
            yield step, f"The range, variety and direction of the records of {name!r}."

    def _of_all_records(self) -> Planned:
        columns, time = self._columns(), self.time
        per_column = {name: ["distinct"] for name in columns.counted}
        for label in columns.labels if time else ():
            per_column.setdefault(label, []).append("last")
        options: dict[str, Any] = {
            "take": columns.amounts[: max(self.room // 6, 1)],
            "method": ["sum", "mean", "min", "max", "std", *["last"] * bool(time)],
            "per_column": per_column | ({time: ["min", "max"]} if time else {}),
            "shares": columns.levels,
        }
        step = JoinAggregate(**self._link(), **options, time=time, all_times=bool(self.clock), optional=True)
        lacking = "the table has" if self.clock else "the rows have"
        yield step, f"All the row's records in {self.path.table!r}, since {lacking} no time."

    def _later(self, date: str, amounts: Sequence[str]) -> Planned:
        options: dict[str, Any] = {"method": ["last"]}
        if not self.path.is_lookup:
            reach = self.reach if self.time else self._reach(date)
            whole = ["all"] if reach.is_whole or not reach.windows else []
            options = {"method": ["sum", "mean"], "windows": [*reach.windows[-2:], *whole]}
        prefix = f"{self.path.prefix}_{date}"
        step = self._summary(date, prefix=prefix, take=amounts, of_rows=["count", "since_last"], **options)
        yield step, f"A record of {self.path.table!r} counts here only once its {date!r} has passed."

    def _link(self) -> dict[str, Any]:
        path = self.path
        theirs = {} if path.key.columns == path.ours else {"other_on": path.key.columns}
        named = {"prefix": path.prefix} if path.prefix != path.table or path.is_lookup else {}
        return {"columns": path.ours, "table": path.table, **theirs, **named}

    def _summary(self, *later: str, **options: Any) -> JoinAggregate:
        assert self.clock
        time, *others = [*filter(None, [self.time]), *(self.events.also_after if self.events else []), *later]
        delay = self._delay([series(self.table, name) for name in (time, *others)])
        if not options.get("take"):
            del options["method"]
        options = {
            key: value
            for key, value in options.items()
            if value not in ({}, [], ()) or key in ("take", "of_rows")
        }
        timing: dict[str, Any] = {
            "time": time,
            "later_dates": tuple(others),
            "delay": delay,
            "before": self.clock.name,
        }
        return JoinAggregate(**self._link() | timing | options, optional=True)

    def _delay(self, moments: list[pl.Series]) -> str | None:
        """A record that is dated by the day alone may be from after a row of that day."""
        assert self.clock
        if self.clock.kind != "date":
            return None
        ours = series(self.rows, self.clock.name)
        zones = {getattr(each.dtype, "time_zone", None) is None for each in (ours, *moments)}
        return "1d" if len(zones) > 1 or (not _are_days(ours) and any(map(_are_days, moments))) else None

    def _reach(self, time: str) -> Reach:
        assert self.clock
        rows = random_rows(self.rows, _TIMED_ROWS)
        ours, theirs = (
            [series(frame, name) for name in key]
            for frame, key in ((rows, self.path.ours), (self.table, self.path.key.columns))
        )
        return reach_of(ours, series(rows, self.clock.name), theirs, series(self.table, time))

    def _has_several_a_day(self) -> bool:
        assert self.time
        some = self.table.head(_JUDGED_ROWS)
        keys = [series(some, name).alias(f"key {i}") for i, name in enumerate(self.path.key.columns)]
        days = pl.DataFrame([*keys, pl.Series("day", np.floor(in_days(series(some, self.time))))])
        return days.n_unique() < 0.8 * days.height

    def _columns(self) -> _Columns:
        assert self.events
        links, own = self.plan.links, self.plan.tables[self.path.table]
        asked_by = set(self.path.key.columns)
        keys = [c for key in links.keys_of(self.path.table) for c in key.columns if c not in asked_by]
        facts = self.plan.attributes(self.path.table)
        facts += [Column(name, kind_of(series(self.table, name))) for name in self.events.facts]
        columns = self._sorted([fact for fact in facts if fact.name not in asked_by])
        repeating = [key for key in keys if not own.is_nearly_unique(key)]
        columns.counted = [*dict.fromkeys([*repeating, *columns.counted])][:6]
        columns.levels = dict(list(columns.levels.items())[: max(self.room // (6 * _MOST_LEVELS), 1)])
        return columns

    def _sorted(self, facts: Sequence[Column]) -> _Columns:
        sample, found = random_rows(self.table, _JUDGED_ROWS), _Columns()
        for column in facts:
            name, values = column.name, series(sample, column.name)
            if column.kind == "text":
                continue
            is_code = names.is_code(name)
            if column.kind != "category" and not (is_code and (values.cast(pl.Float64) % 1 == 0).all()):
                found.amounts += [] if self._tells_the_time(sample, name) else [name]
                continue
            distinct = values.drop_nulls().n_unique()
            found.counted += [name] if distinct > 2 else []
            found.labels += [name] if distinct <= _FEW_LEVELS and column.kind == "category" else []
            if levels := self._common_levels(sample, values):
                found.levels[name] = levels[:1] if distinct == 2 and not values.has_nulls() else levels
        return found

    def _tells_the_time(self, sample: pl.DataFrame, name: str) -> bool:
        """A week's number or a running count says when, and its sum says nothing."""
        if set(words_of(name)) <= names.TIME_UNITS | {"no", "id", "number", "of"}:
            return True
        if not self.time or series(sample, name).n_unique() < 20:
            return False
        return rank_correlation(series(sample, name), in_days(series(sample, self.time))) > 0.99

    def _common_levels(self, sample: pl.DataFrame, values: pl.Series) -> list[Any]:
        """Those that last, and that several keys have, since the recipe lists them."""
        if self.clock and self.time:
            days = pl.Series(in_days(series(sample, self.time)), nan_to_null=True)
            for part in (days <= days.quantile(0.3), days >= days.quantile(0.8)):
                values = values.set(
                    ~values.is_in(values.filter(part).unique().implode()).fill_null(False), None
                )
        pairs = pl.DataFrame([values.alias("level"), series(sample, self.path.key.columns[0]).alias("key")])
        counts = pairs.drop_nulls("level").group_by("level").agg(rows=pl.len(), keys=pl.col("key").n_unique())
        least_keys = 1 if counts.height <= 12 else LEAST_ROWS
        common = counts.filter(
            pl.col("rows") >= max(_LEAST_SHARE * len(values), LEAST_ROWS), pl.col("keys") >= least_keys
        )
        return common.sort("rows", "level", descending=[True, False])["level"].head(_MOST_LEVELS).to_list()


def _are_days(times: pl.Series) -> bool:
    return times.dtype == pl.Date or bool((times.dt.time() == pl.Series([0]).cast(pl.Time)).all())
