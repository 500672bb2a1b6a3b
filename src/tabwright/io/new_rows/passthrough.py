"""Columns that come along with a result as they went in, so that it can be joined back to its source."""

import polars as pl

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.io.cells import Cells, name_key
from tabwright.io.format import TableFormat


def column_named(name: str, cells: Cells) -> str:
    names = cells.frame.columns
    alike = [name] if name in names else [each for each in names if name_key(each) == name_key(name)]
    if len(alike) != 1:
        raise TabwrightError(f"{cells.name} has no column {name!r} to keep. {suggestion(name, names)}")
    return alike[0]


def as_written(name: str, cells: Cells, format: TableFormat) -> pl.Series:
    """Text stays text, unless it is a file's spelling of plain numbers."""
    if (given := cells.as_given(name)) is not None:
        return given
    values = cells.frame.get_column(name).alias("")
    is_text = any(column.name == name and column.kind != "number" for column in format.columns)
    if values.dtype == pl.String and not is_text:
        for dtype in (pl.Int64, pl.Float64):
            numbers = values.cast(dtype, strict=False)
            spelt = numbers.cast(pl.String)
            if (spelt.eq_missing(values) | spelt.str.strip_suffix(".0").eq_missing(values)).all():
                return numbers
    return values
