"""Excel and OpenDocument workbooks."""

import datetime as dt
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from string import ascii_uppercase
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from tabwright.core.errors import TabwrightError, counted, quoted, suggestion
from tabwright.core.findings import Finding
from tabwright.io import errors
from tabwright.io.cells import Cells, name_key
from tabwright.io.formats.workbooks.excel import excel_markup
from tabwright.io.formats.workbooks.markup import DURATION, PER_CENT, Markup
from tabwright.io.formats.workbooks.ods import ods_markup
from tabwright.io.layout.find_table import find_table
from tabwright.io.layout.grid import CellGrid
from tabwright.io.layout.header import name_counter
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import TableFormat
from tabwright.io.values.numbers import LIKE_THOUSANDS

_DAMAGE = (
    *(CalamineError, OSError, EOFError, KeyError, OverflowError, ValueError),
    *(ElementTree.ParseError, struct.error, zipfile.BadZipFile, zlib.error),
)
_MOST_BLANK_COLUMNS = 20
"""A longer run says no more about the layout, and one stray cell can make it thousands long."""
_ISO_DURATION = re.compile(r"(-?)P(?:([0-9]+)D)?T?(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9]+(?:\.[0-9]+)?)S)?")


def from_workbook(name: str, data: bytes, options: ReadOptions, expected: TableFormat | None) -> Cells:
    """The chosen sheet; or else the one most like the training table, or the largest."""
    with _opening(name):
        book, archive, markups = _opened(name, data)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        titles = _visible(book)
        if options.sheet is not None:
            titles = [_chosen(name, [sheet.name for sheet in sheets], options.sheet)]
        if markups is None:
            markups = excel_markup(name, archive or data, titles)
        label = "{} (sheet {!r})" if len(sheets) > 1 else "{}"
        grids = {title: _grid(label.format(name, title), book, title, markups[title]) for title in titles}
    if not grids:
        raise TabwrightError(f"{name} has no visible sheet. Name a hidden one with --sheet.")
    title = max(grids, key=lambda title: _merit(grids[title], expected))
    cells = find_table(grids[title], options.header_row, expected)
    if formulas := _within(cells, markups[title].uncalculated):
        raise TabwrightError(
            f"{grids[title].name} has {counted(len(formulas), 'formula')} with no saved result, the first in "
            f"cell {formulas[0]}. Open the file in a spreadsheet program and save it again."
        )
    if others := [other for other, grid in grids.items() if other != title and grid.filled().any()]:
        message = f"Read sheet {title!r} of {name}, and skipped {quoted(others)}. To choose, pass --sheet."
        cells = cells.noting(Finding("skipped_sheets", message, options=("sheet",)))
    if markups[title].from_1904:
        cells = replace(cells, files_from_1904=frozenset([name]))
    columns = cells.columns() if PER_CENT in markups[title].shown_as.values() else {}
    if names := tuple(column for column, text in columns.items() if text.str.ends_with("%").any()):
        message = f"Read the per cents of {quoted(names, most=4)} in {name} as they are shown: 5% is 5."
        cells = cells.noting(Finding("per_cent", message, names))
    return cells


def visible_sheets(path: Path) -> list[str]:
    """None for a file that does not open as a workbook. Reading it will say why."""
    with suppress(TabwrightError), _opening(str(path)):
        return _visible(_opened(str(path), path.read_bytes())[0])
    return []


def _opened(name: str, data: bytes) -> tuple[CalamineWorkbook, zipfile.ZipFile | None, Any]:
    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    # The library reads every sheet of an .ods file as it opens it, so the limits come first.
    markups = (
        ods_markup(name, archive, len(data)) if archive and "content.xml" in archive.namelist() else None
    )
    return CalamineWorkbook.from_filelike(io.BytesIO(data)), archive, markups


def _visible(book: CalamineWorkbook) -> list[str]:
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]


def _within(cells: Cells, references: list[str]) -> list[str]:
    """The cells, given as in `B2`, that lie in the table's rows."""
    rows = set(cells.positions) if references and cells.positions is not None else set()
    return [each for each in references if int(each.lstrip(ascii_uppercase)) in rows]


@contextmanager
def _opening(name: str) -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise TabwrightError(f"{name} is protected by a password. Save a copy without it.") from None
    except BaseException as error:
        # A panic in Rust arrives as a class that cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise errors.damaged(name, error) from None


