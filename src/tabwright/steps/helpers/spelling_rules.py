"""Finding the spellings that mean one thing. Where the evidence is thin, values are left apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import partial

from tabwright.core.letter_case import CaseRule, case_matters, case_rule
from tabwright.core.record import Record
from tabwright.steps.values import SPACES

# Among many levels, a short value begins some long one, or shares its initials, by chance.
MOST_LEVELS_FOR_PREFIXES = 25
MOST_LEVELS_FOR_INITIALS = 100
TYPO_RARITY = 10
"""A typo is at least this many times rarer than the value that it stands for."""

_SPACES = re.compile(SPACES)
_JOINT = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])")
_ANSWERS = frozenset("fmnty")
"""Initials of a sex, or of yes and no, which people type in either case."""
_LINKS = frozenset(("of", "and", "the", "for", "&"))
_DOTTED = re.compile(r"[^\W\d_]{2,3}\.")
_SHORT_FORMS = frozenset(("st", "rd", "ave", "blvd", "ln", "hwy", "sq", "dept", "ltd", "corp", "inc", "univ"))
_WORDS = frozenset(
    re.findall(
        r"\w+",
        """act add age aid air ale all and ant any app arm art ash bad bag ban bar bat bay bed bee bid big bin
        bit box boy bug bus buy cab can cap car cat cod cow cup cut dam day den dog dry due ear egg elm end
        era eye fan far fat fax fee few fig fir fit fix fly fog for fox fun fur gap gas gin gum gun gym ham
        hat hay hen hip hit hot hub hut ice ill in ink inn jam jar jet job key kid kit lab law leg let lid log
        lot low man map mat men mid mix mud na net new nil no non not now nut oak oat odd off oil ok old on
        one out owl own pad pan par pay pea pen pet pie pig pin pit pop pot pro pub ram rap rat raw red rib
        rod row rug rum run rye sea set six ski sky son soy spa sub sun tab tag tan tap tax tea ten tie tin
        tip ton top toy two up use van vet war wax way web wet win yes zip zoo""",
    )
)
"""Short words in their own right: a car is not a caravan."""


class Merge(Record):
    value: str
    into: str
    reason: str


def spelling_merges(counts: Mapping[str, int], name: str = "") -> dict[str, str]:
    """What the default rules would change, given each value's number of rows and the column's name.

    >>> spelling_merges({"Low Fat": 50, "Regular": 28, "LF": 3, "reg": 1, "low fat": 1})
    {'low fat': 'Low Fat', 'LF': 'Low Fat', 'reg': 'Regular'}
    """
    return {merge.value: merge.into for merge in find_merges(counts, case_rule(name, counts))}


def find_merges(
    counts: Mapping[str, int],
    case: CaseRule,
    abbreviations: bool = True,
    typos: bool = False,
    keep: Container[str] = (),
) -> list[Merge]:
    """Each rule in turn works on the levels that the rules before it leave."""
    rules: list[tuple[str, Callable[[Mapping[str, int]], dict[str, str]]]]
    rules = [("case or spaces", partial(_variants, case=case))]
    rules += [("abbreviation", _abbreviations)] * abbreviations + [("typo", find_typos)] * typos
    merges: list[Merge] = []
    for reason, rule in rules:
        found = rule(merged_counts(counts, merges))
        found = {value: into for value, into in found.items() if into not in found and value not in keep}
        merges = [Merge(m.value, found.get(m.into, m.into), m.reason) for m in merges]
        merges += [Merge(value, into, reason) for value, into in found.items()]
    return merges


def merged_counts(counts: Mapping[str, int], merges: Iterable[Merge]) -> dict[str, int]:
    left = dict(counts)
    for merge in merges:
        left[merge.into] += left.pop(merge.value)
    return left


def tidy(value: str) -> str:
    return _SPACES.sub(" ", value).strip(" ")


def _variants(counts: Mapping[str, int], case: CaseRule) -> dict[str, str]:
    groups = defaultdict(list)
    for value in counts:
        key = tidy(value).casefold()
        joined = _JOINT.sub("", key)
        groups[joined if len(joined) >= 5 else key].append(value)
    found: dict[str, str] = {}
    for group in groups.values():
        if len(group) == 1:
            continue
        group.sort(key=lambda value: (value != tidy(value), -counts[value], value))
        is_cased = case == "exact" or _are_codes({value: counts[value] for value in group})
        firsts: dict[str, str] = {}
        for value in group:
            if (first := firsts.setdefault(tidy(value) if is_cased else "", value)) != value:
                found[value] = first
    return found


def _are_codes(spellings: Mapping[str, int]) -> bool:
    """A lone letter that is common in both cases is two codes."""
    common = {
        tidy(value) for value, rows in spellings.items() if rows >= max(5, max(spellings.values()) / 10)
    }
    letters = [value for value in common if len(value) == 1 and value.lower() not in _ANSWERS]
    return len(letters) > 1 or case_matters({tidy(value) for value in spellings})


def _abbreviations(counts: Mapping[str, int]) -> dict[str, str]:
    return _shortened_words(counts) | (_codes(counts) if len(counts) <= MOST_LEVELS_FOR_INITIALS else {})


def _codes(counts: Mapping[str, int]) -> dict[str, str]:
    """Initials and short prefixes, unless the column is one of codes, most of which stand for no level."""
    expansions = {}
    for value in counts:
        short = tidy(value)
        letters = short.replace(".", "").casefold()
        longest = 5 if "." in short else 4 if short.isupper() else 3
        if letters.isalpha() and len(letters) <= longest and letters not in _WORDS:
            expansions[value] = [full for full in counts if _expands(short, tidy(full), len(counts))]
    unexplained = sum(not fulls for fulls in expansions.values())
    found = {value: fulls[0] for value, fulls in expansions.items() if len(fulls) == 1}
    return {
        value: full for value, full in found.items() if len(found) >= unexplained + (len(tidy(value)) == 1)
    }


def _expands(short: str, full: str, levels: int) -> bool:
    letters, words = short.replace(".", "").casefold(), re.split("[ _-]", full.casefold())
    if len(words) > 1:
        initials = {"".join(word[:1] for word in words if word not in left) for left in ((), _LINKS)}
        is_name = short.istitle() and "." not in short
        return not is_name and len(letters) > 1 and letters in initials and len(full) >= 2 * len(letters) + 2
    if levels > MOST_LEVELS_FOR_PREFIXES or not words[0].startswith(letters):
        return False
    if words[0] in ("yes", "no"):
        return len(letters) == 1
    is_word = full.isalpha() and (full.istitle() or full.islower() or (full.isupper() and len(full) > 3))
    has_vowels = re.search("[aeiouy]", words[0][1:]) and len(set(words[0])) > 2  # Unlike xxxl or aaaa.
    return (
        bool(is_word and has_vowels) and len(full) >= len(letters) + 3 and (len(letters) <= 3 or "." in short)
    )


def _shortened_words(counts: Mapping[str, int]) -> dict[str, str]:
    """Values that differ from just one other in one shortened word, as `Oak St.` does from `Oak Street`."""
    phrases = {
        value: tidy(value).casefold().split(" ") for value in counts if " " in value and len(value) <= 80
    }

    def blanked(words: list[str]) -> Iterator[tuple[tuple[str, ...], str]]:
        for place, word in enumerate(words if len(words) > 1 else ()):
            yield (*words[:place], word[:1] + "\x1f", *words[place + 1 :]), word

    shorts = [
        (value, pattern, word.rstrip("."))
        for value, words in phrases.items()
        for pattern, word in blanked(words)
        if word.rstrip(".") in _SHORT_FORMS or (_DOTTED.fullmatch(word) and word[:-1] not in _WORDS)
    ]
    fillers: dict[tuple[str, ...], list[tuple[str, str]]] = {pattern: [] for _, pattern, _ in shorts}
    for value, words in phrases.items() if shorts else ():
        for pattern, word in blanked(words):
            if pattern in fillers and word.isalpha():
                fillers[pattern].append((value, word))
    found = {}
    for value, pattern, short in shorts:
        fulls = [full for full, word in fillers[pattern] if _shortens(short, word)]
        if len(fulls) == 1:
            found[value] = fulls[0]
    return found


def _shortens(short: str, word: str) -> bool:
    """By its start, as `Ave` does, or by letters that reach its end, as `Rd` does."""
    letters = iter(word)
    is_contraction = short[-1] == word[-1] and all(letter in letters for letter in short)
    return len(word) >= len(short) + 2 and (word.startswith(short) or is_contraction)


def find_typos(counts: Mapping[str, int]) -> dict[str, str]:
    """Rare values one slip away from just one common value. Digits never slip."""
    least = TYPO_RARITY * min(counts.values(), default=0)
    keys = {value: key for value in counts if 3 <= len(key := tidy(value).casefold()) <= 40}
    near = defaultdict(set)
    for value, key in keys.items():
        if counts[value] >= least and len(key) >= 4:
            for shorter in _less_a_letter(key):
                near[shorter].add(value)
    found = {}
    for value, key in keys.items() if near else ():
        commons = {common for shorter in _less_a_letter(key) for common in near.get(shorter, ())}
        fulls = [c for c in commons if counts[c] >= TYPO_RARITY * counts[value] and _is_slip(key, keys[c])]
        if len(fulls) == 1:
            found[value] = fulls[0]
    return found


def _less_a_letter(key: str) -> set[str]:
    return {key, *(key[:place] + key[place + 1 :] for place, letter in enumerate(key) if letter.isalpha())}


def _is_slip(typed: str, meant: str) -> bool:
    """For two values that match but for a letter: whether one was added, lost, changed or swapped."""
    if len(typed) != len(meant):
        return True
    wrong = [place for place, (a, b) in enumerate(zip(typed, meant, strict=True)) if a != b]
    span = slice(wrong[0], wrong[-1] + 1) if wrong else slice(0)
    return len(wrong) == 1 or (len(typed[span]) == 2 and typed[span] == meant[span][::-1])
