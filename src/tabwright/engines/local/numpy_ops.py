"""A short cut through NumPy for the commonest operations, with the same bits as Polars gives.

On a few thousand rows, building and planning a Polars expression takes longer than running it. On millions,
a block of rows stays in the cache through all of an expression's operations.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabwright.core.expr import Expr
from tabwright.core.memory import blank
from tabwright.core.threads import parallel_map
from tabwright.engines.local.codes import Codes

if TYPE_CHECKING:
    from tabwright.engines.local.table import LocalTable

Numbers: TypeAlias = Callable[[slice], Any]
"""From some rows to their values, or to one value for them all. NaN stands for missing."""

_BLOCK_ROWS = 125_000
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {"equal": np.equal, "less": np.less}


Made: TypeAlias = dict[str, tuple[pl.Series, NDArray[Any]]]
"""Each column, and its memory as an array that can be written to."""


def short_cuts(outputs: Mapping[str, Expr], table: "LocalTable") -> Made:
    """The outputs that NumPy makes sooner than Polars."""
    tests = {name: x.args[0] for name, x in outputs.items() if _is_flag_of_labels(x)}
    others = {name: x for name, x in outputs.items() if x.op != "flag" and _is_quicker(x, table)}
    if not table.is_large:
        made = _flags(tests, table) if tests else {}
        return made | _columns(_evaluated(others.values(), table), others) if others else made
    # An array for each source, so that threads share the wait for memory, and a dropped column is freed.
    by_source: dict[tuple[str, ...], dict[str, Expr]] = defaultdict(dict)
    for name, test in tests.items():
        by_source[test.columns][name] = test
    arrays = parallel_map(lambda own: _flags(own, table), by_source.values())
    arrays += parallel_map(lambda item: _columns(_evaluated([item[1]], table), [item[0]]), others.items())
    return {name: values for one in arrays for name, values in one.items()}


def short_cut(expr: Expr, table: "LocalTable") -> pl.Series | None:
    """The values as floats, if NumPy makes them sooner than Polars."""
    return _series(_evaluated([expr], table)[0]) if _is_quicker(expr, table) else None


def _is_quicker(expr: Expr, table: "LocalTable") -> bool:
    return (expr.op in _ARITHMETIC if table.is_large else expr.op != "column") and _is_covered(expr)


def _evaluated(exprs: Collection[Expr], table: "LocalTable") -> NDArray[np.float64]:
    """A row of results for each expression."""
    results = blank((len(exprs), table.height), np.float64)
    with np.errstate(all="ignore"):
        for expr, result in zip(exprs, results, strict=True):
            numbers = _compiled(expr, table, {})
            for start in range(0, len(result), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                result[rows] = numbers(rows)
    return results


def _series(values: NDArray[Any]) -> pl.Series:
    # NaN is the one value that `max` never passes over.
    return pl.Series(values, nan_to_null=values.dtype.kind == "f" and bool(np.isnan(values.max(initial=0))))


def _columns(rows: NDArray[Any], names: Iterable[str]) -> Made:
    """Slicing one series is several times as quick as making many."""
    end_to_end, height = _series(rows.ravel()), rows.shape[1]
    return {name: (end_to_end.slice(i * height, height).alias(name), rows[i]) for i, name in enumerate(names)}


def _is_flag_of_labels(expr: Expr) -> bool:
    return expr.op == "flag" and expr.args[0].op == "is_in" and _is_labels(expr.args[0].args[0])


def _is_labels(expr: Expr) -> bool:
    return expr.op == "column" and expr.type == "text"


def _flags(tests: Mapping[str, Expr], table: "LocalTable") -> Made:
    indicators = blank((len(tests), table.height), np.bool_)
    for test, row in zip(tests.values(), indicators, strict=True):
        codes = table.codes(test.args[0])
        if len(test.data) == 1:
            np.equal(codes.positions, codes.position_of.get(test.data[0], -1), out=row)
        else:
            is_in = np.zeros(len(codes.levels) + 1, bool)
            is_in[codes.find(test.data)] = True
            is_in.take(codes.positions, out=row)
    return _columns(indicators.view(np.int8), tests)


def _is_covered(expr: Expr) -> bool:
    if expr.type != "number":
        return False
    if expr.op in ("column", "literal"):
        return True
    if expr.op == "lookup":
        return _is_labels(expr.args[0]) and expr.args[1].op == "literal"
    if expr.op in ("where", "flag"):
        test = expr.args[0]
        return test.op in _COMPARISONS and all(map(_is_covered, (*test.args, *expr.args[1:])))
    return expr.op in (*_ARITHMETIC, "fill", "abs", "power") and all(map(_is_covered, expr.args))


def _compiled(expr: Expr, table: "LocalTable", read: dict[str, Any]) -> Numbers:
    """`read` holds the columns that are arrays already."""
    op = expr.op
    if op == "column":
        if expr.data[0] not in read:
            read[expr.data[0]] = table.values(expr).to_numpy()
        return read[expr.data[0]].__getitem__
    if op == "literal":
        constant = np.nan if expr.data[0] is None else expr.data[0]
        return lambda _: constant
    if op == "lookup":
        return _lookup(expr, table.codes(expr.args[0]))
    operands = (*expr.args[0].args, *expr.args[1:]) if op in ("where", "flag") else expr.args
    x, *others = [_compiled(operand, table, read) for operand in operands]
    if op == "abs":
        return lambda rows: np.abs(x(rows))
    y, *choices = others
    if op == "where":
        compare, (then, otherwise) = _COMPARISONS[expr.args[0].op], choices
        return lambda rows: _chosen(compare(x(rows), y(rows)), then(rows), otherwise(rows))
    if op == "flag":
        return lambda rows: _flag(_COMPARISONS[expr.args[0].op], x(rows), y(rows))
    if op in _ARITHMETIC:
        is_scratch = expr.args[0].op in _ARITHMETIC
        return lambda rows: _ARITHMETIC[op](a := x(rows), y(rows), out=a if is_scratch and a.ndim else None)
    return lambda rows: (power if op == "power" else _filled)(x(rows), y(rows))


def _lookup(expr: Expr, codes: Codes) -> Numbers:
    keys, values = expr.data
    results = np.full(len(codes.levels) + 1, expr.args[1].data[0], np.float64)
    results[codes.find(keys)] = np.fromiter(values, np.float64, len(values))
    return lambda rows: results.take(codes.positions[rows])


def _chosen(condition: Any, then: Any, otherwise: Any) -> Any:
    if not condition.any():
        return otherwise
    if isinstance(then, float) and isinstance(otherwise, float):
        # `where` branches for each row, which is slow when the condition is hard to foresee.
        return np.array([otherwise, then]).take(condition.view(np.uint8))
    return np.where(condition, then, otherwise)


def _flag(compare: Callable[..., Any], x: Any, y: Any) -> Any:
    return np.where(np.isnan(x) | np.isnan(y), np.nan, compare(x, y))


def _filled(x: Any, filler: Any) -> Any:
    return np.where(np.isnan(x), filler, x)


def power(x: Any, y: Any) -> Any:
    """NaN where it is undefined.

    For a lone exponent NumPy takes short cuts that change last bits, so it gets full arrays of two or more.
    """
    shape = np.broadcast(x, y).shape
    if not (rows := math.prod(shape)):
        return np.empty(0)
    size = max(rows, 2)
    x, y = (np.ascontiguousarray(v) if np.size(v) == size else np.full(size, v) for v in (x, y))
    with np.errstate(all="ignore"):
        powers = np.power(x, y)
    is_defined = np.isfinite(powers) & (x == x) & (y == y)
    powers = powers if is_defined.all() else np.where(is_defined, powers, np.nan)
    return powers[:rows] if shape else powers[0]
