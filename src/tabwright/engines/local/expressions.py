"""The expression tree as Polars expressions."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from tabwright.core.expr import EARLIEST_SECOND, LARGEST_WHOLE, LATEST_SECOND, Expr, Type
from tabwright.core.schema import named, safe_name
from tabwright.engines.local.numpy_ops import power

DTYPES: dict[Type, Any] = {
    "number": pl.Float64,
    "boolean": pl.Boolean,
    "text": pl.String,
    "date": pl.Datetime("us"),
    "time": pl.Time,
    "other": pl.Null,
}


def as_output(expr: Expr) -> pl.Expr:
    """A column as it is stored: integers stay integers."""
    if expr.op == "column":
        return named(expr.data[0])
    return _OPERATIONS[expr.op](expr, *map(as_operand, expr.args))


def as_operand(expr: Expr) -> pl.Expr:
    stored = as_output(expr)
    if expr.type == "date" and expr.op == "column":
        return stored.map_batches(_wall_clock, return_dtype=DTYPES["date"], is_elementwise=True)
    if expr.type == "number" and expr.op in ("column", "flag", "whole"):
        return stored.cast(pl.Float64)
    return stored


def _finite(x: pl.Expr) -> pl.Expr:
    return pl.when(x.is_finite()).then(x)


def _power(operands: Sequence[pl.Series]) -> pl.Series:
    # Polars' own `pow` takes short cuts for a single row, which change last bits.
    return pl.Series(power(*(operand.to_numpy() for operand in operands)), nan_to_null=True)


def _divide(_: Expr, x: pl.Expr, y: pl.Expr) -> pl.Expr:
    # Polars multiplies by the reciprocal of a constant, for batches only. A full column avoids that.
    return x / pl.when(y != 0).then(y + x * 0.0)


def _expm1(_: Expr, x: pl.Expr) -> pl.Expr:
    # Kahan's formula keeps the digits that exp(x) - 1 loses near zero.
    u = x.exp()
    return _finite(pl.when(u == 1).then(x).when(x.abs() > 1).then(u - 1).otherwise((u - 1) * x / u.log()))


def _is_in(expr: Expr, x: pl.Expr) -> pl.Expr:
    if len(expr.data) == 1:
        return x.eq_missing(pl.lit(expr.data[0]))
    return x.is_in(pl.Series(expr.data, dtype=DTYPES[expr.args[0].type]).implode()).fill_null(False)


def _lookup(expr: Expr, x: pl.Expr, default: pl.Expr) -> pl.Expr:
    keys = pl.Series(expr.data[0], dtype=DTYPES[expr.args[0].type])
    values = pl.Series(expr.data[1], dtype=DTYPES[expr.type])
    return x.replace_strict(keys, values, default=default, return_dtype=DTYPES[expr.type])


def _bucket(expr: Expr, x: pl.Expr) -> pl.Expr:
    edges = pl.lit(pl.Series(expr.data, dtype=pl.Float64))
    return pl.when(x.is_not_null()).then(edges.search_sorted(x, side="right").cast(pl.Float64))


def _seconds(expr: Expr, x: pl.Expr) -> pl.Expr:
    micros = x.cast(pl.Int64) // 1000 if expr.args[0].type == "time" else x.dt.epoch("us")
    return (micros // 1_000_000).cast(pl.Float64) + (micros % 1_000_000).cast(pl.Float64) * 1e-6


def _from_seconds(_: Expr, x: pl.Expr) -> pl.Expr:
    valid = pl.when(x.is_between(EARLIEST_SECOND, LATEST_SECOND)).then(x)
    return (valid * 1e6 + 0.5).floor().cast(pl.Int64).cast(pl.Datetime("us"))


def _part(expr: Expr, x: pl.Expr) -> pl.Expr:
    part = expr.data[0]
    return getattr(x.dt, "ordinal_day" if part == "day_of_year" else part)().cast(pl.Float64)


def _format(expr: Expr, x: pl.Expr) -> pl.Expr:
    source = expr.args[0].type
    if source == "number":
        is_whole = (x == x.floor()) & (x.abs() <= LARGEST_WHOLE)
        return (
            pl.when(is_whole)
            .then(x.cast(pl.Int64, strict=False).cast(pl.String))
            .otherwise(x.cast(pl.String))
        )
    if source == "date":
        return x.dt.strftime("%Y-%m-%d %H:%M:%S")
    return x.dt.strftime("%H:%M:%S") if source == "time" else x.cast(pl.String)


def _wall_clock(values: pl.Series) -> pl.Series:
    """Dates as midnight, and times in a zone as its wall clock."""
    values = safe_name(values)
    return (values if values.dtype == pl.Date else values.dt.replace_time_zone(None)).cast(pl.Datetime("us"))


_OPERATIONS: dict[str, Callable[..., pl.Expr]] = {
    "literal": lambda e: pl.lit(e.data[0], dtype=DTYPES[e.type]),
    "add": lambda _, x, y: x + y,
    "subtract": lambda _, x, y: x - y,
    "multiply": lambda _, x, y: x * y,
    "divide": _divide,
    "power": lambda _, x, y: pl.map_batches([x, y], _power, pl.Float64, is_elementwise=True),
    "abs": lambda _, x: x.abs(),
    "floor": lambda _, x: x.floor(),
    "sqrt": lambda _, x: pl.when(x >= 0).then(x).sqrt(),
    "log": lambda _, x: pl.when(x > 0).then(x).log(),
    "log1p": lambda _, x: pl.when(x > -1).then(x).log1p(),
    "exp": lambda _, x: _finite(x.exp()),
    "expm1": _expm1,
    "sin": lambda _, x: x.sin(),
    "cos": lambda _, x: x.cos(),
    "equal": lambda _, x, y: x == y,
    "less": lambda _, x, y: x < y,
    "and": lambda _, x, y: x & y,
    "or": lambda _, x, y: x | y,
    "not": lambda _, x: ~x,
    "is_missing": lambda _, x: x.is_null(),
    "is_in": _is_in,
    "fill": lambda _, x, y: x.fill_null(y),
    "where": lambda _, condition, x, y: pl.when(condition).then(x).otherwise(y),
    "lookup": _lookup,
    "bucket": _bucket,
    "flag": lambda _, x: x.cast(pl.Int8),
    "whole": lambda _, x: x.cast(pl.Int64, strict=False),
    "parse": lambda _, x: _finite(x.str.strip_chars(" ").cast(pl.Float64, strict=False)),
    "format": _format,
    "seconds": _seconds,
    "from_seconds": _from_seconds,
    "part": _part,
    "lower": lambda _, x: x.str.to_lowercase(),
    "replace": lambda e, x: x.str.replace_all(e.data[0], e.data[1].replace("$", "$$")),
    "normalize": lambda e, x: x.str.normalize(e.data[0]),
    "left": lambda e, x: x.str.slice(0, e.data[0]),
    "length": lambda _, x: x.str.len_chars().cast(pl.Float64),
    "contains": lambda _, x, y: x.str.contains(y, literal=True),
    "concat": lambda _, x, y: x + y,
}
