"""Writing an Excel workbook that is ready to send, and in which every value reads back as it was."""

import datetime as dt
import math
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from tabwright.core.errors import TabwrightError
from tabwright.io.frames import unnamed_columns

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT, MOST_DIGITS = 1_048_575, 16_384, 32_767, 15
_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
_MOST_DECIMALS, _WIDEST = 6, 80
_FILTER_BUTTON = 4
"""The room that a heading needs beside it, in characters."""


class _Exact(float):
    """XlsxWriter formats 16 digits, and a float can need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).upper()


def write_workbook(frame: pl.DataFrame, path: Path, name: str) -> None:
    if frame.height > MOST_ROWS or frame.width > MOST_COLUMNS:
        raise TabwrightError(
            f"Cannot write {name}: a sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and the "
            f"table has {frame.height:,} and {frame.width:,}. Write .csv or .parquet."
        )
    frame = pl.DataFrame(
        {column: _storable(each, name, column) for column, each in unnamed_columns(frame).items()}
    )
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": str(path.parent)}) as book:
            sheet = book.add_worksheet()
            formats, bold = [], book.add_format({"bold": True, "bottom": 1})
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, frame.height, max(frame.width - 1, 0))
            for column, (heading, values) in enumerate(unnamed_columns(frame).items()):
                number_format, width = _appearance(values)
                formats.append(book.add_format({"num_format": number_format}))
                sheet.set_column(column, column, min(max(len(heading) + _FILTER_BUTTON, width + 2), _WIDEST))
                sheet.write_string(0, column, heading, bold)
            for row, cells in enumerate(frame.iter_rows(), start=1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):  # Unlike `write`, this never makes a formula or a link.
                        sheet.write_string(row, column, cell)
                    elif isinstance(cell, float):
                        sheet.write_number(row, column, _Exact(cell), formats[column])
                    elif cell is not None:
                        sheet.write(row, column, cell, formats[column])
    except FileCreateError as error:
        raise OSError(str(error)) from error


def _appearance(values: pl.Series) -> tuple[str, int]:
    """A column's number format, and the characters that its widest cell then takes."""
    values = values.drop_nulls()
    if shown := _FORMATS.get(type(values.dtype)):
        return shown, len(shown)
    if not values.dtype.is_numeric() or values.is_empty():
        return "General", int(values.cast(pl.String).str.len_chars().to_numpy().max(initial=0))
    sizes = np.abs(values.cast(pl.Float64).to_numpy())
    largest = sizes.max()
    if values.dtype.is_integer() or (largest < 10**MOST_DIGITS and (sizes == sizes.round()).all()):
        return "0", len(f"-{largest:.0f}")  # Years and keys take no separator.
    typical = np.median(sizes[sizes > 0])
    if not 10 ** (2 - _MOST_DECIMALS) <= typical <= largest < 10**MOST_DIGITS:
        return "0.00E+00", 10
    # As many decimals as were typed. Where numbers were computed, those that give a typical one three digits.
    typed = (n for n in range(1, _MOST_DECIMALS + 1) if (sizes == sizes.round(n)).all())
    decimals = next(typed, max(2 - math.floor(math.log10(typical)), 2 * int(typical < 1000)))
    return "#,##0" + "." * bool(decimals) + "0" * decimals, len(f"-{largest:,.{decimals}f}")


def _storable(values: pl.Series, name: str, column: str) -> pl.Series:
    """As text, whatever a sheet would round or cannot hold."""
    dtype = values.dtype
    if dtype.is_float():
        return values.set(~values.is_finite(), None)
    if dtype.is_integer():
        fits = (values.cast(pl.Float64).abs() < 10**MOST_DIGITS).all()
    elif dtype in (pl.Date, pl.Datetime):
        fits = (values.dt.date() >= dt.date(1900, 3, 1)).all()
    else:
        fits = dtype in (pl.Boolean, pl.Time)
    if dtype in (pl.Datetime, pl.Time):
        fits = fits and (values.dt.nanosecond() % 1_000_000 == 0).all()
    if fits:
        return values
    text = values.dt.to_string("iso") if dtype.is_temporal() else values.cast(pl.String)
    if (long := text.str.len_chars() > LONGEST_TEXT).any():
        raise TabwrightError(
            f"Cannot write {name}: row {long.arg_true()[0] + 1} of {column!r} is longer than the "
            f"{LONGEST_TEXT:,} characters that a sheet's cell holds. Write .csv or .parquet."
        )
    return text
