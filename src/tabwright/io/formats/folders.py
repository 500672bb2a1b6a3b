"""Reading the files of a folder or an archive with one layout, and joining them into one table."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import PurePath
from urllib.parse import unquote

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding, folded
from tabwright.io.cells import BadRow, Cells, name_key
from tabwright.io.formats.encoding import is_plain_utf8
from tabwright.io.formats.small_files import plain_tables
from tabwright.io.formats.typed_columns import stacked
from tabwright.io.layout.grid import is_value
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import ColumnFormat, TableFormat

Reader = Callable[[str, ReadOptions, TableFormat | None], Cells]
_FEWEST_FILES = 3
"""Fewer files have no majority."""


def read_together(
    name: str,
    files: Collection[str],
    read: Reader,
    small: Mapping[str, bytes],
    options: ReadOptions,
    expected: TableFormat | None,
) -> Cells:
    """A small file can mislead by chance, so one that differs from most is read again in their layout.

    `small` has the bytes of those files that may be split together.
    """
    alone = cache(lambda file: read(file, options, expected))
    texts = {file: data for file, data in small.items() if is_plain_utf8(data, options, expected)}
    plain = {} if expected and expected.layout.labels else plain_tables(texts, alone)
    tables = {file: plain.get(file) or alone(file) for file in files}
    sectioned = [table for table in tables.values() if table.layout.sections]
    if len(tables) < _FEWEST_FILES and not sectioned:
        return combined(name, tables)
    voters = sectioned or list(tables.values())
    usual = Counter((_names(table), table.layout.labels) for table in voters).most_common(1)[0][0]
    model = next(table for table in voters if (_names(table), table.layout.labels) == usual)
    has_total = sum(table.layout.has_total for table in tables.values()) * 2 > len(tables)
    layout = replace(model.layout, has_total=has_total, is_settled=len(tables) >= _FEWEST_FILES)
    columns = tuple(ColumnFormat(column, "text") for column in model.frame.columns)
    guesses = Counter(table.encoding for table in tables.values() if table.encoding)
    common = next((guess for guess, files in guesses.items() if files * 2 > guesses.total()), None)
    for file, table in tables.items():
        encoding = table.encoding and (common or table.encoding)
        is_usual = (_names(table), table.layout.labels) == usual and encoding == table.encoding
        if is_usual and not table.layout.has_total:
            continue
        # A header of words in one file is no record, whatever the others have.
        headerless = model.headerless and (table.headerless or any(map(is_value, table.frame.columns)))
        format = TableFormat(columns, headerless=headerless, layout=layout)
        separator = table.separator if _names(table) == usual[0] else model.separator
        how = replace(
            options, separator=options.separator or separator, encoding=options.encoding or encoding
        )
        try:
            again = read(file, how, format)
        except TabwrightError:
            continue  # It is another table, and joining the files will say so.
        if _names(again) == usual[0]:
            tables[file] = replace(again, encoding=encoding).noting(*_encoding_notes(table, encoding))
    return combined(name, tables)


def _encoding_notes(table: Cells, encoding: str | None) -> list[Finding]:
    if encoding == table.encoding:
        return [finding for finding in table.findings if finding.kind == "encoding"]
    message = (
        f"Read {table.name} as {encoding} text, like most of the files, though alone it looks like "
        f"{table.encoding}. If the files differ in encoding, save them as UTF-8."
    )
    return [Finding("encoding", message, serious=True)]


def _names(table: Cells) -> frozenset[str]:
    return _keys(*table.frame.columns)


@lru_cache(maxsize=16)
def _keys(*names: str) -> frozenset[str]:
    return frozenset(map(name_key, names))


def _folded_by_file(tables: Iterable[Cells]) -> list[Finding]:
    """The files' findings, with one message for what many of them have in common."""
    alike: dict[object, list[Finding]] = {}
    for table in tables:
        for finding in table.findings:
            # Findings of one kind, such as skipped rows, tell their reasons before they name the file.
            before = finding.parts[: finding.parts.index(table.name)] if table.name in finding.parts else ()
            reason = tuple(each for each in before if isinstance(each, str))
            alike.setdefault((finding.kind, finding.columns, finding.serious, reason), []).append(finding)
    return folded(alike.values(), noun="other file")


def combined(name: str, tables: dict[str, Cells]) -> Cells:
    """Stack files that have the same columns, in any order, so that they are typed as one table."""
    if not tables:
        raise TabwrightError(
            f"{name} holds no table. Add a .csv, .xlsx, .parquet or .json file, or name one."
        )
    (first_file, first), *_ = tables.items()
    if len(tables) == 1 and "=" not in first_file:
        return first
    spelling = {name_key(column): column for column in first.frame.columns}
    frames, bad_rows, start = [], dict[int, BadRow](), 0
    for file, table in tables.items():
        frame = table.frame
        if set(frame.columns) != set(first.frame.columns):
            keys = {name_key(column): column for column in frame.columns}
            if keys.keys() != spelling.keys() or not len(keys) == frame.width == first.frame.width:
                odd = [(spelling | keys)[key] for key in sorted(keys.keys() ^ spelling.keys())]
                raise TabwrightError(
                    f"The files in {name} are not alike: only one of {first_file} and {file} has "
                    f"{quoted(odd)}. Name one file (with --table, in an archive), or move the other tables "
                    "out."
                )
            frame = frame.rename({column: spelling[key] for key, column in keys.items()})
        frames.append(frame)
        bad_rows |= {start + row: note for row, note in table.bad_rows.items()}
        start += frame.height
    names, types = first.frame.columns, first.frame.dtypes
    if all(frame.columns == names and frame.dtypes == types for frame in frames):
        frames = [pl.concat(frames, rechunk=True)]
    columns = {column: stacked([frame[column].alias("") for frame in frames]) for column in names}
    heights = [table.frame.height for table in tables.values()]
    files = pl.Series(list(tables)).gather(np.repeat(np.arange(len(tables)), heights))
    message = f"Read {len(tables):,} files in {name} as one table: {quoted(tables, most=3)}."
    return replace(
        first,
        name=name,
        frame=pl.DataFrame(columns | _columns_in_paths(list(tables), files, set(columns))),
        positions=pl.concat(
            (table.row_positions().cast(pl.Int64) for table in tables.values()), rechunk=True
        ),
        files=files,
        stored_numbers=frozenset().union(*(table.stored_numbers for table in tables.values())),
        encoding=next((table.encoding for table in tables.values() if table.encoding), None),
        files_from_1904=frozenset(file for file, table in tables.items() if table.files_from_1904),
        bad_rows=bad_rows,
        layout=max((table.layout for table in tables.values()), key=lambda layout: len(layout.sections)),
        findings=(Finding("files", message), *_folded_by_file(tables.values())),
    )


def _columns_in_paths(paths: list[str], files: pl.Series, taken: set[str]) -> dict[str, pl.Series]:
    """The columns that Spark and Hive keep only in folder names, such as `year=2024`."""
    values: dict[str, dict[str, str]] = {}
    for path in paths:
        for key, equals, value in (folder.partition("=") for folder in PurePath(path).parts[:-1]):
            if equals and key not in taken:
                values.setdefault(key, {})[path] = unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
    return {key: files.replace_strict(by_path, default=None) for key, by_path in values.items()}
