"""Turning each group of rows into one row."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.schema import Column, Schema
from tabwright.steps.helpers.keys import group_codes, key_at
from tabwright.steps.helpers.summaries import Summary, summarise
from tabwright.steps.refusals import is_reserved


class Groups:
    """Groups in the order of their keys. A missing key is a group of its own, so that no row is lost."""

    def __init__(self, keys: Sequence[pl.Series], rows: int, within: pl.Series | None = None) -> None:
        """Keys beyond the first `rows` stand for groups that exist even if they are empty."""
        codes = group_codes(keys, len(keys[0]), missing_is_a_key=True)
        _, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
        self.keys = [key.gather(firsts) for key in keys]
        """One value for each group."""
        self.of_row = codes = codes[:rows]
        self.order = np.lexsort([codes] if within is None else [group_codes([within], rows), codes])
        """The rows, group by group."""
        self.sizes = np.bincount(codes, minlength=len(firsts))

    def summary(self, values: pl.Series, method: Summary) -> pl.Series:
        ends = self.sizes.cumsum()
        return summarise(values.gather(self.order), ends - self.sizes, ends, method, least=0)

    def carry(self, values: pl.Series, column: Column, remedy: str) -> pl.Series:
        """The one value of a column with a role. A group is as late as its last row."""
        if column.role == "time":
            return self.summary(values, "max")
        if len(mixed := (self.summary(values, "distinct") > 1).arg_true()):
            raise TabwrightError(
                f"The {column.role} column {column.name!r} differs among the rows with "
                f"{key_at(self.keys, mixed[0])}. {remedy}"
            )
        return self.summary(values, "first")


def carried(schema: Schema, used: Collection[str], keys: Sequence[str]) -> list[Column]:
    """The target, time, group and weight columns that a step must keep, though it was not told how."""
    kept = [c for c in schema if is_reserved(c) and c.name not in used]
    return [replace(column, sources=(column.name, *keys)) for column in kept]
