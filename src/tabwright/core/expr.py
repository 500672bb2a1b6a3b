"""A small closed tree of row-wise operations, which every engine compiles.

Numbers are 64-bit floats. A missing input gives a missing result unless an operation says otherwise, and so
does a result that is undefined, such as a division by zero. `&` and `|` follow SQL's three-valued logic.
Dates are read as their wall clock: a plain date is midnight, and a time zone is set aside.
"""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from datetime import date, datetime, time
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tabwright.core.errors import TabwrightError
from tabwright.core.record import Record
from tabwright.core.schema import Column

Type = Literal["number", "boolean", "text", "date", "time", "other"]
Value: TypeAlias = float | bool | str | date | time | None
Operand: TypeAlias = "Expr | Value"
Function = Literal["abs", "floor", "sqrt", "log", "log1p", "exp", "expm1", "sin", "cos"]
DatePart = Literal["year", "month", "day", "weekday", "day_of_year", "hour", "minute", "second"]

LARGEST_WHOLE = 2.0**53
LARGEST_NUMBER = 1.797e308
EARLIEST_SECOND, LATEST_SECOND = -62_135_596_800.0, 253_402_300_799.0  # The years 1 to 9999.


class Expr(Record):
    op: str
    type: Type
    args: tuple["Expr", ...] = ()
    data: tuple[Any, ...] = ()
    """The operation's constants."""

    if TYPE_CHECKING:
        columns: tuple[str, ...] = field(init=False)
        """The columns that it reads."""

    def __init__(
        self, op: str, type: Type, args: tuple["Expr", ...] = (), data: tuple[Any, ...] = ()
    ) -> None:
        # Written out, as a frozen dataclass's own is slow enough to show when the table is small.
        columns = data if op == "column" else ()
        for arg in args:
            if arg.columns and arg.columns != columns:
                columns = tuple(dict.fromkeys(columns + arg.columns)) if columns else arg.columns
        own = self.__dict__
        own["op"], own["type"], own["args"], own["data"], own["columns"] = op, type, args, data, columns

    def __bool__(self) -> bool:
        raise TypeError("An expression has no truth value. Use &, |, ~ and where().")

    def __add__(self, other: Operand) -> "Expr":
        return _node("add", "number", "number", self, other)

    def __sub__(self, other: Operand) -> "Expr":
        return _node("subtract", "number", "number", self, other)

    def __rsub__(self, other: float) -> "Expr":
        return literal(other) - self

    def __mul__(self, other: Operand) -> "Expr":
        return _node("multiply", "number", "number", self, other)

    def __truediv__(self, other: Operand) -> "Expr":
        return _node("divide", "number", "number", self, other)

    def __pow__(self, other: Operand) -> "Expr":
        return _node("power", "number", "number", self, other)

    def __neg__(self) -> "Expr":
        return 0.0 - self

    __radd__, __rmul__ = __add__, __mul__

    def math(self, function: Function) -> "Expr":
        return _node(function, "number", "number", self)

    def equals(self, other: Operand) -> "Expr":
        return _node("equal", "boolean", self.type, self, other)

    def __lt__(self, other: Operand) -> "Expr":
        return _node("less", "boolean", self.type, self, other)

    def __gt__(self, other: Operand) -> "Expr":
        return _node("less", "boolean", self.type, other, self)

    def __le__(self, other: Operand) -> "Expr":
        return ~(self > other)

    def __ge__(self, other: Operand) -> "Expr":
        return ~(self < other)

    def __and__(self, other: Operand) -> "Expr":
        return _node("and", "boolean", "boolean", self, other)

    def __or__(self, other: Operand) -> "Expr":
        return _node("or", "boolean", "boolean", self, other)

    def __invert__(self) -> "Expr":
        return _node("not", "boolean", "boolean", self)

    def is_missing(self) -> "Expr":
        return Expr("is_missing", "boolean", (self,))

    def is_in(self, values: Iterable[Value]) -> "Expr":
        """Never missing: a missing input is in no list."""
        return Expr("is_in", "boolean", (self,), tuple(self._key(v) for v in values if v is not None))

    def fill(self, other: Operand) -> "Expr":
        """`other` where this is missing."""
        return _node("fill", self.type, self.type, self, other)

    def lookup(self, mapping: Mapping[Any, Any], default: Operand = None, type: Type = "number") -> "Expr":
        """The mapping's value, of `type`, or `default` where it has no such key. None may be a key."""
        return self.lookup_among(tuple(mapping), tuple(mapping.values()), default, type)

    def lookup_among(
        self, keys: Sequence[Any], values: Sequence[Any], default: Operand = None, type: Type = "number"
    ) -> "Expr":
        """`lookup`, for distinct keys and their values side by side."""
        are_ready = self.type == "text" and set(map(builtins.type, keys)) <= {str, NoneType}
        data = tuple(keys if are_ready else map(self._key, keys)), tuple(values)
        return Expr("lookup", type, (self, _operand(default, type)), data)

    def _key(self, value: Any) -> Any:
        if value is None or (self.type == "text" and isinstance(value, str)):
            return value
        return _operand(value, self.type).data[0]

    def bucket(self, edges: Iterable[float]) -> "Expr":
        """How many of the ascending edges are at or below the value."""
        return _node("bucket", "number", "number", self, data=tuple(map(float, edges)))

    def clip(self, low: float | None, high: float | None) -> "Expr":
        capped = self if high is None else where(self > high, high, self)
        return capped if low is None else where(self < low, low, capped)

    def flag(self) -> "Expr":
        """True and false as the small integers 1 and 0."""
        return _node("flag", "number", "boolean", self)

    def whole(self) -> "Expr":
        """A whole number, stored as an integer."""
        return _node("whole", "number", "number", self)

    def as_number(self) -> "Expr":
        """Booleans as 1 and 0, dates as seconds since 1970, times as seconds since midnight, text parsed."""
        if self.type in ("number", "boolean"):
            return self if self.type == "number" else self.flag()
        return Expr("parse" if self.type == "text" else "seconds", "number", (self,))

    def as_text(self) -> "Expr":
        """Numbers as `7` or `7.5`, booleans as `true` and `false`, dates as `2024-01-31 09:00:00`."""
        return self if self.type == "text" else Expr("format", "text", (self,))

    def as_date(self) -> "Expr":
        """Seconds since 1970 as a date and time."""
        return _node("from_seconds", "date", "number", self)

    def part(self, part: DatePart) -> "Expr":
        """One part of a date or a time of day. Monday is weekday 1."""
        return _node("part", "number", "time" if self.type == "time" else "date", self, data=(part,))

    def lower(self) -> "Expr":
        return _node("lower", "text", "text", self)

    def replace(self, pattern: str, replacement: str) -> "Expr":
        """Put plain text in place of every match. Keep to the regular expressions that all engines share."""
        return _node("replace", "text", "text", self, data=(pattern, replacement))

    def normalize(self, form: Literal["NFC", "NFKC", "NFD", "NFKD"]) -> "Expr":
        return _node("normalize", "text", "text", self, data=(form,))

    def left(self, characters: int) -> "Expr":
        return _node("left", "text", "text", self, data=(characters,))

    def length(self) -> "Expr":
        return _node("length", "number", "text", self)

    def contains(self, text: str) -> "Expr":
        return _node("contains", "boolean", "text", self, text)

    def concat(self, other: Operand) -> "Expr":
        return _node("concat", "text", "text", self, other)


