"""One step together with what it learned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from tabwright.core.errors import OptionError, TabwrightError
from tabwright.core.operations import Across, Keep, Operation, Resample
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema
from tabwright.core.step import Step
from tabwright.core.target import label_of


class Stage(Record, eq=False):
    step: Step[Any]
    columns: tuple[str, ...]
    """The columns that the step chose."""
    state: Any
    before: Schema
    rows: int | None = None
    """The training rows after a step that can change their number."""

    @property
    def chosen(self) -> list[Column]:
        return [self.before[name] for name in self.columns]

    @cached_property
    def operation(self) -> Operation:
        return self.step.plan(self.chosen, self.state, self.before)

    @property
    def for_new_rows(self) -> Operation:
        operation = self.operation
        return (operation.for_new_rows if isinstance(operation, Across) else None) or operation

    @property
    def reads(self) -> Sequence[str]:
        """The columns whose values the operation needs."""
        operation = self.operation
        if isinstance(operation, Keep):
            return list(operation.condition.columns)
        if isinstance(operation, Resample):
            return self.columns or self.before.names
        return operation.reads

    @cached_property
    def after(self) -> Schema:
        operation = self.operation
        return self.before if isinstance(operation, Keep | Resample) else operation.schema_after(self.before)

    def learned(self) -> pl.DataFrame:
        """What the step learned, as a table."""
        rows = self.step.describe(self.chosen, self.state)
        names = dict.fromkeys(name for row in rows for name in row)
        return pl.DataFrame([_displayable(name, [row.get(name) for row in rows]) for name in names])

    def __getstate__(self) -> dict[str, Any]:
        # Operations hold closures, which scikit-learn's and Spark's workers could not be sent.
        return dict(vars(replace(self)))


def _displayable(name: str, values: list[Any]) -> pl.Series:
    types = {type(value) for value in values if value is not None}
    if all(issubclass(kind, float | int) and kind is not bool for kind in types):
        return pl.Series(name, values, dtype=pl.Int64 if types == {int} else pl.Float64)
    if types == {bool}:
        return pl.Series(name, values)
    return pl.Series(name, [None if value is None else _as_text(value) for value in values], dtype=pl.String)


def _as_text(value: Any) -> str:
    return ", ".join(map(label_of, value)) if isinstance(value, tuple | list) else label_of(value)


@contextmanager
def blaming(step: Step[Any]) -> Iterator[None]:
    """Put the step's name on its errors."""
    try:
        yield
    except TabwrightError as error:
        # An option's error names its step already.
        if isinstance(error, OptionError) and error.owner:
            raise
        raise prefixed(f"{step.title}: ", error) from None


def prefixed(prefix: str, error: TabwrightError) -> TabwrightError:
    if isinstance(error, OptionError):
        return OptionError(error.option, error.problem, prefix + error.owner)
    return type(error)(f"{prefix}{error}")
