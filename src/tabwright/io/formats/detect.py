"""Telling a file's format from its contents, and joining like files into one table."""

import re
from dataclasses import replace
from pathlib import Path, PurePath
from urllib.parse import unquote

import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding
from tabwright.io import errors as faults
from tabwright.io.cells import Cells, name_key
from tabwright.io.format import TableFormat
from tabwright.io.formats import compressed as packed
from tabwright.io.formats.delimited import split
from tabwright.io.formats.encoding import to_utf8
from tabwright.io.formats.folders import folded_by_file, read_alike
from tabwright.io.formats.json_records import from_json
from tabwright.io.formats.parquet import from_columnar, is_columnar
from tabwright.io.formats.statistical import STATISTICAL_SUFFIXES, from_statistical, is_statistical
from tabwright.io.formats.typed_columns import stacked
from tabwright.io.formula_guard import unguarded
from tabwright.io.layout.find_table import find_table
from tabwright.io.new_rows.remembered import encoding_for
from tabwright.io.options import ReadOptions

TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".arrow", ".feather", ".ipc"}
TABLE_SUFFIXES |= STATISTICAL_SUFFIXES
_MOST_WRAPPINGS = 3
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:[{\[]|\]\s*$))')
_DOCUMENT = re.compile(
    rb"\s*<(?:\?xml|!doctype|!--|(?:html|head|body|meta|style|link|title|script|table|tr)\b[^>]*+>(?![,;|]|\t<\w+>\t))"
    rb"|%PDF|MIME-Version:",
    re.IGNORECASE,
)
_HTML_TABLE = re.compile(rb"<table\b[^<>]*+>\s*<(?:tr|thead|tbody|col|caption)", re.IGNORECASE)


def is_table_file(path: PurePath) -> bool:
    """Hidden files, lock files and the `_SUCCESS` of a Spark job are not parts of a table."""
    is_hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    is_notice = path.stem.lower() in ("readme", "license")
    return not is_hidden and not is_notice and _format_suffix(path.name) in TABLE_SUFFIXES


def table_files(folder: Path) -> dict[str, Path]:
    """By their paths within the folder, in order."""
    within = {file.relative_to(folder): file for file in sorted(folder.rglob("*"))}
    return {str(path): file for path, file in within.items() if is_table_file(path) and file.is_file()}


def _format_suffix(name: str) -> str:
    suffixes = (suffix.lower() for suffix in reversed(PurePath(name).suffixes))
    return next((suffix for suffix in suffixes if suffix not in packed.SUFFIXES), "")


def from_bytes(
    name: str,
    data: bytes,
    options: ReadOptions,
    expected: TableFormat | None,
    packed_size: int = 0,
    depth: int = 0,
) -> Cells:
    packed_size = packed_size or len(data)
    if options.query:
        raise TabwrightError(f"{name} is not a database, so no query can run on it. Leave out --query.")
    if depth > _MOST_WRAPPINGS:
        raise TabwrightError(f"{name} is packed more than {_MOST_WRAPPINGS} times over. Unpack it first.")
    if (inner := packed.decompressed(name, data, packed_size)) is not None:
        return from_bytes(name, inner, options, expected, packed_size, depth + 1)
    if data.startswith(_OLD_EXCEL) or packed.is_workbook(name, data, packed_size):
        from tabwright.io.formats.workbooks.sheets import from_workbook

        return from_workbook(name, data, options, expected)
    if (members := packed.members(name, data, packed_size, is_table_file, options.table)) is not None:

        def read(member: str, options: ReadOptions, expected: TableFormat | None) -> Cells:
            share = packed_size // len(members)
            return from_bytes(f"{name}/{member}", members[member], options, expected, share, depth + 1)

        return combined(name, read_alike(members, read, replace(options, table=None), expected))
    if options.sheet is not None:
        raise TabwrightError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    suffix = _format_suffix(name)
    if is_columnar(data):
        return from_columnar(name, data, packed_size)
    if is_statistical(data):
        return from_statistical(name, data, options, expected, packed_size)
    if suffix in (".parquet", ".arrow", ".feather", *STATISTICAL_SUFFIXES) and b"\0" in data[:1000]:
        raise faults.damaged(name, f"it does not start as a {suffix} file does")
    data, guess, findings = to_utf8(name, data, encoding_for(data, options, expected))
    if _is_document(data, suffix):
        raise TabwrightError(
            f"{name} is a web page or a document, not a table. Save its table as CSV or .xlsx."
        )
    by_line = suffix in (".jsonl", ".ndjson")
    if by_line or suffix == ".json" or _JSON_START.match(data):
        return replace(from_json(name, data, options.table, by_line), encoding=guess).noting(*findings)
    grid = split(name, data, options.separator, "\t" if suffix in (".tsv", ".tab") else ",")
    cells = replace(find_table(grid, options.header_row, expected), encoding=guess).noting(*findings)
    if b"'" not in data and (b"=" not in data or b'"' not in data):
        return cells
    names = unguarded(pl.Series(cells.frame.columns, dtype=pl.String))
    names = names if names.n_unique() == len(names) else pl.Series(cells.frame.columns)
    return replace(
        cells, frame=pl.DataFrame(dict(zip(names, map(unguarded, cells.columns().values()), strict=True)))
    )


