"""The markup of .ods workbooks."""

import html
import io
import re
import zipfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import product
from xml.etree import ElementTree

from tabwright.io import errors
from tabwright.io.formats.workbooks.markup import DURATION, PER_CENT, Markup, part

_TAG = re.compile(rb"<table:(?:covered-)?table(|-row|-cell|-column)(?=[\s/>])([^<>]*)>")
_ATTRIBUTE = re.compile(rb"""\s(?:table|office):([a-z-]+)=(?:"([^"]*)"|'([^']*)')""")
_FROM_1904 = re.compile(rb"""<table:null-date [^<>]*date-value=["']1904""")
_VALUE = re.compile(rb' office:(?:date-|string-)?value="[^"<>]*"')
"""Without their values, few cells differ, so their attributes are parsed only once."""
_BYTES_PER_CELL = 8


def ods_markup(name: str, archive: zipfile.ZipFile, size: int) -> dict[str, Markup]:
    """Also refuses a file whose few cells are marked as repeated beyond the limits."""
    content = part(archive, "content.xml")
    styles, from_1904 = _styles(archive, content), bool(_FROM_1904.search(content))
    markups: dict[str, Markup] = defaultdict(lambda: Markup(merges=[]))
    runs: list[tuple[Markup, range, range, str]] = []
    filled = spanned = 0
    for table in re.split(rb"(?=<table:table[\s>])", content)[1:]:
        markup, rows, column, height, width = Markup(), range(0), 0, 0, 0
        is_marked = styles or any(mark in table for mark in (b"percentage", b"time-value", b"rows-spanned"))
        column_ends, column_styles = [0], [""]
        for tag, written in _TAG.findall(_VALUE.sub(b" office:", table) if is_marked else table):
            own = _attributes(written) if is_marked or not tag or b"-repeated" in written else {}
            repeats = _count(own, "number-rows-repeated" if tag == b"-row" else "number-columns-repeated")
            if not tag:
                markup = markups[own.get("name", "")] = Markup(merges=[], from_1904=from_1904)
            elif tag == b"-column":
                column_ends.append(column_ends[-1] + repeats)
                column_styles.insert(-1, own.get("default-cell-style-name", ""))
            elif tag == b"-row":
                rows, column = range(rows.stop, rows.stop + repeats), 0
            else:
                if b"office:" in written:
                    filled += len(rows) * repeats
                    height, width = rows.stop, max(width, column + repeats)
                if b"office:" in written and is_marked:
                    style = own.get("style-name") or column_styles[bisect_right(column_ends, column) - 1]
                    if shown_as := _shown_as(own, styles.get(style)):
                        runs.append((markup, rows, range(column, column + repeats), shown_as))
                    if (down := _count(own, "number-rows-spanned")) > 1 and markup.merges is not None:
                        markup.merges.append(((rows.start, column), (rows.start + down - 1, column)))
                column += repeats
        spanned += height * width
    errors.check_unpacked(name, filled * _BYTES_PER_CELL, size)
    errors.check_empty_cells(name, spanned - filled)
    for markup, rows, columns, shown_as in runs:
        markup.shown_as.update(dict.fromkeys(product(rows, columns), shown_as))
    return markups


@lru_cache(1024)
def _attributes(written: bytes) -> dict[str, str]:
    return {key.decode(): html.unescape((a or b).decode()) for key, a, b in _ATTRIBUTE.findall(written)}


def _count(attributes: dict[str, str], key: str) -> int:
    return int(written[:12]) if (written := attributes.get(key)) and written.isdecimal() else 1


def _shown_as(cell: dict[str, str], by_style: str | None) -> str | None:
    if cell.get("value-type") == "percentage":
        return PER_CENT
    # A time of day runs from PT00H to PT23H.
    is_long = "time-value" in cell and not re.match(r"PT(?:[01]?[0-9]|2[0-3])H", cell["time-value"])
    return DURATION if is_long else by_style


def _styles(archive: zipfile.ZipFile, content: bytes) -> dict[str, str]:
    """The cell styles that change what a number means."""
    formats, cells = {}, {}
    shared = part(archive, "styles.xml") if "styles.xml" in archive.namelist() else b""
    for element in (*_above_body(shared), *_above_body(content)):
        kind, own = _local(element.tag), {_local(key): value for key, value in element.items()}
        if kind == "style":
            cells[own.get("name", "")] = own
        elif kind.endswith("-style"):
            formats[own.get("name", "")] = _meaning(kind, own, element)
    found = {}
    for name, own in cells.items():
        inherited = cells.get(own.get("parent-style-name", ""), {}) | own
        if meaning := formats.get(inherited.get("data-style-name", "")):
            found[name] = meaning
    return found


def _above_body(document: bytes) -> Iterator[ElementTree.Element]:
    with suppress(ElementTree.ParseError):  # The workbook library says whether the file is damaged.
        for event, element in ElementTree.iterparse(io.BytesIO(document), ("start", "end")):
            if _local(element.tag) == "body":
                return
            if event == "end":
                yield element


def _meaning(kind: str, own: dict[str, str], element: ElementTree.Element) -> str | None:
    if kind == "percentage-style":
        return PER_CENT
    if kind == "time-style" and own.get("truncate-on-overflow") == "false":
        return DURATION
    if kind == "number-style" and len(element) == 1:
        number = {_local(key): value for key, value in element[0].items()}
        digits = _count(number, "min-integer-digits")
        if 1 < digits <= 30 and number.get("decimal-places", "0") == "0" and number.get("grouping") != "true":
            return "0" * digits
    return None


def _local(name: str) -> str:
    return name.rpartition("}")[2]
