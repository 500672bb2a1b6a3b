"""The markup of Excel's workbooks: .xlsx, and the binary .xls and .xlsb."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from functools import cache
from xml.etree import ElementTree

from tabwright.io import errors
from tabwright.io.formats.workbooks.markup import PER_CENT, Markup, part

_BUILT_IN_FORMATS = {9: "0%", 10: "0.00%"}
"""Those of Excel's numbered formats that change what a number means."""
_LONGEST_PART = 50_000_000
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\b[^>]*?\br=["']([A-Z]+)([0-9]+)["'][^>/]*>""")
_STYLED_CELL = rb"""<(?:\w+:)?c(?=[^<>]*? s=["'](%s)["'])[^<>]*? r=["']([A-Z]+)([0-9]+)"""
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
# The types of record in an .xlsb file, from Microsoft's specification [MS-XLSB].
_ROW, _FORMAT, _STYLE, _BOOK, _SHEET, _CELL_STYLES_START, _CELL_STYLES_END = 0, 44, 47, 153, 156, 617, 618
_NUMBER_CELLS, _FILLED_CELLS = (2, 5, 9), range(2, 12)


def excel_markup(name: str, book: zipfile.ZipFile | bytes, titles: list[str]) -> dict[str, Markup]:
    if isinstance(book, bytes):
        return _xls_markup(book, titles)
    if "xl/workbook.xml" in book.namelist():
        return _xlsx_markup(name, book, titles)
    return _xlsb_markup(name, book, titles)


def _meanings(codes: dict[int, str], used: dict[int, int]) -> dict[int, str]:
    """The cell styles that change what a number means. `used` has the number of each style's format."""
    meanings = {}
    for style, number in used.items():
        code = codes.get(number, _BUILT_IN_FORMATS.get(number, ""))
        code = re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", code)  # A quoted % is only an ornament.
        if "%" in code:
            meanings[style] = PER_CENT
        elif re.fullmatch("0{2,30}", code):
            meanings[style] = code
    return meanings


def _check_span(name: str, rows: set[int], columns: set[int], filled: int) -> None:
    """Refuses a sheet that is too large, before the workbook library makes room for all of its cells."""
    if filled:
        spanned = (max(rows) - min(rows) + 1) * (max(columns) - min(columns) + 1)
        errors.check_empty_cells(name, spanned - filled)


def _tree(archive: zipfile.ZipFile, path: str) -> ElementTree.Element:
    if archive.getinfo(path).file_size > _LONGEST_PART:
        raise ValueError(f"{path} is too long")
    return ElementTree.fromstring(part(archive, path))


def _linked_parts(archive: zipfile.ZipFile, workbook: str) -> dict[str, str]:
    """The paths of a workbook's sheets and other parts, by the identifiers that it gives them."""
    links = _tree(archive, f"xl/_rels/{workbook}.rels")
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    return {link: path[1:] if path.startswith("/") else f"xl/{path}" for link, path in targets.items()}


def _xlsx_markup(name: str, archive: zipfile.ZipFile, titles: list[str]) -> dict[str, Markup]:
    book = _tree(archive, "xl/workbook.xml")
    parts, styles = _linked_parts(archive, "workbook.xml"), _xlsx_styles(archive)
    paths = {
        sheet.attrib["name"]: parts[next((link for key, link in sheet.items() if key.endswith("}id")), "")]
        for sheet in book.iterfind(".//{*}sheet")
    }
    from_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
    return {title: _xlsx_sheet(name, part(archive, paths[title]), styles, from_1904) for title in titles}


def _xlsx_styles(archive: zipfile.ZipFile) -> dict[bytes, str]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _tree(archive, "xl/styles.xml")
    codes = {
        int(each.attrib["numFmtId"]): each.attrib["formatCode"]
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % style: meaning for style, meaning in _meanings(codes, dict(enumerate(used))).items()}


def _xlsx_sheet(name: str, sheet: bytes, styles: dict[bytes, str], from_1904: bool) -> Markup:
    places = _FILLED_CELL.findall(sheet)
    rows, columns = {row for _, row in places}, {letters for letters, _ in places}
    _check_span(name, set(map(int, rows)), set(map(_column_index, columns)), len(places))
    shown_as = {}
    if styles:
        styled = re.findall(_STYLED_CELL % b"|".join(styles), sheet)
        shown_as = {(int(row) - 1, _column_index(letters)): styles[style] for style, letters, row in styled}
    uncalculated = [cell.decode() for cell in _UNCALCULATED.findall(sheet)] if b"<f" in sheet else []
    return Markup(shown_as, uncalculated, None if b"mergeCell" in sheet else [], from_1904)


@cache
def _column_index(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8]))) - 1


