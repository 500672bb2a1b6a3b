"""Merging the spellings of a level. The rules are in `helpers/spelling_rules.py`."""

from collections import defaultdict
from collections.abc import Iterable

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.findings import Quote
from tabwright.core.letter_case import CaseRule, case_rule, loose_levels
from tabwright.core.record import Record
from tabwright.core.schema import Column
from tabwright.core.stats import Learning
from tabwright.core.step import ColumnStep, Rows
from tabwright.steps.clean.values import trimmed
from tabwright.steps.helpers.spelling_rules import Merge, find_merges, find_typos, merged_counts, tidy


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
        left = merged_counts(counts, merges)
        typos = {} if self.typos else find_typos(left)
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
        words, rivals = loose_levels({tidy(value) for value in exact}, state.case)
        loose = _sole_meanings((tidy(v).lower(), level) for v, level in exact.items() if tidy(v) in words)
        cased = _sole_meanings((tidy(v), level) for v, level in exact.items() if tidy(v) not in words)
        tidied = trimmed(x).lower().lookup(loose, default=x, type="text") if loose else x
        if cased := {rival: rival for rival in sorted(rivals)} | cased:
            tidied = trimmed(x).lookup(cased, default=tidied, type="text")
        ambiguous = {
            value: level
            for value, level in exact.items()
            if tidy(value).lower() not in loose and tidy(value) not in cased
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
        parts += [", ", Quote.of(merge.value), " into ", Quote.of(merge.into)]
    return [*parts[1:], f" and {len(merges) - most:,} more" if len(merges) > most else ""]
