"""`read_like` for one cell, which costs too much to call for each field of each record.

So a value that is already as training held it is passed on, and what reading makes of others is remembered.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from functools import lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.expr import LARGEST_WHOLE
from tabwright.io.cells import Cells
from tabwright.io.errors import LONGEST_CELL
from tabwright.io.frames import as_row, plain_value, records_of
from tabwright.io.new_rows.table import largest_fraction, read_like, unseen_note, usual_range
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.values.context import ColumnContext
from tabwright.io.values.missing import SPACES
from tabwright.io.values.words import nearest_known

_REMEMBERED, _LONGEST_REMEMBERED = 4096, 200
_SCALARS = (str, int, float, bool, date, type(None))
_NINES = str.maketrans("012345678", "999999999")
_FIRST_ZERO = re.compile(r"[^0-9]*0")
_ONE_NUMBER, _NOT_DIGITS = re.compile(r"[^0-9]*[0-9][0-9,.]*[^0-9]*"), re.compile("[^0-9]")
_DURATION = re.compile(r"([0-9]+h ?)?([0-5]?[0-9]m ?)?([0-5]?[0-9]s)?")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_EPOCH = date(1970, 1, 1).toordinal()
_DAY_FORMS = {"dmy": "%d{0}%m{0}%Y", "mdy": "%m{0}%d{0}%Y", "ymd": "%Y{0}%m{0}%d"}
_NAMED_FORMS = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y")


class Cell(NamedTuple):
    fields: dict[str, Any]
    """The value, and the columns that reading makes beside it."""
    note: str | None = None


class CellReader:
    def __init__(self, column: ColumnFormat, format: TableFormat, is_used: bool) -> None:
        self.column, self.is_used = column, is_used
        self._format = replace(format, columns=(column,))
        options = ReadOptions(missing=format.missing, not_missing=format.not_missing)
        (context,) = ColumnContext.for_each_column(Cells("", pl.DataFrame(schema=[column.name])), options)
        self._missing = context.missing_words.union(column.missing_words)
        self.is_usual = _usual_test(column, context, is_used)
        """Whether reading would leave a value as it is, with no note."""
        self.unmarked = dict.fromkeys(column.extras, False)
        self._parsers: dict[tuple[str, bool], Callable[[str], Any]] = {}
        self._remembered = lru_cache(_REMEMBERED, typed=True)(self._read)

    def read(self, value: Any) -> Cell | None:
        """None where reading has something to warn of, or needs the record's other cells."""
        if self.is_usual(value := value if type(value) is str else plain_value(value)):
            return self._plain(value)
        if type(value) is not str:
            if not isinstance(value, datetime | time):
                return self._remembered(value) if type(value) in _SCALARS else None
            value = str(value)  # As in a frame of records.
        return self._remembered(value) if len(value) <= _LONGEST_REMEMBERED else self._read(value)

    def _plain(self, value: Any) -> Cell:
        return Cell({self.column.name: value, **self.unmarked})

    def _read(self, value: Any) -> Cell | None:
        column = self.column
        if type(value) is not str or value.strip(SPACES) in self._missing:
            return self._read_alone(value)
        if column.kind not in ("category", "text"):
            return self._read_by_shape(value)
        is_plain = (
            len(value) <= _LONGEST_REMEMBERED and value.strip(SPACES) == value and not column.identifier
        )
        if is_plain and column.categories and not nearest_known([value], column.categories, column.case):
            return self._plain(value)._replace(note=unseen_note(column, value) if self.is_used else None)
        return self._read_alone(value)

    def _read_by_shape(self, value: str) -> Cell | None:
        """Reading goes by a cell's shape, such as `9.99kg`. Once a simple parser has given the same value
        for one cell, it serves for the others of that shape."""
        shape = shape_of(value), bool(_FIRST_ZERO.match(value))
        if parser := self._parsers.get(shape):
            with suppress(ValueError):
                if self.is_usual(parsed := parser(value)):
                    return self._plain(parsed)
        cell = self._read_alone(value)
        for parser in _simple_parsers(self.column) if len(self._parsers) < _REMEMBERED else ():
            with suppress(ValueError):
                # A zero does not show what a sign or a multiplier does.
                if (parsed := parser(value)) != 0 and cell == self._plain(parsed):
                    self._parsers[shape] = parser
                    break
        return cell

    def _read_alone(self, value: Any) -> Cell | None:
        name = self.column.name
        try:
            reading = read_like(as_row({name: value}), self._format, needed=[name])
        except TabwrightError:
            return None
        for finding in reading.findings:
            warns = self.is_used and (finding.serious or finding.changed)
            # The other cells may settle a date's order, or show that the row has slid sideways.
            if warns or finding.kind in ("date_order", "unreadable"):
                return None
        fields = records_of(reading.frame.with_columns(reading.markers))
        return Cell(fields[0], reading.notes[0] if self.is_used else None) if fields else None


