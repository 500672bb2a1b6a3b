"""Rows without a label, and which of them a model may see."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.expr import col
from tabwright.core.frames import row_hashes
from tabwright.core.schema import Column, Schema
from tabwright.engines.local.table import LocalTable


@dataclass(frozen=True)
class Unlabelled:
    """It follows the labelled rows through every split, and so knows which of them were held out."""

    frame: pl.DataFrame
    groups: tuple[Column, ...] = ()
    times: tuple[Column, ...] = ()
    splits: tuple[tuple[pl.DataFrame, NDArray[np.intp]], ...] = ()
    """The labelled rows before each split, and the positions of those that it kept."""

    def after_split(self, labelled: pl.DataFrame, kept: NDArray[np.intp]) -> Self:
        return replace(self, splits=(*self.splits, (labelled, kept)))

    def split_by(self, role: str, column: Column | None) -> Self:
        """`role` is `group` or `time`."""
        if column is None:
            return self
        if role == "group":
            return replace(self, groups=(*self.groups, column))
        return replace(self, times=(*self.times, column))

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
            for group in self.groups:
                is_mate = np.isin(row_hashes(self.frame, [group.name]), row_hashes(held, [group.name]))
                is_usable &= ~is_mate | self.frame.get_column(group.name).is_null().to_numpy()
            for time in self.times:
                own, theirs = (
                    LocalTable(rows).values(col(time).as_number()).to_numpy()
                    for rows in (self.frame, labelled)
                )
                is_usable &= own <= np.nanmax(theirs[kept], initial=-np.inf)
        return self.frame.filter(is_usable)
