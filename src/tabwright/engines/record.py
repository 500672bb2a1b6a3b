"""The engine for one record, held as a dict: plain Python functions, with nothing passed to `eval`."""

import math
import operator
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.expr import EARLIEST_SECOND, LARGEST_WHOLE, LATEST_SECOND, Expr, wall_clock
from tabwright.core.operations import Across, Block, ColumnOperation, Compute
from tabwright.engines.local.expressions import DTYPES
from tabwright.engines.local.table import LocalTable

Fields = dict[str, Any]
Compiled = Callable[[Mapping[str, Any]], Any]

_EPOCH = datetime(1970, 1, 1)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def compile_operation(operation: ColumnOperation, context: Context) -> Callable[[Fields], Fields]:
    """A function that may change the dict that it is given."""
    if isinstance(operation, Compute):
        outputs, drop = [(name, as_output(expr)) for name, expr in operation.outputs.items()], operation.drop

        def compute(record: Fields) -> Fields:
            made = {name: function(record) for name, function in outputs}
            for name in drop:
                record.pop(name, None)
            record.update(made)
            return record

        return compute

    if isinstance(operation, Block):
        parts, drop = block_parts(operation, context), operation.drop

        def block(record: Fields) -> Fields:
            made: Fields = {}
            for reads, writes, function in parts:
                made.update(zip(writes, function(*map(record.__getitem__, reads)), strict=True))
            for name in drop:
                record.pop(name, None)
            record.update(made)
            return record

        return block

    if not (operation.keeps_rows and operation.together in ((), [])):
        raise TabwrightError(
            f"{context.title} reads other rows, so one record is not enough. "
            f"Use transform with {operation.history or 'all the rows that belong together'}."
        )
    return _through_frame(operation, context)


def block_parts(
    block: Block, context: Context
) -> list[tuple[Sequence[str], Sequence[str], Callable[..., Any]]]:
    """Parts that can run apart: what each reads and writes, and the function between those values."""
    if not (for_cell := block.for_cell):
        run = _through_frame(block, context)

        def whole(*values: Any) -> list[Any]:
            return [*map(run(dict(zip(block.reads, values, strict=True))).__getitem__, block.writes)]

        return [(block.reads, block.writes, whole)]

    @lru_cache(len(block.reads))  # Several features of one record may ask.
    def made_from(name: str, cell: Any) -> list[Any]:
        return [None if type(v) is float and not math.isfinite(v) else v for v in for_cell(name, cell)]

    return [
        ([name], [c.name for c in block.outputs if c.sources == (name,)], partial(made_from, name))
        for name in block.reads
    ]


def _through_frame(operation: Block | Across, context: Context) -> Callable[[Fields], Fields]:
    empty = {c.name: DTYPES["text" if c.kind == "category" else c.kind] for c in context.schema}

    def run(record: Fields) -> Fields:
        row = [
            pl.Series(name, [v], dtype=empty.get(name) if v is None else None) for name, v in record.items()
        ]
        fresh = replace(context, findings=[])  # Or the notes on every record would pile up.
        made = LocalTable(pl.DataFrame(row or None, height=1)).run(operation, fresh).frame
        return made.row(0, named=True) if made.width else {}

    return run


def as_output(expr: Expr) -> Compiled:
    if expr.op == "column":
        return operator.itemgetter(expr.data[0])
    if expr.op == "flag" and expr.args[0].op == "is_in":  # Every one-hot output, so worth a single call.
        x, values = as_operand(expr.args[0].args[0]), frozenset(expr.args[0].data)
        return lambda record: 1 if x(record) in values else 0
    args = [as_operand(arg) for arg in expr.args]
    if expr.op in _SEES_MISSING:
        return _SEES_MISSING[expr.op](expr, *args)
    if expr.op in _BINARY:
        return _binary(_BINARY[expr.op], *args)
    return _unary(_UNARY[expr.op] if expr.op in _UNARY else _CONFIGURED[expr.op](expr), *args)


def as_operand(expr: Expr) -> Compiled:
    stored = as_output(expr)
    if expr.type == "number" and expr.op == "column":
        name = expr.data[0]
        return lambda record: None if (value := record[name]) is None else float(value)
    if expr.op in ("flag", "whole"):
        return _unary(float, stored)
    return _unary(wall_clock, stored) if expr.type == "date" and expr.op == "column" else stored


def _unary(function: Callable[[Any], Any], x: Compiled) -> Compiled:
    return lambda record: None if (value := x(record)) is None else function(value)


def _binary(function: Callable[[Any, Any], Any], x: Compiled, y: Compiled) -> Compiled:
    return lambda record: None if (a := x(record)) is None or (b := y(record)) is None else function(a, b)


