"""Declaring what a column is."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import ColumnError, quoted
from tabwright.core.expr import Expr, col, where
from tabwright.core.schema import Column, Kind
from tabwright.core.stats import Learning
from tabwright.core.step import ANY_KIND, LEVELS, Columns, ColumnStep, Rows
from tabwright.steps.refusals import goes_with, refuse_reserved, refuse_unlisted
from tabwright.steps.values import Scalar, as_order_of, check_order

_SECONDS = {"seconds": 1.0, "milliseconds": 1e-3, "days": 86_400.0}
_ISO_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?)?Z?$"


class SetType(ColumnStep[None]):
    """Declare what columns are, converting them if need be. Later steps refuse what makes no sense for them.

    A training value that cannot be converted is refused. In new rows it becomes missing.

    >>> demo(SetType(["seen"], type="date"), seen=[86_400])
    {'seen': [datetime.datetime(1970, 1, 2, 0, 0)]}
    >>> from tabwright.steps import Impute
    >>> demo([SetType(["zip"], type="nominal"), Impute(["zip"], method="mean")], zip=[2134, 501])
    Traceback (most recent call last):
    tabwright.core.errors.TabwrightError: Impute: 'zip' is declared nominal, so its order cannot be...
    """

    columns: Columns = field(kw_only=False)
    """Names or a selector."""
    type: Literal["nominal", "ordinal", "interval", "ratio", "date", "text", "identifier"] = "nominal"
    """Labels; ordered levels; numbers with no true zero; numbers with one; dates, from numbers or from text
    such as `2024-01-31 09:00`; free text; or a key that is carried along and never learned from."""
    order: tuple[Scalar, ...] = ()
    """The levels of an ordinal column, lowest first. Numbers and common scales need none."""
    unit: Literal["seconds", "milliseconds", "days"] = "seconds"
    """What a number counts since the start of 1970, when it becomes a date."""

    learns = False

    @property
    def accepts(self) -> tuple[Kind, ...]:
        if self.type in ("ordinal", "ratio"):
            return LEVELS
        if self.type == "date":
            return ("number", "category", "text", "date")
        return ANY_KIND if self.type == "identifier" else (*LEVELS, "date", "time")

    def validate(self) -> None:
        goes_with(self, "type", order="ordinal", unit="date")
        check_order(self.order)

    def learn(self, column: Column, context: Context) -> Learning[None]:
        x = col(column)
        if self.type == "identifier":
            refuse_reserved(column)
        if order := as_order_of(column, self.order):
            refuse_unlisted(column, (yield stats.counts(where(x.is_in(order), None, x))))
        converted = self.apply(x, None)
        if converted.type != x.type and (
            lost := (yield stats.counts(where(converted.is_missing(), x, None)))
        ):
            wanted = "dates" if self.type == "date" else "numbers"
            remedy = "Check the unit" if x.type == "number" else "Read the file with tw.read"
            raise ColumnError(
                f"{column.name!r} holds {quoted(lost, most=4)}, which cannot be read as {wanted}. "
                f"{remedy}, or use MarkMissing or Recode first."
            )

    def apply(self, x: Expr, state: None) -> Expr:
        if self.type in ("interval", "ratio"):
            return x.as_number()
        if self.type == "date" and x.type != "date":
            seconds = x.as_number() * _SECONDS[self.unit]
            return (seconds.fill(_iso_seconds(x)) if x.type == "text" else seconds).as_date()
        if self.type == "text" or (self.type == "nominal" and x.type in ("date", "time")):
            return x.as_text()
        return x

    def declare(self, column: Column, state: None) -> Mapping[str, Any]:
        if self.type == "identifier":
            return {"role": "identifier"}
        if self.type in ("date", "text"):
            return {"kind": self.type, "measure": None, "order": ()}
        order = as_order_of(column, self.order)
        is_label = self.apply(col(column), None).type == "text"
        return {"measure": self.type, "order": order} | ({"kind": "category"} if is_label else {})

    def explain(self, state: None) -> Rows:
        return [{"type": self.type, "order": self.order or None}]


def _iso_seconds(text: Expr) -> Expr:
    """Seconds since 1970 from `2024-01-31 09:00:00`, by arithmetic that every engine shares."""

    def digits(start: int, end: int) -> Expr:
        return text.left(end).replace(f"^.{{1,{start}}}" if start else "Z", "").replace("Z", "").as_number()

    year, month, day = digits(0, 4), digits(5, 7), digits(8, 10)
    # Years are counted from March, which puts each leap day at the end of one.
    years = year - (month < 3).flag()
    before_month = month.lookup({m: float((153 * ((m + 9) % 12) + 2) // 5) for m in range(1, 13)})
    leap_days = (years / 4).math("floor") - (years / 100).math("floor") + (years / 400).math("floor")
    midnight = (years * 365 + leap_days + before_month + day - 719_469) * 86_400
    clock = digits(11, 13).fill(0) * 3600 + digits(14, 16).fill(0) * 60 + digits(17, 26).fill(0)
    is_real = text.replace(_ISO_DATE, "").equals("") & midnight.as_date().part("day").equals(day)
    return where(is_real, midnight + clock, None)
