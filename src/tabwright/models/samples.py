"""What a learner is given: its rows, in memory or in partitions, and the limits of the fit."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tabwright.core.objective import Objective
from tabwright.core.stats import Floats
from tabwright.models.inputs import ColumnStats, column_stats


@dataclass(frozen=True)
class RowIndex:
    """The time and the series of each row. Each is None if the table has no such column."""

    times: Floats | None = None
    series: NDArray[Any] | None = None
    """The label of the row's group, as text."""

    def __getitem__(self, rows: NDArray[Any] | slice) -> "RowIndex":
        return RowIndex(*(None if values is None else values[rows] for values in (self.times, self.series)))


@dataclass(frozen=True)
class Samples:
    """The rows that a learner is fitted on."""

    x: Floats
    """NaN is missing."""
    y: NDArray[Any]
    """Values, or the positions of classes."""
    weight: Floats
    classes: int = 0
    """Zero for regression."""
    one_hot_of: Sequence[str | None] = ()
    index: RowIndex = RowIndex()
    """Filled in for learners that set `uses_index`."""
    objective: Objective = field(default_factory=Objective)
    """For regression."""
    directions: Sequence[int] = ()
    """Monotone constraints: for each column 1, -1 or 0. Empty if there are none."""
    names: Sequence[str] = ()
    """Of the columns."""

    @cached_property
    def stats(self) -> ColumnStats:
        return column_stats(self.x)

    @property
    def outcomes(self) -> Floats:
        """An indicator column for each class, or one column of values."""
        return np.eye(self.classes)[self.y] if self.classes else self.y[:, None]

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows], weight=self.weight[rows], index=self.index[rows])

    def at_most(self, rows: int, seed: int) -> Self:
        """A random sample that has every class."""
        if len(self.y) <= rows:
            return self
        firsts = np.unique(self.y, return_index=True)[1] if self.classes else np.empty(0, int)
        return self.take(
            np.union1d(np.random.default_rng(seed).choice(len(self.y), rows, replace=False), firsts)
        )

    def constant(self) -> Floats:
        """The best prediction without features, such as the mean, or the shares of the classes."""
        if self.classes:
            return np.bincount(self.y, self.weight, self.classes) / self.weight.sum()
        return np.array([self.objective.best_constant(self.y, self.weight)])

    def loss(self, predicted: Floats) -> float:
        """Log loss, or the objective's."""
        if not self.classes:
            return float(np.average(self.objective.losses(self.y, predicted[:, 0]), weights=self.weight))
        given = predicted[np.arange(len(self.y)), self.y]
        return float(np.average(-np.log(np.maximum(given, 1e-15)), weights=self.weight))


class Worker(NamedTuple):
    """One of the processes that fit a model together."""

    threads: int
    port: int
    addresses: Sequence[str]
    """Of all of them, as `host:port`. Empty for one that works alone."""


class AllRows(Protocol):
    """Training rows that stay in partitions. The functions that are given run where those lie."""

    def mapped(self, change: Callable[[Samples], Samples]) -> "AllRows": ...

    def total(self, summand: Callable[[Samples], Floats]) -> Floats:
        """The sum of a vector over the partitions, in one pass."""
        ...

    def together(self, work: Callable[[Samples, Worker], Any]) -> Any:
        """Workers run at once, each on an even share of the rows. The result is that of the first."""
        ...


class OutOfTime(Exception):
    """A fit was given up, with nothing usable."""


@dataclass(frozen=True)
class FitOptions:
    seed: int = 0
    validation: Samples | None = None
    """Rows for early stopping, and for tuning the other hyperparameters that were left open."""
    deadline: float = math.inf
    """On the `time.monotonic` clock. Learners that improve gradually stop there."""
    stop: Event | None = None
    all_rows: AllRows | None = None
    """For a learner that `scales_by` some means. The rows in memory are then a sample of these, with every
    class, and with two values of every column that varies."""

    def on(self, change: Callable[[Samples], Samples]) -> "FitOptions":
        """With the same change to all the rows that it holds."""
        held, rows = self.validation, self.all_rows
        return replace(self, validation=held and change(held), all_rows=rows and rows.mapped(change))

    @property
    def can_tune(self) -> bool:
        return self.validation is not None and len(self.validation.y) > 0

    @property
    def is_spent(self) -> bool:
        return time.monotonic() > self.deadline or (self.stop is not None and self.stop.is_set())
