"""The words that the labels of a category share."""

import re
from collections import defaultdict

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.options import Count
from tabwright.core.schema import Column
from tabwright.core.stats import Learning
from tabwright.core.step import ColumnStep, Rows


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

    def explain(self, state: tuple[str, ...]) -> Rows:
        return [{"term": word} for word in state]
