"""Which columns hold more than a label or a plain number, and the steps that read them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from tabwright import steps
from tabwright.algorithms.quantities import is_measurement, quantities_in
from tabwright.core.disclosure import FEW_LEVELS, LEAST_ROWS
from tabwright.core.schema import Column, series
from tabwright.core.step import Step
from tabwright.io.values.identifiers import is_named_like_code, words_of
from tabwright.preparation.evidence import Evidence
from tabwright.steps.cells.lists import commonest_separator, item_rows

_CELLS_JUDGED = 3000
_MOST_WORDS_IN_A_LABEL = 10
_MOST_DATES, _MOST_PLACES, _MOST_CODES = 5, 3, 6
_LATITUDES, _LONGITUDES = {"lat", "latitude", "lattitude"}, {"lon", "lng", "long", "longitude", "longtitude"}
_PATH_SEPARATORS = ("\u2192", "->", ">", "/", "\\", "|", "::", ".", "-", "_", " ")
_Cells = Mapping[str, int]


class Choice(NamedTuple):
    step: Step[Any]
    reason: str


class CellPlan:
    """For the training rows. Without `evidence`, only what needs no target is proposed."""

    def __init__(
        self,
        frame: pl.DataFrame,
        columns: Sequence[Column],
        evidence: Evidence | None,
        finds_places: bool = True,
    ) -> None:
        self.frame, self.columns, self.evidence, self.finds_places = frame, columns, evidence, finds_places

    def choices(self) -> Iterator[Choice]:
        if names := [name for name, cells in self._cells.items() if self._has_quantities(name, cells)]:
            reason = "The cells hold numbers, so a value that training lacks is still understood."
            yield Choice(steps.Quantities(names, min_count=LEAST_ROWS), reason)
        lists = [name for name, cells in self._cells.items() if _is_list(cells)]
        for name in lists:
            step = steps.SplitList(
                [name], separator=commonest_separator(self._cells[name]), min_count=LEAST_ROWS
            )
            yield Choice(step, "Each cell lists several items, which other cells share.")
        if names := [name for name in self._cells if name not in lists and self._is_wordy(name)]:
            yield Choice(
                steps.Keywords(names, min_count=LEAST_ROWS), "Labels that share a word may be alike."
            )
        for name in self._cells:
            if hierarchy := self._path(name) or self._code(name):
                yield Choice(hierarchy, "The start of a value names a group, and the groups' targets differ.")
        if self.places:
            yield Choice(steps.Coordinates(self.places), "Places differ by distance, and in any direction.")
        for kind in ("date", "time"):
            if len(names := [c.name for c in self.columns if c.kind == kind][:_MOST_DATES]) > 1:
                yield Choice(
                    steps.DateDifferences(names), "The time between two dates may say more than either."
                )

    def codes(self) -> Iterator[Choice]:
        """Whole numbers that are labels. They stay as numbers too."""
        for name in [c.name for c in self.columns if self._is_code(c)][:_MOST_CODES]:
            reason = "The target jumps between neighbouring numbers, so they are also used as labels."
            yield Choice(steps.CombineLevels([name]), reason)

    @cached_property
    def places(self) -> list[str]:
        """Each latitude, and then the longitude whose name matches it."""

        def found(words: set[str], limit: float) -> dict[tuple[str, ...], str]:
            return {
                tuple(word for word in words_of(c.name) if word not in words): c.name
                for c in self.columns
                if c.kind == "number" and c.measure != "nominal" and words & {*words_of(c.name)}
                if (series(self.frame, c.name).abs() <= limit).sum()
                > 0.99 * series(self.frame, c.name).count()
            }

        latitudes, longitudes = found(_LATITUDES, 90), found(_LONGITUDES, 360)
        pairs = [(name, longitudes[rest]) for rest, name in latitudes.items() if rest in longitudes]
        return [name for pair in pairs[: _MOST_PLACES * self.finds_places] for name in pair]

    @cached_property
    def _cells(self) -> dict[str, _Cells]:
        """The rows of each distinct cell, for the columns of labels and of short texts."""
        found = {}
        for column in self.columns:
            values = series(self.frame, column.name).drop_nulls().alias("cell")
            if column.kind not in ("category", "text") or column.order or values.dtype != pl.String:
                continue
            if (
                values.str.len_chars().sum() <= 200 * len(values)
                and not values.str.contains(r"@\w+\.\w").any()
            ):
                counts = values.value_counts().sort("cell")
                found[column.name] = dict(counts.gather_every(len(counts) // _CELLS_JUDGED + 1).iter_rows())
        return {name: cells for name, cells in found.items() if len(cells) > 2}

    def _has_quantities(self, name: str, cells: _Cells) -> bool:
        if is_named_like_code(name) or any(c.name == name and c.declared for c in self.columns):
            return False
        if _share(cells, lambda cell: cell.count(" ") > 2 * _MOST_WORDS_IN_A_LABEL) > 0.1:
            return False
        # So few levels do well enough as labels, but a unit promises others that training lacks.
        if len(cells) <= FEW_LEVELS:
            return _share(cells, lambda cell: is_measurement(cell) and "-" not in cell) > 0.5
        return _share(cells, lambda cell: any(not each.is_in_code for each in quantities_in(cell))) > 0.3

    def _is_wordy(self, name: str) -> bool:
        """Names and codes are left unread."""
        cells = self._cells[name]
        return (
            len(cells) > FEW_LEVELS
            and not is_named_like_code(name)
            and _share(cells, lambda cell: 0 < cell.strip().count(" ") < _MOST_WORDS_IN_A_LABEL) > 0.5
            and _share(cells, lambda cell: cells[cell] >= LEAST_ROWS) >= 0.5
        )

    def _path(self, name: str) -> Step[Any] | None:
        cells = self._cells[name]
        separator = next((mark for mark in _PATH_SEPARATORS if _is_split_by(cells, mark)), None)
        if separator is None:
            return None
        parts = series(self.frame, name).str.to_lowercase().str.split(separator)
        depths = self._telling(
            name, {depth: parts.list.head(depth).list.join(separator) for depth in (1, 2, 3)}
        )
        return steps.SplitPath([name], separator=separator, depths=depths) if depths else None

    def _code(self, name: str) -> Step[Any] | None:
        values = series(self.frame, name)
        if values.str.contains(r"^[A-Z0-9][A-Z0-9. /-]{1,15}$").sum() < 0.9 * values.count():
            return None
        lengths = self._telling(name, {length: values.str.head(length) for length in range(1, 7)})
        return steps.Prefixes([name], lengths=lengths) if lengths else None

    def _telling(self, name: str, prefixes: Mapping[int, pl.Series]) -> tuple[int, ...]:
        """Up to three sizes of prefix, each much finer than the last and coarser than the whole value."""
        levels, kept, groups = series(self.frame, name).n_unique(), [], 1
        for size, labels in prefixes.items() if self.evidence and levels > 2 * FEW_LEVELS else ():
            rows = labels.drop_nulls().unique_counts().to_numpy()
            is_common = rows[rows >= LEAST_ROWS].sum() >= 0.6 * rows.sum()
            if (
                self.evidence
                and 2 * groups <= len(rows) <= levels / 2
                and is_common
                and self.evidence.differs_by(labels, series(self.frame, name))
            ):
                kept.append(size)
                groups = len(rows)
        return tuple(kept[-3:])

    def _is_code(self, column: Column) -> bool:
        if not self.evidence or column.kind != "number" or column.measure or column.role != "feature":
            return False
        values = series(self.frame, column.name)
        is_whole = values.dtype.is_integer() or (values == values.floor()).all()
        return is_whole and 6 <= values.n_unique() <= values.count() / 4 and self.evidence.jumps_along(values)


def _share(cells: _Cells, test: Callable[[str], bool]) -> float:
    return sum(rows for cell, rows in cells.items() if test(cell)) / sum(cells.values())


def _is_split_by(cells: _Cells, mark: str) -> bool:
    """A dot or a dash within a label of several words is only punctuation."""
    if mark == " ":
        return _share(cells, lambda cell: 0 < cell.count(" ") < _MOST_WORDS_IN_A_LABEL) > 0.6
    return _share(cells, lambda cell: mark in cell and (mark not in ".-_" or " " not in cell)) > 0.6


def _is_list(cells: _Cells) -> bool:
    """Several short items in a cell, most of which recur in other combinations."""
    separator = commonest_separator(cells)
    if len(cells) < 6 or _share(cells, lambda cell: separator in cell.strip(separator)) < 0.04:
        return False
    rows, uses = item_rows(cells, separator), item_rows(dict.fromkeys(cells, 1), separator)
    recurring = sum(
        n for item, n in rows.items() if n >= LEAST_ROWS and uses[item] > 1 and item.count(" ") < 6
    )
    return recurring > 0.5 * sum(rows.values())
