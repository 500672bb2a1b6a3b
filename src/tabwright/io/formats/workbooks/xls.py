"""The markup of Excel's binary workbooks, .xls and .xlsb."""

import io
import struct
import zipfile
from collections.abc import Iterator

from tabwright.io.formats.workbooks.markup import (
    BUILT_IN_FORMATS,
    Markup,
    Place,
    linked_parts,
    meaning_of,
    part,
)

# The types of record in an .xlsb file, from Microsoft's specification [MS-XLSB].
_ROW, _FORMAT, _STYLE, _BOOK, _SHEET, _CELL_STYLES_START, _CELL_STYLES_END = 0, 44, 47, 153, 156, 617, 618
_NUMBER_CELLS = (2, 5, 9)


def xls_markup(data: bytes, titles: list[str]) -> dict[str, Markup]:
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
        used = {
            style.xf_index: book.format_map[style.format_key] for style in book.xf_list if not style.is_style
        }
        styles = {
            index: meaning for index, own in used.items() if (meaning := meaning_of(own.format_str or ""))
        }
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


def xlsb_markup(archive: zipfile.ZipFile, titles: list[str]) -> dict[str, Markup]:
    parts, styles = linked_parts(archive, "workbook.bin"), _styles(archive)
    paths, from_1904 = {}, False
    for kind, body in _records(part(archive, "xl/workbook.bin")):
        if kind == _BOOK:
            from_1904 = bool(struct.unpack_from("<I", body)[0] & 1)
        elif kind == _SHEET:
            link, end = _string(body, 8)
            paths[_string(body, end)[0]] = link
    return {
        title: Markup(
            _shown_as(part(archive, parts[paths[title]]), styles) if styles else {}, from_1904=from_1904
        )
        for title in titles
    }


def _styles(archive: zipfile.ZipFile) -> dict[int, str]:
    codes, used, of_cells = dict(BUILT_IN_FORMATS), [], False
    for kind, body in _records(
        part(archive, "xl/styles.bin") if "xl/styles.bin" in archive.namelist() else b""
    ):
        if kind == _FORMAT:
            codes[struct.unpack_from("<H", body)[0]] = _string(body, 2)[0]
        elif kind in (_CELL_STYLES_START, _CELL_STYLES_END):
            of_cells = kind == _CELL_STYLES_START
        elif kind == _STYLE and of_cells:
            used.append(struct.unpack_from("<H", body, 2)[0])
    return {
        index: meaning for index, number in enumerate(used) if (meaning := meaning_of(codes.get(number, "")))
    }


def _shown_as(sheet: bytes, styles: dict[int, str]) -> dict[Place, str]:
    shown_as, row = {}, 0
    for kind, body in _records(sheet):
        if kind == _ROW:
            (row,) = struct.unpack_from("<I", body)
        elif kind in _NUMBER_CELLS:
            column, style = struct.unpack_from("<II", body)
            if meaning := styles.get(style & 0xFFFFFF):
                shown_as[row, column] = meaning
    return shown_as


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
