"""What the user can say about a table, where its contents do not settle how to read it."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from tabwright.core.errors import UsageError, suggestion
from tabwright.core.signatures import Flag, check_call

TYPES = ("number", "category", "text", "date", "time", "boolean", "identifier", "duration", "h:mm", "m:ss")
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = (".", ",")
LAYOUT_OPTIONS = ("sheet", "separator", "header_row")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def _by_column(settings: list[str]) -> dict[str, str]:
    """`COLUMN=VALUE` is for one column, and a bare value for the others."""
    pairs = (setting.rpartition("=") for setting in settings)
    return {column.strip() or "*": value.strip().lower() for column, _, value in pairs}


def _types(settings: list[str]) -> dict[str, str]:
    if bare := [each for each in settings if "=" not in each]:
        raise UsageError(f"--type takes COLUMN=TYPE, such as zip=category, not {bare[0]!r}.")
    return _by_column(settings)


_Flag = partial(Flag, panel="Reading")
_ByColumn = str | Mapping[str, str] | None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    sheet: Annotated[str | int | None, _Flag("NAME")] = None
    """A workbook's sheet, by name or by its position from 1. By default, the one with the largest table."""
    encoding: Annotated[str | None, _Flag("NAME")] = None
    """The text encoding, such as cp1252."""
    table: Annotated[str | None, _Flag("NAME")] = None
    """A database table, a file in an archive, or the key of a list in a JSON document."""
    query: Annotated[str | None, _Flag("SQL")] = None
    """A query that gives the rows of a database."""
    separator: Annotated[str | None, _Flag("CHAR")] = None
    """One character, `tab` or `space`."""
    header_row: Annotated[int | None, _Flag("N", kind=int)] = None
    """The line or sheet row that holds the column names, from 1. With 0, there is none."""
    types: Annotated[Mapping[str, str], _Flag("COL=TYPE", kind=list[str], name="--type", parse=_types)] = (
        field(default_factory=dict)
    )
    """A column's type: number, category, text, date, time, boolean, identifier, duration, h:mm or m:ss."""
    date_order: Annotated[_ByColumn, _Flag("[COL=]ORDER", kind=list[str], parse=_by_column)] = None
    """`dmy`, `mdy` or `ymd`, for all columns or by column."""
    decimal: Annotated[_ByColumn, _Flag("[COL=]MARK", kind=list[str], parse=_by_column)] = None
    """The decimal mark, a point or a comma, for all columns or by column."""
    missing: Annotated[Sequence[str], _Flag("[COL=]WORD", kind=list[str])] = ()
    """More words and numbers that mean a missing value."""
    not_missing: Annotated[Sequence[str], _Flag("[COL=]WORD", kind=list[str])] = ()
    """Words such as NA that are real values in text columns, and numbers that are no sentinels."""
    keep_sentinels: Annotated[bool, _Flag()] = False
    """Keep codes such as -999 as numbers."""

    def __post_init__(self) -> None:
        _check_choices("--type (types= in Python)", self.types, TYPES)
        _check_choices("--date-order (date_order= in Python)", self.date_order, DATE_ORDERS)
        _check_choices("--decimal", self.decimal, DECIMAL_MARKS)
        for name in ("missing", "not_missing"):
            words = getattr(self, name)
            words = [words] if isinstance(words, str | int | float) else words
            object.__setattr__(self, name, tuple(str(word).strip() for word in words))
        if self.separator is not None:
            mark = SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(mark) != 1 or mark in '"\r\n':
                raise UsageError(f"--separator takes one character, 'tab' or 'space', not {mark!r}.")
            object.__setattr__(self, "separator", mark)
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "".encode(self.encoding)  # Refuses codecs such as zlib, which are not for text.
            except (LookupError, ValueError):
                raise UsageError(
                    f"--encoding {self.encoding!r} is not known. Try utf-8, cp1252 or utf-16."
                ) from None
        if self.header_row is not None and self.header_row < 0:
            raise UsageError("--header-row (header_row= in Python) counts from 1, and 0 means no header.")
        if self.table and self.query:
            raise UsageError("Give --table or --query, not both.")

    def remembered(self, encoding: str | None = None) -> dict[str, Any]:
        """What a model keeps, to read new files from the same writer. `encoding` is one that was guessed."""
        given = {name: getattr(self, name) for name in (*LAYOUT_OPTIONS, "decimal", "date_order")}
        given["encoding"] = self.encoding or encoding
        return {name: value for name, value in given.items() if value is not None}

    @property
    def named_columns(self) -> list[str]:
        by_column = [
            each for each in (self.types, self.date_order, self.decimal) if isinstance(each, Mapping)
        ]
        return [name for each in by_column for name in each if name != "*"]


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    check_call(ReadOptions, "Reading", 0, given)
    return ReadOptions(**given)


def setting_for(column: str, setting: str | Mapping[str, str] | None) -> str | None:
    """One column's value of an option that is given for all columns, or by column."""
    return setting.get(column, setting.get("*")) if isinstance(setting, Mapping) else setting


def _check_choices(option: str, setting: str | Mapping[str, str] | None, choices: Iterable[str]) -> None:
    for value in setting.values() if isinstance(setting, Mapping) else [setting]:
        if value is not None and value not in choices:
            raise UsageError(f"{option} does not take {value!r}. {suggestion(str(value), choices)}")


DEFAULTS = ReadOptions()
