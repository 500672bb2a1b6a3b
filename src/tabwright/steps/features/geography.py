"""Features of places, from latitude and longitude in degrees."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.expr import Expr, col, fold, literal
from tabwright.core.operations import Compute
from tabwright.core.options import Count, Positive
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema, namer
from tabwright.core.stats import Floats, Learning, Totals
from tabwright.core.step import NUMBERS, ExpressionStep, Rows, SupervisedColumnStep

_EARTH_KM, _RADIANS = 6371.0, math.pi / 180
_HALVINGS, _SHIFTS = 6, (0.0, 1 / 3, 2 / 3)
_CELLS_IN_A_ROW = 2**24
_Place = tuple[Expr, Expr]


def _places(columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    if len(columns) % 2:
        raise TabwrightError("Name the columns in pairs: a latitude, and then its longitude.")
    return list(zip(columns[::2], columns[1::2], strict=True))


class Coordinates(ExpressionStep[list[tuple[float, float]]]):
    """Add rotated axes, the distance from the centre, and the distance between places, all in kilometres.

    Name the columns in pairs: a latitude, and then its longitude. A tree can only cut along an axis, so the
    rotations let it follow a coast or a road. The centre is the training rows' median, to 0.01 degrees.

    >>> trip = dict(lat=[51.51], lon=[-0.13], to_lat=[48.86], to_lon=[2.35])
    >>> round(demo(Coordinates(["lat", "lon", "to_lat", "to_lon"]), **trip)["km from lat to to_lat"][0])
    343
    """

    angles: tuple[float, ...] = (30.0, 60.0, 120.0, 150.0)
    """The bearings of the new axes, in degrees from north."""

    accepts = NUMBERS

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[list[tuple[float, float]]]:
        medians = yield [stats.median(col(column)) for place in _places(columns) for column in place]
        rounded = [round(median or 0.0, 2) for median in medians]
        return list(zip(rounded[::2], rounded[1::2], strict=True))

    def plan(self, columns: Sequence[Column], state: list[tuple[float, float]], schema: Schema) -> Compute:
        outputs, fresh, places = {}, namer(schema.names), _places(columns)
        for (lat, lon), centre in zip(places, state, strict=True):
            north = (col(lat) - centre[0]) * (_EARTH_KM * _RADIANS)
            east = (col(lon) - centre[1]) * (_EARTH_KM * _RADIANS * math.cos(centre[0] * _RADIANS))
            for angle in self.angles:
                along = north * math.cos(angle * _RADIANS) + east * math.sin(angle * _RADIANS)
                outputs[fresh(f"{lat.name}_{lon.name}_axis{angle:g}")] = along
            away = _km((col(lat), col(lon)), (literal(centre[0]), literal(centre[1])))
            outputs[fresh(f"{lat.name}_{lon.name}_from_centre")] = away
        for (a, b), (c, d) in combinations(places, 2):
            outputs[fresh(f"km from {a.name} to {c.name}")] = _km((col(a), col(b)), (col(c), col(d)))
        return Compute(outputs)

    def describe(self, columns: Sequence[Column], state: list[tuple[float, float]]) -> Rows:
        centres = (degrees for centre in state for degrees in centre)
        return [{"column": c.name, "centre": centre} for c, centre in zip(columns, centres, strict=True)]


def _km(start: _Place, end: _Place) -> Expr:
    """The straight line through the Earth. Up to 3,000 km, it is within 1% of the way along the surface."""
    up, across = (((b - a) * (_RADIANS / 2)).math("sin") for a, b in zip(start, end, strict=True))
    narrowing = (start[0] * _RADIANS).math("cos") * (end[0] * _RADIANS).math("cos")
    return (up * up + narrowing * across * across).math("abs").math("sqrt") * (2 * _EARTH_KM)


class GridMeans(Record, eq=False):
    size: float
    """The side of a cell, in degrees."""
    shift: float
    cells: Floats
    means: Floats
    """A row for each cell and a column for each outcome."""


class Neighbourhoods(Record, eq=False):
    outcomes: tuple[str, ...]
    overall: Floats
    grids: tuple[tuple[GridMeans, ...], ...]
    """For each shift of the grid, its sizes from coarse to fine."""


class NeighbourTarget(SupervisedColumnStep[Any]):
    """Add the mean target around each place, from grids that get finer where the rows are dense.

    Name the columns in pairs: a latitude, and then its longitude. Each cell's mean is shrunk towards that of
    the larger cell around it, and three shifted grids are averaged. Training rows are cross-fitted. Only
    cells of `min_count` rows are kept, so the step holds no row's place or target.

    >>> rows = dict(lat=[1.0, 1.0, 9.0, 9.0], lon=[2.0, 2.0, 8.0, 8.0], price=[10.5, 11.5, 30.5, 31.5])
    >>> step = NeighbourTarget(["lat", "lon"], min_count=2)
    >>> made = demo(step, target="price", new=dict(lat=[1.0, 9.0], lon=[2.0, 8.0]), **rows)
    >>> [round(price) for price in made["price near lat"]]
    [12, 30]
    """

    min_count: Count = 5
    """The fewest training rows in a cell."""
    smoothing: Positive = 6.0
    """How many rows' weight the larger cell's mean has."""

    accepts = NUMBERS

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, Neighbourhoods]]:
        places = _places(columns)
        found = yield from stats.together([self._around(col(lat), col(lon), context) for lat, lon in places])
        return {lat.name: each for (lat, _), each in zip(places, found, strict=True)}

    def _around(self, lat: Expr, lon: Expr, context: Context) -> Learning[Neighbourhoods]:
        outcomes = context.target.outcomes()
        ends = yield [stats.quantiles(each, (0.05, 0.95)) for each in (lat, lon)]
        span = max((high - low for low, high in filter(None, ends) if low is not None), default=0.0)
        largest = 2.0 ** round(math.log2(min(max(span, 0.01), 360) / 3))
        finest, values = largest / 2**_HALVINGS, list(outcomes.values())
        found = yield [stats.totals(_cell(lat, lon, finest, largest * shift), values) for shift in _SHIFTS]
        overall = found[0].sums.sum(axis=0) / max(found[0].counts.sum(), 1)
        grids = (
            self._pyramid(own, overall, largest, shift) for own, shift in zip(found, _SHIFTS, strict=True)
        )
        return Neighbourhoods(tuple(outcomes), overall, tuple(grids))

    def _pyramid(
        self, totals: Totals, overall: Floats, largest: float, shift: float
    ) -> tuple[GridMeans, ...]:
        finest = np.array([key for key in totals.keys if key is not None], np.int64)
        counts, sums = totals.counts[: len(finest)], totals.sums[: len(finest)]
        (rows, columns), prior, grids = (
            divmod(finest, _CELLS_IN_A_ROW),
            np.tile(overall, (len(finest), 1)),
            [],
        )
        for level in range(_HALVINGS + 1):
            coarser = _HALVINGS - level
            keys = (rows >> coarser) * _CELLS_IN_A_ROW + (columns >> coarser)
            cells, first, own = np.unique(keys, return_index=True, return_inverse=True)
            sizes, totalled = np.bincount(own, counts, len(cells)), np.zeros((len(cells), len(overall)))
            np.add.at(totalled, own, sums)
            means = (totalled + self.smoothing * prior[first]) / (sizes + self.smoothing)[:, None]
            if (kept := sizes >= self.min_count).any():
                grids.append(GridMeans(largest / 2**level, largest * shift, cells[kept] * 1.0, means[kept]))
            prior = means[own]
        return tuple(grids)

    def plan(self, columns: Sequence[Column], state: dict[str, Neighbourhoods], schema: Schema) -> Compute:
        outputs, fresh = {}, namer(schema.names)
        for lat, lon in _places(columns):
            own = state[lat.name]
            for position, outcome in enumerate(own.outcomes):
                # Reading the place even where no cell was kept gives the output its lineage.
                estimates = [(col(lat) + col(lon)).lookup({}, own.overall[position])] * len(own.grids)
                for index, grid in ((i, grid) for i, sizes in enumerate(own.grids) for grid in sizes):
                    cell, means = _cell(col(lat), col(lon), grid.size, grid.shift), grid.means[:, position]
                    estimates[index] = cell.lookup_among(
                        grid.cells.tolist(), means.tolist(), estimates[index]
                    )
                outputs[fresh(f"{outcome} near {lat.name}")] = fold("add", estimates) * (1 / len(estimates))
        return Compute(outputs)

    def describe(self, columns: Sequence[Column], state: dict[str, Neighbourhoods]) -> Rows:
        return [
            {"column": name, "degrees": grid.size, "cells": len(grid.cells)}
            for name, own in state.items()
            for grid in own.grids[0]
        ]


def _cell(lat: Expr, lon: Expr, size: float, shift: float) -> Expr:
    """The number of a place's cell. Sizes are powers of two, so that every engine rounds alike."""
    row, column = (((each.clip(-360, 360) + (384 + shift)) * (1 / size)).math("floor") for each in (lat, lon))
    return row * _CELLS_IN_A_ROW + column
