"""Labelled rows, with what a split needs to know about them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.frames import only
from tabwright.core.schema import Schema
from tabwright.core.stats import Floats
from tabwright.core.target import Target
from tabwright.engines.local.table import LocalTable
from tabwright.evaluation.unlabelled import Unlabelled
from tabwright.recipe.runner import Fitting

Positions: TypeAlias = NDArray[np.intp]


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

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> int:
        return len(self.target.classes)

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
        """What to resample for an interval: duplicates and groups, or blocks of time, as errors persist."""
        if self.times is None or self.grouped:
            return self.units[rows]
        blocks = int(np.clip(len(rows) ** 0.5 / 2, 5, 20))
        return np.searchsorted(np.sort(self.times[rows]), self.times[rows]) * blocks // max(len(rows), 1)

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
