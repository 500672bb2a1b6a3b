"""Telling a file's format from its contents.

To add a format, write a module in this folder with a `read` like that of `parquet.py`, and give it a line in
`_FORMATS`. Only the module of the file at hand is imported.
"""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath

from tabwright.core.errors import TabwrightError
from tabwright.io import errors
from tabwright.io.cells import Cells
from tabwright.io.formats.delimited import split
from tabwright.io.formats.encoding import encoding_for, to_utf8
from tabwright.io.formula_guard import unguarded_cells
from tabwright.io.layout.find_table import find_table
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import TableFormat

_SPSS = rb"\$FL[23].{60}(?:[\x02\x03]\0\0\0|\0\0\0[\x02\x03])"
_STATA = rb"<stata_dta>|[h-s][\x01\x02]\x01\0"
_SAS = rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf|HEADER RECORD\*{7}LIB"
_FORMATS = (
    # The module, how its files start, and their extensions.
    # Text has no zero byte, though its first column may be named PAR1.
    ("parquet", rb"(?:PAR1|ARROW1|\xff{4})[^\0]*+\0", ".parquet .pq .arrow .feather .ipc"),
    ("statistical", b"|".join([_SPSS, _STATA, _SAS]), ".sav .zsav .dta .sas7bdat .xpt"),
)
"""Besides these, there are text, and the workbooks and archives that have to be opened to be told apart."""

TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES |= {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_BINARY_SUFFIXES = {suffix for *_, suffixes in _FORMATS for suffix in suffixes.split()}
TABLE_SUFFIXES |= _BINARY_SUFFIXES
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".txt")
_SMALL_BYTES = 1 << 17
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_MAY_BE_PACKED = re.compile(rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|PK|.{257}ustar", re.DOTALL)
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


def is_small_text(name: str, size: int) -> bool:
    return size <= _SMALL_BYTES and name.lower().endswith(DELIMITED_SUFFIXES)


def table_files(folder: Path) -> dict[str, Path]:
    """By their paths within the folder, in order."""
    within = {file.relative_to(folder): file for file in sorted(folder.rglob("*"))}
    return {str(path): file for path, file in within.items() if is_table_file(path) and file.is_file()}


def _format_suffix(name: str) -> str:
    suffixes = (suffix.lower() for suffix in reversed(PurePath(name).suffixes))
    return next((suffix for suffix in suffixes if suffix not in _PACKED_SUFFIXES), "")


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
    is_workbook = data.startswith(_OLD_EXCEL)
    if not is_workbook and _MAY_BE_PACKED.match(data):
        from tabwright.io.formats import compressed, folders

        if (inner := compressed.decompressed(name, data, packed_size)) is not None:
            return from_bytes(name, inner, options, expected, packed_size, depth + 1)
        is_workbook = compressed.is_workbook(name, data, packed_size)
        members = (
            None if is_workbook else compressed.members(name, data, packed_size, is_table_file, options.table)
        )
        if members is not None:

            def read(member: str, options: ReadOptions, expected: TableFormat | None) -> Cells:
                share = packed_size // len(members)
                return from_bytes(f"{name}/{member}", members[member], options, expected, share, depth + 1)

            small = {member: own for member, own in members.items() if is_small_text(member, len(own))}
            return folders.read_together(name, members, read, small, replace(options, table=None), expected)
    if is_workbook:
        from tabwright.io.formats.workbooks.sheets import from_workbook

        return from_workbook(name, data, options, expected)
    if options.sheet is not None:
        raise TabwrightError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    for module, start, _ in _FORMATS:
        if re.match(start, data, re.DOTALL):
            return import_module(f"{__package__}.{module}").read(name, data, options, expected, packed_size)
    return _from_text(name, data, options, expected)


def _from_text(name: str, data: bytes, options: ReadOptions, expected: TableFormat | None) -> Cells:
    suffix = _format_suffix(name)
    if suffix in _BINARY_SUFFIXES and b"\0" in data[:1000]:
        raise errors.damaged(name, f"it does not start as a {suffix} file does")
    data, guess, findings = to_utf8(name, data, encoding_for(data, options, expected))
    if _is_document(data, suffix):
        raise TabwrightError(
            f"{name} is a web page or a document, not a table. Save its table as CSV or .xlsx."
        )
    by_line = suffix in (".jsonl", ".ndjson")
    if by_line or suffix == ".json" or _JSON_START.match(data):
        from tabwright.io.formats.json_records import from_json

        return replace(from_json(name, data, options.table, by_line), encoding=guess).noting(*findings)
    grid = split(name, data, options.separator, "\t" if suffix in (".tsv", ".tab") else ",")
    cells = replace(find_table(grid, options.header_row, expected), encoding=guess).noting(*findings)
    return replace(cells, frame=unguarded_cells(cells.frame, data))


def _is_document(data: bytes, suffix: str) -> bool:
    """Many sites export a piece of a web page under the name of a workbook. A CSV cell may hold HTML too."""
    may_be_html = suffix in (".xls", ".xlsx", ".htm", ".html") or data[:100].lstrip().startswith(b"<")
    return bool(_DOCUMENT.match(data) or (may_be_html and _HTML_TABLE.search(data, 0, 1 << 16)))
