"""The rows as points: how they lie along the two main directions, and whether distances tell them apart."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabwright.core.frames import as_numbers
from tabwright.core.result import Result
from tabwright.core.stats import Floats
from tabwright.profiling.columns import ColumnProfile, Grouping

_MOST_COLUMNS = 500
_QUERIES = 200


class Patch(Result):
    """The rows of one group in one square of a grid. No row's own position is kept."""

    x: float
    y: float
    group: int
    rows: int


class Geometry(Result):
    columns: int
    """How many numeric columns were used, standardised and with the mean for missing values."""
    variance_shares: tuple[float, ...]
    """Of the first principal components."""
    components_for_90: int
    leading: tuple[tuple[str, ...], ...]
    """The columns that weigh most in each of the first two."""
    groups: tuple[str, ...]
    patches: tuple[Patch, ...]
    contrast: float | None
    """The median over rows of log((max - min) / min), of the distances to the other distinct rows."""


def geometry_of(
    frame: pl.DataFrame, columns: Sequence[ColumnProfile], groups: Grouping | None
) -> Geometry | None:
    names: list[str] = []
    standardised = []
    for column in columns:
        if len(names) == _MOST_COLUMNS:
            break
        if column.kind == "number" and column.role == "feature" and column.numbers:
            x = as_numbers(frame.get_column(column.name), "number")
            present = x[~np.isnan(x)]
            if len(present) and present.min() < present.max():
                size = np.abs(present).max()  # Squares of huge numbers would overflow.
                x, present = x / size, present / size
                names.append(column.name)
                standardised.append(np.nan_to_num((x - present.mean()) / present.std()))
    if len(names) < 2 or frame.height < 5:
        return None
    points = np.array(standardised).T
    variances, directions = np.linalg.eigh(points.T @ points)
    shares, first_two = np.maximum(variances[::-1], 0) / variances.sum(), directions[:, :-3:-1]
    first_two = first_two * np.sign(first_two[np.abs(first_two).argmax(axis=0), [0, 1]])
    groups = groups or Grouping(np.zeros(frame.height, np.intp), ["rows"])
    return Geometry(
        len(names),
        tuple(shares[:10].tolist()),
        int(np.searchsorted(shares.cumsum(), 0.9)) + 1,
        tuple(tuple(names[i] for i in np.argsort(-np.abs(each))[:3]) for each in first_two.T),
        tuple(groups.labels),
        _patches(points @ first_two, groups),
        _contrast(points),
    )


def _patches(scores: Floats, groups: Grouping) -> tuple[Patch, ...]:
    low, high = np.quantile(scores, [0.005, 0.995], axis=0)
    step = np.maximum(high - low, 1e-3) / np.clip(2 * len(scores) ** 0.5, 6, (32, 20))
    squares = np.round((scores.clip(low, high) - low) / step)
    found, counts = np.unique(np.column_stack([squares, groups.codes]), axis=0, return_counts=True)
    centres = (low + found[:, :2] * step).round(3).tolist()
    return tuple(
        Patch(x, y, int(group), int(rows))
        for (x, y), group, rows in zip(centres, found[:, 2], counts, strict=True)
    )


def _contrast(points: Floats) -> float | None:
    sizes, queries = (points * points).sum(axis=1), slice(None, None, len(points) // (_QUERIES + 1) + 1)
    squares = sizes[queries, None] + sizes - 2 * points[queries] @ points.T
    nearest, farthest = np.where(squares > 1e-9, squares, np.inf).min(axis=1), squares.max(axis=1)
    differ = farthest > nearest * (1 + 1e-9)
    return float(np.median(np.log(np.sqrt(farthest[differ] / nearest[differ]) - 1))) if differ.any() else None
