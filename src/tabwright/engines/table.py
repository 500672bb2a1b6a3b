"""What a recipe needs from an engine."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import polars as pl

from tabwright.core.context import Context
from tabwright.core.operations import Operation
from tabwright.core.schema import Column, Schema
from tabwright.core.stats import Statistic

View: TypeAlias = Callable[[pl.DataFrame, int], pl.DataFrame]
"""From a partition and the position of its first row, to a frame."""


class Partitioned:
    """The base of all that comes in partitions, by which to recognise it without importing those engines."""


class Table(Protocol):
    """Immutable rows. NaN and infinity have become missing, and categories are strings."""

    @property
    def height(self) -> int: ...

    def answer(self, requests: Sequence[Statistic]) -> list[Any]: ...

    def filled(self, columns: Sequence[Column]) -> list[bool]:
        """Whether each has any value."""
        ...

    def run(self, operation: Operation, context: Context) -> Self: ...

    def map_partitions(self, view: View) -> Any:
        """What `view` makes of the rows: a frame for a table in memory, and otherwise `Partitions`."""
        ...

    def viewed(self, view: View) -> Any:
        """The same, for a view that only arranges columns."""
        ...

    def with_folds(self, count: int, schema: Schema, seed: int) -> Self:
        """Add the column `FOLD`, numbered from 0.

        With a time column, folds follow time and equal times share one. Otherwise they are random, and the
        rows of a group share one.
        """
        ...


Rows = TypeVar("Rows", bound=Table)
