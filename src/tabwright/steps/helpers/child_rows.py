"""The rows of a child table that each row may see, window by window, and their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import polars as pl
from pydantic import AfterValidator, BeforeValidator

from tabwright.core.stats import Floats
from tabwright.steps.helpers.keys import Ints, comparable
from tabwright.steps.helpers.summaries import Summary, at_least_one, slopes, summarise
from tabwright.steps.helpers.timeline import Timeline, moved
from tabwright.steps.values import one_or_more

Window: TypeAlias = float | str | None
"""None is all that came before the cut-off."""
OverTime = Literal["rate", "change", "trend"]
ChildSummaries: TypeAlias = Annotated[
    tuple[Literal[Summary, OverTime], ...], BeforeValidator(one_or_more), AfterValidator(at_least_one)
]
RowSummary = Literal["count", "days", "rate", "change", "since_first", "since_last"]
RowSummaries: TypeAlias = Annotated[tuple[RowSummary, ...], BeforeValidator(one_or_more)]
_ROWS_AT_ONCE = 100_000
NEED_A_CUT_OFF = ("rate", "change", "trend", "days", "since_first", "since_last")


@dataclass(frozen=True)
class ChildRows:
    """Each window of each row is a slice of the child's rows, sorted by key and time."""

    line: Timeline
    codes: Ints
    """The key of each row that asks."""
    moments: pl.Series
    """The child's times, in the order of its table."""
    times: pl.Series | None = None
    """When each row asks."""
    delay: float | str | None = None
    origin: float | None = None
    """In days: where rates count from, in place of each key's first row."""

    @cached_property
    def ends(self) -> Ints:
        return self.line.end(self.codes) if self.times is None else self._until(self._edges)

    def in_parts(self) -> tuple[list["ChildRows"], Ints]:
        """Whole keys at a time, to bound the memory and fit the cache; and each row's place among them."""
        order = np.argsort(self.codes, kind="stable")
        firsts, lasts = self.line.start(codes := self.codes[order]), self.line.end(codes)
        cuts = [0, *np.flatnonzero(np.diff(firsts // _ROWS_AT_ONCE)) + 1, len(order)]
        parts = [
            replace(
                self,
                line=self.line.part(*((firsts[a], lasts[b - 1]) if b else (0, 0))),
                codes=codes[a:b],
                times=None if self.times is None else self.times.gather(order[a:b]),
            )
            for a, b in pairwise(cuts)
        ]
        return parts, np.argsort(order)

    def starts(self, window: Window) -> Ints:
        if window not in self._starts:
            found = self._until(self._opened(window)) if window else self.line.start(self.codes)
            self._starts[window] = np.minimum(found, self.ends)
        return self._starts[window]

    def _of_rows(self, method: str, window: Window) -> pl.Series:
        starts, ends = self.starts(window), self.ends
        if method == "count":
            return pl.Series(ends - starts)
        if method == "rate":
            return self._per_day(pl.Series(ends - starts), window)
        if method == "change":
            middles = self._middles(window)
            return pl.Series((ends - middles) - (middles - starts))
        if method == "days":
            day = np.floor(self._days)
            so_far = np.append(0, np.cumsum(day != np.roll(day, 1)))
            return pl.Series(
                np.where(ends > starts, so_far[ends] - so_far[np.minimum(starts + 1, ends)] + 1, 0)
            )
        then = np.append(self._days, np.nan)[starts if method == "since_first" else ends - 1]
        return pl.Series(np.where(ends > starts, in_days(self.times) - then, np.nan), nan_to_null=True)

    def summaries(
        self, values: pl.Series | None, wanted: Sequence[tuple[Any, Window, Any]]
    ) -> list[pl.Series]:
        """Of a column, or of the rows: one for each method, window and level. Windows share one pass."""
        if values is None:
            return [self._of_rows(method, window) for method, window, _ in wanted]
        values, found = values.gather(self.line.rows), dict[Any, pl.Series]()
        passes: dict[Any, dict[Window, None]] = {}
        for method, window, _ in wanted:
            parts = {"mean": ("sum", "count"), "rate": ("sum",), "share": (), "change": ()}
            for part in parts.get(method, (method,)):
                passes.setdefault(part, {})[window] = None
        for part, windows in passes.items():
            made = self._summarise(values, part, [(self.starts(window), self.ends) for window in windows])
            found |= {(part, window): each for window, each in zip(windows, made, strict=True)}
        levels = list(dict.fromkeys(level for method, _, level in wanted if method == "share"))
        shares = self._shares(values, levels, {window for method, window, _ in wanted if method == "share"})

        def result(method: str, window: Window, level: Any) -> pl.Series:
            if method == "share":
                return shares[level, window]
            if method == "mean":
                return _divided(found["sum", window], found["count", window].to_numpy())
            if method == "rate":
                return self._per_day(found["sum", window], window)
            if method == "change":
                halves = [(self.starts(window), middles := self._middles(window)), (middles, self.ends)]
                earlier, later = (each.fill_null(0.0) for each in self._summarise(values, "sum", halves))
                return later - earlier
            return found[method, window]

        return [result(*each) for each in wanted]

    def _summarise(self, values: pl.Series, method: Any, slices: list[tuple[Ints, Ints]]) -> list[pl.Series]:
        starts, ends = (np.concatenate(side) for side in zip(*slices, strict=True))
        if method == "trend":
            made = slopes(self._days, values, starts, ends)
        else:
            made = summarise(values, starts, ends, method, least=0)
        return [made.slice(place * len(self.ends), len(self.ends)) for place in range(len(slices))]

    def _shares(self, values: pl.Series, levels: list[Any], windows: set[Window]) -> dict[Any, pl.Series]:
        if not levels:
            return {}
        shares, spelt = {}, pl.Series(levels, strict=False)
        are_numbers = values.dtype.is_numeric() and spelt.dtype.is_numeric()
        values, spelt = (values.cast(pl.Float64), spelt) if are_numbers else comparable(values, spelt)
        for level, spelling in zip(levels, spelt, strict=True):
            so_far = np.append(0, np.cumsum((values == spelling).fill_null(False).to_numpy()))
            for window in windows:
                starts = self.starts(window)
                shares[level, window] = _divided(
                    pl.Series(so_far[self.ends] - so_far[starts]), self.ends - starts
                )
        return shares

    def _per_day(self, totals: pl.Series, window: Window) -> pl.Series:
        """A window that opens before a key's first row is counted from that row, so totals do not drift."""
        firsts = self.starts(None)
        opened = np.where(firsts < self.ends, np.append(self._days, np.nan)[firsts], np.nan)
        opened = opened if self.origin is None else np.full(len(opened), self.origin)
        if window is not None:
            opened = np.maximum(opened, in_days(self._opened(window)))
        return _divided(totals, np.maximum(in_days(self.times) - opened, 0))

    def _middles(self, window: Window) -> Ints:
        assert window is not None
        opened = self._opened(window)
        return np.clip(self._until(opened + (self._edges - opened) / 2), self.starts(window), self.ends)

    def _until(self, edges: pl.Series) -> Ints:
        """A row is known the moment that its delay is over, so then a window includes its later edge."""
        return (self.line.through if self.delay else self.line.before)(self.codes, edges)

    def _opened(self, window: float | str) -> pl.Series:
        bounds = moved(self._edges, window, -1)
        return bounds.latest if self.delay else bounds.earliest

    @cached_property
    def _edges(self) -> pl.Series:
        assert self.times is not None
        return moved(self.times, self.delay, -1).latest if self.delay else self.times

    @cached_property
    def _starts(self) -> dict[Window, Ints]:
        return {}

    @cached_property
    def _days(self) -> Floats:
        return in_days(self.moments.gather(self.line.rows))


def in_days(times: pl.Series | None) -> Floats:
    """Days from 1970. Numbers are left in their own units, and missing is NaN."""
    assert times is not None
    if not times.dtype.is_temporal():
        return times.cast(pl.Float64).to_numpy()
    return times.dt.epoch("us").cast(pl.Float64).to_numpy() / 86_400e6


def _divided(totals: pl.Series, sizes: Any) -> pl.Series:
    with np.errstate(all="ignore"):
        result = totals.cast(pl.Float64).to_numpy() / sizes
    return pl.Series(np.where(np.isfinite(result), result, np.nan), nan_to_null=True)