def _chosen(name: str, titles: list[str], sheet: str | int) -> str:
    by_position = {str(position): title for position, title in enumerate(titles, start=1)}
    known = by_position | {name_key(title): title for title in titles}
    if isinstance(sheet, str) and sheet in titles:
        return sheet
    if title := (by_position if isinstance(sheet, int) else known).get(name_key(str(sheet))):
        return title
    raise TabwrightError(f"{name} has no sheet {sheet!r}. {suggestion(str(sheet), titles)}")


def _merit(grid: CellGrid, expected: TableFormat | None) -> tuple[int, int, int]:
    """Notes run down a single column, so cells count first where they have a neighbour."""
    filled = grid.filled()
    known = max(map(name_counter(expected), grid.cells.head(30).iter_rows()), default=0) if expected else 0
    return known, int(filled[filled > 1].sum()), int(filled.sum())


def _grid(name: str, book: CalamineWorkbook, title: str, markup: Markup) -> CellGrid:
    sheet = book.get_sheet_by_name(title, load_merged_cells=markup.merges is None)
    top, left = sheet.start or (0, 0)
    errors.check_columns(name, sheet.width)
    rows: list[list[Any]] = sheet.to_python()
    formats: dict[int, dict[int, str]] = {}
    for (row, column), shown_as in markup.shown_as.items():
        if 0 <= row - top < len(rows) and 0 <= column - left < sheet.width:
            formats.setdefault(column - left, {})[row - top] = shown_as
    for column, by_row in formats.items():
        for row, shown_as in _on_one_scale([cells[column] for cells in rows], by_row).items():
            rows[row][column] = _as_shown(rows[row][column], shown_as)
    # A cell merged downwards holds for each of its rows.
    for (first, column), (last, _) in sheet.merged_cell_ranges if markup.merges is None else markup.merges:
        if 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in range(first - top + 1, min(last - top + 1, len(rows))):
                rows[row][column - left] = rows[first - top][column - left]
    columns, stored, blanks = dict[str, pl.Series](), set[str](), 0
    for cells in zip(*rows, strict=True):
        blanks = blanks + 1 if all(cell == "" for cell in cells) else 0
        if blanks > _MOST_BLANK_COLUMNS:
            continue
        columns[f"column_{len(columns)}"] = text = pl.Series(list(map(_text, cells)), dtype=pl.String)
        doubtful = text.str.contains(LIKE_THOUSANDS).arg_true()
        stored.update(repr(cells[row]) for row in doubtful if isinstance(cells[row], float))
    positions = np.arange(top + 1, top + 1 + len(rows))
    return CellGrid(name, pl.DataFrame(columns), positions, stored_numbers=frozenset(stored))


def _on_one_scale(cells: list[Any], formats: dict[int, str]) -> dict[int, str]:
    """Where only some of a column's fractions are shown as per cents, the commoner form wins."""
    numbers = [row for row, cell in enumerate(cells) if type(cell) in (int, float)]
    shown = [row for row in numbers if formats.get(row) == PER_CENT]
    largest = max([1, *(abs(cells[row]) for row in shown)])
    bare = [row for row in numbers if row not in formats]
    if bare and bare[0] == numbers[0] and abs(cells[bare[0]]) > largest:
        del bare[0]  # A heading, such as a year.
    if any(abs(cells[row]) > largest for row in bare):
        return formats
    if len(shown) >= len(bare):
        return formats | dict.fromkeys(bare, PER_CENT)
    return {row: shown_as for row, shown_as in formats.items() if shown_as != PER_CENT}


def _as_shown(value: object, shown_as: str) -> object:
    if shown_as == DURATION:
        return _seconds(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if shown_as == PER_CENT:
        return f"{Decimal(repr(value)).scaleb(2).normalize():f}%"
    return f"{int(value):0{len(shown_as)}}" if float(value).is_integer() else value


def _seconds(value: object) -> object:
    """The library gives a duration of an .ods file as a time of day if it can, and otherwise as ISO text."""
    if isinstance(value, dt.time):
        return dt.datetime.combine(dt.date.min, value) - dt.datetime.min
    if isinstance(value, str) and (found := _ISO_DURATION.fullmatch(value)):
        sign, *counts = found.groups("0")
        seconds = sum(float(count) * size for count, size in zip(counts, (86_400, 3600, 60, 1), strict=True))
        return -seconds if sign else seconds
    return value


def _text(value: object) -> str | None:
    """A cell as text from which its exact value comes back, so that sheets are typed as text files are."""
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, dt.timedelta):
        return _text(value.total_seconds())
    return str(value)
