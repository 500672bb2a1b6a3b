"""`read_like` for one record, a cell at a time."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from tabwright.core.findings import warn_of
from tabwright.io.frames import as_row
from tabwright.io.new_rows.cell import CellReader, shape_of
from tabwright.io.new_rows.table import read_like, trained_names
from tabwright.io.table_format import TableFormat
from tabwright.io.values.missing import SPACES
from tabwright.io.values.numbers import LONGEST_NUMBER, understand


class RecordReader:
    def __init__(self, format: TableFormat, needed: Collection[str]) -> None:
        self._format, self._used = format, {column.name for column in format.only(needed).columns}
        self._cells = {c.name: CellReader(c, format, c.name in self._used) for c in format.columns}
        self._unmarked = {column.marker: False for column in format.columns if column.marker}
        self._made = {*format.names} - self._cells.keys()
        self._renames = lru_cache(64)(lambda names: trained_names("the record", [*map(str, names)], format))

    def renamed(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """Under the names of training."""
        renames = self._renames(tuple(record))
        return {renames.get(name, name): value for name, value in record.items()} if renames else record

    def read(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The fields in the types of training, with a warning where a table would get one."""
        if quiet := self.quietly(record := self.renamed(record)):
            return quiet[0]
        known = {name: value for name, value in record.items() if name in self._cells or name in self._made}
        reading = read_like(as_row(known), self._format, needed=[*self._used.intersection(known)])
        warn_of(reading.findings)
        return {**record, **reading.frame.with_columns(reading.markers).row(0, named=True)}

    def quietly(self, record: Mapping[str, Any]) -> tuple[dict[str, Any], str | None] | None:
        """The fields of a renamed record, and its note. None if it has to be read as a table."""
        if not self._made.isdisjoint(record):
            return None
        fields, notes = {**record, **self._unmarked}, []
        for name, value in record.items():
            if (reader := self._cells.get(name)) is None:
                continue
            if reader.is_usual(value):
                fields |= reader.unmarked
                continue
            cell, column = reader.read(value), reader.column
            has_comma = column.kind == "number" and isinstance(value, str) and "," in value
            if cell is None or (has_comma and _shows_other_mark(record, column.decimal or ".")):
                return None
            fields |= cell.fields
            if cell.note:
                notes.append(cell.note)
        return fields, "; ".join(notes) or None


def _shows_other_mark(record: Mapping[str, Any], decimal: str) -> bool:
    """Whether some cell has another decimal mark, which would change how `1,234` is read."""
    texts = (v.strip(SPACES) for v in record.values() if isinstance(v, str) and len(v) <= LONGEST_NUMBER)
    return any((shape := understand(shape_of(text), True)) and decimal not in shape.marks for text in texts)
