"""A learner's own last preprocessing: filling missing values, scaling, and linear splines."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabwright.core.record import Record
from tabwright.core.stats import Floats

_INDICATOR_FACTOR = 1.5
"""Indicator columns share one factor: dividing by a rare level's deviation would give it too much weight."""
_MOST_RAMPS = 800


class Ramps(Record, eq=False):
    """Columns that rise from 0 to 1 between two knots. A weighted sum of them is a linear spline."""

    columns: NDArray[np.intp]
    starts: Floats
    slopes: Floats


class Inputs(Record, eq=False):
    means: Floats
    """What fills a missing value, and is subtracted before `factors` apply."""
    fills: bool
    factors: Floats | None
    squashes: bool = False
    ramps: Ramps | None = None

    def directions(self, given: Sequence[int]) -> tuple[int, ...]:
        """The monotone constraints of the outputs. A ramp has that of its column."""
        return (*given, *(given[column] for column in (self.ramps.columns if self.ramps and given else ())))

    def apply(self, x: Floats) -> Floats:
        if self.fills and math.isnan(x.sum()):
            x = np.where(np.isnan(x), self.means, x)
        z = x
        if self.factors is not None:
            z = x - self.means
            z *= self.factors
        if self.squashes:  # Nearly straight within two deviations, and never beyond four.
            z = np.tanh(z * 0.25)
            z *= 4
        if self.ramps is None:
            return z
        rises = x.take(self.ramps.columns, axis=1) - self.ramps.starts
        rises *= self.ramps.slopes
        np.minimum(np.maximum(rises, 0.0, out=rises), 1.0, out=rises)
        rises -= 0.5
        return np.concatenate([z, rises], axis=1)


class ColumnStats(NamedTuple):
    means: Floats
    stds: Floats
    is_indicator: NDArray[np.bool_]


def column_stats(x: Floats) -> ColumnStats:
    present = ~np.isnan(x)
    counts = np.maximum(present.sum(axis=0), 1)
    centred = np.where(present, x, 0)
    is_indicator = ((centred == 0) | (centred == 1)).all(axis=0)
    means = centred.sum(axis=0) / counts
    centred -= means
    centred *= present
    return ColumnStats(means, np.sqrt(np.einsum("ij,ij->j", centred, centred) / counts), is_indicator)


def learn_inputs(
    x: Floats, stats: ColumnStats, standardize: bool, *, fill: bool, squash: bool = False, knots: int = 0
) -> Inputs:
    means, stds, is_indicator = stats
    varies = stds > 1e-12 * np.abs(means)
    factors = np.where(is_indicator, _INDICATOR_FACTOR, 1 / np.where(varies, stds, 1)) * varies
    ramps = _ramps(x, np.flatnonzero(varies & ~is_indicator), knots) if knots else None
    return Inputs(means, fill, factors if standardize else None, squash and standardize, ramps)


def _ramps(x: Floats, columns: NDArray[np.intp], knots: int) -> Ramps | None:
    segments = min(knots + 1, _MOST_RAMPS // max(len(columns), 1))
    found = []
    for column in columns if segments > 1 else ():
        edges = np.unique(np.nanquantile(x[:, column], np.linspace(0, 1, segments + 1), method="nearest"))
        if len(edges) > 2:
            found.append((np.full(len(edges) - 1, column), edges[:-1], 1 / np.diff(edges)))
    return Ramps(*map(np.concatenate, zip(*found, strict=True))) if found else None
