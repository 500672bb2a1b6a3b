"""A first guess at a data dictionary, for a person to correct."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import product
from typing import Any

import polars as pl

from tabwright.core.schema import safe_name, series

_MOST_TERMS = 50
_LEAST_SIMILARITY = 0.75
_SYNONYMS = {"gender": "sex", "wt": "weight", "ht": "height", "qty": "quantity", "zip": "postcode"}
# What each unit measures, and the factor and offset that give the base unit.
_UNITS = {
    spelling: (measures, factor, offset)
    for spellings, measures, factor, offset in [
        ("kg kgs kilograms", "mass", 1.0, 0.0),
        ("g grams", "mass", 0.001, 0.0),
        ("lb lbs pounds", "mass", 0.45359237, 0.0),
        ("oz ounces", "mass", 0.028349523125, 0.0),
        ("m metres meters", "length", 1.0, 0.0),
        ("mm", "length", 0.001, 0.0),
        ("cm", "length", 0.01, 0.0),
        ("km", "length", 1000.0, 0.0),
        ("in inches", "length", 0.0254, 0.0),
        ("ft feet", "length", 0.3048, 0.0),
        ("mi miles", "length", 1609.344, 0.0),
        ("c celsius", "temperature", 1.0, 0.0),
        ("f fahrenheit", "temperature", 5 / 9, -160 / 9),
        ("s seconds", "time", 1.0, 0.0),
        ("mins minutes", "time", 60.0, 0.0),
        ("h hours", "time", 3600.0, 0.0),
        ("days", "time", 86_400.0, 0.0),
    ]
    for spelling in spellings.split()
}


def draft_dictionary(main: pl.DataFrame, tables: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, Any]]:
    """The main table's names, terms and units are taken as the meanings."""
    dictionary: dict[str, dict[str, Any]] = {}
    for source, table in tables.items():
        for ours, theirs in _paired(main, table).items():
            entry = {"column": theirs} if theirs != ours else {}
            entry |= _unit(ours, theirs) | _terms(series(main, ours), series(table, theirs))
            if entry:
                dictionary.setdefault(ours, {})[source] = theirs if list(entry) == ["column"] else entry
    return dictionary


def _paired(main: pl.DataFrame, table: pl.DataFrame) -> dict[str, str]:
    pairs = {name: name for name in main.columns if name in table}
    unpaired = ([_Traits(each) for each in frame if each.name not in pairs] for frame in (main, table))
    scored = [(_similarity(a, b), a.name, b.name) for a, b in product(*unpaired)]
    for similarity, ours, theirs in sorted(scored, key=lambda each: -each[0]):
        if similarity >= _LEAST_SIMILARITY and ours not in pairs and theirs not in pairs.values():
            pairs[ours] = theirs
    return pairs


class _Traits:
    """What is compared of a column, worked out once rather than for each pair."""

    def __init__(self, values: pl.Series) -> None:
        self.name = values.name
        self.stem = _parts(values.name)[0]
        self.is_number = values.dtype.is_numeric()
        self.terms = {term.casefold() for term in _levels(safe_name(values))}


def _similarity(ours: _Traits, theirs: _Traits) -> float:
    if ours.is_number != theirs.is_number:
        return 0.0
    a, b = ours.stem, theirs.stem
    by_name = 0.8 if min(len(a), len(b)) >= 4 and (a.startswith(b) or b.startswith(a)) else 0.0
    if re.findall(r"\d+", a) == re.findall(r"\d+", b):
        by_name = max(by_name, SequenceMatcher(None, a, b).ratio())
    return max(by_name, 0.79 * len(ours.terms & theirs.terms) / max(len(ours.terms | theirs.terms), 3))


def _parts(name: str) -> tuple[str, str | None]:
    """A name's plain stem, and the unit at its end."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    unit = words.pop() if len(words) > 1 and words[-1] in _UNITS else None
    return "".join(_SYNONYMS.get(word, word) for word in words), unit


def _unit(ours: str, theirs: str) -> dict[str, Any]:
    to, of = (_UNITS.get(_parts(name)[1] or "") for name in (ours, theirs))
    if not to or not of or to == of or to[0] != of[0]:
        return {}
    return {"times": of[1] / to[1]} | ({"plus": (of[2] - to[2]) / to[1]} if of[2] != to[2] else {})


def _levels(values: pl.Series) -> list[str]:
    is_label = (
        values.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum) and values.n_unique() <= _MOST_TERMS
    )
    return sorted(values.drop_nulls().unique()) if is_label else []


def _terms(ours: pl.Series, theirs: pl.Series) -> dict[str, Any]:
    """Terms that differ only in case, or of which one is the start or the initials of exactly one other."""
    known, terms = _levels(ours), {}
    for term in _levels(theirs):
        same = [each for each in known if each.strip().casefold() == term.strip().casefold()]
        same = same or [each for each in known if _shortens(term, each) or _shortens(each, term)]
        if len(same) == 1 and term not in known:
            terms[term] = same[0]
    return {"terms": terms} if terms else {}


def _shortens(short: str, long: str) -> bool:
    short, long = short.strip(" .").casefold(), long.casefold()
    return bool(short) and (long.startswith(short) or short == "".join(word[0] for word in long.split()))
