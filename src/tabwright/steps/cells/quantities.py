"""The numbers in text, in one unit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from itertools import pairwise
from typing import Literal

import numpy as np

from tabwright.algorithms.quantities import (
    Quantity,
    amount_of,
    families_of,
    has_decimal_commas,
    is_bare,
    quantities_in,
    with_bare,
)
from tabwright.core.options import Count
from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.steps.helpers.cell_step import CellStep

_LEAST_SHARE = 0.02
"""Of the rows, in which a reading must be present, and differ from each other one."""
_Found = Sequence[tuple[tuple[Quantity, ...], int]]
"""Each distinct cell's quantities, and its rows."""


class QuantityReading(Record):
    suffix: str
    kind: Literal["amount", "width", "position", "product"]
    sizes: dict[str, float] = field(default_factory=dict)
    """The units that an amount adds up. An empty name stands for a cell that has no unit."""
    word: str = ""
    """If set, only amounts that this word follows count."""
    position: int = 0

    def of(self, found: Sequence[Quantity]) -> float | None:
        if self.kind == "position":
            return found[self.position].value if -len(found) <= self.position < len(found) else None
        if self.kind == "product":
            return next((a.value * b.value for a, b in pairwise(found) if a.unit in ("x", "\u00d7")), None)
        return amount_of(found, self.sizes, self.word, self.kind == "width")


class QuantityReadings(Record):
    readings: tuple[QuantityReading, ...]
    decimal_comma: bool = False


class Quantities(CellStep[QuantityReadings]):
    """Add the numbers in a text, such as `2h 50m`, `128GB SSD + 1TB HDD`, `1133 - 1384` or `2560x1600`.

    Units of one kind are converted to the commonest and added up, and a range gives its middle and its width.
    An amount is also given for each common word that follows it, and other numbers by their position. A cell
    without such a number gives a missing value. The column itself stays, for what its words say.

    >>> trip = ["2h 30m", "3h", "45m", "1-2 hours", "unknown"]
    >>> demo(Quantities(min_count=1, max_columns=1), trip=trip)["trip_h"]
    [2.5, 3.0, 0.75, 1.5, None]
    """

    max_columns: Count = 8
    """The most columns to make from one."""
    min_count: Count = 5
    """The fewest training rows that a column, or a word in its name, must rest on."""

    def learn(self, cells: Mapping[str, int]) -> QuantityReadings:
        decimal_comma, rows = has_decimal_commas(cells), np.array(list(cells.values()))
        found = [(quantities_in(cell, decimal_comma), count) for cell, count in cells.items()]
        least, kept = max(self.min_count, _LEAST_SHARE * rows.sum()), []
        columns: list[Floats] = []
        for reading in _readings(found, least):
            values = np.array([reading.of(own) for own, _ in found], dtype=float)
            present = ~np.isnan(values)
            # Other numbers than amounts are often names, and two of those give no scale for a third.
            is_amount = reading.kind != "position" and (len(reading.sizes) != 1 or not columns)
            if rows[present].sum() < least or len(np.unique(values[present])) < (2 if is_amount else 3):
                continue
            if all(rows[present & (values != other)].sum() >= least for other in columns):
                kept.append(reading)
                columns.append(values)
            if len(kept) == self.max_columns:
                break
        return QuantityReadings(tuple(kept), decimal_comma)

    def suffixes(self, state: QuantityReadings) -> list[str]:
        return [reading.suffix for reading in state.readings]

    def read(self, cell: str, state: QuantityReadings) -> list[float | None]:
        found = quantities_in(cell, state.decimal_comma)
        return [reading.of(found) for reading in state.readings]


def _readings(found: _Found, least: float) -> Iterator[QuantityReading]:
    """The most telling first."""
    units, words, bare = Counter[str](), Counter[tuple[str, str]](), 0
    for own, rows in found:
        units.update(dict.fromkeys({each.unit for each in own} - {"", "x", "\u00d7"}, rows))
        words.update(dict.fromkeys({(each.unit, each.word) for each in own if each.word}, rows))
        bare += rows * is_bare(own)
    families = families_of(units)
    known = [sizes for sizes in families if len(sizes) > 1]
    amounts = [(next(iter(sizes)), sizes) for sizes in known]
    total = sum(rows for _, rows in found)
    if 3 * bare >= total or (known and bare >= least):
        cells = [own for own, _ in found]
        sizes = with_bare(known[0] if known else {}, cells, (own[0].value for own in cells if is_bare(own)))
        amounts = [("number", sizes), *amounts[1:]]
    amounts = [(name, own) for name, own in amounts if "" in own or sum(units[unit] for unit in own) >= least]
    others = [
        (unit, sizes) for sizes in families if len(sizes) == 1 for unit in sizes if units[unit] >= least
    ]
    # Rarer words may mean the same, as in `2 BHK` and `4 Bedroom`, so positions come before them.
    amounts += [(unit, sizes) for unit, sizes in others if units[unit] >= 0.8 * total]
    yield from (QuantityReading(name, "amount", sizes) for name, sizes in amounts)
    for name, sizes in amounts:
        following = Counter[str]()
        for (unit, word), rows in sorted(words.items()):
            following[word] += rows * (unit in sizes)
        if len(common := [word for word, rows in following.most_common(3) if rows >= least]) > 1:
            yield from (QuantityReading(f"{word}_{name}", "amount", sizes, word) for word in common)
    yield QuantityReading("product", "product")
    if amounts and sum(rows for own, rows in found if any(each.starts_range for each in own)) >= least:
        yield QuantityReading("width", "width", amounts[0][1])
    for suffix, position in (("first_number", 0), ("second_number", 1), ("last_number", -1)):
        yield QuantityReading(suffix, "position", position=position)
    yield from (QuantityReading(unit, "amount", sizes) for unit, sizes in others)
