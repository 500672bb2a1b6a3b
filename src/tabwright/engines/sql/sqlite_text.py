"""Text operations for SQLite, which has no regular expressions and knows the case of ASCII letters only."""

import re
from collections.abc import Iterable
from functools import cache

from tabwright.engines.sql.dialects import NoSqlForm
from tabwright.engines.sql.layers import Subqueries, Term

_PLAIN = r"(?:[^\\.^$*+?()\[\]{}|]|\\\W)+"
_MOST_CHARACTERS = 200


def replaced(layers: Subqueries, x: Term, pattern: str, replacement: str) -> Term:
    """For plain text, perhaps at one end, and for a class of characters: one, a run, or both ends' runs."""
    if pattern == "^ | $" and not replacement:
        return replaced(layers, replaced(layers, x, "^ ", ""), " $", "")
    if not replacement and (found := re.fullmatch(r"\^\[([^\]^\\-]+)\]\+\|\[\1\]\+\$", pattern)):
        return layers.filled("TRIM({0}, {1})", x, Term(layers.dialect.text(found[1])))
    if found := re.fullmatch(rf"(\^?)({_PLAIN})(\$?)", pattern):
        old = re.sub(r"\\(\W)", r"\1", found[2])
        template = {
            ("", ""): "REPLACE({0}, {1}, {2})",
            ("^", ""): "CASE WHEN INSTR({0}, {1}) = 1 THEN {2} || SUBSTR({0}, {constant} + 1) ELSE {0} END",
            ("", "$"): "CASE WHEN SUBSTR({0}, -{constant}) = {1}"
            " THEN SUBSTR({0}, 1, LENGTH({0}) - {constant}) || {2} ELSE {0} END",
            ("^", "$"): "CASE WHEN {0} = {1} THEN {2} ELSE {0} END",
        }[found[1], found[3]]
        texts = (Term(layers.dialect.text(each)) for each in (old, replacement))
        return layers.filled(template, x, *texts, constant=len(old))
    found = re.fullmatch(r"(\[[^\]^]+\])(\+?)", pattern)
    members = re.findall(found[1], _characters()) if found else []
    if not found or not 1 < len(members) <= _MOST_CHARACTERS:
        raise NoSqlForm("needs regular expressions")
    first, second = members[:2]
    swaps = [(member, first) for member in members[1:]]
    if found[2]:  # The second member is gone by now, so it can mark where one of a run follows another.
        swaps += [(first, first + second), (second + first, ""), (second, "")]
    return _swapped(layers, x, [*swaps, (first, replacement)])


def lowered_towards(layers: Subqueries, x: Term, keys: Iterable[str]) -> Term:
    """Lower case, for the letters that could make the text equal to one of the keys, with one sigma."""
    letters = set("".join(keys).replace("ς", "σ"))
    swaps = [(big, small) for big, small in _capitals() if letters.issuperset(small)]
    return layers.filled("LOWER({0})", _swapped(layers, x, swaps))


def _swapped(layers: Subqueries, x: Term, swaps: Iterable[tuple[str, str]]) -> Term:
    for pair in swaps:
        x = layers.filled("REPLACE({0}, {1}, {2})", x, *(Term(layers.dialect.text(each)) for each in pair))
    return x


@cache
def _characters() -> str:
    return "".join(chr(code) for code in range(1, 0x1F000) if not 0xD800 <= code < 0xE000)


@cache
def _capitals() -> list[tuple[str, str]]:
    return [("ς", "σ"), *((big, big.lower()) for big in _characters()[127:] if big.lower() != big)]
