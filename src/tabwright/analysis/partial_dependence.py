"""How the prediction moves with one column: partial dependence."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from tabwright.core.frames import sample_of
from tabwright.core.result import Result
from tabwright.core.stats import Floats
from tabwright.profiling.columns import ColumnProfile

_MOST_COLUMNS = 6
_MOST_LEVELS = 8


class Effect(Result):
    column: str
    values: tuple[float, ...]
    levels: tuple[str, ...]
    """In place of `values`, for a category."""
    means: dict[str, tuple[float, ...]]
    """The mean prediction when every row is given each value, for each class or for the target."""


def effects_of(
    predict: Callable[[pl.DataFrame], Floats],
    frame: pl.DataFrame,
    columns: Sequence[ColumnProfile],
    outputs: Mapping[str, int],
) -> tuple[Effect, ...]:
    """For the first of `columns` that can be varied. `outputs` names the columns of predictions to keep."""
    grids = [(c, grid) for c in columns[:40] if len(grid := _grid(c, frame.schema[c.name])) > 1][
        :_MOST_COLUMNS
    ]
    if not grids:
        return ()
    # A few rows, spread evenly from low to high predictions, stand for many.
    many = sample_of(frame, 40_000, 120, 600)
    predicted = predict(many)
    order = np.lexsort([predicted[:, -1], predicted.argmax(axis=1)])
    stride = -(-many.height // int(np.clip(4000 // many.width, 12, 60)))
    rows = many[order[stride // 2 :: stride]]
    varied = []
    for column, grid in grids:
        repeated = rows[np.tile(np.arange(rows.height), len(grid))]
        values = grid.gather(np.repeat(np.arange(len(grid)), rows.height))
        varied.append(repeated.with_columns(values.alias(column.name)))
    predicted = predict(pl.concat(varied, rechunk=True))
    means = predicted.reshape(-1, rows.height, predicted.shape[1]).mean(axis=1)
    parts = np.split(means, np.cumsum([len(grid) for _, grid in grids])[:-1])
    return tuple(
        Effect(
            column.name,
            tuple(_points(column)),
            tuple(level for level, _ in column.shown_levels[:_MOST_LEVELS]),
            {name: tuple(part[:, position].tolist()) for name, position in outputs.items()},
        )
        for (column, _), part in zip(grids, parts, strict=True)
    )


def _points(column: ColumnProfile) -> list[float]:
    return sorted(set(column.numbers.percentiles)) if column.numbers else []


def _grid(column: ColumnProfile, dtype: pl.DataType) -> pl.Series:
    if column.levels:
        levels = pl.Series([level for level, _ in column.levels[:_MOST_LEVELS]])
        return levels == "true" if column.kind == "boolean" else levels.cast(dtype)
    points = pl.Series(_points(column), dtype=pl.Float64)
    if column.kind == "date":
        return (points * 86_400_000).round().cast(pl.Int64).cast(pl.Datetime("ms")).cast(dtype)
    if column.kind == "time":
        return (points * 3.6e12).cast(pl.Int64).cast(dtype)
    return points.cast(dtype, strict=False) if column.kind == "number" else points.clear()