def shape_of(text: str) -> str:
    return text.translate(_NINES)


def _usual_test(column: ColumnFormat, context: ColumnContext, is_used: bool) -> Callable[[Any], bool]:
    if column.kind in ("category", "text"):
        missing = context.missing_words.union(column.missing_words)
        if column.categories and not column.identifier:
            known = frozenset(column.categories).difference(context.given_missing, column.missing_words)
            return lambda v: type(v) is str and v in known and v.strip(SPACES) == v
        longest = LONGEST_CELL // 4  # The limit is in bytes.
        return lambda v: type(v) is str and len(v) < longest and v not in missing and v.strip(SPACES) == v
    is_checked = is_used and not column.identifier
    low, high = (usual_range(column) if is_checked else None) or (-math.inf, math.inf)
    if column.kind == "number":
        low, high = max(low, -LARGEST_WHOLE), min(high, LARGEST_WHOLE)
        given = pl.Series(list(context.given_missing), dtype=pl.String).cast(pl.Float64, strict=False)
        codes, types = {*column.sentinels, *given}, (int,) if column.identifier else (int, float)
        # A number that is nearer to zero may be a fraction among per cents, or in another unit.
        least = max(largest_fraction(column), (column.low or 0) / 2) if is_checked else 0
        return lambda v: type(v) in types and low <= v <= high and not 0 < abs(v) <= least and v not in codes
    if column.identifier or column.utc_offset is not None:
        return lambda _: False
    if column.kind == "date":
        usual = datetime if column.time_unit else date
        return lambda v: (
            type(v) is usual
            and not getattr(v, "tzinfo", None)
            and 1678 <= v.year <= 2261  # What any unit of time can hold.
            and low <= v.toordinal() - _EPOCH <= high
        )
    if column.kind == "time":
        return lambda v: type(v) is time and not v.tzinfo
    return lambda v: type(v) is bool and column.kind == "boolean"


def _simple_parsers(column: ColumnFormat) -> Iterator[Callable[[str], Any]]:
    """Each raises `ValueError` for a cell that it cannot read."""
    if column.duration:
        yield _seconds
    elif column.kind == "number":
        for sign, power in product("+-", range(-17, 13)):
            yield partial(_scaled_digits, sign, power, column.whole or column.identifier)
    elif column.kind == "time":
        yield time.fromisoformat
    elif column.kind == "date":
        days = [_DAY_FORMS[column.date_order].format(mark) for mark in "/-."] if column.date_order else []
        for day in ("%Y-%m-%d", *days, *_NAMED_FORMS):
            for clock in ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S", " %H:%M:%S.%f", "T%H:%M:%S.%f"):
                yield partial(_moment, day + clock, bool(column.time_unit))


def _scaled_digits(sign: str, power: int, whole: bool, text: str) -> float:
    """A shape's marks and multiplier only say where the point goes among its digits."""
    if not _ONE_NUMBER.fullmatch(text):
        raise ValueError(text)
    number = float(f"{sign}{_NOT_DIGITS.sub('', text)}e{power}")
    return int(number) if whole and abs(number) < LARGEST_WHOLE and number.is_integer() else number


def _seconds(text: str) -> float:
    if not _DURATION.fullmatch(text):
        raise ValueError(text)
    return sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"([0-9]+)([hms])", text))


def _moment(form: str, has_clock: bool, text: str) -> date:
    moment = datetime.strptime(text, form)
    return moment if has_clock else moment.date()
