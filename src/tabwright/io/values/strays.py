"""For a model: what the cells that are not plain numbers say, in a column that mostly is."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from tabwright.algorithms.quantities import (
    FAMILIES,
    Quantity,
    amount_of,
    families_of,
    quantities_in,
    with_bare,
)
from tabwright.core.disclosure import LEAST_ROWS
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.context import TypedColumn
from tabwright.io.values.missing import as_text, spread_sample

_LEAST_SHARE = 0.01


def with_strays_learned(typed: TypedColumn, cells: pl.Series) -> TypedColumn:
    """Ranges and other units become numbers. A common word gets a marker, if it is one gap among others."""
    column = typed.format
    if column.kind != "number" or column.duration or column.identifier or typed.unreadable is None:
        return typed
    strays = dict(
        as_text(cells).filter(typed.unreadable).alias("cell").value_counts().sort("cell").iter_rows()
    )
    found = [(_quantities(cell, column), rows) for cell, rows in strays.items()]
    units = Counter({column.unit.lower(): len(cells)} if column.unit else {})
    for own, rows in found:
        units.update(dict.fromkeys({each.unit for each in own} - {""}, rows))
    sizes = next((each for each in families_of(units)[:1] if len(each) > 1), {})
    if column.unit:
        sizes = {"": 1.0, column.unit.lower(): 1.0} | (sizes if column.unit.lower() in sizes else {})
    elif sizes.keys() <= FAMILIES["magnitude"].keys():
        sizes = {"": 1.0}
    else:
        sizes = with_bare(sizes, [own for own, _ in found], spread_sample(typed.values).to_list())
    if sum(rows for own, rows in found if amount_of(own, sizes) is not None) >= LEAST_ROWS:
        column = replace(column, unit_sizes=tuple(sizes.items()))
    typed = with_strays_read(replace(typed, format=column), cells)
    words = Counter[str]()
    for cell, rows in strays.items():
        words[cell.strip().lower()] += rows * (not re.search("[0-9]", cell))
    for word, rows in words.most_common(1) if not column.marker else ():
        if min(rows, typed.values.null_count() - rows) >= max(LEAST_ROWS, _LEAST_SHARE * len(cells)):
            column = replace(typed.format, marker=f"{column.name}_is_{word}", marked_word=word)
            return with_strays_read(replace(typed, format=column), cells)
    return typed


def with_strays_read(typed: TypedColumn, cells: pl.Series) -> TypedColumn:
    column = typed.format
    if column.marked_word:
        is_word = as_text(cells).str.strip_chars().str.to_lowercase() == column.marked_word
        typed = replace(typed, marked=is_word.fill_null(False))
    if not column.unit_sizes or typed.unreadable is None or not typed.unreadable.any():
        return typed
    rows, sizes = typed.unreadable.arg_true(), dict(column.unit_sizes)
    texts = as_text(cells).gather(rows).to_list()
    amounts = [amount_of(_quantities(text, column), sizes) for text in texts]
    values = typed.values.cast(pl.Float64).clone().scatter(rows, pl.Series(amounts, dtype=pl.Float64))
    is_read = typed.unreadable & values.is_not_null()
    return replace(
        typed,
        values=values,
        format=replace(column, whole=False),
        unreadable=left if (left := typed.unreadable & ~is_read).any() else None,
        changed={**typed.changed, "quantity": is_read} if is_read.any() else typed.changed,
    )


def _quantities(cell: str, column: ColumnFormat) -> tuple[Quantity, ...]:
    """The number in `see note 3` is no value, so a cell must start with its own."""
    return quantities_in(cell, column.decimal == ",") if re.match(r"\W*[0-9]", cell) else ()
