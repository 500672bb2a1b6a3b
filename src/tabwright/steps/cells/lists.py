"""Lists and multiple choices."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tabwright.core.options import Count
from tabwright.core.record import Record
from tabwright.steps.helpers.cell_step import CellStep

SEPARATORS = (";", "|", "\u2192", "->", ">", ",", "/", "\\", "+", "\n")
"""Where two split as many rows, the earlier is taken."""
_WRAPPING = " \t\r\n[](){}'\""


class ListItems(Record):
    separator: str
    items: tuple[str, ...]


class SplitList(CellStep[ListItems]):
    """Add the length of a list such as `Thai, Chinese`, and a 0/1 column for each common item.

    Order, case, brackets and quotes are ignored. A missing cell gives missing values. The column stays.

    >>> made = demo(SplitList(min_count=2), food=["Thai, Chinese", "chinese", "['Thai', 'Cafe']"])
    >>> made["food_count"], made["food_lists_chinese"]
    ([2.0, 1.0, 2.0], [1.0, 1.0, 0.0])
    """

    separator: str | None = None
    """By default, the one of `;`, `|`, `,`, `/`, `+`, an arrow or a line break that most rows have."""
    max_items: Count = 40
    """Keep the items that are found in the most rows."""
    min_count: Count = 5
    """The fewest training rows in which an item must be found."""

    def learn(self, cells: Mapping[str, int]) -> ListItems:
        separator = self.separator or commonest_separator(cells)
        rows, total = item_rows(cells, separator), sum(cells.values())
        common = sorted((i for i in rows if self.min_count <= rows[i] < total), key=lambda i: (-rows[i], i))
        return ListItems(separator, tuple(common[: self.max_items]))

    def declare(self, suffix: str) -> Mapping[str, Any]:
        # Scaling would give a rare item too much weight.
        return {} if suffix == "count" else {"measure": "ordinal"}

    def suffixes(self, state: ListItems) -> list[str]:
        return ["count", *(f"lists_{item}" for item in state.items)]

    def read(self, cell: str, state: ListItems) -> list[float]:
        own = items_in(cell, state.separator)
        return [float(len(own)), *(float(item in own) for item in state.items)]


@lru_cache(100_000)
def items_in(cell: str, separator: str) -> tuple[str, ...]:
    parts = (re.sub(r"\s+", " ", part.strip(_WRAPPING)) for part in cell.casefold().split(separator))
    return tuple(filter(None, parts))


def item_rows(cells: Mapping[str, int], separator: str) -> Counter[str]:
    rows = Counter[str]()
    for cell, count in cells.items():
        rows.update(dict.fromkeys(items_in(cell, separator), count))
    return rows


def commonest_separator(cells: Mapping[str, int]) -> str:
    return max(SEPARATORS, key=lambda mark: sum(rows for cell, rows in cells.items() if mark in cell))
