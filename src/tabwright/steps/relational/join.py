"""Looking up one row of another table for each row."""

import unicodedata
from collections import defaultdict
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
from tabwright.steps.helpers.timeline import Span, Timeline, check_clock, shared_clock
from tabwright.steps.refusals import goes_with

_INEXACT_KEYS = {"key": 0, "asof": 1, "nearest": 2, "fuzzy": 1}
EARTH_RADIUS_KM = 6371.0088
MOST_FUZZY_PAIRS = 2 * 10**9
_TIE = 1e-14
"""Chords of the unit sphere this close differ only by rounding."""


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
    repeats: Literal["error", "last"] = "error"
    """Whether a key that the other table repeats is an error, or matches its last row."""

    def validate(self) -> None:
        super().validate()
        if len(self.columns) < _INEXACT_KEYS[self.method]:
            raise OptionError("method", "'nearest' needs two columns: latitude, then longitude.")
        if self.method == "fuzzy" and self.max_distance is None:
            raise OptionError("method", "'fuzzy' needs max_distance, the most edits between two spellings.")
        goes_with(
            self,
            "method",
            max_distance=("asof", "nearest", "fuzzy"),
            strictly_earlier="asof",
            repeats=("key", "asof"),
        )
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
            prefix = self.prefix or (self.table if column.name in context.schema else None)
            name = fresh(f"{prefix}_{column.name}" if prefix else column.name)
            brought.append(
                JoinedColumn(
                    column.name, replace(column, name=name, sources=self.sources(context, column.name))
                )
            )
        if self.method in ("nearest", "fuzzy"):
            distance = Column(
                fresh(f"{self.prefix or self.table}_distance"), "number", sources=self.sources(context)
            )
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

        return self.across(self.columns, state, join, self._exact)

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
        """Each row's one partner. Exact keys are matched as codes, and the rest as columns."""
        exact, limit = self._exact, self.max_distance
        ours, theirs = shared_codes(left[:exact], right[:exact], (len(left[0]), len(right[0])))
        in_play = pl.Series(theirs).set(pl.Series(theirs == NOWHERE), None)
        self._refuse_repeats(group_codes([in_play, *right[exact:]], len(theirs)), right)
        if self.method == "key":
            return _by_key(ours, theirs), None
        if self.method == "asof":
            return _as_of(ours, theirs, left[-1], right[-1], limit, self.strictly_earlier), None
        if self.method == "nearest":
            return _nearest(ours, theirs, left[-2:], right[-2:], float(limit or np.inf))
        return _fuzzy(ours, theirs, left[-1], right[-1], int(limit or 0))

    def _refuse_repeats(self, codes: Ints, keys: Sequence[pl.Series]) -> None:
        if self.repeats == "error" and (row := first_repeat(codes)) is not None:
            raise TabwrightError(
                f"The table {self.table!r} has {int((codes == codes[row]).sum()):,} rows with the key "
                f"{key_at(keys, row)}, so a row could match more than one. Remove the repeats, add a key "
                "column, or summarise them with JoinAggregate."
            )


def _by_key(ours: Ints, theirs: Ints) -> Ints:
    rows = np.full(max(ours.max(initial=0), theirs.max(initial=0)) + 2, NOWHERE)
    np.maximum.at(rows, theirs, np.arange(len(theirs)))
    rows[NOWHERE] = NOWHERE
    return rows[ours]


def _as_of(
    ours: Ints, theirs: Ints, times: pl.Series, moments: pl.Series, oldest: float | str | None, strict: bool
) -> Ints:
    times, moments = shared_clock(times, moments)
    line = Timeline(theirs, moments)
    latest = (line.before if strict else line.through)(ours, times) - 1
    lowest = line.since(ours, times, oldest)
    found = (latest >= lowest) & times.is_not_null().to_numpy()
    return np.append(line.rows, NOWHERE)[np.where(found, latest, NOWHERE)]


