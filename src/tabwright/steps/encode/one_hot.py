"""Levels, or the words in them, as 0/1 columns, and pooling rare levels."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col, where
from tabwright.core.findings import Tally
from tabwright.core.options import Count, Share
from tabwright.core.record import Record
from tabwright.core.schema import Column, unused_name
from tabwright.core.stats import Learning
from tabwright.core.step import CategoryStep, ColumnStep, Rows
from tabwright.core.target import label_of


class OneHotLevels(Record):
    levels: tuple[Any, ...]
    pooled: tuple[Any, ...]
    has_missing: bool


class OneHot(CategoryStep[OneHotLevels]):
    """One-hot encode: one 0/1 indicator column for each level. An unseen level has all zeros.

    Missing values get a column of their own if training had any, and otherwise all zeros.

    >>> demo(OneHot(), plan=["basic", "pro", None])
    {'plan_basic': [1, 0, 0], 'plan_pro': [0, 1, 0], 'plan_missing': [0, 0, 1]}
    """

    max_levels: Count = 100
    """The most common levels get a column each; the rest share one called `other`."""

    def learn(self, column: Column, context: Context) -> Learning[OneHotLevels]:
        counts, rows = yield stats.counts(col(column)), stats.rows()
        common = list(counts)
        if pooled := common[self.max_levels :]:
            message = (f"one column of {column.name!r} stands for ", Tally(len(pooled), "rare level"), ".")
            context.note("pooled", message, column.name)
        return OneHotLevels(
            tuple(sorted(common[: self.max_levels])), tuple(pooled), sum(counts.values()) < rows
        )

    def apply(self, x: Expr, state: OneHotLevels) -> dict[str, Expr]:
        tests = {label_of(level): x.is_in([level]) for level in state.levels}
        if state.pooled:
            tests[unused_name("other", tests)] = x.is_in(state.pooled)
        if state.has_missing:
            tests[unused_name("missing", tests)] = x.is_missing()
        return {suffix: test.flag() for suffix, test in tests.items()}

    def declare(self, column: Column, state: OneHotLevels) -> Mapping[str, Any]:
        return {"one_hot_of": column.name}

    def explain(self, state: OneHotLevels) -> Rows:
        return [
            {"level": level, "own column": level not in state.pooled}
            for level in state.levels + state.pooled[:100]
        ]


class Pool(Record):
    kept: tuple[str, ...]
    label: str


class PoolRare(CategoryStep[Pool]):
    """Give rare and unseen levels one shared label. Missing values stay missing.

    >>> demo(PoolRare(min_count=2), city=["Leeds", "Leeds", "Ely", None])
    {'city': ['Leeds', 'Leeds', 'other', None]}
    """

    min_count: Count = 5
    """The fewest training rows that a level needs to be kept."""
    min_share: Share = 0.0
    """The same, as a share of the rows that have a value."""
    max_levels: Count | None = None
    """Keep at most this many of the most common levels."""
    label: str = "other"
    """The shared label. A number is added to it if a real level has that name."""

    def learn(self, column: Column, context: Context) -> Learning[Pool]:
        counts = yield stats.counts(col(column).as_text())
        least = max(self.min_count, self.min_share * sum(counts.values()))
        kept = [level for level, rows in counts.items() if rows >= least][: self.max_levels]
        return Pool(tuple(kept), unused_name(self.label, kept))

    def apply(self, x: Expr, state: Pool) -> Expr:
        text = x.as_text()
        return where(text.is_in(state.kept) | text.is_missing(), text, state.label)

    def declare(self, column: Column, state: Pool) -> Mapping[str, Any]:
        return {"kind": "category", "measure": None, "order": ()}


class Keywords(ColumnStep[tuple[str, ...]]):
    """Add a 0/1 column for each common word of short labels, so that a rare or unseen label still tells.

    A label has a word if it contains those letters, in that case. The column itself stays.

    >>> demo(Keywords(["disk"], min_count=2), disk=["1TB HDD", "2TB HDD", "1TB SSD"])["disk_has_HDD"]
    [1, 1, 0]
    """

    max_words: Count = 30
    """Keep the words that are found in the most rows."""
    min_count: Count = 5
    """The fewest training rows in which a word must be found."""

    accepts = ("category", "text")
    keeps_source = True

    def suits(self, column: Column) -> bool:
        return column.kind == "category"

    def learn(self, column: Column, context: Context) -> Learning[tuple[str, ...]]:
        counts = yield stats.counts(col(column))
        labels = defaultdict(list)
        for label in counts:
            for word in set(re.findall(r"\w[\w.]*\w", label)):
                labels[word].append(label)
        # A word of one label says no more than the label, and words that always go together say the same.
        shared = {tuple(own): word for word, own in sorted(labels.items()) if 1 < len(own) < len(counts)}
        rows = {word: sum(counts[label] for label in own) for own, word in shared.items()}
        common = sorted((word for word in rows if rows[word] >= self.min_count), key=lambda w: (-rows[w], w))
        return tuple(common[: self.max_words])

    def apply(self, x: Expr, state: tuple[str, ...]) -> dict[str, Expr]:
        return {f"has_{word}": x.contains(word).fill(False).flag() for word in state}

    def declare(self, column: Column, state: tuple[str, ...]) -> Mapping[str, Any]:
        return {"measure": "ordinal"}  # Scaling would give a rare word too much weight.

    def explain(self, state: tuple[str, ...]) -> Rows:
        return [{"term": word} for word in state]
