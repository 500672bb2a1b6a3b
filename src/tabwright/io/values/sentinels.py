"""Numbers that stand for a missing value."""

import re

import numpy as np
import polars as pl

from tabwright.core.findings import Finding, Quote, Tally
from tabwright.io.values.identifiers import words_of
from tabwright.io.values.missing import spread_sample
from tabwright.io.values.numbers import ends

_NINES = re.compile(r"-?9{2,}(\.9+)?|-9(\.9+)?|-999\.25")
_OTHER_CODES = re.compile(
    r"-[2-9]00|-[1-9]0{3,}|-?(8{3,}|7{3,}|9{2,}[678])|-3276[78]|32767|65535|-?214748364[78]"
)
_SURVEY_CODES = re.compile(r"-[178]|-?(77|88|9[678])")
"""Common as real values too, so only their distance from the others makes them sentinels."""
_ANY_CODE = re.compile("|".join(each.pattern for each in (_NINES, _OTHER_CODES, _SURVEY_CODES)))
_LONGEST_RUN = 4
_NEVER_NEGATIVE = {"age", "count", "years", "weight", "height", "children", "hours", "days", "rooms", "edad"}
_OFTEN_NEGATIVE = {"temp", "temperature", "change", "diff", "difference", "delta", "offset", "floor", "net"}
_OFTEN_NEGATIVE |= {"profit", "balance", "margin", "growth", "delay", "lat", "lon", "latitude", "longitude"}
_CAN_BE_NOTHING = re.compile(
    r"SF$|(?i:area|price|fare|cost|amount|charge|fee|tax|sales|income|balance|count)"
)


def find_sentinels(numbers: pl.Series) -> tuple[float, ...]:
    """Values at either end of a column that look like codes, and lie far from all the others."""
    found: list[float] = []
    while numbers.count():
        codes = next(filter(None, (_codes_from(end, numbers) for end in ends(numbers))), None)
        if not codes:
            break
        found += codes
        numbers = numbers.filter(~numbers.cast(pl.Float64).is_in(codes))
    return tuple(found)


def _looks_like_code(value: float) -> bool:
    return bool(_ANY_CODE.fullmatch(f"{value:.15g}"))


def _codes_from(end: float, numbers: pl.Series) -> list[float]:
    """The run of codes, such as 998 and 999, that starts at one end of the column, if it stands apart."""
    if not _looks_like_code(end):
        return []
    distinct = numbers.drop_nulls().unique().cast(pl.Float64).sort(descending=end > 0).to_numpy()
    if distinct[0] != end:
        return []
    for size in range(1, min(_LONGEST_RUN + 1, len(distinct) - 1)):
        code, run = float(distinct[size - 1]), distinct[:size].tolist()
        if not _looks_like_code(code) or code * end < 0:
            break
        if _stands_apart(run, int(numbers.cast(pl.Float64).is_in(run).sum()), distinct[size:]):
            return run
    return []


def _stands_apart(run: list[float], count: int, rest: np.ndarray) -> bool:
    code = run[-1]
    if count < 2 and not (_NINES.fullmatch(f"{code:.15g}") and (code > 900 or code <= -99)):
        return False
    if code > 0 and _are_prices(rest):
        return False
    # Codes at the other end must not hide these.
    others = rest
    while len(others) > max(2, len(rest) - _LONGEST_RUN) and _looks_like_code(others[-1]):
        others = others[:-1]
    if abs(code - rest[0]) / 2 > abs(others[0] - others[-1]):
        return True
    is_plain_code = not _SURVEY_CODES.fullmatch(f"{code:.15g}")
    return bool(is_plain_code and code < 0 <= rest[0] and len(rest) >= 10)  # The only negatives among many.


def _are_prices(distinct: np.ndarray) -> bool:
    """As in 19, 49, 199 and 999."""
    return bool(np.mean([f"{value:.15g}".endswith("9") for value in distinct[:100]]) > 0.5)


