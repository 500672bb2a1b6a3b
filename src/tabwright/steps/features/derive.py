"""New columns from formulas and from combinations of columns."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from functools import reduce
from itertools import combinations, combinations_with_replacement
from typing import Annotated, Literal

from pydantic import Field

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.expr import Expr, col
from tabwright.core.formula import Formula
from tabwright.core.formula_functions import finite, number
from tabwright.core.operations import Compute
from tabwright.core.options import Names
from tabwright.core.schema import Column, Measure, Schema, namer
from tabwright.core.step import Columns, ExpressionStep, Rows

MOST_INTERACTIONS = 5000


class Derive(ExpressionStep[None]):
    """Make or replace columns by formulas, which are parsed and never run as Python.

    A formula has `+ - * / // % **`, comparisons, `and`, `or`, `not`, `x in [...]`, `x is None` and
    `a if test else b`. Put an odd name in backticks. One date less another is in days. The functions are:

    - numbers: abs, floor, ceil, round, sqrt, log, log1p, log2, log10, exp, expm1, sin, cos, min, max, clip
    - dates: date, year, month, day, weekday, day_of_year, hour, minute, second
    - text: lower, length, left, contains, starts_with, ends_with
    - any value: where, fill, is_missing, number, text

    The result is missing where an input is, or where it is undefined, as after a division by zero.

    >>> score = "0.4 * purchases + 0.3 * order_value + 0.3 * frequency"
    >>> demo(Derive({"score": score}), purchases=[10, 5], order_value=[20, None], frequency=[30, 1])["score"]
    [19.0, None]
    """

    columns: Columns = None
    """Not used: the formulas name their columns."""
    formulas: Mapping[str, str] = field(kw_only=False)
    """Each new column's name and formula. A formula may use those before it, and may make the target."""

    learns = False

    def validate(self) -> None:
        if self.columns is not None:
            raise UsageError("the formulas name their own columns. Leave columns out.")
        for text in self.formulas.values():
            Formula(text)

    def select(self, schema: Schema) -> list[Column]:
        return [schema[name] for name in self.plan([], None, schema).reads]

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute:
        made: dict[str, Expr] = {}
        for name, text in self.formulas.items():
            made[name] = finite(Formula(text).bind(schema, made))
        # A copy of a column keeps the role of its own name, not that of the original.
        roles = {
            name: {"role": schema[name].role if name in schema else "feature"}
            for name, expr in made.items()
            if expr.op == "column"
        }
        return Compute(made, declare=roles)

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{"column": name, "formula": text} for name, text in self.formulas.items()]


_OPERATIONS = {
    "product": ("times", operator.mul),
    "ratio": ("over", operator.truediv),
    "sum": ("plus", operator.add),
    "difference": ("minus", operator.sub),
}


class Interact(ExpressionStep[None]):
    """Add interaction or polynomial features. A ratio is missing where its divisor is zero.

    >>> demo(Interact(), a=[2, 3], b=[4, 0])
    {'a': [2, 3], 'b': [4, 0], 'a_times_b': [8.0, 0.0]}
    >>> demo(Interact(["a"], method="ratio", others=["b"]), a=[2, 3], b=[4, 0])["a_over_b"]
    [0.5, None]
    """

    method: Literal["product", "ratio", "sum", "difference"] = "product"
    """How to combine them. The earlier column comes first in a ratio or a difference."""
    others: Names = ()
    """Pair each column with each of these, and not with one another."""
    degree: Annotated[int, Field(ge=2, le=6)] = 2
    """The most columns in one product."""
    powers: bool = False
    """Whether a product may hold a column more than once, as in a square."""

    accepts = ("number", "boolean")
    learns = False

    @property
    def least_measure(self) -> Measure:
        return "ratio" if self.method in ("product", "ratio") else "interval"

    def validate(self) -> None:
        if (self.powers or self.degree > 2) and (self.method != "product" or self.others):
            raise UsageError("degree and powers go with method='product', and without others.")

    def suits(self, column: Column) -> bool:
        return column.kind == "number" and super().suits(column)

    def plan(self, columns: Sequence[Column], state: None, schema: Schema) -> Compute:
        if (count := self._count(len(columns))) > MOST_INTERACTIONS:
            raise TabwrightError(
                f"{len(columns):,} columns would give {count:,} new ones, and the limit is "
                f"{MOST_INTERACTIONS:,}. Name fewer columns, or select the strongest first."
            )
        for name in self.others:
            self.check(schema[name])
        word, combine = _OPERATIONS[self.method]
        outputs, fresh = {}, namer(schema.names)
        for names in self._groups(columns):
            terms = [number(col(schema[name])) for name in names]
            outputs[fresh(f"_{word}_".join(names))] = finite(reduce(combine, terms))
        return Compute(outputs)

    def describe(self, columns: Sequence[Column], state: None) -> Rows:
        return [{self.method: names} for names in self._groups(columns)]

    def _count(self, columns: int) -> int:
        if self.others:
            return columns * len(self.others)
        sizes = range(2, self.degree + 1)
        return sum(math.comb(columns + (size - 1 if self.powers else 0), size) for size in sizes)

    def _groups(self, columns: Sequence[Column]) -> Iterator[tuple[str, ...]]:
        names = [column.name for column in columns]
        if self.others:
            yield from ((name, other) for name in names for other in self.others if other != name)
            return
        for size in range(2, self.degree + 1):
            yield from (combinations_with_replacement if self.powers else combinations)(names, size)
