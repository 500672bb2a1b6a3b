"""What the cell values of a workbook leave out: its extent, its number formats and unsaved results."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from xml.etree import ElementTree

from tabwright.tables import limits
from tabwright.tables.sources import faults

_BUILT_IN_PER_CENTS = {"9": "%", "10": "%"}
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\b[^>]*?\br=["']([A-Z]+)([0-9]+)["'][^>/]*>""")
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_OPEN_DOCUMENT_PART = re.compile(rb"<table:(?:covered-)?table-(row|cell)(?=[\s/>])([^<>]*)>")
_REPEATS = re.compile(rb"""number-(?:rows|columns)-repeated=["']([0-9]{1,18})""")
_BYTES_PER_CELL = 8
_LONGEST_PART = 50_000_000


@dataclass(frozen=True)
class Markup:
    shown_as: dict[tuple[int, int], str] = field(default_factory=dict)
    """By row and column: `%`, or the zeros to which a code is padded."""
    uncalculated: list[str] = field(default_factory=list)
    has_merges: bool = True


def read_markup(name: str, data: bytes, titles: list[str]) -> dict[str, Markup]:
    """Also refuses a sheet that is too large, before the workbook library makes room for all of its cells."""
    if not data.startswith(b"PK"):
        return dict.fromkeys(titles, Markup())
    with _archive(name, data) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return dict.fromkeys(titles, Markup(has_merges="content.xml" not in archive.namelist()))
        paths, styles = _sheet_paths(archive), _styles(archive)
        return {title: _markup(name, _part(archive, paths[title]), styles) for title in titles}


def check_open_document(name: str, data: bytes) -> None:
    """Refuse an .ods file whose few cells are marked as repeated beyond the limits."""
    if not data.startswith(b"PK"):
        return
    with _archive(name, data) as archive:
        content = _part(archive, "content.xml") if "content.xml" in archive.namelist() else b""
    spanned = filled = 0
    for table in re.split(rb"<table:table[\s>]", content)[1:]:
        row = column = rows = height = width = 0
        for part, attributes in _OPEN_DOCUMENT_PART.findall(table):
            repeats = int(found[1]) if (found := _REPEATS.search(attributes)) else 1
            if part == b"row":
                row, column, rows = row + repeats, 0, repeats
                continue
            column += repeats
            if b"office:" in attributes:
                filled, height, width = filled + rows * repeats, row, max(width, column)
        spanned += height * width
    limits.check_unpacked(name, filled * _BYTES_PER_CELL, len(data))
    limits.check_empty_cells(name, spanned - filled)


@contextmanager
def _archive(name: str, data: bytes) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield archive
    except (KeyError, ValueError, EOFError, ElementTree.ParseError, zipfile.BadZipFile, zlib.error) as error:
        raise faults.damaged(name, error) from None


def _part(archive: zipfile.ZipFile, path: str) -> bytes:
    with archive.open(path) as part:
        return part.read(archive.getinfo(path).file_size + 1)


def _tree(archive: zipfile.ZipFile, path: str) -> ElementTree.Element:
    if archive.getinfo(path).file_size > _LONGEST_PART:
        raise ValueError(f"{path} is too long")
    return ElementTree.fromstring(_part(archive, path))


def _sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    targets = {
        link.attrib["Id"]: link.attrib["Target"] for link in _tree(archive, "xl/_rels/workbook.xml.rels")
    }
    paths = {}
    for sheet in _tree(archive, "xl/workbook.xml").iterfind(".//{*}sheet"):
        target = targets[next((link for key, link in sheet.items() if key.endswith("}id")), "")]
        paths[sheet.attrib["name"]] = target[1:] if target.startswith("/") else f"xl/{target}"
    return paths


def _styles(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """The cell styles that change what a number means."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    tree = _tree(archive, "xl/styles.xml")
    formats = dict(_BUILT_IN_PER_CENTS)
    for each in tree.iterfind("{*}numFmts/{*}numFmt"):
        code = re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", each.attrib["formatCode"])
        if "%" in code or re.fullmatch("0{2,30}", code):
            formats[each.attrib["numFmtId"]] = "%" if "%" in code else code
    used = (style.get("numFmtId", "") for style in tree.iterfind("{*}cellXfs/{*}xf"))
    return {str(index).encode(): formats[number] for index, number in enumerate(used) if number in formats}


def _markup(name: str, sheet: bytes, styles: dict[bytes, str]) -> Markup:
    places = _FILLED_CELL.findall(sheet)
    if places:
        rows = [int(row) for row in {row for _, row in places}]
        columns = [_column_index(letters) for letters in {letters for letters, _ in places}]
        spanned = (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1)
        limits.check_empty_cells(name, spanned - len(places))
    shown_as = {}
    if styles:
        styled = re.findall(rb'<c r="([A-Z]+)([0-9]+)"[^>]*? s="(%s)"' % b"|".join(styles), sheet)
        shown_as = {(int(row) - 1, _column_index(letters)): styles[style] for letters, row, style in styled}
    uncalculated = [cell.decode() for cell in _UNCALCULATED.findall(sheet)] if b"<f" in sheet else []
    return Markup(shown_as, uncalculated, b"mergeCell" in sheet)


@cache
def _column_index(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8]))) - 1
