"""What reading does to new rows of the right types, as expressions that an exported query can hold."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from tabwright.core.expr import Expr, col, where
from tabwright.core.letter_case import loose_levels
from tabwright.core.operations import Compute
from tabwright.core.schema import Column, Schema
from tabwright.engines.sql.query import instant_of
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.values.missing import ALWAYS_MISSING, SPACES
from tabwright.io.values.words import BOOLEANS, nearest_known
from tabwright.io.values.zones import offsets_at
from tabwright.steps.clean.values import trimmed

_SPACE = "[" + SPACES.replace("\0", "") + "]+"
_DAY, _DAYS_TO_2100 = 86_400, 47_482


def reading_of(inputs: Schema, format: TableFormat | None) -> Compute:
    if format is None:  # The steps learned from the frame's own clock.
        return Compute({c.name: _clock_in(c.time_zone, c) for c in inputs if c.time_zone})
    outputs: dict[str, Expr] = {}
    for column in format.columns:
        if column.name in inputs and not column.identifier:
            given = {word.removeprefix(f"{column.name}=") for word in format.missing}
            if column.kind == "number":
                outputs |= _numbers(col(inputs[column.name]), column, given)
            elif column.kind in ("category", "text"):
                missing = ALWAYS_MISSING.difference(format.not_missing, column.categories) | {""}
                outputs[column.name] = _words(col(inputs[column.name]), column, missing | given)
            elif column.utc_offset is not None:
                outputs |= _instants(inputs[column.name], column)
    return Compute(outputs)


def _numbers(x: Expr, column: ColumnFormat, given: set[str]) -> dict[str, Expr]:
    codes = pl.Series(sorted(given), dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    missing = [*column.sentinels, *codes]
    outputs = {column.name: where(x.is_in(missing), None, x)} if missing else {}
    return outputs | ({column.marker: x.is_in(column.sentinels)} if column.marker else {})


def _words(x: Expr, column: ColumnFormat, missing: frozenset[str]) -> Expr:
    x = x.replace(f"^{_SPACE}|{_SPACE}$", "")
    x = where(x.is_in(sorted(missing.union(column.missing_words))), None, x)
    if not (levels := column.categories):
        return x
    spellings = dict.fromkeys([*(each for level in levels for each in _spellings(level)), *BOOLEANS])
    matches = nearest_known(spellings, levels, column.case)
    loose, rivals = loose_levels(levels, column.case)
    in_any_case: dict[str, str] = {}
    in_own_case = {rival: rival for rival in sorted(rivals)}
    for spelling, level in matches.items():
        if level in loose:
            in_any_case.setdefault(_plain(spelling).lower(), level)
        else:
            in_own_case.setdefault(_plain(spelling), level)
    plain = trimmed(x).replace(r"\.$", "")
    known = plain.lower().lookup(in_any_case, x, "text") if in_any_case else x
    known = plain.lookup(in_own_case, known, "text") if in_own_case else known
    # Training may have kept two levels apart that are spelt alike.
    apart = [v for v in levels if in_own_case.get(_plain(v), in_any_case.get(_plain(v).lower(), v)) != v]
    return where(x.is_in(apart), x, known) if apart else known


def _plain(word: str) -> str:
    return " ".join(word.split()).removesuffix(".")


def _spellings(level: str) -> Iterator[str]:
    """The forms of a level that a database's own lower case and trimming would not lead back to it."""
    yield from (level, level.upper(), unicodedata.normalize("NFD", level))
    yield from (level.replace("'", "’"), level.replace("’", "'"), level.replace("–", "-"))
    if (whole := level.removesuffix(".0")).isdigit():
        yield from (whole.lstrip("0") or "0", (whole.lstrip("0") or "0") + ".0")


def _instants(input: Column, column: ColumnFormat) -> dict[str, Expr]:
    """UTC, and the offset of the training zone. A time with no zone is on that zone's clock."""
    instant, clock = instant_of(input), col(input).as_number()
    if not column.time_zone:  # Each row has its own offset, in a column of the table.
        return {column.name: instant.fill(clock).as_date()}
    changes = _Changes.of(column.time_zone)
    offset = changes.at(instant).fill(changes.on_clock(clock, column.utc_offset))
    outputs = {column.name: instant.fill(clock - offset * 3600).as_date()}
    return outputs | ({column.offset_column: offset} if column.offset_column else {})


def _clock_in(zone: str, input: Column) -> Expr:
    instant = instant_of(input)
    return (instant + _Changes.of(zone).at(instant) * 3600).as_date().fill(col(input))


class _Changes(NamedTuple):
    """When a zone's offset changes. The query holds these, since not every database knows zones."""

    seconds: np.ndarray
    hours: np.ndarray
    """The offset before the first change, and after each."""

    @classmethod
    def of(cls, zone: str) -> "_Changes":
        def offsets(seconds: np.ndarray) -> np.ndarray:
            return offsets_at(pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC")), zone).to_numpy()

        days = np.arange(_DAYS_TO_2100, dtype=np.int64) * _DAY
        daily = offsets(days)
        changed = np.flatnonzero(np.diff(daily))
        before, after = days[changed], days[changed + 1]
        while (after - before > 1).any():
            middle = (before + after) // 2
            is_early = offsets(middle) == daily[changed]
            before, after = np.where(is_early, middle, before), np.where(is_early, after, middle)
        return cls(after, np.append(daily[0], daily[changed + 1]))

    def at(self, seconds: Expr) -> Expr:
        return seconds.bucket(self.seconds).lookup(dict(enumerate(self.hours.tolist())))

    def on_clock(self, clock: Expr, usual: float | None) -> Expr:
        """An hour that comes twice is the first, and one that is skipped has the `usual` offset."""
        old, new = self.hours[:-1], self.hours[1:]
        shifts = np.where((old > new) | (new == usual), old, new) * 3600
        return self._replace(seconds=self.seconds + shifts).at(clock)
