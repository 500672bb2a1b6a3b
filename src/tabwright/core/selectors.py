"""Choose columns by what they are. Combine selectors with `|`, `&`, `-` and `~`.

A selector matches features only: never the target, time, group, weight or identifier columns.

>>> numeric() - named("zip")
(numeric() - named('zip'))
"""

import re
from collections.abc import Callable
from typing import Any

from tabwright.core.errors import UsageError
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema

__all__ = [
    "boolean",
    "categorical",
    "dates",
    "derived_from",
    "everything",
    "matches",
    "measured",
    "named",
    "numeric",
    "text",
]


class Selector(Record):
    op: str
    args: tuple[Any, ...] = ()

    def select(self, schema: Schema) -> list[Column]:
        return [column for column in schema.features if self.accepts(column)]

    def accepts(self, column: Column) -> bool:
        return _TESTS[self.op](column, *self.args)

    def __or__(self, other: "Selector | str | list[str]") -> "Selector":
        return self._with("|", other)

    def __and__(self, other: "Selector | str | list[str]") -> "Selector":
        return self._with("&", other)

    def __sub__(self, other: "Selector | str | list[str]") -> "Selector":
        return self._with("-", other)

    def __invert__(self) -> "Selector":
        return everything() - self

    def _with(self, op: str, other: "Selector | str | list[str]") -> "Selector":
        if not isinstance(other, Selector):
            other = named(other) if isinstance(other, str) else named(*other)
        return Selector(op, (self, other))

    def __repr__(self) -> str:
        if self.op in ("|", "&", "-"):
            return f"({self.args[0]!r} {self.op} {self.args[1]!r})"
        return f"{self.op}({', '.join(map(repr, self.args))})"


def everything() -> Selector:
    return Selector("everything")


def numeric() -> Selector:
    """Numbers, except those declared nominal."""
    return Selector("numeric")


def measured() -> Selector:
    """`numeric`, without one-hot columns and without numbers declared ordinal."""
    return Selector("measured")


def categorical() -> Selector:
    """Labels, booleans, and numbers declared nominal or ordinal. Not free text."""
    return Selector("categorical")


def boolean() -> Selector:
    return Selector("boolean")


def text() -> Selector:
    """Free text."""
    return Selector("text")


def dates() -> Selector:
    """Dates and times of day."""
    return Selector("dates")


def named(*names: str) -> Selector:
    """Those of these columns that exist."""
    return Selector("named", names)


def matches(pattern: str) -> Selector:
    """Columns in whose name the regular expression is found."""
    try:
        re.compile(pattern)
    except re.error as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}.") from None
    return Selector("matches", (pattern,))


def derived_from(*sources: str) -> Selector:
    """Columns made from any of these input columns."""
    return Selector("derived_from", sources)


_TESTS: dict[str, Callable[..., bool]] = {
    "everything": lambda c: True,
    "numeric": lambda c: c.kind == "number" and c.measure != "nominal",
    "measured": lambda c: c.kind == "number" and c.measure not in ("nominal", "ordinal") and not c.one_hot_of,
    "categorical": lambda c: c.kind in ("category", "boolean") or c.measure in ("nominal", "ordinal"),
    "boolean": lambda c: c.kind == "boolean",
    "text": lambda c: c.kind == "text",
    "dates": lambda c: c.kind in ("date", "time"),
    "named": lambda c, *names: c.name in names,
    "matches": lambda c, pattern: re.search(pattern, c.name) is not None,
    "derived_from": lambda c, *sources: any(source in sources for source in c.sources),
    "|": lambda c, left, right: left.accepts(c) or right.accepts(c),
    "&": lambda c, left, right: left.accepts(c) and right.accepts(c),
    "-": lambda c, left, right: left.accepts(c) and not right.accepts(c),
}
