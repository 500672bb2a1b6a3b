"""Values as options give them, and as columns hold them."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from tabwright.core.errors import ColumnError, TabwrightError, UsageError
from tabwright.core.expr import Expr, col, literal
from tabwright.core.schema import Column
from tabwright.core.target import label_of

Finite = Annotated[float, Field(allow_inf_nan=False)]
Scalar = bool | str | Finite
# Spelled out, because engines disagree on what \s and \p{C} hold.
SPACES = "[ \\t\\n\\r\\f\\x0b\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"


def one_or_more(given: Any) -> Any:
    return tuple(given) if isinstance(given, list | tuple | range) else (given,)


def as_value_of(x: Expr, value: Any) -> Any:
    """An option's value as the column would hold it, or None if it cannot. TOML's keys are always text."""
    if x.type == "text":
        return label_of(value)
    if x.type == "boolean":
        return {"true": True, "1": True, "false": False, "0": False}.get(label_of(value).lower())
    try:
        if x.type == "number":
            return float(value)
        from tabwright.core.formula_functions import alike  # Only dates need it, so predicting seldom does.

        return alike(x, literal(value))[1].data[0] if isinstance(value, str) else None
    except (ValueError, TabwrightError):
        return None


def check_order(order: Sequence[Any]) -> None:
    if len(set(order)) < len(order):
        raise UsageError("order names a level twice. Give each level once.")


def as_order_of(column: Column, order: Sequence[Any]) -> tuple[Any, ...]:
    levels = tuple(as_value_of(col(column), level) for level in order)
    if None in levels:
        raise ColumnError(f"{column.name!r} is a {column.kind} column. Give its order as such.")
    return levels


def group_label(key: Any) -> str:
    """A value of `key_of`, for a person."""
    return label_of(key).removesuffix("\x1f").replace("\x1f", ", ")
