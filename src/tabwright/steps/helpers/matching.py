"""Finding each row's one partner in another table. Exact keys come as codes, and the rest as columns."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.stats import Floats
from tabwright.steps.helpers.keys import NOWHERE, Ints
from tabwright.steps.helpers.timeline import Timeline, shared_clock

EARTH_RADIUS_KM = 6371.0088
MOST_FUZZY_PAIRS = 2 * 10**9
_TIE = 1e-14
"""Chords of the unit sphere this close differ only by rounding."""


def by_key(ours: Ints, theirs: Ints) -> Ints:
    rows = np.full(max(ours.max(initial=0), theirs.max(initial=0)) + 2, NOWHERE)
    rows[theirs] = np.arange(len(theirs))
    rows[NOWHERE] = NOWHERE
    return rows[ours]


def as_of(
    ours: Ints, theirs: Ints, times: pl.Series, moments: pl.Series, oldest: float | str | None, strict: bool
) -> Ints:
    times, moments = shared_clock(times, moments)
    line = Timeline(theirs, moments)
    latest = (line.before if strict else line.through)(ours, times) - 1
    lowest = line.since(ours, times, oldest)
    found = (latest >= lowest) & times.is_not_null().to_numpy()
    return np.append(line.rows, NOWHERE)[np.where(found, latest, NOWHERE)]


def nearest(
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


def fuzzy(ours: Ints, theirs: Ints, words: pl.Series, choices: pl.Series, most: int) -> tuple[Ints, Floats]:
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
