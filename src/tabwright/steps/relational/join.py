"""Looking up one row of another table for each row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import OptionError, TabwrightError, UsageError
from tabwright.core.operations import Across
from tabwright.core.schema import Column, Schema, kind_of, namer
from tabwright.core.stats import Floats
from tabwright.steps.helpers import matching
from tabwright.steps.helpers.join_step import JoinedColumn, LinkStep
from tabwright.steps.helpers.keys import (
    NOWHERE,
    Ints,
    columns_of,
    first_repeat,
    gathered,
    group_codes,
    key_at,
    other_columns,
    shared_codes,
)
from tabwright.steps.helpers.timeline import Span, check_clock
from tabwright.steps.refusals import goes_with

_INEXACT_KEYS = {"key": 0, "asof": 1, "nearest": 2, "fuzzy": 1}


class Join(LinkStep):
    """Add the columns of the one matching row of another table. Rows are never added, dropped or moved.

    Unmatched and missing keys are reported, and a key that the other table repeats is an error. A column
    whose name is taken gets the table's name in front.

    >>> shops = {"shops": dict(shop=["a", "b"], size=[120, 80])}
    >>> demo(Join("shop", table="shops"), tables=shops, shop=["b", "z", "a", None])
    {'shop': ['b', 'z', 'a', None], 'size': [80, None, 120, None]}
    >>> rates = {"rates": dict(day=[1, 5], rate=[1.1, 1.2])}
    >>> demo(Join("day", table="rates", method="asof"), tables=rates, day=[4, 0, 5])
    {'day': [4, 0, 5], 'rate': [1.1, None, 1.2]}
    >>> towns = {"towns": dict(lat=[53.8, 51.5], lon=[-1.5, -0.1], town=["Leeds", "London"])}
    >>> demo(Join(["lat", "lon"], table="towns", method="nearest"), tables=towns, lat=[53.9], lon=[-1.5])
    {'lat': [53.9], 'lon': [-1.5], 'town': ['Leeds'], 'towns_distance': [11.1195]}
    >>> step = Join("town", table="towns", take="lat", method="fuzzy", max_distance=1)
    >>> demo(step, tables=towns, town=["LONDN", "Luton"])
    {'town': ['LONDN', 'Luton'], 'lat': [51.5, None], 'towns_distance': [1.0, None]}
    """

    method: Literal["key", "asof", "nearest", "fuzzy"] = "key"
    """How the last key is matched; those before it must be equal. `asof` takes the latest row that is no
    later. `nearest` takes the last two keys as latitude and longitude. `fuzzy` takes the one closest
    spelling, whatever its case, accents and punctuation; words with digits in them must agree exactly."""
    max_distance: Span | None = None
    """The furthest match: a length of time for `asof`, kilometres for `nearest`, and edits for `fuzzy`,
    which needs it. Edits must also be under a quarter of the text."""
    strictly_earlier: bool = False
    """For `asof`: leave out a row of the very same time."""

    def validate(self) -> None:
        super().validate()
        if len(self.columns) < _INEXACT_KEYS[self.method]:
            raise OptionError("method", "'nearest' needs two columns: latitude, then longitude.")
        if self.method == "fuzzy" and self.max_distance is None:
            raise OptionError("method", "'fuzzy' needs max_distance, the most edits between two spellings.")
        goes_with(self, "method", max_distance=("asof", "nearest", "fuzzy"), strictly_earlier="asof")
        if isinstance(self.max_distance, str) and self.method != "asof":
            raise UsageError(f"max_distance is a plain number for method={self.method!r}.")

    def fit(self, columns: Sequence[Column], context: Context) -> tuple[JoinedColumn, ...]:
        offered = self.offered(context, self.take, only_past=self.strictly_earlier)
        keys = other_columns(context, self.table, self.other_keys)
        for column in (*columns[self._exact :], *(Column(k.name, kind_of(k)) for k in keys[self._exact :])):
            self._check_inexact(column)
        self._refuse_repeats(group_codes(keys, len(keys[0])), keys)
        self.audit_other(context)
        brought, fresh = [], namer(context.schema.names)
        for column in offered:
            name = fresh(f"{self.table}_{column.name}" if column.name in context.schema else column.name)
            brought.append(
                JoinedColumn(column.name, replace(column, name=name, sources=self.sources(column.name)))
            )
        if self.method in ("nearest", "fuzzy"):
            distance = Column(fresh(f"{self.table}_distance"), "number", sources=self.sources())
            brought.append(JoinedColumn(None, distance))
        return tuple(brought)

    def plan(self, columns: Sequence[Column], state: tuple[JoinedColumn, ...], schema: Schema) -> Across:
        def join(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            keys = columns_of(frame, self.columns)
            rows, distances = self._match(keys, other_columns(context, self.table, self.other_keys))
            self.audit(keys, pl.Series(rows != NOWHERE), context)
            made = [
                pl.Series(distances, nan_to_null=True)
                if each.source is None
                else gathered(self.other(context, each.source), rows)
                for each in state
            ]
            return frame.with_columns(v.alias(each.column.name) for v, each in zip(made, state, strict=True))

        return Across(self.columns, [each.column for each in state], (), join, (), tables=(self.table,))

    @property
    def _exact(self) -> int:
        return len(self.columns) - _INEXACT_KEYS[self.method]

    def _check_inexact(self, column: Column) -> None:
        if self.method == "asof":
            check_clock(column, self.max_distance)
        elif column.kind not in (("number",) if self.method == "nearest" else ("category", "text")):
            needs = "degrees as numbers" if self.method == "nearest" else "text"
            raise TabwrightError(
                f"{column.name!r} is a {column.kind} column, and method={self.method!r} needs {needs}. "
                "Convert it with SetType, or choose another method."
            )

    def _match(self, left: list[pl.Series], right: list[pl.Series]) -> tuple[Ints, Floats | None]:
        exact, limit = self._exact, self.max_distance
        ours, theirs = shared_codes(left[:exact], right[:exact], (len(left[0]), len(right[0])))
        in_play = pl.Series(theirs).set(pl.Series(theirs == NOWHERE), None)
        self._refuse_repeats(group_codes([in_play, *right[exact:]], len(theirs)), right)
        if self.method == "key":
            return matching.by_key(ours, theirs), None
        if self.method == "asof":
            return matching.as_of(ours, theirs, left[-1], right[-1], limit, self.strictly_earlier), None
        if self.method == "nearest":
            return matching.nearest(ours, theirs, left[-2:], right[-2:], float(limit or np.inf))
        return matching.fuzzy(ours, theirs, left[-1], right[-1], int(limit or 0))

    def _refuse_repeats(self, codes: Ints, keys: Sequence[pl.Series]) -> None:
        if (row := first_repeat(codes)) is not None:
            raise TabwrightError(
                f"The table {self.table!r} has {int((codes == codes[row]).sum()):,} rows with the key "
                f"{key_at(keys, row)}, so a row could match more than one. Remove the repeats, add a key "
                "column, or summarise them with JoinAggregate."
            )