def suspect_codes(name: str, numbers: pl.Series) -> tuple[float, ...]:
    """Values that may be codes, though they lie too near the others to be sure: -1 among ages."""
    low, high = ends(numbers)
    words = set(words_of(name))
    could_be_low = low < 0 and _could_be_code(low) and words.isdisjoint(_OFTEN_NEGATIVE)
    could_be_high = high > 0 and _could_be_code(high)
    if not could_be_low and not could_be_high:
        return ()
    by_value = numbers.drop_nulls().alias("value").value_counts().sort("value")
    distinct, counts = by_value["value"].cast(pl.Float64).to_numpy(), by_value["count"].to_numpy().astype(int)
    found = _low_suspects(distinct, counts, not words.isdisjoint(_NEVER_NEGATIVE)) if could_be_low else []
    if could_be_high:
        found += _high_suspects(distinct[len(found) :][::-1], counts[len(found) :][::-1])
    return tuple(sorted(found))


def _could_be_code(value: float) -> bool:
    return _looks_like_code(value) or value in (-6, -5, -4, -3, -2, 8, 9)


def _is_spike(count: int, neighbours: np.ndarray) -> bool:
    return count >= max(5, 4 * neighbours[:3].max())


def _low_suspects(distinct: np.ndarray, counts: np.ndarray, never_negative: bool) -> list[float]:
    size = int((distinct < 0).sum())
    run, rest = distinct[:size].tolist(), distinct[size:]
    if size > _LONGEST_RUN or len(rest) < 2 or not all(map(_could_be_code, run)):
        return []
    if not any(map(_looks_like_code, run)):
        return []
    if never_negative and (rest[0] > 0 or counts[:size].sum() < counts.sum() / 3):  # Or it was centred.
        return run
    gap, step = rest[0] - run[-1], np.median(np.diff(rest[:10]))
    is_scale = run == (-rest[::-1]).tolist()  # From -2 to 2, with no middle.
    is_telling = counts[:size].sum() > 1 or counts.sum() >= 20 or (gap >= 4 and step == 1)
    is_apart = gap / 2 >= step and is_telling and not is_scale
    return run if is_apart or (len(rest) >= 10 and _is_spike(counts[size - 1], counts[size:])) else []


def _high_suspects(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """The values are in descending order."""
    for size in range(1, min(_LONGEST_RUN + 1, len(distinct) - 1)):
        code, rest, count = distinct[size - 1], distinct[size:], counts[:size].sum()
        if not _could_be_code(code) or distinct[0] == 8 or _are_prices(rest):
            break
        gap, span = code - rest[0], rest[0] - rest[-1]
        is_scale = len(rest) == span + 1 <= 11  # Answers from 1 to 5, or from 0 to 10.
        if code < 10:  # Counts thin out towards their largest value, and answers do not.
            is_apart = is_scale and gap >= 3 and count > 1 and counts[size] >= 0.02 * counts.sum()
        elif count == 1:
            is_apart = is_scale and gap > 2 * span
        else:
            is_heap = len(rest) >= 10 and _is_spike(count, counts[size:])
            is_apart = gap > (4 * np.median(-np.diff(rest[:10])) if is_heap else span / 2) and len(rest) > 4
        if is_apart:
            return distinct[:size].tolist()
    return []


def impossible_zeros(name: str, numbers: pl.Series) -> Finding | None:
    """Point out zeros that sit apart from a hump of positive measurements, as a blood pressure of 0 does."""
    if numbers.min() != 0 or numbers.count() < 50 or _CAN_BE_NOTHING.search(name):
        return None
    positive = spread_sample(numbers.filter(numbers > 0), 5000).cast(pl.Float64).to_numpy()
    distinct = np.unique(positive)
    zeros = int((numbers == 0).sum())
    if len(distinct) < 20 or not 2 <= zeros <= 0.6 * numbers.count():
        return None
    # Counts and amounts run down to zero by their usual step; measurements thin out well before it.
    step, median = np.median(np.diff(distinct[:20])), np.median(positive)
    if distinct[0] < 4 * step or np.mean(positive < median / 4) > 0.05:
        return None
    return Finding.of(
        "suspect_zeros",
        *(f"{name!r} is 0 in ", Tally(zeros, "row"), ", while its other values start at "),
        Quote(f"{distinct[0]:g}"),
        f". The zeros were kept. If they mean 'not measured', pass --missing {name + '=0'!r} "
        "(missing= in Python).",
        columns=(name,),
        options=("missing",),
    )