def _logic(decisive: bool, _: Expr, x: Compiled, y: Compiled) -> Compiled:
    def combine(record: Mapping[str, Any]) -> bool | None:
        values = x(record), y(record)
        return decisive if decisive in values else None if None in values else not decisive

    return combine


def _literal(expr: Expr) -> Compiled:
    value = expr.data[0]
    return lambda _: value


def _is_in(expr: Expr, x: Compiled) -> Compiled:
    values = frozenset(expr.data)
    return lambda record: x(record) in values


def _lookup(expr: Expr, x: Compiled, default: Compiled) -> Compiled:
    mapping = dict(zip(*expr.data, strict=True))
    return lambda record: mapping[key] if (key := x(record)) in mapping else default(record)


def _defined(function: Callable[..., float]) -> Callable[..., float | None]:
    def guarded(*values: float) -> float | None:
        try:
            result = function(*values)
        except (ValueError, OverflowError):
            return None
        return result if math.isfinite(result) else None

    return guarded


def _power(x: float, y: float) -> float | None:
    # As `numpy_ops.power` calls it, for the same bits.
    with np.errstate(all="ignore"):
        result = np.power((x, x), (y, y)).item(0)
    return result if math.isfinite(result) else None


def _expm1(x: float) -> float:
    # The formula that the Polars compiler uses, for the same bits.
    u = math.exp(x)
    return x if u == 1 else u - 1 if abs(x) > 1 else (u - 1) * x / math.log(u)


def _parse(text: str) -> float | None:
    return _defined(float)(text) if _NUMBER.fullmatch(text.strip(" ")) else None


def _format(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) <= LARGEST_WHOLE else _shortest(value)
    return str(value.replace(microsecond=0))


def _shortest(value: float) -> str:
    """As Polars writes a float: Python differs only in how and when it uses an exponent."""
    text = repr(value)
    if text.endswith("e-05"):
        sign, digits = ("-" if value < 0 else ""), re.sub(r"\D", "", text[:-4])
        return f"{sign}0.0000{digits}"
    return text.replace("e-0", "e-")


def _seconds(value: datetime | time) -> float:
    since = (datetime.combine(_EPOCH, value) if isinstance(value, time) else value) - _EPOCH
    return float(since.days * 86_400 + since.seconds) + since.microseconds * 1e-6


def _from_seconds(seconds: float) -> datetime | None:
    if not EARLIEST_SECOND <= seconds <= LATEST_SECOND:
        return None
    return _EPOCH + timedelta(microseconds=math.floor(seconds * 1e6 + 0.5))


def _part(part: str, value: Any) -> float:
    if part == "weekday":
        return float(value.isoweekday())
    return float(value.timetuple().tm_yday if part == "day_of_year" else getattr(value, part))


_SEES_MISSING: dict[str, Callable[..., Compiled]] = {
    "literal": _literal,
    "and": partial(_logic, False),
    "or": partial(_logic, True),
    "is_missing": lambda _, x: lambda record: x(record) is None,
    "is_in": _is_in,
    "fill": lambda _, x, y: lambda record: y(record) if (value := x(record)) is None else value,
    "where": lambda _, condition, x, y: lambda record: x(record) if condition(record) else y(record),
    "lookup": _lookup,
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda x, y: x / y if y else None,
    "power": _power,
    "equal": operator.eq,
    "less": operator.lt,
    "contains": operator.contains,
    "concat": operator.add,
}
_UNARY: dict[str, Callable[[Any], Any]] = {
    **{name: _defined(getattr(math, name)) for name in ("sqrt", "log", "log1p", "exp", "sin", "cos")},
    "expm1": _defined(_expm1),
    "abs": abs,
    "floor": _defined(lambda x: float(math.floor(x))),
    "not": operator.not_,
    "flag": int,
    "whole": lambda x: int(x) if abs(x) < 2.0**63 else None,
    "parse": _parse,
    "format": _format,
    "seconds": _seconds,
    "from_seconds": _from_seconds,
    "lower": str.lower,
    "length": lambda text: float(len(text)),
}
_CONFIGURED: dict[str, Callable[[Expr], Callable[[Any], Any]]] = {
    "bucket": lambda e: lambda x: float(bisect_right(e.data, x)),
    "part": lambda e: partial(_part, e.data[0]),
    "replace": lambda e: partial(re.compile(e.data[0]).sub, e.data[1].replace("\\", "\\\\")),
    "normalize": lambda e: partial(unicodedata.normalize, e.data[0]),
    "left": lambda e: operator.itemgetter(slice(e.data[0])),
}