def _nearest(
    ours: Ints, theirs: Ints, here: Sequence[pl.Series], there: Sequence[pl.Series], most: float
) -> tuple[Ints, Floats]:
    """The closest place over the Earth's surface, and its distance in kilometres. The first wins a tie."""
    from scipy.spatial import KDTree

    (asking, points), (offered, places) = _on_globe(ours, *here), _on_globe(theirs, *there)
    rows, distances = np.full(len(ours), NOWHERE), np.full(len(ours), np.nan)
    if len(asking) and len(offered):
        tree = KDTree(places)
        (chords, second), (found, _) = (each.T for each in tree.query(points, 2))
        # The tree's own choice depends on its shape, and so on which keys the batch asks for.
        tied = np.flatnonzero((second <= chords + _TIE) & (theirs[offered[found]] == ours[asking]))
        found[tied] = [min(near) for near in tree.query_ball_point(points[tied], chords[tied] + 2 * _TIE)]
        km = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1))
        near = (theirs[offered[found]] == ours[asking]) & (km <= most)
        rows[asking[near]], distances[asking[near]] = offered[found[near]], km[near]
    return rows, distances


def _on_globe(codes: Ints, latitude: pl.Series, longitude: pl.Series) -> tuple[Ints, Floats]:
    """The rows with a real place, as points on a unit sphere. Each key has its own, far from the rest."""
    north, east = (np.radians(each.cast(pl.Float64).to_numpy()) for each in (latitude, longitude))
    rows = np.flatnonzero((codes != NOWHERE) & (np.abs(north) <= np.pi / 2) & (np.abs(east) <= 2 * np.pi))
    north, east = north[rows], east[rows]
    axes = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north), codes[rows] * 4.0]
    return rows, np.column_stack(axes)


def _fuzzy(ours: Ints, theirs: Ints, words: pl.Series, choices: pl.Series, most: int) -> tuple[Ints, Floats]:
    """The one closest spelling and its distance in edits. A tie matches nothing."""
    exact: dict[tuple[int, str], int] = {}
    blocks: dict[tuple[int, str], tuple[list[str], list[int]]] = defaultdict(lambda: ([], []))
    for row, (code, choice) in enumerate(zip(theirs.tolist(), choices.cast(pl.String), strict=True)):
        if code != NOWHERE and choice is not None:
            exact[code, choice] = row
            plain, numbers = _plain(choice)
            blocks[code, numbers][0].append(plain)
            blocks[code, numbers][1].append(row)
    asked = list(zip(ours.tolist(), words.cast(pl.String), strict=True))
    found = {key: (row, 0.0) for key, row in exact.items()}
    searches = {key: _plain(key[1]) for key in set(asked) if key[1] is not None and key not in exact}
    if sum(len(blocks[key[0], numbers][0]) for key, (_, numbers) in searches.items()) > MOST_FUZZY_PAIRS:
        raise TabwrightError(
            f"Matching {words.name!r} would compare over {MOST_FUZZY_PAIRS:,} pairs of spellings. "
            "Put an exact key, such as a country, before it."
        )
    for key, (plain, numbers) in searches.items():
        found[key] = _closest(plain, *blocks[key[0], numbers], most)
    pairs = np.array([found.get(key, (NOWHERE, np.nan)) for key in asked], np.float64).reshape(-1, 2)
    return pairs[:, 0].astype(np.int64), pairs[:, 1]


def _closest(plain: str, choices: list[str], rows: list[int], most: int) -> tuple[int, float]:
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    best = extract(plain, choices, scorer=OSA.distance, score_cutoff=most, limit=2)
    if not best or (len(best) == 2 and best[0][1] == best[1][1]):
        return NOWHERE, np.nan
    choice, edits, position = best[0]
    # One edit turns Iran into Iraq, so short words get less room.
    return (rows[position], edits) if 4 * edits < max(len(plain), len(choice)) else (NOWHERE, np.nan)


def _plain(text: str) -> tuple[str, str]:
    """Text without case, accents or punctuation; and its words that hold digits, which must agree exactly."""
    kept = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if c.isalnum() or c.isspace())
    return " ".join(kept.split()), " ".join(word for word in kept.split() if any(map(str.isdigit, word)))
