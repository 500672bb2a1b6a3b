"""Finding the spellings that mean one thing. Where the evidence is thin, values are left apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import partial

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.findings import Quote
from tabwright.core.letter_case import CaseRule, case_matters, case_rule, loose_levels
from tabwright.core.record import Record
from tabwright.core.schema import Column
from tabwright.core.stats import Learning
from tabwright.core.step import ColumnStep, Rows
from tabwright.steps.clean.values import SPACES, trimmed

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
    rules += [("abbreviation", _abbreviations)] * abbreviations + [("typo", _typos)] * typos
    merges: list[Merge] = []
    for reason, rule in rules:
        found = rule(_merged(counts, merges))
        found = {value: into for value, into in found.items() if into not in found and value not in keep}
        merges = [Merge(m.value, found.get(m.into, m.into), m.reason) for m in merges]
        merges += [Merge(value, into, reason) for value, into in found.items()]
    return merges


def _merged(counts: Mapping[str, int], merges: Iterable[Merge]) -> dict[str, int]:
    left = dict(counts)
    for merge in merges:
        left[merge.into] += left.pop(merge.value)
    return left


def _tidy(value: str) -> str:
    return _SPACES.sub(" ", value).strip(" ")


def _variants(counts: Mapping[str, int], case: CaseRule) -> dict[str, str]:
    groups = defaultdict(list)
    for value in counts:
        key = _tidy(value).casefold()
        joined = _JOINT.sub("", key)
        groups[joined if len(joined) >= 5 else key].append(value)
    found: dict[str, str] = {}
    for group in groups.values():
        if len(group) == 1:
            continue
        group.sort(key=lambda value: (value != _tidy(value), -counts[value], value))
        is_cased = case == "exact" or _are_codes({value: counts[value] for value in group})
        firsts: dict[str, str] = {}
        for value in group:
            if (first := firsts.setdefault(_tidy(value) if is_cased else "", value)) != value:
                found[value] = first
    return found


def _are_codes(spellings: Mapping[str, int]) -> bool:
    """A lone letter that is common in both cases is two codes."""
    common = {
        _tidy(value) for value, rows in spellings.items() if rows >= max(5, max(spellings.values()) / 10)
    }
    letters = [value for value in common if len(value) == 1 and value.lower() not in _ANSWERS]
    return len(letters) > 1 or case_matters({_tidy(value) for value in spellings})


def _abbreviations(counts: Mapping[str, int]) -> dict[str, str]:
    return _shortened_words(counts) | (_codes(counts) if len(counts) <= MOST_LEVELS_FOR_INITIALS else {})


def _codes(counts: Mapping[str, int]) -> dict[str, str]:
    """Initials and short prefixes, unless the column is one of codes, most of which stand for no level."""
    expansions = {}
    for value in counts:
        short = _tidy(value)
        letters = short.replace(".", "").casefold()
        longest = 5 if "." in short else 4 if short.isupper() else 3
        if letters.isalpha() and len(letters) <= longest and letters not in _WORDS:
            expansions[value] = [full for full in counts if _expands(short, _tidy(full), len(counts))]
    unexplained = sum(not fulls for fulls in expansions.values())
    found = {value: fulls[0] for value, fulls in expansions.items() if len(fulls) == 1}
    return {
        value: full for value, full in found.items() if len(found) >= unexplained + (len(_tidy(value)) == 1)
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
        value: _tidy(value).casefold().split(" ") for value in counts if " " in value and len(value) <= 80
    }

    def gaps(words: list[str]) -> Iterator[tuple[tuple[str, ...], str]]:
        for place, word in enumerate(words if len(words) > 1 else ()):
            yield (*words[:place], word[:1] + "\x1f", *words[place + 1 :]), word

    shorts = [
        (value, gap, word.rstrip("."))
        for value, words in phrases.items()
        for gap, word in gaps(words)
        if word.rstrip(".") in _SHORT_FORMS or (_DOTTED.fullmatch(word) and word[:-1] not in _WORDS)
    ]
    fillers: dict[tuple[str, ...], list[tuple[str, str]]] = {gap: [] for _, gap, _ in shorts}
    for value, words in phrases.items() if shorts else ():
        for gap, word in gaps(words):
            if gap in fillers and word.isalpha():
                fillers[gap].append((value, word))
    found = {}
    for value, gap, short in shorts:
        fulls = [full for full, word in fillers[gap] if _shortens(short, word)]
        if len(fulls) == 1:
            found[value] = fulls[0]
    return found


def _shortens(short: str, word: str) -> bool:
    """By its start, as `Ave` does, or by letters that reach its end, as `Rd` does."""
    letters = iter(word)
    is_contraction = short[-1] == word[-1] and all(letter in letters for letter in short)
    return len(word) >= len(short) + 2 and (word.startswith(short) or is_contraction)


def _typos(counts: Mapping[str, int]) -> dict[str, str]:
    """Rare values one slip away from just one common value. Digits never slip."""
    least = TYPO_RARITY * min(counts.values(), default=0)
    keys = {value: key for value in counts if 3 <= len(key := _tidy(value).casefold()) <= 40}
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


class Spellings(Record):
    levels: tuple[str, ...]
    """The values that remain."""
    merges: tuple[Merge, ...]
    proposed: tuple[Merge, ...]
    case: CaseRule = "ignored"


class MergeSpellings(ColumnStep[Spellings]):
    """Give one spelling to values that mean the same: the most common, or the one written out in full.

    Values that differ in case or spaces are merged, in new rows too. So are initials and short prefixes that
    have exactly one expansion, except in a column of codes. Keys and codes, such as `ab-12` and `mW`, are
    never merged by case. Typos are only proposed, since both values can be real. An unseen value is left as
    it is.

    >>> demo(MergeSpellings(), fat=["Low Fat", "Low Fat", "low fat ", "LF", "Regular", "reg"])
    {'fat': ['Low Fat', 'Low Fat', 'Low Fat', 'Low Fat', 'Regular', 'Regular']}
    """

    abbreviations: bool = True
    """Whether to merge initials (`LF`), short prefixes (`reg`) and shortened words (`Oak St.`)."""
    typos: bool = False
    """Whether to merge a value that is one letter away from just one other, and ten times rarer (`gren`)."""
    keep: tuple[str, ...] = ()
    """Real values that must not be merged into another."""

    accepts = ("category", "text")

    def suits(self, column: Column) -> bool:
        return column.kind == "category"

    def learn(self, column: Column, context: Context) -> Learning[Spellings]:
        counts = yield stats.counts(col(column))
        keep = {*self.keep, *map(str, column.order)}
        case = case_rule(column.name, counts)
        merges = find_merges(counts, case, self.abbreviations, self.typos, keep)
        left = _merged(counts, merges)
        typos = {} if self.typos else _typos(left)
        proposed = [Merge(value, into, "typo") for value, into in typos.items() if value not in keep]
        if merges:
            context.note("spellings", (f"in {column.name!r}, merged ", *_listed(merges), "."), column.name)
        if proposed:
            advice = ". If these are typos, set typos=True."
            message = (f"in {column.name!r}, could merge ", *_listed(proposed), advice)
            context.note("typos", message, column.name, options=("typos",))
        return Spellings(tuple(left), tuple(merges), tuple(proposed), case)

    def apply(self, x: Expr, state: Spellings) -> Expr:
        exact = {level: level for level in state.levels} | {m.value: m.into for m in state.merges}
        words, rivals = loose_levels({_tidy(value) for value in exact}, state.case)
        loose = _sole_meanings((_tidy(v).lower(), level) for v, level in exact.items() if _tidy(v) in words)
        cased = _sole_meanings((_tidy(v), level) for v, level in exact.items() if _tidy(v) not in words)
        tidied = trimmed(x).lower().lookup(loose, default=x, type="text") if loose else x
        if cased := {rival: rival for rival in sorted(rivals)} | cased:
            tidied = trimmed(x).lookup(cased, default=tidied, type="text")
        ambiguous = {
            value: level
            for value, level in exact.items()
            if _tidy(value).lower() not in loose and _tidy(value) not in cased
        }
        return x.lookup(ambiguous, default=tidied, type="text") if ambiguous else tidied

    def explain(self, state: Spellings) -> Rows:
        return [
            {"value": merge.value, "into": merge.into, "reason": merge.reason, "applied": applied}
            for merges, applied in ((state.merges, True), (state.proposed, False))
            for merge in merges
        ]


def _sole_meanings(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    meanings = defaultdict(set)
    for key, level in pairs:
        meanings[key].add(level)
    return {key: levels.pop() for key, levels in meanings.items() if len(levels) == 1}


def _listed(merges: list[Merge], most: int = 5) -> list[str | Quote]:
    parts: list[str | Quote] = []
    for merge in merges[:most]:
        parts += [", ", Quote(repr(merge.value), merge.value), " into ", Quote(repr(merge.into), merge.into)]
    return [*parts[1:], f" and {len(merges) - most:,} more" if len(merges) > most else ""]
