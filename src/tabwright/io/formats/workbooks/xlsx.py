"""The markup of .xlsx workbooks."""

import re
import zipfile
from functools import cache

from tabwright.io import errors
from tabwright.io.formats.workbooks.markup import (
    BUILT_IN_FORMATS,
    Markup,
    linked_parts,
    meaning_of,
    part,
    tree,
)

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\b[^>]*?\br=["']([A-Z]+)([0-9]+)["'][^>/]*>""")
_STYLED_CELL = rb"""<(?:\w+:)?c(?=[^<>]*? s=["'](%s)["'])[^<>]*? r=["']([A-Z]+)([0-9]+)"""
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def xlsx_markup(name: str, archive: zipfile.ZipFile, titles: list[str]) -> dict[str, Markup]:
    """Also refuses a sheet that is too large, before the workbook library makes room for all of its cells."""
    book, parts, styles = (
        tree(archive, "xl/workbook.xml"),
        linked_parts(archive, "workbook.xml"),
        _styles(archive),
    )
    paths = {
        sheet.attrib["name"]: parts[next((link for key, link in sheet.items() if key.endswith("}id")), "")]
        for sheet in book.iterfind(".//{*}sheet")
    }
    from_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
    return {title: _markup(name, part(archive, paths[title]), styles, from_1904) for title in titles}


def _styles(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """The cell styles that change what a number means."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = tree(archive, "xl/styles.xml")
    codes = BUILT_IN_FORMATS | {
        int(each.attrib["numFmtId"]): each.attrib["formatCode"]
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(int(style.get("numFmtId", 0)), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index).encode(): meaning for index, code in enumerate(used) if (meaning := meaning_of(code))}


def _markup(name: str, sheet: bytes, styles: dict[bytes, str], from_1904: bool) -> Markup:
    places = _FILLED_CELL.findall(sheet)
    if places:
        rows = [int(row) for row in {row for _, row in places}]
        columns = [_column_index(letters) for letters in {letters for letters, _ in places}]
        spanned = (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1)
        errors.check_empty_cells(name, spanned - len(places))
    shown_as = {}
    if styles:
        styled = re.findall(_STYLED_CELL % b"|".join(styles), sheet)
        shown_as = {(int(row) - 1, _column_index(letters)): styles[style] for style, letters, row in styled}
    uncalculated = [cell.decode() for cell in _UNCALCULATED.findall(sheet)] if b"<f" in sheet else []
    return Markup(shown_as, uncalculated, None if b"mergeCell" in sheet else [], from_1904)


@cache
def _column_index(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8]))) - 1
