"""Ordered scales that people commonly use, and finding a column's levels among them."""

import re
from collections.abc import Collection

# Lowest first. `/` separates the names of one grade.
_SCALES = (
    "none/no, very low/lowest, low, medium low, medium/med/mid/middle/moderate/normal/average, medium high, "
    "high, very high/vhigh/highest, extreme/critical/urgent",
    "tiny/very small/extra small, small, medium/med/mid, large/big/high, very large/extra large/huge",
    "xxs, xs, s, m, l, xl, xxl/2xl, xxxl/3xl",
    "strongly disagree, disagree, somewhat disagree/slightly disagree, "
    "neutral/neither/undecided/neither agree nor disagree, "
    "somewhat agree/slightly agree, agree, strongly agree",
    "very dissatisfied/very unsatisfied, dissatisfied/unsatisfied, somewhat dissatisfied, "
    "neutral/neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied",
    "very unlikely, unlikely, somewhat unlikely, neutral, somewhat likely, likely, very likely",
    "never, very rarely, rarely/seldom, occasionally, sometimes, often/frequently, "
    "very often/usually, always",
    "not at all, slightly/a little, somewhat, moderately, very, extremely",
    "terrible/very poor/very bad, poor/bad, below average, fair, average/typical/ok/okay, "
    "above average, good, very good, excellent, very excellent/outstanding",
    "po, fa, ta, gd, ex",
    "none, minimal, mild/minor, moderate, major, severe, very severe/critical",
    "very negative, negative, neutral, positive, very positive",
    "cold, cool, mild, warm, hot",
    "beginner/novice, intermediate, advanced, expert",
    "bronze, silver, gold, platinum, diamond",
    "first/1st, second/2nd, third/3rd, fourth/4th, fifth/5th",
    "zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve",
    "daily, weekly, fortnightly, monthly, quarterly, yearly/annually",
    "monday/mon, tuesday/tue, wednesday/wed, thursday/thu, friday/fri, saturday/sat, sunday/sun",
    "january/jan, february/feb, march/mar, april/apr, may, june/jun, july/jul, august/aug, "
    "september/sep/sept, october/oct, november/nov, december/dec",
    "no/n/false, yes/y/true",
)
_GRADES = "f, e, d-, d, d+, c-, c, c+, b-, b, b+, a-, a, a+/a*"
_ABSENT = re.compile(r"na|none|no [^\W\d]+")
_COUNTED = re.compile(r"(<|under |less than |up to |>|over |more than )?\s*[$£€]?(\d+(?:\.\d+)?)(.*)")


def recognise_order(levels: Collection[str], *, letters: bool = True) -> list[str] | None:
    """The levels from lowest to highest, if they all lie on one known scale.

    Plain letters count as school grades only if `letters` is set, since they are as often arbitrary codes.

    >>> recognise_order(["High", "low", "Very_High"]), recognise_order(["18-24", "<18", "65+"])
    (['low', 'High', 'Very_High'], ['<18', '18-24', '65+'])
    """
    plain = {level: re.sub(r"[\s_]+|(?<=\w)-(?=[^\W\d])", " ", level).strip().lower() for level in levels}
    graded = letters or any(text[1:] in ("+", "-") for text in plain.values())
    for scale in (*_SCALES, *[_GRADES] * graded):
        ranks = {name: grade for grade, names in enumerate(scale.split(", ")) for name in names.split("/")}
        unknown = [text for text in plain.values() if text not in ranks]
        # "Has none" lies below the lowest grade of a thing.
        if not unknown or (len(unknown) == 1 and len(levels) > 2 and _ABSENT.fullmatch(unknown[0])):
            return sorted(levels, key=lambda level: (ranks.get(plain[level], -1), level))
    if all(re.fullmatch(r"[*★]+☆*", level) for level in levels):
        return sorted(levels, key=lambda level: len(level.rstrip("☆")))
    return _by_leading_number(plain)


def _by_leading_number(plain: dict[str, str]) -> list[str] | None:
    """Stars, ranges and the like: `1 star`, `2 stars`; `<18`, `18-24`, `65+`."""
    ranks, units = {}, set()
    for level, text in plain.items():
        if not (match := _COUNTED.fullmatch(text.replace(",", ""))):
            return None
        bound = match[1] or ""
        ranks[level] = (float(match[2]), 0 if not bound else 1 if bound[0] in ">om" else -1)
        units.add(re.sub(r"\bto\b|\b(or|and) (more|over|above|older)\b|s\b|[^a-z]", "", match[3]))
    if len(units - {""}) > 1 or len(set(ranks.values())) < len(ranks):
        return None
    return sorted(ranks, key=ranks.__getitem__)
