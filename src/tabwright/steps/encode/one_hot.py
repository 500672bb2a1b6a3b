"""One-hot encoding, and pooling rare levels."""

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
from tabwright.core.step import CategoryStep, Rows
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
