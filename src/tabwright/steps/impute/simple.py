"""Imputing missing values from statistics of the training rows, or of another table."""

import math
from collections.abc import Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Literal

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import ColumnError, TabwrightError
from tabwright.core.expr import LARGEST_NUMBER, Expr, col, key_of, literal
from tabwright.core.options import Names
from tabwright.core.record import Record
from tabwright.core.schema import Column, Kind, Measure, kind_of, unused_name
from tabwright.core.selectors import categorical
from tabwright.core.stats import Learning, Statistic
from tabwright.core.step import LEVELS, NUMBERS, ColumnStep, Rows
from tabwright.steps.refusals import goes_with, key_columns
from tabwright.steps.values import Scalar, as_value_of, group_label

if TYPE_CHECKING:  # Only `random` needs this module, so it is imported on use.
    from tabwright.steps.helpers.hot_deck import DonorValues, HashSampler

MOST_DONORS = 10_000
_BLANKS = {"number": 0.0, "boolean": False, "text": "missing"}


class Filling(Record):
    value: Any
    by: tuple[Column, ...] = ()
    groups: dict[Any, Any] = field(default_factory=dict)
    deck: "DonorValues | None" = None
    dice: "HashSampler | None" = None


class Impute(ColumnStep[Filling]):
    """Fill missing values with the median, the mean, the mode, a constant or a random observed value.

    >>> demo(Impute(), x=[1, None, 2, 9], plan=["pro", "pro", "basic", None])
    {'x': [1.0, 2.0, 2.0, 9.0], 'plan': ['pro', 'pro', 'basic', 'pro']}
    >>> stores = ["S1", "S1", "S1", "S2", "S2"]
    >>> demo(Impute(method="mean", by="store"), store=stores, sales=[1000, None, 2000, None, 1000])["sales"]
    [1000.0, 1500.0, 2000.0, 1000.0, 1000.0]
    """

    method: Literal["median", "mean", "mode", "constant", "out_of_range", "random"] = "median"
    """`median` takes the mode of labels and booleans, which have no median. `out_of_range` is a number well
    below the lowest, or a new label. `random` (hot deck) takes an observed value, drawn by the row's other
    values, so that a row gets the same one alone and in any batch."""
    value: Scalar | None = None
    """What `constant` fills with. By default 0, false or `missing`."""
    by: Names = ()
    """Learn within groups of these columns. An unseen or empty group falls back to all rows."""
    donors: str | None = None
    """Learn from the same columns of this other table of the recipe, and not from the training rows."""

    @property
    def accepts(self) -> tuple[Kind, ...]:
        if self.method == "constant":
            return (*LEVELS, "date", "time")
        return {"mean": NUMBERS, "out_of_range": ("number", "category", "text")}.get(self.method, LEVELS)

    @property
    def least_measure(self) -> Measure:
        return "interval" if self.method == "mean" else "ordinal" if self.method == "median" else "nominal"

    @property
    def learns(self) -> bool:
        return self.method == "random" or (self.method != "constant" and self.donors is None)

    @property
    def holds_rows(self) -> bool:
        return self.method == "random"

    def validate(self) -> None:
        learned = ("median", "mean", "mode", "random")
        goes_with(self, "method", value="constant", by=learned, donors=learned)

    def suits(self, column: Column) -> bool:
        if self.method == "constant":
            return col(column).type in (_BLANKS if self.value is None else [literal(self.value).type])
        if column.kind == "text" or column.name in self.by:
            return False
        return super().suits(column) or (self.method == "median" and categorical().accepts(column))

    def check(self, column: Column) -> None:
        if not (self.method == "median" and column.kind in ("category", "boolean")):
            super().check(column)

    def fit(self, columns: Sequence[Column], context: Context) -> Learning[dict[str, Filling]]:
        fillings = yield from super().fit(columns, context)
        if self.method != "random":
            return fillings
        from tabwright.steps.helpers.hot_deck import learn_samplers

        samplers = yield from learn_samplers(columns, context)
        return {name: replace(filling, dice=samplers[name]) for name, filling in fillings.items()}

    def learn(self, column: Column, context: Context) -> Learning[Filling]:
        x = col(column)
        if self.method == "constant":
            return Filling(self._constant(column))
        if self.method == "out_of_range":
            return Filling((yield from _out_of_range(x)))
        by = tuple(
            key for key in key_columns(context.schema, dict.fromkeys(self.by)) if key.name != column.name
        )
        self._check_donors([column, *by], context)
        request, levels = self._request(column)
        requests = [request]
        if self.method == "random":
            requests.append(stats.sample([x, key_of(by)] if by else [x], MOST_DONORS))
        elif by:
            requests.append(request.by(key_of(by)))
        value, *more = yield [replace(asked, table=self.donors) for asked in requests]
        if value is None and self.donors is not None:
            raise ColumnError(f"{column.name!r} has no value in {self.donors!r}. Choose other donors.")
        if self.method == "random":
            from tabwright.steps.helpers.hot_deck import DonorValues

            return Filling(value, by, deck=DonorValues.of(more[0]))
        groups = more[0] if by else {}
        if levels:
            return Filling(levels[math.floor(value or 0)], by, {k: levels[int(v)] for k, v in groups.items()})
        return Filling(value, by, groups)

    def _request(self, column: Column) -> tuple[Statistic, Sequence[Any]]:
        """What to ask, and the levels among which the answer is a position, if it is one."""
        x = col(column)
        if self.method == "median" and column.order:
            return stats.median(x.lookup({v: float(i) for i, v in enumerate(column.order)})), column.order
        if self.method == "median" and x.type == "number" and column.measure != "nominal":
            return stats.median(x), ()
        return (stats.mean if self.method == "mean" else stats.mode)(x), ()

    def _constant(self, column: Column) -> Any:
        x = col(column)
        value = _BLANKS.get(x.type) if self.value is None else as_value_of(x, self.value)
        if value is None:
            raise ColumnError(
                f"{column.name!r} is a {column.kind} column, which value={self.value!r} cannot fill. "
                "Give a value of its kind, or leave the column out."
            )
        return value

    def _check_donors(self, columns: Sequence[Column], context: Context) -> None:
        if self.donors is None:
            return
        donors = context.table(self.donors)
        for column in columns:
            values = donors.get_column(column.name, default=None)
            if values is None or col(replace(column, kind=kind_of(values))).type != col(column).type:
                raise TabwrightError(
                    f"The table {self.donors!r} has no {column.kind} column {column.name!r}. "
                    "Add it there, or name only the columns that the donors have."
                )

    def apply(self, x: Expr, state: Filling) -> Expr:
        key = key_of(state.by) if state.by else None
        if state.deck and state.dice:
            return x.fill(state.deck.draw(state.dice.uniform(), key, x.type))
        if key is not None and state.groups:
            return x.fill(key.lookup(state.groups, default=state.value, type=x.type))
        return x.fill(state.value)

    def explain(self, state: Filling) -> Rows:
        if state.deck and state.dice:
            names = [hashed.column.name for hashed in state.dice.faces]
            return [{"donors": state.deck.size, "drawn by": names}]
        groups = [{"group": group_label(key), "value": value} for key, value in state.groups.items()]
        return (
            [*groups, {"group": "(any other)", "value": state.value}] if groups else [{"value": state.value}]
        )


def _out_of_range(x: Expr) -> Learning[Any]:
    if x.type == "text":
        return unused_name("missing", (yield stats.counts(x)))
    low, high = yield stats.minimum(x), stats.maximum(x)
    return None if low is None else max(low - max(high - low, 1.0, 1e-6 * abs(low)), -LARGEST_NUMBER)
