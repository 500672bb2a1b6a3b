"""Tidying values by rules that the user gives."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.errors import ColumnError, UsageError, quoted
from tabwright.core.expr import Expr, col, fold, literal, where
from tabwright.core.findings import Tally
from tabwright.core.options import Count
from tabwright.core.record import Record
from tabwright.core.schema import Column, Kind, Measure
from tabwright.core.stats import Learning
from tabwright.core.step import LEVELS, Columns, ColumnStep, Rows
from tabwright.steps.values import SPACES, Finite, Scalar, as_value_of

_GARBAGE = (
    "[\\x00-\\x08\\x0e-\\x1f\\x7f\x80-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\ufffd]"
)
_ACCENTS = "[\u0300-\u036f]"
_USUAL_MARKERS = ("", "?", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan")


def trimmed(text: Expr) -> Expr:
    """With single spaces inside, and none at the ends."""
    return text.replace(SPACES, " ").replace("^ | $", "")


class CleanText(ColumnStep[None]):
    """Tidy text. A value with nothing left becomes missing.

    >>> demo(CleanText(), city=["  New   York ", "NEW\\u200b YORK", " "])
    {'city': ['new york', 'new york', None]}
    """

    trim: bool = True
    """Remove spaces at the ends, and make each run of spaces, tabs and line ends one space."""
    fold_case: bool = True
    """Make letters lower case."""
    unicode: Literal["NFKC", "NFC", "keep"] = "NFKC"
    """The normal form. `NFC` only joins letters to their accents; `NFKC` also undoes ligatures."""
    remove_garbage: bool = True
    """Remove control characters, invisible marks and the sign left by a wrong encoding."""
    remove_accents: bool = False
    """Turn `é` into `e`."""
    max_length: Count | None = None
    """Cut to this many characters."""

    accepts = ("category", "text")
    learns = False

    def apply(self, x: Expr, state: None) -> Expr:
        if self.remove_garbage:
            x = x.replace(_GARBAGE, "")
        if self.unicode != "keep":
            x = x.normalize(self.unicode)
        if self.fold_case:
            x = x.lower()
        if self.remove_accents:
            x = x.normalize("NFD").replace(_ACCENTS, "").normalize("NFC")
        if self.trim:
            x = trimmed(x)
        if self.max_length:
            x = x.left(self.max_length).replace(" $", "") if self.trim else x.left(self.max_length)
        return where(x.equals(""), None, x)

    def declare(self, column: Column, state: None) -> Mapping[str, Any]:
        return {"order": ()}  # The levels may now be spelled otherwise.


class Recoding(Record):
    values: dict[Any, Any]


class Recode(ColumnStep[Recoding]):
    """Replace values by a dictionary. Missing values stay missing.

    Values that it does not list are kept. Where they cannot be, as when labels become numbers, they are
    refused in training rows and become missing in new ones.

    >>> demo(Recode(["sex"], mapping={"m": "male", "f": "female"}), sex=["m", "f", "other", None])
    {'sex': ['male', 'female', 'other', None]}
    """

    columns: Columns = field(kw_only=False)
    """Names or a selector."""
    mapping: Mapping[Scalar, Scalar | None]
    """Each old value and its new one."""
    default: Scalar | None = None
    """The value for everything that is not listed."""

    accepts = LEVELS
    learns = False

    def validate(self) -> None:
        if len({type(value) for value in (*self.mapping.values(), self.default) if value is not None}) > 1:
            raise UsageError("the new values must be all text, all numbers or all true and false.")

    def learn(self, column: Column, context: Context) -> Learning[Recoding]:
        x = col(column)
        values = {as_value_of(x, old): new for old, new in self.mapping.items()}
        if None in values:
            invalid = [old for old in self.mapping if as_value_of(x, old) is None]
            raise ColumnError(
                f"{column.name!r} is a {column.kind} column, so it cannot hold {quoted(invalid)}. "
                "Correct the mapping, or leave the column out."
            )
        if self.default is None and self._kept(x) is None:
            unlisted = yield stats.counts(where(x.is_in(values), None, x))
            if unlisted:
                raise ColumnError(
                    f"{column.name!r} holds {quoted(unlisted)}, which the mapping does not list and the new "
                    "type cannot hold. Add them to the mapping, or give a default."
                )
        return Recoding(values)

    def _new(self, x: Expr) -> Expr:
        """A value of the new type."""
        given = [value for value in (*self.mapping.values(), self.default) if value is not None]
        return literal(given[0]) if given else x

    def _kept(self, x: Expr) -> Expr | None:
        new = self._new(x).type
        return x if new == x.type else x.as_text() if new == "text" else None

    def apply(self, x: Expr, state: Recoding) -> Expr:
        others = self._kept(x) if self.default is None else where(x.is_missing(), None, self.default)
        return x.lookup(state.values, default=others, type=self._new(x).type)

    def declare(self, column: Column, state: Recoding) -> Mapping[str, Any]:
        if self._new(col(column)).type != col(column).type:
            return {}
        levels = (
            state.values.get(old, old if self.default is None else self.default) for old in column.order
        )
        order = tuple(level for level in dict.fromkeys(levels) if level is not None)
        return {"measure": column.measure, "order": order}

    def explain(self, state: Recoding) -> Rows:
        return [{"value": old, "into": new} for old, new in state.values.items()]


class MarkMissing(ColumnStep[int]):
    """Make sentinels and impossible values missing.

    With no options, it takes the usual markers in text: an empty value, `?`, `N/A`, `NULL` and `NaN`.

    >>> demo(MarkMissing(values=[-999], high=120), age=[41, -999, 230])
    {'age': [41.0, None, None]}
    """

    values: tuple[Scalar, ...] = ()
    """The values that stand for missing. Write a date as `1900-01-01`."""
    low: Finite | str | None = None
    """The lowest possible number or date."""
    high: Finite | str | None = None
    """The highest possible number or date."""

    learns = False

    @property
    def _bounds(self) -> list[float | str]:
        return [bound for bound in (self.low, self.high) if bound is not None]

    @property
    def accepts(self) -> tuple[Kind, ...]:
        return ("number", "date", "time") if self._bounds else (*LEVELS, "date", "time")

    @property
    def least_measure(self) -> Measure:
        return "ordinal" if self._bounds else "nominal"

    def validate(self) -> None:
        low, high = self.low, self.high
        if len(self._bounds) == 2 and (type(low) is not type(high) or self._bounds != sorted(self._bounds)):
            raise UsageError("low and high must be two numbers or two dates, with low the lesser.")

    def suits(self, column: Column) -> bool:
        # Unless it is named, a column of labels or booleans does not lose its `0` to a numeric sentinel.
        given = self._bounds or self.values or _USUAL_MARKERS
        x = col(column)
        fitting = [
            v
            for v in given
            if literal(v).type == x.type or (x.type in ("date", "time") and as_value_of(x, v))
        ]
        return bool(fitting) and super().suits(column)

    def learn(self, column: Column, context: Context) -> Learning[int]:
        x = col(column)
        if any(as_value_of(x, bound) is None for bound in self._bounds):
            raise ColumnError(
                f"{column.name!r} is a {column.kind} column, which {quoted(self._bounds)} cannot bound. "
                "Give numbers for numbers, and dates as '2024-01-31'."
            )
        before, after = yield stats.count(x), stats.count(self.apply(x, 0))
        if marked := before - after:
            context.note(
                "marked", (Tally(marked, "value"), f" of {column.name!r} became missing."), column.name
            )
        return marked

    def apply(self, x: Expr, state: int) -> Expr:
        markers = self.values or (_USUAL_MARKERS if x.type == "text" else ())
        tests = [x.is_in(as_value_of(x, value) for value in markers)]
        if self.low is not None:
            tests.append(x < as_value_of(x, self.low))
        if self.high is not None:
            tests.append(x > as_value_of(x, self.high))
        return where(fold("or", tests), None, x)

    def explain(self, state: int) -> Rows:
        return [{"made missing": state}]