def _is_document(data: bytes, suffix: str) -> bool:
    """Many sites export a piece of a web page under the name of a workbook. A CSV cell may hold HTML too."""
    may_be_html = suffix in (".xls", ".xlsx", ".htm", ".html") or data[:100].lstrip().startswith(b"<")
    return bool(_DOCUMENT.match(data) or (may_be_html and _HTML_TABLE.search(data, 0, 1 << 16)))


def combined(name: str, parts: dict[str, Cells]) -> Cells:
    """Stack files that have the same columns, in any order, so that they are typed as one table."""
    if not parts:
        raise TabwrightError(
            f"{name} holds no table. Add a .csv, .xlsx, .parquet or .json file, or name one."
        )
    (first_file, first), *_ = parts.items()
    if len(parts) == 1 and "=" not in first_file:
        return first
    spelling = {name_key(column): column for column in first.frame.columns}
    frames, bad_rows, start = [], dict[int, str](), 0
    for file, part in parts.items():
        frame = part.frame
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
        bad_rows |= {start + row: note for row, note in part.bad_rows.items()}
        start += frame.height
    columns = {
        column: stacked([frame[column].alias("") for frame in frames]) for column in first.frame.columns
    }
    files = pl.concat(pl.repeat(file, part.frame.height, eager=True) for file, part in parts.items())
    findings = [
        Finding("files", f"Read {len(parts):,} files in {name} as one table: {quoted(parts, most=3)}.")
    ]
    findings += folded_by_file(parts.values())
    return replace(
        first,
        name=name,
        frame=pl.DataFrame(columns | _partitions(list(parts), files, set(columns))),
        positions=pl.concat(part.row_positions().cast(pl.Int64) for part in parts.values()),
        files=files,
        stored_numbers=frozenset().union(*(part.stored_numbers for part in parts.values())),
        encoding=next((part.encoding for part in parts.values() if part.encoding), None),
        files_from_1904=frozenset(file for file, part in parts.items() if part.files_from_1904),
        bad_rows=bad_rows,
        layout=max((part.layout for part in parts.values()), key=lambda layout: len(layout.sections)),
        findings=tuple(findings),
    )


def _partitions(paths: list[str], files: pl.Series, taken: set[str]) -> dict[str, pl.Series]:
    """The columns that Spark and Hive keep only in folder names, such as `year=2024`."""
    values: dict[str, dict[str, str]] = {}
    for path in paths:
        for key, equals, value in (part.partition("=") for part in PurePath(path).parts[:-1]):
            if equals and key not in taken:
                values.setdefault(key, {})[path] = unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
    return {key: files.replace_strict(by_path, default=None) for key, by_path in values.items()}
