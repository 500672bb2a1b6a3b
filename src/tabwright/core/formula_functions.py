"""The functions that a formula may call, and how values of different types are combined."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime, time
from functools import reduce
from typing import Any, get_args

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.expr import LARGEST_NUMBER, DatePart, Expr, Function, literal, where

DAY = 86_400.0


def finite(x: Expr) -> Expr:
    """Missing where arithmetic has overflowed."""
    if x.type != "number" or x.op in ("column", "literal", "flag"):
        return x
    return where(x.math("abs") < LARGEST_NUMBER, x, None)


def is_none(x: Expr) -> bool:
    return x.op == "literal" and x.data[0] is None


def number(x: Expr) -> Expr:
    """In arithmetic, true and false are 1 and 0."""
    return x.flag() if x.type == "boolean" else x


def truth(x: Expr) -> Expr:
    if x.type != "boolean":
        what = repr(x.data[0]) if x.op in ("column", "literal") else "A condition"
        raise TabwrightError(f"{what} is not true or false. Compare it with something, as in x > 0.")
    return x


def constant(x: Expr, what: str) -> Any:
    if x.op != "literal":
        raise TabwrightError(f"{what} must be written out, not worked out from columns.")
    return x.data[0]


def alike(*values: Expr) -> list[Expr]:
    """Give None the others' type. Text beside a date is a date, and a boolean beside a number is 1 or 0."""
    types = [x.type for x in values if not is_none(x)] or ["number"]
    if "date" in types or "time" in types:
        values = tuple(
            _moment(x, "date" in types) if x.op == "literal" and x.type == "text" else x for x in values
        )
    elif "number" in types:
        values = tuple(map(number, values))
    known = next((x.type for x in values if not is_none(x)), types[0])
    return [literal(None, known) if is_none(x) else x for x in values]


def position(x: Expr, order: Sequence[Any]) -> Expr:
    """Where a value stands in a declared order."""
    if x.op == "literal" and x.data[0] not in order:
        raise TabwrightError(f"{x.data[0]!r} is not one of the ordered levels {quoted(order)}.")
    if x.op == "literal":
        return literal(order.index(x.data[0]))
    return x.lookup({level: float(place) for place, level in enumerate(order)})


def plus(x: Expr, y: Expr) -> Expr:
    """Texts are joined, and a number added to a date is days."""
    if x.type == "text":
        return x.concat(y)
    if y.type == "date":
        x, y = y, x
    return (x.as_number() + y * DAY).as_date() if x.type == "date" else number(x) + number(y)


def minus(x: Expr, y: Expr) -> Expr:
    """Two dates differ by days."""
    if x.type == "date" and y.type == "number":
        return plus(x, -y)
    x, y = alike(x, y)
    return (x.as_number() - y.as_number()) / DAY if x.type == y.type == "date" else number(x) - number(y)


def choose(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    """Missing where the test is, so that an unknown is never counted as a no."""
    then, otherwise = alike(then, otherwise)
    return where(truth(test), then, where(~test, otherwise, None))


def _moment(text: Expr, has_date: bool = True) -> Expr:
    written = constant(text, "A date")
    try:
        return literal(datetime.fromisoformat(written) if has_date else time.fromisoformat(written))
    except (ValueError, TypeError):
        form = "a date. Write it as '2024-01-31'" if has_date else "a time. Write it as '09:30'"
        raise TabwrightError(f"{written!r} is not {form}.") from None


def _whole(x: Expr, what: str, low: int, high: int) -> int:
    value = constant(x, what)
    if x.type != "number" or value is None or not value.is_integer() or not low <= value <= high:
        raise TabwrightError(f"{what} must be a whole number from {low:,} to {high:,}.")
    return int(value)


def _round(x: Expr, digits: Expr | None = None) -> Expr:
    """Halves go away from zero, as in a spreadsheet."""
    places = 0 if digits is None else _whole(digits, "The number of digits", -15, 15)
    size, unit = x.math("abs"), 10.0 ** abs(places)
    if places < 0:
        return where(x < 0, -1.0, 1.0) * (size / unit + 0.5).math("floor") * unit + 0.0
    return where(x < 0, -1.0, 1.0) * (size * unit + 0.5).math("floor") / unit + 0.0


def _extreme(values: Sequence[Expr], is_least: bool) -> Expr:
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2
    x, y = _extreme(values[:middle], is_least), _extreme(values[middle:], is_least)
    return choose(x < y, x, y) if is_least else choose(x < y, y, x)


def _clip(x: Expr, low: Expr, high: Expr) -> Expr:
    x, low, high = alike(x, low, high)
    return where(x < low, low, where(x > high, high, x))


def _holds(x: Expr, part: Expr, form: str) -> Expr:
    text = constant(part, "The text to look for")
    if not isinstance(text, str) or not text:
        raise TabwrightError("Give the text to look for in quotes.")
    return x.replace(form.format(re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", text)), "").length() < x.length()


def _math(name: Function) -> Callable[[Expr], Expr]:
    return lambda x: number(x).math(name)


def _part(name: DatePart) -> Callable[[Expr], Expr]:
    return lambda date: date.part(name)


FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: _math(name) for name in get_args(Function)},
    **{name: _part(name) for name in get_args(DatePart)},
    "ceil": lambda x: -(-x).math("floor"),
    "round": _round,
    "log2": lambda x: x.math("log") / math.log(2),
    "log10": lambda x: x.math("log") / math.log(10),
    "min": lambda x, y, *more: _extreme(alike(x, y, *more), is_least=True),
    "max": lambda x, y, *more: _extreme(alike(x, y, *more), is_least=False),
    "clip": _clip,
    "where": choose,
    "fill": lambda x, other, *more: reduce(Expr.fill, alike(x, other, *more)),
    "is_missing": lambda x: x.is_missing(),
    "number": lambda x: x.as_number(),
    "text": lambda x: x.as_text(),
    "date": lambda text: _moment(text),
    "lower": lambda text: text.lower(),
    "length": lambda text: text.length(),
    "left": lambda text, count: text.left(_whole(count, "The number of characters", 0, 10**6)),
    "contains": lambda text, part: _holds(text, part, "{}"),
    "starts_with": lambda text, part: _holds(text, part, "^{}"),
    "ends_with": lambda text, part: _holds(text.concat("\x1f"), part, "{}\x1f$"),
}
