"""Writing an Excel workbook in which every value reads back as it was."""

import datetime as dt
from pathlib import Path

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from tabwright.core.errors import TabwrightError
from tabwright.io.frames import unnamed_columns

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT, MOST_DIGITS = 1_048_575, 16_384, 32_767, 15
_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}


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
            formats = [
                book.add_format({"num_format": _FORMATS.get(type(d), "General")}) for d in frame.dtypes
            ]
            bold = book.add_format({"bold": True})
            sheet.freeze_panes(1, 0)
            for column, heading in enumerate(frame.columns):
                sheet.set_column(column, column, min(max(len(heading) + 2, 19), 40))
                sheet.write_string(0, column, heading, bold)
            for row, cells in enumerate(frame.iter_rows(), start=1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):  # Unlike `write`, this never makes a formula or a link.
                        sheet.write_string(row, column, cell)
                    elif isinstance(cell, float):
                        sheet.write_number(row, column, _Exact(cell))
                    elif cell is not None:
                        sheet.write(row, column, cell, formats[column])
    except FileCreateError as error:
        raise OSError(str(error)) from error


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
