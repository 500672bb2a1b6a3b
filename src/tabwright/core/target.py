"""The column to predict, and the kind of task that it sets."""

import re
from collections.abc import Collection
from decimal import Decimal
from itertools import pairwise
from typing import Any, Literal

from tabwright.core import stats
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.expr import Expr, col
from tabwright.core.objective import Objective
from tabwright.core.options import TaskChoice
from tabwright.core.record import Record
from tabwright.core.schema import Column
from tabwright.core.stats import Learning

Task = Literal["binary", "multiclass", "regression"]

MOST_CLASSES = 1000
MOST_NUMBERED_CLASSES = 10
"""Whole numbers with more distinct values than this make a numeric target."""


class Target(Record):
    column: Column
    classes: tuple[Any, ...] = ()
    """In their declared order, or else ascending. Empty for regression."""
    objective: Objective = Objective()
    """For regression: what predictions aim at."""
    ranks: tuple[int, ...] = ()
    """Where over two classes have an order, each one's place in it."""
    directions: tuple[tuple[str, int], ...] = ()
    """Monotone constraints: the columns with which the value, or the later class, only rises (1) or falls."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def task(self) -> Task:
        return "regression" if not self.classes else "binary" if len(self.classes) <= 2 else "multiclass"

    @property
    def labels(self) -> list[str]:
        """The classes as text."""
        return [label_of(value) for value in self.classes]

    def as_number(self) -> Expr:
        """The value for regression; the class's position for classification."""
        y = col(self.column)
        return y.lookup({value: float(i) for i, value in enumerate(self.classes)}) if self.classes else y

    def outcomes(self) -> dict[str, Expr]:
        """What can be averaged: the value, or an indicator of each class (of two classes, the second)."""
        y = col(self.column)
        if not self.classes:
            return {self.name: y}
        indicated = self.classes[-1:] if self.task == "binary" else self.classes
        return {label_of(value): y.equals(value).flag() for value in indicated}


def label_of(value: Any) -> str:
    """A level as it appears in names and messages.

    >>> label_of(3.0), label_of(True), label_of("a")
    ('3', 'true', 'a')
    """
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def learn_target(column: Column, task: TaskChoice | None) -> Learning[Target]:
    if task not in (None, "classification", "regression"):
        raise UsageError(f"The task is 'classification' or 'regression', not {task!r}.")
    is_number = column.kind == "number"
    if column.kind in ("date", "time", "other"):
        raise TabwrightError(
            f"The target {column.name!r} holds neither numbers nor classes. Derive a number from it first."
        )
    if task == "regression":
        if not is_number:
            raise TabwrightError(
                f"The target {column.name!r} does not hold numbers, so it cannot be used for regression. "
                "Use the task 'classification', or correct the column. For numbers held as categories, pass "
                f"--type {column.name + '=number'!r} (types= in Python)."
            )
        return Target(column)
    undecided = is_number and task is None and column.measure != "nominal" and not column.declared
    counts = yield stats.counts(col(column), most=MOST_NUMBERED_CLASSES if undecided else MOST_CLASSES)
    if undecided and (counts is None or not _are_class_numbers(counts)):
        return Target(column)
    if counts is None:
        raise TabwrightError(
            f"The target {column.name!r} has over {MOST_CLASSES:,} different values, too many for classes. "
            "Choose another column, or make this one a number."
        )
    return Target(column, _in_order(counts, column))


def _in_order(classes: Collection[Any], column: Column) -> tuple[Any, ...]:
    places = {level: place for place, level in enumerate(column.order)}
    if not places and column.declared and all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", str(c)) for c in classes):
        return tuple(sorted(classes, key=lambda level: (Decimal(level), level)))
    return tuple(sorted(classes, key=lambda level: (places.get(level, len(places)), level)))


def _are_class_numbers(counts: dict[float, int]) -> bool:
    if len(counts) <= 2:
        return True
    if is_count(counts):
        return False
    # Codes run 0, 1, 2 and skip few, and they repeat. Prices of 10, 25 and 99 are not classes.
    compact = max(counts) - min(counts) < 2 * len(counts)
    return all(v.is_integer() for v in counts) and compact and sum(counts.values()) >= 3 * len(counts)


def is_count(rows: dict[float, int]) -> bool:
    """Whether values with these numbers of rows start at 0, have one peak, and thin out to nothing.

    Numbered classes end abruptly: the last is about as common as the others.

    >>> is_count({0: 670, 1: 268, 2: 54, 3: 8}), is_count({0: 800, 1: 150, 2: 50})
    (True, False)
    """
    if min(rows) != 0 or max(rows) > 3 * MOST_NUMBERED_CLASSES or not all(v % 1 == 0 for v in rows):
        return False
    sizes = [rows.get(value, 0) for value in range(int(max(rows)) + 1)]
    peak = sizes.index(max(sizes))
    slopes = (*pairwise(sizes[peak:]), *pairwise(sizes[peak::-1]))
    has_one_peak = all(further <= nearer + 2 * nearer**0.5 + 3 for nearer, further in slopes)
    # At the rate of the last step, hardly a row would have had the next value.
    runs_out = sizes[-1] ** 2 <= 4 * sizes[-2] or sizes[-1] <= 0.005 * sum(sizes)
    return has_one_peak and runs_out and peak <= (len(sizes) - 1) / 2 and 5 * sizes[-1] <= sizes[peak]
