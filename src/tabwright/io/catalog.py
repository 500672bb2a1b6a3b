"""The tables that some sources hold: files, folders, workbooks, databases and dicts of frames."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.io.cells import name_key
from tabwright.io.formats.detect import TABLE_SUFFIXES, is_table_file, table_files
from tabwright.io.read.load import is_sqlite_file
from tabwright.io.urls import is_url, public_name

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NUMBERING = re.compile(r"[\W_]*(?:(?:part|q)?\d[\d\W_]*)+$", re.IGNORECASE)


@dataclass(frozen=True)
class TableSource:
    source: Any
    """A frame, or a tuple of paths or of one URL."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """The sheet or the database table."""
    foreign_keys: tuple[tuple[tuple[str, ...], str, tuple[str, ...]], ...] = ()
    """Its columns, the table that they refer to, and that table's columns."""
    is_named: bool = False
    """Whether the user named this very table, and not only something that holds it."""


def tables_in(related: Any) -> dict[str, TableSource]:
    """By name: that of the file, the sheet, the database's table or the dict's key."""
    found: dict[str, TableSource] = {}
    for name, table in _listed(related):
        if name in found and found[name].source is not table.source and not is_same_table(found[name], table):
            raise UsageError(f"Two related tables are named {name!r}. Rename one, or leave it out.")
        found[name] = table
    if not found:
        raise TabwrightError("The related sources hold no table. Name files, a folder or a database.")
    return _with_parts_stacked(found)


def find_table(name: str, tables: Mapping[str, TableSource]) -> TableSource:
    """The table that training knew by this name. A newer export may have a longer one."""
    if name in tables:
        return tables[name]
    wanted, numbered = name_key(name), {other: name_key(_NUMBERING.sub("", other)) for other in tables}
    for matches in (
        [other for other in tables if name_key(other) == wanted],
        [other for other in tables if numbered[other] == name_key(_NUMBERING.sub("", name))],
        [other for other in tables if numbered[other].endswith(wanted) or wanted.endswith(numbered[other])],
        [other for other in tables if numbered[other].startswith(wanted)],
    ):
        if len(matches) == 1:
            return tables[matches[0]]
    raise TabwrightError(
        f"It is needed, but is not among the related tables, which are {quoted(tables)}. "
        "Add it under that name."
    )


def is_same_table(first: TableSource, second: TableSource) -> bool:
    if not isinstance(first.source, tuple) or not isinstance(second.source, tuple):
        return first.source is second.source
    places = [[p if is_url(p) else os.path.realpath(p) for p in each.source] for each in (first, second)]
    return places[0] == places[1] and first.reading == second.reading


def name_of(path: Path) -> str:
    """A file's name without the extensions of its format and its packing.

    >>> name_of(Path("data/orders.v2.csv.gz"))
    'orders.v2'
    """
    while path.suffix.lower() in (*TABLE_SUFFIXES, ".gz", ".bz2", ".xz", ".zst", ".zip"):
        path = path.with_suffix("")
    return path.name


def _listed(related: Any) -> Iterator[tuple[str, TableSource]]:
    if isinstance(related, Mapping):
        for name, table in related.items():
            source = (_absolute(table),) if isinstance(table, str | os.PathLike) else table
            yield str(name), TableSource(source, is_named=True)
    elif isinstance(related, list | tuple):
        for each in related:
            yield from _listed(each)
    elif not isinstance(related, str | os.PathLike) or related == "":
        raise UsageError(
            "related takes files, a folder, a workbook, a database URL, or a dict of frames by name, as in "
            "related={'orders': orders}."
        )
    elif is_url(related):
        yield from _in_database(str(related))
    elif (path := Path(_absolute(related))).is_dir():
        yield from _in_folder(path)
    elif path.is_file():
        yield from _in_file(path, is_named=True)
    else:
        near = [file.name for file in path.parent.glob("*")]
        raise TabwrightError(f"There is no file or folder {related}. {suggestion(path.name, near)}")


def _absolute(place: str | os.PathLike[str]) -> str:
    return str(place) if is_url(place) else os.path.abspath(os.path.expanduser(place))


def _in_folder(folder: Path) -> Iterator[tuple[str, TableSource]]:
    """Each file or inner folder is a table, unless they are the parts that a Spark job writes."""
    try:
        entries = [each for each in sorted(folder.iterdir()) if not each.name.startswith((".", "_", "~$"))]
    except OSError as error:
        raise TabwrightError(f"Cannot read {folder}: {error.strerror}. Check its permissions.") from None
    if entries and all(re.match(r"part[-_.]?\d|[^=]+=", each.name) for each in entries):
        yield name_of(folder), TableSource((str(folder),), is_named=True)
        return
    for entry in entries:
        if not entry.is_dir():
            if entry.is_file() and (is_table_file(Path(entry.name)) or is_sqlite_file(entry)):
                yield from _in_file(entry, is_named=False)
        elif not any(entry.rglob("*.tabwright")) and table_files(entry):  # A saved run is no table.
            yield name_of(entry), TableSource((str(entry),))


def _in_file(path: Path, is_named: bool) -> Iterator[tuple[str, TableSource]]:
    if is_sqlite_file(path):
        yield from _in_database(path)
        return
    sheets = []
    if path.suffix.lower() in _WORKBOOKS:
        from tabwright.io.formats.workbooks.sheets import visible_sheets

        sheets = visible_sheets(path)
    if len(sheets) > 1:
        yield from ((sheet, TableSource((str(path),), {"sheet": sheet})) for sheet in sheets)
    else:
        yield name_of(path), TableSource((str(path),), is_named=is_named)


def _in_database(place: str | Path) -> Iterator[tuple[str, TableSource]]:
    from tabwright.io.database.reading import foreign_keys_by_table

    if not (tables := foreign_keys_by_table(place)):
        raise TabwrightError(f"{public_name(str(place))} has no tables. Check that it is the right database.")
    for name, keys in tables.items():
        yield name, TableSource((str(place),), {"table": f'"{name}"' if "." in name else name}, keys)


def _with_parts_stacked(tables: dict[str, TableSource]) -> dict[str, TableSource]:
    """Files named as `orders_2023` and `orders_2024` are, and that have the same columns, are one table."""
    parts: dict[str, list[str]] = {}
    for name, table in tables.items():
        is_file = isinstance(table.source, tuple) and not table.reading and os.path.isfile(table.source[0])
        if is_file and (stem := _NUMBERING.sub("", name)) and stem not in tables:
            parts.setdefault(stem, []).append(name)
    for stem, names in parts.items():
        if len(names) > 1 and len({_columns_of(tables[name].source[0]) for name in names}) == 1:
            stacked = [tables.pop(name) for name in names]
            tables[stem] = replace(stacked[0], source=tuple(each.source[0] for each in stacked))
    return tables


def _columns_of(file: str) -> object:
    from tabwright.io.options import DEFAULTS
    from tabwright.io.read.load import load
    from tabwright.io.read.partitions import cut

    try:
        large = cut(file, DEFAULTS, None, 100_000, 100_000)
        return frozenset((large.model if large else load(file, DEFAULTS)).frame.columns)
    except TabwrightError:
        return file  # It is a table of its own, and reading it will say what is wrong.
