"""The options with which every command reads a table."""

from typing import Annotated, Any

from tabwright.cli.options import option
from tabwright.core.errors import UsageError
from tabwright.io.options import TYPES, ReadOptions


def _option(name: str, metavar: str | None, help: str) -> Any:
    return option(name, metavar, help, "Reading")


Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "A workbook's sheet. By default, the largest table.")
]
Table = Annotated[str | None, _option("--table", "NAME", "A database table, or a file in an archive.")]
Query = Annotated[str | None, _option("--query", "SQL", "A query that gives the rows of a database.")]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "The text encoding, such as cp1252.")]
Separator = Annotated[str | None, _option("--separator", "CHAR", "One character, tab or space.")]
HeaderRow = Annotated[int | None, _option("--header-row", "N", "The line of the column names; 0 for none.")]
Types = Annotated[list[str] | None, _option("--type", "COL=TYPE", f"A column's type: {', '.join(TYPES)}.")]
DateOrder = Annotated[list[str] | None, _option("--date-order", "ORDER", "dmy, mdy or ymd; or COL=ORDER.")]
DecimalMark = Annotated[list[str] | None, _option("--decimal", "MARK", "A point or a comma; or COL=MARK.")]
Missing = Annotated[list[str] | None, _option("--missing", "WORD", "Read as missing; or COL=WORD.")]
NotMissing = Annotated[list[str] | None, _option("--not-missing", "WORD", "Keep as text, as with NA or ?.")]
KeepSentinels = Annotated[bool, _option("--keep-sentinels", None, "Keep codes such as -999 as numbers.")]


def reading_options(
    *,
    sheet: Sheet = None,
    table: Table = None,
    query: Query = None,
    encoding: Encoding = None,
    separator: Separator = None,
    header_row: HeaderRow = None,
    types: Types = None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
    missing: Missing = None,
    not_missing: NotMissing = None,
    keep_sentinels: KeepSentinels = False,
) -> ReadOptions:
    if bare := [each for each in types or () if "=" not in each]:
        raise UsageError(f"--type takes COLUMN=TYPE, such as zip=category, not {bare[0]!r}.")
    return ReadOptions(
        sheet=sheet,
        table=table,
        query=query,
        encoding=encoding,
        separator=separator,
        header_row=header_row,
        types=_by_column(types),
        date_order=_by_column(date_order) or None,
        decimal=_by_column(decimal) or None,
        missing=missing or (),
        not_missing=not_missing or (),
        keep_sentinels=keep_sentinels,
    )


def _by_column(settings: list[str] | None) -> dict[str, str]:
    """`COLUMN=VALUE` is for one column, and a bare value for the others."""
    pairs = (setting.rpartition("=") for setting in settings or ())
    return {column.strip() or "*": value.strip().lower() for column, _, value in pairs}
