"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import Finding, Tally, quotes
from tabwright.io import errors
from tabwright.io.cells import BadRow, Cells, bad_row, wrong_width
from tabwright.io.formats.typed_columns import from_columns
from tabwright.io.frames import series_of

_COMMENTS = ("#", "//", "```")
_SPACE = re.compile(r"[\s,\x1e]*")


def from_json(name: str, data: bytes, key: str | None, by_line: bool) -> Cells:
    """With `by_line`, a lone object is one record, whatever lists it holds."""
    try:
        documents, lines, broken = _documents(name, data.decode())
        if len(documents) > 1 or (by_line and key is None and isinstance(documents[0], dict)):
            cells = _from_records(name, documents)
            bad_rows = broken | cells.bad_rows
            lines = lines[-cells.frame.height :]  # Of several lists, the first may be the header.
            return replace(cells, positions=pl.Series(lines), position_noun="line", bad_rows=bad_rows)
        return _from_document(name, documents[0], key)
    except RecursionError:
        raise errors.nested_too_deeply(name) from None
    except UnicodeError:
        raise TabwrightError(
            f"{name} has a \\u escape that is half of a character. Export it again."
        ) from None


def _documents(name: str, text: str) -> tuple[list[Any], list[int], dict[int, BadRow]]:
    """Each top-level value and its line. In JSON Lines, a broken line is a bad row and not a bad file."""
    # A whole number stays text until its column is typed: Python refuses very long ones.
    decoder = json.JSONDecoder(
        strict=False, parse_int=lambda digits: int(digits) if len(digits) < 19 else digits
    )
    documents, lines, broken = list[Any](), list[int](), dict[int, BadRow]()
    stripped = (row.strip().removesuffix(",") for row in text.split("\n"))
    rows = [(n, row) for n, row in enumerate(stripped, start=1) if row and not row.startswith(_COMMENTS)]
    whole = sum(row[0] == "{" and row[-1] == "}" for _, row in rows)
    if len(rows) > 1 and whole * 2 >= len(rows) and rows[0][1][0] != "[" and rows[0][1][-1] not in "[{":
        for number, row in rows:
            try:
                documents.append(decoder.decode(row))
            except json.JSONDecodeError:
                broken[len(documents)] = bad_row("is not valid JSON", row)
                documents.append({})
            lines.append(number)
        return documents, lines, broken
    position, line, counted_to = 0, 1, 0
    while (space := _SPACE.match(text, position)) and (position := space.end()) < len(text):
        line, counted_to = line + text.count("\n", counted_to, position), position
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise TabwrightError(
                f"{name}, line {error.lineno}, character {error.colno}: this is not valid JSON "
                f"({error.msg}). Correct it, or export the file again."
            ) from None
        documents.append(document)
        lines.append(line)
    if not documents:
        raise errors.empty(name)
    return documents, lines, broken


def _from_document(name: str, document: Any, key: str | None) -> Cells:
    if isinstance(document, list):
        return _from_records(name, document)
    if not isinstance(document, dict):
        raise TabwrightError(f"{name} holds a single value. A table in JSON is a list of objects.")
    names, rows = document.get("columns"), document.get("data")
    if isinstance(rows, list) and all(isinstance(each, list) for each in (names, *rows)):
        return _from_rows(name, [list(map(str, names or ())), *rows])
    lists = dict(_record_lists(document))
    if key is not None and key not in lists:
        raise TabwrightError(f"{name} has no list of records at {key!r}. {suggestion(key, lists)}")
    if lists:
        if "data" in lists and "schema.fields" in lists:  # As pandas writes a table with its schema.
            key = key or "data"
        key = key or max(lists, key=lambda path: len(lists[path]) * len(lists[path][0]))
        # Keys can be data, as in a document with one list for each customer.
        said = ["Read the ", Tally(len(lists[key]), "record"), " under ", *quotes([key]), f" in {name}."]
        if others := sorted(set(lists) - {key}):
            said += [" For ", *quotes(others), ", pass --table."]
        finding = Finding.of("json_records", *said, options=("table",) if others else ())
        return _from_records(name, lists[key]).noting(finding)
    values = list(document.values())
    if values and all(isinstance(each, list) for each in values) and len(set(map(len, values))) == 1:
        return from_columns(name, list(document), [series_of(each) for each in values])
    if len(values) > 1 and all(isinstance(each, dict) for each in values):
        if all(label.isdecimal() for label in values[0]):  # pandas writes each column by row number.
            labels = list(dict.fromkeys(label for each in values for label in each))
            return from_columns(
                name, list(document), [series_of([each.get(k) for k in labels]) for each in values]
            )
        if values[0].keys() & values[1].keys():
            return _from_records(name, [{"key": label} | record for label, record in document.items()])
    return _from_records(name, [document])


def _record_lists(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _record_lists(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + key, value


def _from_records(name: str, records: list[Any]) -> Cells:
    if not records:
        raise errors.empty(name)
    if all(isinstance(record, list) for record in records):
        return _from_rows(name, records)
    columns: dict[tuple[str, ...], list[Any]] = {}
    bad_rows = {}

    def add(record: dict[str, Any], path: tuple[str, ...], row: int) -> None:
        if len(path) >= errors.DEEPEST_NESTING:
            raise errors.nested_too_deeply(name)
        for key, value in record.items():
            if type(value) is dict:
                add(value, (*path, key), row)
                continue
            if (column := columns.get((*path, key))) is None:
                errors.check_columns(name, len(columns) + 1)
                errors.check_empty_cells(name, len(columns) * len(records) - size)
                column = columns[(*path, key)] = [None] * len(records)
            column[row] = value

    size = sum(len(record) for record in records if isinstance(record, dict))
    for row, record in enumerate(records):
        if isinstance(record, dict):
            add(record, (), row)
        else:
            bad_rows[row] = bad_row("is not an object", record, 60)
    # A null in place of a nested object is missing in that object's columns, and no column of its own.
    parents = {path[:depth] for path in columns for depth in range(1, len(path))}
    columns = {p: each for p, each in columns.items() if p not in parents or each.count(None) < len(each)}
    cells = from_columns(
        name, [".".join(path) for path in columns], [series_of(each) for each in columns.values()]
    )
    return replace(cells, position_noun="record", bad_rows=bad_rows)


def _from_rows(name: str, rows: list[list[Any]]) -> Cells:
    """A list of lists, of which the first holds the names if it is all text."""
    has_header = all(isinstance(cell, str) for cell in rows[0]) and len(rows) > 1
    names, rows = (rows[0], rows[1:]) if has_header else ([""] * len(rows[0]), rows)
    errors.check_columns(name, len(names))
    errors.check_empty_cells(name, len(names) * len(rows) - sum(map(len, rows)))
    columns = [series_of([row[i] if i < len(row) else None for row in rows]) for i in range(len(names))]
    bad_rows = {
        index: wrong_width(len(row), len(names), row)
        for index, row in enumerate(rows)
        if len(row) != len(names)
    }
    return replace(from_columns(name, names, columns), position_noun="record", bad_rows=bad_rows)
