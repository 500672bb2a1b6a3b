"""Booleans, and the spellings of categories."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from tabwright.core.letter_case import CaseRule, case_matters, loose_levels

BOOLEAN_PAIRS = (
    ("true", "false"),
    ("yes", "no"),
    ("y", "n"),
    ("t", "f"),
    ("wahr", "falsch"),
    ("vrai", "faux"),
)
BOOLEANS = {word: word == pair[0] for pair in BOOLEAN_PAIRS for word in pair}
_SURE_BOOLEANS = {"true", "false", "yes", "no"}
_FULL_WIDTH = re.compile("[！-～]")
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")


def are_booleans(words: Iterable[str]) -> bool:
    """A lone `F` or `N` is more likely a sex or a direction, and `F` with `N` is no pair."""
    lower = {word.lower().removesuffix(".") for word in words}
    if not lower or not lower <= BOOLEANS.keys():
        return False
    return bool(lower & _SURE_BOOLEANS) or lower in map(set, BOOLEAN_PAIRS)


def to_booleans(text: pl.Series) -> pl.Series:
    meanings = BOOLEANS | {"1": True, "1.0": True, "0": False, "0.0": False}
    return (
        text.str.to_lowercase()
        .str.strip_suffix(".")
        .replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    )


def _spaced(word: str) -> str:
    return " ".join(unicodedata.normalize("NFC", word).split())


def _plain(word: str) -> str:
    return (
        _spaced(unicodedata.normalize("NFKC", word) if _FULL_WIDTH.search(word) else word)
        .translate(_STRAIGHT)
        .removesuffix(".")
    )


def _folded(word: str) -> str:
    return _plain(word).casefold()


def respellings(counts: Mapping[str, int], rule: CaseRule = "words") -> dict[str, str]:
    """Map each variant of a value to its commonest spelling.

    >>> respellings({"Low Fat": 90, "low  fat": 3, "MW": 40, "mW": 1})
    {'low  fat': 'Low Fat'}
    """
    spellings = _grouped(sorted(counts, key=lambda word: (-counts[word], word)), _folded)
    groups: list[list[str]] = []
    for group in (group for group in spellings.values() if len(group) > 1):
        is_cased = rule == "exact" or case_matters({_plain(word) for word in group})
        groups += _grouped(group, _plain).values() if is_cased else [group]
    return {
        variant: usual
        for usual, *variants in groups
        for variant in variants
        if _is_variant(_spaced(variant), _spaced(usual), counts[variant] / counts[usual])
    }


def _grouped(words: Iterable[str], key: Callable[[str], Any]) -> dict[Any, list[str]]:
    groups: dict[Any, list[str]] = {}
    for word in words:
        groups.setdefault(key(word), []).append(word)
    return groups


def _is_variant(word: str, usual: str, ratio: float) -> bool:
    """In short codes, such as `a` and `A`, case has a meaning unless it is very rare."""
    if word == usual or word.lower() in _SURE_BOOLEANS:
        return True
    return ratio <= (0.1 if len(word) <= 2 else 0.5)


def nearest_known(words: Iterable[str], known: Sequence[str], rule: CaseRule = "words") -> dict[str, str]:
    """The known category that each new spelling stands for. `known` has the commonest first.

    >>> nearest_known(["BASIC", "501.0", "gold", "mW", "ab-12"], ["basic", "00501", "MW", "AB-12"])
    {'BASIC': 'basic', '501.0': '00501'}
    """
    by_spelling, by_meaning = _known_by(tuple(known))
    matches = {}
    for word in words:
        same = by_meaning.get(meaning, []) if (meaning := _meaning(word)) is not None else []
        if alike := by_spelling.get(_folded(word)):
            same = _spelt_like(_plain(word), _grouped(alike, _plain), rule)[:1]
        if len(same) == 1:
            matches[word] = same[0]
    return matches


@lru_cache(256)
def _known_by(known: tuple[str, ...]) -> tuple[dict[Any, list[str]], dict[Any, list[str]]]:
    """By spelling and by meaning. Kept, since each record or partition asks again."""
    return _grouped(known, _folded), _grouped(known, _meaning)


def _spelt_like(word: str, known: dict[str, list[str]], rule: CaseRule) -> list[str]:
    """Among known levels that differ from the word at most in case."""
    if word in known and rule != "ignored":
        return known[word]
    loose, rivals = loose_levels(known, rule)
    return next(iter(known.values())) if loose and word not in rivals else []


def _meaning(word: str) -> bool | str | None:
    """What survives when another program takes a category for a boolean or a number."""
    if number := re.fullmatch(r"([0-9]+)(?:\.0+)?", word):
        return number[1].lstrip("0")
    return BOOLEANS.get(word.lower())
