"""A table that has been found and split, before its columns are typed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polars as pl

from tabwright.core.errors import TabwrightError, counted, suggestion
from tabwright.core.findings import Finding, Places, Quote
from tabwright.core.schema import Column, Measure, unused_name
from tabwright.core.target import label_of
from tabwright.io.frames import unnamed_columns
from tabwright.io.table_format import Layout, TableFormat

BadRow = tuple[str, str]
"""What is wrong with a row, and its text."""


class Declared(NamedTuple):
    """A column that its source declares to be a category."""

    order: tuple[Any, ...] = ()
    """Lowest first. A Polars Enum has one whether or not its maker meant it."""
    is_ordinal: bool = False
    """If so, and no order is listed, the levels are numbers, which have their own."""

    def applied_to(self, column: Column) -> Column:
        if column.kind == "number":
            measure: Measure = "ordinal" if self.is_ordinal else "nominal"
            return replace(column, declared=True, measure=measure, order=tuple(map(float, self.order)))
        return replace(
            column,
            kind="category",
            declared=True,
            measure="ordinal" if self.is_ordinal and self.order else None,
            order=tuple(map(label_of, self.order)),
        )


NOMINAL = Declared()


@dataclass(frozen=True)
class Cells:
    name: str
    frame: pl.DataFrame
    """Text from most sources, and values that have a type already from the others."""
    positions: pl.Series | None = None
    """Where each row is in its source, from 1, if that is not simply its row number."""
    position_noun: str = "row"
    files: pl.Series | None = None
    """The file that each row came from, where there are several."""
    bad_rows: dict[int, BadRow] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    separator: str | None = None
    """None unless the source is delimited text."""
    encoding: str | None = None
    """That of a text file, where it had to be guessed."""
    headerless: bool = False
    stored_numbers: frozenset[str] = frozenset()
    """Cells such as 1.234 that a workbook held as numbers, so that their point is no thousands mark."""
    files_from_1904: frozenset[str] = frozenset()
    """The workbooks that count their days from 1904, named as in `files` where there are several."""
    dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)
    """The types that the source gave its columns, if it has types."""
    declared: Mapping[str, Declared] = field(default_factory=dict)
    """The columns that the source declares to be categories."""
    layout: Layout = field(default_factory=Layout)

    def columns(self) -> dict[str, pl.Series]:
        return unnamed_columns(self.frame)

    def as_given(self, name: str | None) -> pl.Series | None:
        """A column as a source with types held it, before any tidying."""
        if name not in self.dtypes or name not in self.frame.columns:
            return None
        cells, dtype = self.frame.get_column(name).alias(""), self.dtypes[name]
        if not (dtype.is_integer() or dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)):
            return cells if cells.dtype.is_float() else None
        given = cells.cast(dtype, strict=False)  # The files of a folder can differ in their types.
        return given if given.null_count() == cells.null_count() else None

    def row_positions(self) -> pl.Series:
        if self.positions is None:
            return pl.int_range(1, self.frame.height + 1, eager=True)
        return self.positions

    def place(self, row: int) -> str:
        where = f"{self.position_noun} {row + 1 if self.positions is None else self.positions[row]}"
        return where if self.files is None else f"{where} of {self.files[row]}"

    def places(self, rows: Sequence[int] | pl.Series, most: int = 5) -> Places:
        return Places(tuple(self.place(row) for row in rows[:most]), len(rows))

    def noting(self, *findings: Finding) -> "Cells":
        return replace(self, findings=(*self.findings, *findings))

    def only_rows(self, kept: pl.Series) -> "Cells":
        positions = self.row_positions().filter(kept)
        files = None if self.files is None else self.files.filter(kept)
        return replace(self, frame=self.frame.filter(kept), positions=positions, files=files, bad_rows={})


def distinct_names(written: Iterable[str | None]) -> tuple[list[str], list[Finding]]:
    """Names for a header's cells. The first of a repeated name keeps it, and no written name is displaced.

    >>> distinct_names(["a", "a_2", "a", None])[0]
    ['a', 'a_2', 'a_3', 'column_4']
    """
    tidy = [" ".join((name or "").replace("\ufeff", "").split()) for name in written]
    taken, seen = set(tidy), dict[str, int]()
    names, renamed = [], []
    for position, name in enumerate(tidy, start=1):
        seen[name] = seen.get(name, 0) + 1
        if not name:
            name = unused_name(f"column_{position}", taken)
        elif seen[name] > 1:
            numbered = f"{name}_{seen[name]}"
            name = unused_name(name if numbered in taken else numbered, taken)
            renamed.append(name)
        taken.add(name)
        names.append(name)
    if not renamed:
        return names, []
    message = f"Numbered {counted(len(renamed), 'column')} whose name was repeated: {', '.join(renamed[:8])}."
    return names, [Finding("repeated_names", message, tuple(renamed), count=len(renamed))]


def name_key(name: str) -> str:
    """What is left of a column's name without case, spaces and underscores."""
    return "".join(name.casefold().replace("_", "").split())


def bad_row(problem: str, written: object, longest: int = 1000) -> BadRow:
    return problem, Quote.of(written, longest).text


def wrong_width(fields: int, width: int, written: object) -> BadRow:
    return bad_row(f"has {counted(fields, 'field')} in place of {width}", written)


def column_named(name: str, cells: Cells) -> str:
    names = cells.frame.columns
    alike = [name] if name in names else [each for each in names if name_key(each) == name_key(name)]
    if len(alike) != 1:
        raise TabwrightError(f"{cells.name} has no column {name!r} to keep. {suggestion(name, names)}")
    return alike[0]


def as_written(name: str, cells: Cells, format: TableFormat) -> pl.Series:
    """A column to keep beside a result. Text stays text, unless it is a file's spelling of plain numbers."""
    if (given := cells.as_given(name)) is not None:
        return given
    values = cells.frame.get_column(name).alias("")
    is_text = any(column.name == name and column.kind != "number" for column in format.columns)
    if values.dtype == pl.String and not is_text:
        for dtype in (pl.Int64, pl.Float64):
            numbers = values.cast(dtype, strict=False)
            spelt = numbers.cast(pl.String)
            if (spelt.eq_missing(values) | spelt.str.strip_suffix(".0").eq_missing(values)).all():
                return numbers
    return values
