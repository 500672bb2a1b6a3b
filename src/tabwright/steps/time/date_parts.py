"""Numbers from dates and times."""

import math
from typing import Annotated, Literal

from pydantic import Field

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.expr import Expr, col
from tabwright.core.record import Record
from tabwright.core.schema import UTC_OFFSET_SUFFIX, Column
from tabwright.core.stats import Learning
from tabwright.core.step import ColumnStep, Rows

Part = Literal[
    "year",
    "quarter",
    "month",
    "day",
    "weekday",
    "day_of_year",
    "hour",
    "minute",
    "second",
    "weekend",
    "elapsed",
]
_USUAL: tuple[Part, ...] = ("year", "month", "day", "weekday", "day_of_year", "hour", "minute", "elapsed")
_OF_A_TIME = ("hour", "minute", "second")
_PERIODS = {
    "quarter": 4,
    "month": 12,
    "day": 31,
    "weekday": 7,
    "day_of_year": 365.25,
    "hour": 24,
    "minute": 60,
    "second": 60,
}


class Calendar(Record):
    parts: tuple[Part, ...]
    offset: Column | None


class DateParts(ColumnStep[Calendar]):
    """Replace a date or a time of day by its parts, in local time. Monday is weekday 1.

    >>> from datetime import date
    >>> demo(DateParts(parts=["month", "weekday"]), sold=[date(2024, 1, 31), None])
    {'sold_month': [1.0, None], 'sold_weekday': [3.0, None]}
    """

    parts: Annotated[tuple[Part, ...], Field(min_length=1)] | None = None
    """By default, the usual parts that vary in the training rows. `elapsed` is days since 1970."""
    cyclic: bool = False
    """Give each repeating part as a sine and a cosine, so that December lies beside January."""

    accepts = ("date", "time")

    @property
    def learns(self) -> bool:
        return self.parts is None

    def learn(self, column: Column, context: Context) -> Learning[Calendar]:
        name = column.name + UTC_OFFSET_SUFFIX
        offset = (
            context.schema[name] if name in context.schema and context.schema[name].kind == "number" else None
        )
        parts = tuple(part for part in self.parts or _USUAL if column.kind == "date" or part in _OF_A_TIME)
        if self.parts is not None:
            if parts != self.parts:
                raise TabwrightError(
                    f"{column.name!r} is a time of day. Choose its parts from hour, minute and second."
                )
            return Calendar(parts, offset)
        spreads = yield [stats.std(_part(col(column), part, offset)) for part in parts]
        return Calendar(tuple(part for part, spread in zip(parts, spreads, strict=True) if spread), offset)

    def apply(self, x: Expr, state: Calendar) -> dict[str, Expr]:
        made: dict[str, Expr] = {}
        for part in state.parts:
            value = _part(x, part, state.offset)
            if self.cyclic and part in _PERIODS:
                angle = value * (2 * math.pi / _PERIODS[part])
                made |= {f"{part}_sin": angle.math("sin"), f"{part}_cos": angle.math("cos")}
            else:
                made[part] = value
        return made

    def explain(self, state: Calendar) -> Rows:
        return [{"parts": state.parts}]


def _part(x: Expr, part: Part, offset: Column | None) -> Expr:
    if part == "elapsed":
        return x.as_number() / 86_400
    if offset and x.type == "date":
        x = (x.as_number() + col(offset).fill(0) * 3600).as_date()
    if part == "quarter":
        return x.part("month").bucket((1, 4, 7, 10))
    return (x.part("weekday") > 5).flag() if part == "weekend" else x.part(part)
