"""Rows whose cells have slid into the neighbouring columns, though they have the right number of fields."""

from itertools import pairwise

import numpy as np
import polars as pl

from tabwright.io.cells import BadRow, Cells, bad_row
from tabwright.io.values.context import TypedColumn
from tabwright.io.values.missing import ALWAYS_MISSING, as_text, blanked, blanked_among_values, spread_sample
from tabwright.io.values.numbers import WrittenNumbers
from tabwright.io.values.words import to_booleans

_TWO_NUMBERS = r"^[-+]?[0-9.,]+[ ;\t]+[-+]?[0-9.,]+$"


def shifted_notes(cells: Cells, columns: list[TypedColumn]) -> dict[int, BadRow]:
    def written(row: int) -> str:
        return ",".join("" if cell is None else str(cell) for cell in cells.frame.row(row))

    return {row: bad_row("has its cells shifted", written(row)) for row in _shifted_rows(cells, columns)}


def _shifted_rows(cells: Cells, columns: list[TypedColumn]) -> list[int]:
    """Rows in which several cells do not suit their columns, and do suit them once moved one place."""
    suspects = _suspects(columns)
    if not len(suspects) or len(columns) < 3:
        return []
    text = [blanked(as_text(each.gather(suspects)), ALWAYS_MISSING) for each in cells.columns().values()]
    in_place = np.column_stack([_misfits(t, column)[0] for t, column in zip(text, columns, strict=True)])
    if not (in_place.sum(axis=1) >= 2).any():
        return []
    shifted = np.zeros(len(suspects), dtype=bool)
    for step in (1, -1):
        moved = np.zeros_like(in_place)
        for index in range(max(0, -step), len(columns) - max(0, step)):
            misfits, is_telling = _misfits(text[index], columns[index + step])
            # A cell is no better off in a column that takes anything.
            moved[:, min(index, index + step)] = misfits | (in_place[:, index] & (not is_telling))
        # The slide may start at any column, and runs to the end of the row.
        before, after = (np.cumsum(each[:, ::-1], axis=1) for each in (in_place, moved))
        shifted |= ((before >= 2) & (after * 3 < before)).any(axis=1)
    return [int(row) for row in suspects[shifted | _lost_separator(text, columns, in_place)]]


def _lost_separator(text: list[pl.Series], columns: list[TypedColumn], misfits: np.ndarray) -> np.ndarray:
    """Rows in which one cell holds two numbers, as `14.6 9` does, and a later one is empty to make up."""
    lost = np.zeros(len(misfits), dtype=bool)
    missing = misfits & np.column_stack([each.is_null().to_numpy() for each in text])
    for index, pair in enumerate(pairwise(columns)):
        if all(each.format.kind == "number" for each in pair):
            is_pair = text[index].str.contains(_TWO_NUMBERS).fill_null(False).to_numpy()
            lost |= is_pair & misfits[:, index] & missing[:, index + 1 :].any(axis=1)
    return lost


def _suspects(columns: list[TypedColumn]) -> np.ndarray:
    """Rows with an unreadable cell, or a rare empty cell at the end, which a slide to the left leaves."""
    rows = [each.unreadable.arg_true().to_numpy() for each in columns if each.unreadable is not None]
    last = columns[-1].values
    if 0 < last.null_count() <= _rare(last):
        rows.append(last.is_null().arg_true().to_numpy())
    return np.unique(np.concatenate(rows)) if rows else np.array([], dtype=int)


def _rare(values: pl.Series) -> float:
    return max(1, len(values) / 100)


def _misfits(text: pl.Series, column: TypedColumn) -> tuple[np.ndarray, bool]:
    """Which cells do not suit a column, and whether that column is particular enough to tell."""
    values, kind = column.values, column.format.kind
    missing = values.null_count() - (0 if column.unreadable is None else column.unreadable.sum())
    if values.count() <= _rare(values) < missing:
        return text.is_not_null().to_numpy(), True  # A column that only spilt cells fill.
    is_telling = True
    if kind in ("number", "date", "time", "boolean"):
        text = blanked_among_values(text)
    if kind == "number":
        written = WrittenNumbers(text)
        fits = written.shapes.is_in(list(written.meanings))
    elif kind in ("date", "time"):
        from tabwright.io.values.dates import WrittenDates, times_of_day

        fits = WrittenDates(text).readable() if kind == "date" else times_of_day(text).is_not_null()
    elif kind == "boolean":
        fits = to_booleans(text).is_not_null()
    elif kind == "category" and (sample := spread_sample(values)).n_unique() * 4 <= len(sample):
        counts = values.drop_nulls().alias("value").value_counts()
        fits = text.is_in(counts.filter(pl.col("count") > 1)["value"].to_list())
    else:
        fits, is_telling = text.is_not_null(), False
    misfits = np.where(text.is_null().to_numpy(), missing <= _rare(values), ~fits.fill_null(False).to_numpy())
    return misfits, is_telling
