"""Labelled rows, with what a split needs to know: their groups and times, and the unlabelled rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.expr import col
from tabwright.core.frames import only, row_hashes
from tabwright.core.schema import Column, Schema
from tabwright.core.stats import Floats
from tabwright.core.target import Target
from tabwright.engines.local.table import LocalTable
from tabwright.prediction.timeline import Timeline
from tabwright.recipe.runner import Fitting

Positions: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True)
class Unlabelled:
    """It follows the labelled rows through every split, and so knows which of them were held out."""

    frame: pl.DataFrame
    split_by: tuple[Column | Timeline, ...] = ()
    """Groups and times."""
    splits: tuple[tuple[pl.DataFrame, Positions], ...] = ()
    """The labelled rows before each split, and the positions of those that it kept."""

    def after_split(self, labelled: pl.DataFrame, kept: Positions) -> Self:
        return replace(self, splits=(*self.splits, (labelled, kept)))

    def usable(self, schema: Schema) -> pl.DataFrame:
        """Rows that neither duplicate a held-out row nor share its group, nor come after the kept ones."""
        compared = [c.name for c in schema if c.role in ("feature", "time")]
        patterns = row_hashes(self.frame, compared)
        is_usable = np.ones(self.frame.height, bool)
        for labelled, kept in self.splits:
            is_held = np.ones(labelled.height, bool)
            is_held[kept] = False
            if not is_held.any():
                continue
            held = labelled.filter(is_held)
            is_usable &= ~np.isin(patterns, row_hashes(held, compared))
            for column in self.split_by:
                if isinstance(column, Column) and column.role != "time":
                    is_mate = np.isin(row_hashes(self.frame, [column.name]), row_hashes(held, [column.name]))
                    is_usable &= ~is_mate | self.frame.get_column(column.name).is_null().to_numpy()
                else:
                    times = (column if isinstance(column, Timeline) else Timeline((column,))).times
                    is_usable &= times(self.frame) <= np.nanmax(times(labelled)[kept], initial=-np.inf)
        return self.frame.filter(is_usable)


@dataclass(frozen=True)
class Dataset:
    frame: pl.DataFrame
    schema: Schema
    target: Target
    y: NDArray[Any]
    """Values, or the positions of classes."""
    weight: Floats
    units: Positions
    """Rows with the same unit are never split up: they are duplicates, or belong to one group."""
    times: Floats | None = None
    gap: float = 0.0
    """How far a row's target looks ahead, in the unit of `times`."""
    grouped: bool = False
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    removed: frozenset[str] = frozenset()
    """Columns that were taken out, which a recipe may still name."""
    origins: Positions | None = None
    """Each row's position among all the labelled rows of the table, or -1 for a test file's."""
    unlabelled: Unlabelled | None = None
    """Only where there are enough for self-training."""
    aside: pl.DataFrame | None = None
    """Columns by which the scores are broken down, whether or not a model may see them."""
    shareable: bool = False
    """Whether the model must hold no training row and no rare level."""
    structure: Column | Timeline | None = None
    """The entity or the time that the rows are split by, if it was found and not named."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> int:
        return len(self.target.classes)

    @property
    def entity(self) -> str | None:
        return self.structure.name if isinstance(self.structure, Column) else None

    @property
    def timeline(self) -> Timeline | None:
        if isinstance(self.structure, Timeline):
            return self.structure
        return Timeline((column,)) if (column := self.schema.with_role("time")) else None

    def constant(self) -> Floats:
        """The best prediction without features: the shares of the classes, or what suits the objective."""
        if self.classes:
            return np.bincount(self.y, self.weight, self.classes) / self.weight.sum()
        return np.array([self.target.objective.best_constant(self.y, self.weight)])

    def take(self, rows: Positions) -> Self:
        times = None if self.times is None else self.times[rows]
        return replace(
            self,
            frame=self.frame[rows],
            y=self.y[rows],
            weight=self.weight[rows],
            units=self.units[rows],
            times=times,
            aside=None if self.aside is None else self.aside[rows],
            origins=None if self.origins is None else self.origins[rows],
            unlabelled=self.unlabelled and self.unlabelled.after_split(self.frame, rows),
        )

    def independent_units(self, rows: Positions) -> Positions:
        return resampled_units(
            self.units[rows], None if self.times is None or self.grouped else self.times[rows]
        )

    def without(self, names: Iterable[str]) -> Self:
        gone = frozenset(names)
        schema = self.schema.without(gone)
        return replace(self, frame=only(self.frame, schema.names), schema=schema, removed=self.removed | gone)

    def fitting(self, seed: int) -> Fitting[LocalTable]:
        return Fitting(
            LocalTable(self.frame),
            self.schema,
            task="classification" if self.classes else "regression",
            known_target=self.target,
            seed=seed,
            tables=self.tables,
            removed=self.removed,
        )


def resampled_units(units: Positions, times: Floats | None) -> Positions:
    """What to resample for an interval: duplicates and groups, or blocks of time, as errors persist."""
    if times is None or len(np.unique(times)) < 5:  # So few blocks would leave the interval without bounds.
        return units
    return periods_of(times, int(np.clip(len(times) ** 0.5 / 2, 5, 20)))


def periods_of(times: Floats, count: int) -> Positions:
    """Each row's period, of up to `count` with about equal rows. Equal times are never split up."""
    return np.searchsorted(np.sort(times), times) * count // max(len(times), 1)


def numbers_in(frame: pl.DataFrame, column: Column) -> Floats:
    return LocalTable(frame).values(col(column).as_number()).to_numpy()