def col(column: Column) -> Expr:
    return Expr("column", "text" if column.kind == "category" else column.kind, (), (column.name,))


def literal(value: Any, type: Type = "number") -> Expr:
    """A constant. `type` is needed only for None."""
    if value is None:
        return Expr("literal", type, data=(None,))
    if isinstance(value, float):
        return Expr("literal", "number", (), (float(value),))
    if isinstance(value, date):
        return Expr("literal", "date", data=(wall_clock(value),))
    kinds: tuple[tuple[Any, Type], ...] = ((bool, "boolean"), (str, "text"), (time, "time"))
    for python_type, name in kinds:
        if isinstance(value, python_type):
            return Expr("literal", name, data=(value,))
    return Expr("literal", "number", data=(float(value),))


def wall_clock(moment: date) -> datetime:
    return moment.replace(tzinfo=None) if isinstance(moment, datetime) else datetime.combine(moment, time())


def where(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    """`then` where the condition is true; `otherwise` where it is false or missing."""
    model = otherwise if then is None else then
    type = (model if isinstance(model, Expr) else literal(model)).type
    return Expr(
        "where", type, (_operand(condition, "boolean"), _operand(then, type), _operand(otherwise, type))
    )


def fold(op: Literal["add", "and", "or", "concat"], terms: Sequence[Expr]) -> Expr:
    """Combine one or more terms as a balanced tree, so that thousands of them stay shallow."""
    if len(terms) == 1:
        return terms[0]
    middle = len(terms) // 2
    return _node(op, terms[0].type, terms[0].type, fold(op, terms[:middle]), fold(op, terms[middle:]))


def key_of(columns: Sequence[Column]) -> Expr:
    """One value that stands for a combination of columns. It is missing where any of them is."""
    if len(columns) == 1 and columns[0].kind not in ("date", "time"):
        return col(columns[0])
    return fold("concat", [col(column).as_text().concat("\x1f") for column in columns])


def _node(op: str, gives: Type, takes: Type, *args: Operand, data: tuple[Any, ...] = ()) -> Expr:
    return Expr(op, gives, tuple([_operand(arg, takes) for arg in args]), data)


def _operand(value: Operand, type: Type) -> Expr:
    expr = value if isinstance(value, Expr) else literal(value, type)
    if expr.type != type:
        what = repr(expr.data[0]) if expr.op in ("column", "literal") else "The value"
        raise TabwrightError(f"{what} is {_A[expr.type]}, but {_A[type]} is needed here.")
    return expr


_A = {
    "number": "a number",
    "boolean": "true or false",
    "text": "text",
    "date": "a date",
    "time": "a time of day",
    "other": "a nested or binary value",
}
