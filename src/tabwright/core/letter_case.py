"""When case tells two values apart. `BASIC` is `basic`, but `mW` is not `MW`, and keys match exactly."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import islice, product
from typing import Literal

CaseRule = Literal["ignored", "words", "exact"]
"""Where a new value may differ in case from a known level: anywhere, in words but not codes, or nowhere."""

_KEY_NAME = re.compile(
    r"(?:^|[\W_])(?i:u?u?ids?|guid|key|code|sku|token|hash|slug|ref|identifier)$"
    r"|[a-z](?:I[Dd]|Key|Code)$|^(?i:id)[\W_]"
)
_SYMBOL = re.compile(
    r"[a-z][A-Z]|[mp](?:[AJNSTVWΩ]|[AW]h|VA|Pa|Hz|Sv|Bq|Ohm)"  # Milli and pico, beside mega and peta.
    r"|M[gm]|[KMGT]b(?:ps)?"  # Tonnes beside milligrams, and bits beside bytes.
    r"|(?=.*[a-z])(?=.*[A-Z])(?:([A-Za-z])(?i:\1))+"  # Genotypes, such as Aa and AAbb.
)
_NO_SYMBOLS = frozenset(("nO", "oK"))
_LETTERS = re.compile(r"[^\W\d_]+")
_KEY = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[A-Za-z0-9_./:#=+ -]+")
_ENDING = re.compile(r"(?i)\b([0-9]+)(?:st|nd|rd|th|k)\b")
_LONGEST_SYMBOL = 4
_LEVELS_JUDGED = 200


def is_code(value: str) -> bool:
    """Whether a value is one in which case can carry meaning.

    >>> [is_code(v) for v in ("0015g00000AbCdE", "ab-123", "10 mW", "xKcDq", "Tier 1", "type2", "McDonald")]
    [True, True, True, True, False, False, False]
    """
    words = _LETTERS.findall(value)
    if any(_is_symbol(word) or _is_scrambled(word) for word in words):
        return True
    if not _KEY.fullmatch(_ENDING.sub(r"\1", value)):
        return False
    # A word with a number beside it, as in `Tier 1` and `type2`, is no key.
    is_phrase = " " in value.strip() and any(part.isalpha() and len(part) > 2 for part in value.split())
    is_numbered = len(words) == 1 and len(words[0]) > 3 and sum(map(str.isdigit, value)) <= 2
    return not (is_phrase or (is_numbered and not _is_mixed(words[0])))


def case_rule(name: str, levels: Iterable[str]) -> CaseRule:
    """In a column of keys or codes, even a value that looks like a word is one."""
    if _KEY_NAME.search(name):
        return "exact"
    some = list(islice(levels, _LEVELS_JUDGED))
    has_one_length = len(some) > 4 and len(set(map(len, some))) == 1
    codes = sum(is_code(level) or (has_one_length and _is_mixed(level)) for level in some)
    return "exact" if 2 * codes > len(some) > 4 else "words"


def case_matters(spellings: Collection[str]) -> bool:
    """For values that differ only in case: whether no slip of the shift key would give them."""
    return any(map(is_code, spellings)) or sum(map(_is_mixed, set(spellings))) > 1


def loose_levels(levels: Iterable[str], rule: CaseRule) -> tuple[set[str], set[str]]:
    """The known levels that a new value may match in any case, and the codes that must not match them.

    >>> loose_levels(["MW", "ab-12"], "words")
    ({'MW'}, {'mW'})
    """
    if rule != "words":
        return set(levels if rule == "ignored" else ()), set()
    alike: dict[str, list[str]] = {}
    for level in levels:
        alike.setdefault(level.casefold(), []).append(level)
    loose = {level for group in alike.values() if not case_matters(group) for level in group}
    return loose, {rival for level in loose for rival in _rivals(level)}


def _rivals(level: str) -> Iterator[str]:
    for word in _LETTERS.finditer(level):
        if len(word[0]) <= _LONGEST_SYMBOL:
            for symbol in _symbols_like(word[0].lower()):
                yield level[: word.start()] + symbol + level[word.end() :]


@lru_cache(maxsize=4096)
def _symbols_like(word: str) -> list[str]:
    return list(filter(_is_symbol, map("".join, product(*((c, c.upper()) for c in word)))))


def _is_symbol(word: str) -> bool:
    return len(word) <= _LONGEST_SYMBOL and word not in _NO_SYMBOLS and bool(_SYMBOL.fullmatch(word))


def _is_mixed(word: str) -> bool:
    return word.isalnum() and word not in (word.lower(), word.upper(), word.title(), word.capitalize())


def _is_scrambled(word: str) -> bool:
    """Capitals too close together to start words."""
    humps = len(re.findall("[a-z][A-Z]", word))
    return humps > 1 and len(word) < 4 * humps