def _xls_markup(data: bytes, titles: list[str]) -> dict[str, Markup]:
    """xlrd is slow, so it reads the sheets only if some format matters."""
    import xlrd

    markups = {}
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
        codes = {number: own.format_str or "" for number, own in book.format_map.items()}
        used = {style.xf_index: style.format_key for style in book.xf_list if not style.is_style}
        styles = _meanings(codes, used)
        for title in titles:
            rows = book.sheet_by_name(title).get_rows() if styles else ()
            shown_as = {
                (row, column): styles[cell.xf_index]
                for row, cells in enumerate(rows)
                for column, cell in enumerate(cells)
                if cell.xf_index in styles and cell.ctype == xlrd.XL_CELL_NUMBER
            }
            markups[title] = Markup(shown_as, from_1904=bool(book.datemode))
    except Exception as error:  # xlrd meets damage with errors of every kind.
        raise ValueError(f"its number formats cannot be read: {error}") from None
    return markups


def _xlsb_markup(name: str, archive: zipfile.ZipFile, titles: list[str]) -> dict[str, Markup]:
    parts, styles = _linked_parts(archive, "workbook.bin"), _xlsb_styles(archive)
    paths, from_1904 = {}, False
    for kind, body in _records(part(archive, "xl/workbook.bin")):
        if kind == _BOOK:
            from_1904 = bool(struct.unpack_from("<I", body)[0] & 1)
        elif kind == _SHEET:
            link, end = _string(body, 8)
            paths[_string(body, end)[0]] = link
    return {
        title: _xlsb_sheet(name, part(archive, parts[paths[title]]), styles, from_1904) for title in titles
    }


def _xlsb_styles(archive: zipfile.ZipFile) -> dict[int, str]:
    if "xl/styles.bin" not in archive.namelist():
        return {}
    codes, used, of_cells = {}, [], False
    for kind, body in _records(part(archive, "xl/styles.bin")):
        if kind == _FORMAT:
            codes[struct.unpack_from("<H", body)[0]] = _string(body, 2)[0]
        elif kind in (_CELL_STYLES_START, _CELL_STYLES_END):
            of_cells = kind == _CELL_STYLES_START
        elif kind == _STYLE and of_cells:
            used.append(struct.unpack_from("<H", body, 2)[0])
    return _meanings(codes, dict(enumerate(used)))


def _xlsb_sheet(name: str, sheet: bytes, styles: dict[int, str], from_1904: bool) -> Markup:
    shown_as, row, filled, rows, columns = {}, 0, 0, set(), set()
    for kind, body in _records(sheet):
        if kind == _ROW:
            (row,) = struct.unpack_from("<I", body)
        elif kind in _FILLED_CELLS:
            column, style = struct.unpack_from("<II", body)
            filled += 1
            rows.add(row)
            columns.add(column)
            if kind in _NUMBER_CELLS and (meaning := styles.get(style & 0xFFFFFF)):
                shown_as[row, column] = meaning
    _check_span(name, rows, columns, filled)
    return Markup(shown_as, from_1904=from_1904)


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, at = _number(data, at)
        size, at = _number(data, at)
        yield kind, data[at : at + size]
        at += size


def _number(data: bytes, at: int) -> tuple[int, int]:
    """Seven bits to a byte, lowest first, and where it ends."""
    number = 0
    for place, byte in enumerate(data[at : at + 4]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, at + place + 1
    raise ValueError("a record is cut short")


def _string(body: bytes, at: int) -> tuple[str, int]:
    """Its length is -1 where there is none."""
    end = at + 4 + 2 * max(struct.unpack_from("<i", body, at)[0], 0)
    return body[at + 4 : end].decode("utf-16-le", "replace"), end
