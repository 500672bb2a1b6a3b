"""Numbers that stand for a missing value."""

import re

import numpy as np
import polars as pl

from tabwright.core.errors import counted
from tabwright.core.findings import Finding
from tabwright.tables.values.missing import spread_sample
from tabwright.tables.values.numbers import ends

_NINES = re.compile(r"-?9{2,}(\.9+)?|-9(\.9+)?|-999\.25")
_OTHER_CODES = re.compile(
    r"-[2-9]00|-[1-9]0{3,}|-?(8{3,}|7{3,}|9{2,}[78])|-3276[78]|32767|65535|-?214748364[78]"
)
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
    return any(pattern.fullmatch(f"{value:.15g}") for pattern in (_NINES, _OTHER_CODES))


def _codes_from(end: float, numbers: pl.Series) -> list[float]:
    """The run of codes, such as 998 and 999, that starts at one end of the column, if it stands apart."""
    if not _looks_like_code(end):
        return []
    distinct = numbers.drop_nulls().unique().cast(pl.Float64).sort(descending=end > 0).to_numpy()
    if distinct[0] != end:
        return []
    for size in range(1, min(4, len(distinct) - 1)):
        code, rest = float(distinct[size - 1]), distinct[size:]
        if not _looks_like_code(code) or code * end < 0:
            break
        if _stands_apart(code, int((numbers == code).sum()), rest):
            return [float(each) for each in distinct[:size]]
    return []


def _stands_apart(code: float, count: int, rest: np.ndarray) -> bool:
    nines = bool(_NINES.fullmatch(f"{code:.15g}"))
    if count < 2 and not ((nines and abs(code) > 900) or (nines and code <= -99)):
        return False
    if code > 0 and np.mean([f"{value:.15g}".endswith("9") for value in rest[:100]]) > 0.5:
        return False  # Prices: 19, 49, 199, 999.
    # A code at the other end must not hide this one.
    others = rest[:-1] if len(rest) > 2 and _looks_like_code(rest[-1]) else rest
    if abs(code - rest[0]) > 2 * abs(others[0] - others[-1]):
        return True
    return bool(code < 0 <= rest[0] and len(rest) >= 10)  # The only negative value among many.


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
    return Finding(
        "suspect_zeros",
        f"{name!r} is 0 in {counted(zeros, 'row')}, while its other values start at {distinct[0]:g}. "
        "The zeros were kept. If they mean 'not measured', pass --missing "
        f"{name + '=0'!r} (missing= in Python).",
        (name,),
    )
