"""The columns that tell a table's rows apart, so that predictions can be joined back to them."""

from itertools import combinations
from math import prod

import polars as pl

from tabwright.core.frames import only
from tabwright.core.schema import Schema, series

_LEAST_ROWS, _MOST_CANDIDATES, _MOST_COLUMNS, _GLANCE = 30, 24, 3, 5000


def natural_key(frame: pl.DataFrame, schema: Schema) -> tuple[str, ...]:
    """A time that never repeats, or columns that span a grid, as stores by weeks do.

    Many sets of columns differ in every row by chance. Those of a key also fill most of their combinations.
    """
    if frame.height < _LEAST_ROWS:
        return ()
    candidates = [
        column
        for column in schema
        if column.role not in ("target", "weight")
        and (column.kind in ("date", "time", "category") or series(frame, column.name).dtype.is_integer())
    ]
    candidates.sort(key=lambda column: (column.role == "feature", column.kind != "date"))
    levels = {column.name: series(frame, column.name).n_unique() for column in candidates[:_MOST_CANDIDATES]}
    varying = [name for name, count in levels.items() if count > 1]
    for size in range(1, _MOST_COLUMNS + 1):
        for names in combinations(varying, size):
            is_grid = frame.height <= prod(levels[name] for name in names) <= 2 * frame.height
            if is_grid and (size > 1 or _counts_time(series(frame, names[0]))):
                rows = pl.DataFrame([v.alias(str(i)) for i, v in enumerate(only(frame, names))])
                if all(part.n_unique() == part.height for part in (rows.head(_GLANCE), rows)):
                    return names
    return ()


def _counts_time(values: pl.Series) -> bool:
    """A measurement may differ in every row too, but does not do so in order."""
    return values.dtype.is_temporal() or (values.dtype.is_integer() and values.is_sorted())
