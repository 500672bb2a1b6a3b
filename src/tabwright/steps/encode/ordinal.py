"""Encoding ordered levels as their positions."""

from typing import Any, Literal

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import ColumnError, quoted
from tabwright.core.expr import Expr, col
from tabwright.core.schema import Column
from tabwright.core.stats import Learning
from tabwright.core.step import CategoryStep
from tabwright.steps.helpers.known_orders import recognise_order
from tabwright.steps.refusals import refuse_unlisted
from tabwright.steps.values import as_order_of, check_order


class Ordinal(CategoryStep[dict[Any, float]]):
    """Replace each level by its position in an order, from 0. Unseen and missing values become missing.

    The order is the one given here, the one declared for the column, or a recognised scale such as low to
    high. It is never alphabetical by accident.

    >>> demo(Ordinal(), size=["small", "medium", "large", "small"])
    {'size': [0.0, 1.0, 2.0, 0.0]}
    """

    order: tuple[str | float | bool, ...] | Literal["appearance", "alphabetical"] | None = None
    """The levels, lowest first, or a rule that orders them."""

    unlisted: Literal["refuse", "missing"] = "refuse"
    """What to do with a training value that the order does not list."""

    def validate(self) -> None:
        if isinstance(self.order, tuple):
            check_order(self.order)

    def learn(self, column: Column, context: Context) -> Learning[dict[Any, float]]:
        seen = yield stats.appearance(col(column))
        order = self._order(column, seen)
        if self.unlisted == "refuse":
            refuse_unlisted(column, sorted(set(seen) - set(order)))
        return {level: float(position) for position, level in enumerate(order)}

    def _order(self, column: Column, seen: list[Any]) -> Any:
        if self.order == "appearance":
            return seen
        if isinstance(self.order, tuple) and self.order:
            return as_order_of(column, self.order)
        if self.order is None and column.order:
            return column.order
        if self.order == "alphabetical" or col(column).type != "text":
            return sorted(seen)
        if recognised := recognise_order(seen):
            return recognised
        if len(seen) <= 2:
            return sorted(seen)  # Two levels are in order either way round.
        raise ColumnError(
            f"The levels of {column.name!r} ({quoted(seen)}) are not on a known scale. "
            "Give order=[lowest, ..., highest], or use OneHot if they have no order.",
        )

    def apply(self, x: Expr, state: dict[Any, float]) -> Expr:
        return x.lookup(state)
