"""Associations between columns, each pair over the rows that have both; and patterns of missing values."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Literal

import numpy as np
import polars as pl

from tabwright.core.frames import as_numbers
from tabwright.core.result import Result
from tabwright.core.stats import Floats
from tabwright.profiling.columns import ColumnProfile, Grouping, groups_of

_MOST_RANKED = 600
_MOST_CROSSED = 40
"""Pairs of numbers are cheap. Other pairs are looked for among this many columns."""
_MOST_PAIRS = 200
_LEAST_ROWS = 5


class Association(Result):
    first: str
    second: str
    measure: Literal["spearman", "cramers_v"]
    """Rank correlation between numbers. Otherwise Cramér's V, corrected for bias, with numbers in ranges."""
    value: float
    rows: int

    @property
    def strength(self) -> float:
        return abs(self.value)


class MissingPattern(Result):
    columns: tuple[str, ...]
    """The columns that are missing together. None, for complete rows."""
    rows: int


class Relations:
    def __init__(self, frame: pl.DataFrame, columns: Sequence[ColumnProfile]) -> None:
        self.frame = frame
        self.columns = {
            c.name: c for c in columns if c.distinct > 1 and not c.withheld and (c.levels or c.numbers)
        }
        self._groups = cache(self._find_groups)
        self._ranks = cache(self._find_ranks)

    def with_one(self, name: str) -> list[Association]:
        """Every other column's association with this one, strongest first."""
        if name not in self.columns:
            return []
        others = [other for other in self.columns if other != name]
        ranked = [other for other in others if self._are_numbers(name, other)]
        values, rows = self._spearman([name], ranked) if ranked else (np.empty((1, 0)), np.empty((1, 0)))
        found = [
            Association(name, other, "spearman", float(value), int(count))
            for other, value, count in zip(ranked, values[0], rows[0], strict=True)
        ]
        found += [self._crossed(name, other) for other in others if not self._are_numbers(name, other)]
        return _strongest(found)

    def among(self, names: Sequence[str]) -> list[Association]:
        """The strongest pairs. On a wide table, the first names are the ones that are looked at."""
        names = [name for name in names if name in self.columns]
        found = [
            self._crossed(*p) for p in combinations(names[:_MOST_CROSSED], 2) if not self._are_numbers(*p)
        ]
        if numbers := [name for name in names if self.columns[name].numbers][:_MOST_RANKED]:
            values, rows = self._spearman(numbers, numbers)
            first, second = np.triu_indices(len(numbers), 1)
            best = np.argsort(-np.abs(values[first, second]), kind="stable")[:_MOST_PAIRS]
            found += [
                Association(numbers[i], numbers[j], "spearman", float(values[i, j]), int(rows[i, j]))
                for i, j in zip(first[best], second[best], strict=True)
            ]
        return _strongest(found)[:_MOST_PAIRS]

    def _are_numbers(self, *names: str) -> bool:
        return all(self.columns[name].numbers for name in names)

    def _find_groups(self, name: str) -> Grouping:
        ranges = int(np.clip(self.frame.height // 20, 3, 10))
        return groups_of(self.frame.get_column(name), self.columns[name], 50, ranges)

    def _find_ranks(self, name: str) -> Floats:
        x = as_numbers(self.frame.get_column(name), self.columns[name].kind)
        ranks = pl.Series(x, nan_to_null=True).rank()
        return ranks.to_numpy() - (ranks.count() + 1) / 2

    def _spearman(self, left: Sequence[str], right: Sequence[str]) -> tuple[Floats, Floats]:
        """Each column is ranked once, which only approximates the ranks of a pair with missing values."""
        a, b = (np.array([self._ranks(name) for name in names]) for names in (left, right))
        has_a, has_b = 1.0 - np.isnan(a), 1.0 - np.isnan(b)
        with np.errstate(invalid="ignore", divide="ignore"):
            if has_a.all() and has_b.all():
                rows = np.full((len(a), len(b)), float(a.shape[1]))
                products, spreads = a @ b.T, np.outer((a * a).sum(axis=1), (b * b).sum(axis=1))
            else:
                a, b, rows = np.nan_to_num(a), np.nan_to_num(b), has_a @ has_b.T
                sum_a, sum_b = a @ has_b.T, has_a @ b.T
                products = a @ b.T - sum_a * sum_b / rows
                spreads = ((a * a) @ has_b.T - sum_a**2 / rows) * (has_a @ (b * b).T - sum_b**2 / rows)
            values = np.where((spreads > 1e-6) & (rows >= _LEAST_ROWS), products / np.sqrt(spreads), 0.0)
        return values.clip(-1, 1), rows

    def _crossed(self, first: str, second: str) -> Association:
        a, b = self._groups(first), self._groups(second)
        cells = np.bincount(a.codes * len(b.labels) + b.codes, minlength=len(a.labels) * len(b.labels))
        table = cells.reshape(len(a.labels), -1)[:-1, :-1]
        return Association(first, second, "cramers_v", cramers_v(table), int(table.sum()))


def cramers_v(table: np.ndarray) -> float:
    """With Bergsma's correction, so that unrelated columns with many levels come out near 0.

    >>> cramers_v(np.array([[50, 0], [0, 50]])), cramers_v(np.array([[26, 24], [24, 26]]))
    (1.0, 0.0)
    """
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    rows, (height, width) = int(table.sum()), table.shape
    fewer = min(height, width) - 1
    if not 0 < fewer < rows - 1:
        return 0.0
    phi_squared = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    beyond_chance = max(phi_squared - (height - 1) * (width - 1) / (rows - 1), 0)
    return min(float(beyond_chance / (fewer - fewer**2 / (rows - 1))) ** 0.5, 1.0)


def _strongest(found: list[Association]) -> list[Association]:
    return sorted((each for each in found if each.rows >= _LEAST_ROWS), key=lambda each: -each.strength)


def missing_patterns(frame: pl.DataFrame, most: int = 8) -> tuple[MissingPattern, ...]:
    """The commonest sets of columns that are missing in the same row."""
    incomplete = [values for values in frame.iter_columns() if values.has_nulls()]
    if not incomplete:
        return ()
    nulls = np.array([values.alias("").is_null().to_numpy() for values in incomplete])
    packed = np.ascontiguousarray(np.packbits(nulls, axis=0).T)
    _, first, counts = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True, return_counts=True)
    return tuple(
        MissingPattern(tuple(incomplete[i].name for i in np.flatnonzero(nulls[:, first[k]])), int(counts[k]))
        for k in np.argsort(-counts, kind="stable")[:most]
    )
