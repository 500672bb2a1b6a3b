"""Formulas that people write, as expressions. Python's parser reads them; nothing is ever evaluated.

A formula holds column names (in backticks if they are odd), numbers, 'text', True, False and None, joined by
`+ - * / // % **`, comparisons, `and`, `or`, `not`, `in [...]`, `is None`, `a if test else b` and the
functions of `formula_functions`. A missing input gives a missing result, except in `is None` and `fill`.
"""

import ast
import keyword
import math
import operator
import re
from collections.abc import Callable, Mapping
from inspect import signature
from itertools import pairwise
from typing import Any

from tabwright.core import formula_functions as functions
from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.expr import LARGEST_NUMBER, Expr, col, fold, literal, where
from tabwright.core.formula_functions import FUNCTIONS, alike, number
from tabwright.core.schema import Measure, Schema

LONGEST = 5000
DEEPEST = 100
LARGEST = 100_000
"""Operations, once every shared part has been written out as the engines do."""

_TOKEN = re.compile(
    r"`(?P<quoted>(?:[^`]|``)*)`"
    r"""|(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
    r"|(?P<space>\s+)|(?P<word>(?:\w|[^\x00-\x7f\s])+)|(?P<stray>[#`'\"\\])",
    re.DOTALL,
)
_WORDS = {"true": True, "false": False, "null": None, "pi": math.pi}
_COPIES = {"divide": 3, "power": 4, "expm1": 12, "format": 6} | dict.fromkeys(
    ("sqrt", "log", "log1p", "exp", "parse", "seconds", "from_seconds"), 2
)
_NEEDS_RATIOS = ("log", "log1p", "log2", "log10", "sqrt")
_ARITHMETIC: dict[type, Callable[[Expr, Expr], Expr]] = {
    ast.Add: functions.plus,
    ast.Sub: functions.minus,
    ast.Mult: lambda x, y: number(x) * number(y),
    ast.Div: lambda x, y: number(x) / number(y),
    ast.Pow: lambda x, y: number(x) ** number(y),
    ast.FloorDiv: lambda x, y: (number(x) / number(y)).math("floor"),
    ast.Mod: lambda x, y: number(x) - (number(x) / number(y)).math("floor") * number(y),
}
_COMPARISONS: dict[type, Callable[[Expr, Expr], Expr]] = {
    ast.Eq: Expr.equals,
    ast.NotEq: lambda x, y: ~x.equals(y),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_HINTS: dict[type, str] = {
    ast.BitXor: "Write a power as a ** b.",
    ast.BitAnd: "Write `and` in place of &.",
    ast.BitOr: "Write `or` in place of |.",
    ast.Invert: "Write `not` in place of ~.",
    ast.Attribute: "Write a function as log(x), and put a name that has a dot in `backticks`.",
    ast.Subscript: "Put a name that has brackets in `backticks`.",
    ast.Call: "Call a function by its name alone, with plain arguments, as in round(x, 2).",
}
_GRAMMAR = "Use columns, numbers, 'text', arithmetic, comparisons, and, or, not, if ... else and functions."
_SPLIT = "Split it over several steps."


def quote_name(name: str) -> str:
    """A column's name as a formula must write it.

    >>> quote_name("age"), quote_name("size [cm]"), quote_name("a`b")
    ('age', '`size [cm]`', '`a``b`')
    """
    is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain else "`" + name.replace("`", "``") + "`"


class Formula:
    """A formula whose grammar has been checked. `bind` checks its names and types against a table."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._shown = repr(text if len(text) <= 80 else text[:77] + "...")
        if len(text) > LONGEST:
            raise self._wrong(f"is over {LONGEST:,} characters long. {_SPLIT}")
        # Odd names and texts are set aside under plain names, which Python's parser leaves as they are.
        self._prefix = "_" * (max(map(len, re.findall("_+", text)), default=0) + 1)
        self._aside: dict[str, str | Expr] = {}
        try:
            self._tree = ast.parse(_TOKEN.sub(self._set_aside, text).strip(), mode="eval").body
        except (SyntaxError, ValueError):
            raise self._wrong(
                "cannot be read. Check its brackets and operators, compare with ==, and put any name that "
                "has spaces or signs, or is a word such as `class`, in `backticks`."
            ) from None
        except (RecursionError, MemoryError):
            raise self._wrong(f"is nested too deeply. {_SPLIT}") from None
        self._check(self._tree, 1)

    def bind(self, schema: Schema, made: Mapping[str, Expr] | None = None) -> Expr:
        """The expression over these columns. `made` gives other names, which take precedence."""
        try:
            expr = _Binding(schema, made or {}, self._aside).of(self._tree)
        except TabwrightError as error:
            raise TabwrightError(f"In the formula {self._shown}: {error}") from None
        size, depth = _extent(expr, {})
        if size > LARGEST or depth > 2 * DEEPEST:
            raise self._wrong(f"is too intricate to work out at once. {_SPLIT}")
        return expr

    def condition(self, schema: Schema) -> Expr:
        expr = self.bind(schema)
        if expr.type != "boolean":
            raise self._wrong("must be true or false for each row. Write a comparison, such as age >= 18.")
        return expr

    def _wrong(self, problem: str) -> UsageError:
        return UsageError(f"The formula {self._shown} {problem}")

    def _set_aside(self, token: re.Match[str]) -> str:
        if token["stray"]:
            raise self._wrong(f"has a stray {token[0]}. Close each quote, and put odd names in `backticks`.")
        if token["space"] or (token["word"] and token[0].isascii()):
            return " " if token["space"] else token[0]
        name = f"{self._prefix}{len(self._aside)}"
        if token["text"]:
            self._aside[name] = literal(re.sub(r"""\\(['"\\])""", r"\1", token[0][1:-1]))
        else:
            self._aside[name] = token["word"] or token["quoted"].replace("``", "`")
        return f" {name} "

    def _check(self, node: ast.expr, depth: int) -> None:
        if depth > DEEPEST:
            raise self._wrong(f"is over {DEEPEST} operations deep. {_SPLIT}")
        for child in self._parts(node):
            self._check(child, depth + 1)

    def _parts(self, node: ast.expr) -> list[ast.expr]:
        """The formulas within a node of the grammar. Any other node is refused."""
        match node:
            case ast.Name() | ast.Constant(value=None):
                return []
            case ast.Constant(value=int() | float() as value):
                if abs(value) > LARGEST_NUMBER:
                    raise self._wrong("holds a number that is too large.")
                return []
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return [left, right]
            case ast.UnaryOp(ast.USub() | ast.UAdd() | ast.Not(), operand):
                return [operand]
            case ast.BoolOp(_, values):
                return values
            case ast.IfExp(test, body, orelse):
                return [test, body, orelse]
            case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.List(items) | ast.Tuple(items)]):
                return [left, *items]
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(value=None)]):
                return [left]
            case ast.Compare(left, ops, others):
                if any(type(op) not in _COMPARISONS for op in ops):
                    raise self._wrong("misuses `in` or `is`. Write x in [1, 2], x is None or x == y.")
                return [left, *others]
            case ast.Call(ast.Name(name), args, []):
                self._check_call(name, args)
                return args
        hint = _HINTS.get(type(getattr(node, "op", node)), _GRAMMAR)
        raise self._wrong(f"holds something that formulas do not have. {hint}")

    def _check_call(self, name: str, args: list[ast.expr]) -> None:
        if name not in FUNCTIONS:
            name = shown if isinstance(shown := self._aside.get(name), str) else name
            raise self._wrong(f"calls {name!r}, which is not a function. {suggestion(name, FUNCTIONS)}")
        expected = signature(FUNCTIONS[name])
        try:
            expected.bind(*args)
        except TypeError:
            raise self._wrong(f"must call it as {name}({', '.join(expected.parameters)}).") from None


class _Binding:
    def __init__(self, schema: Schema, made: Mapping[str, Expr], aside: Mapping[str, str | Expr]) -> None:
        self.schema, self.made, self.aside = schema, made, aside

    def of(self, node: Any) -> Expr:
        match node:
            case ast.Constant(value):
                return literal(value)
            case ast.Name(name):
                return self._named(name)
            case ast.BinOp(left, op, right):
                return _ARITHMETIC[type(op)](self._numeric_operand(left), self._numeric_operand(right))
            case ast.UnaryOp(ast.Not(), operand):
                return ~functions.truth(self.of(operand))
            case ast.UnaryOp(op, operand):
                x = number(self._numeric_operand(operand))
                if isinstance(op, ast.UAdd) or functions.is_none(x):
                    return x
                return literal(0.0 - x.data[0]) if x.op == "literal" else -x
            case ast.BoolOp(op, values):
                tests = [functions.truth(self.of(value)) for value in values]
                return fold("and" if isinstance(op, ast.And) else "or", tests)
            case ast.IfExp(test, body, orelse):
                return functions.choose(self.of(test), self.of(body), self.of(orelse))
            case ast.Call(ast.Name(name), args):
                least: Measure = "ratio" if name in _NEEDS_RATIOS else "nominal"
                return FUNCTIONS[name](*(self._numeric_operand(arg, least) for arg in args))
        return self._comparison(node)

    def _named(self, written: str) -> Expr:
        name = self.aside.get(written, written)
        if isinstance(name, Expr):
            return name
        if name in self.made:
            return self.made[name]
        if written in _WORDS and name not in self.schema:
            return literal(_WORDS[name])
        return col(self.schema[name])

    def _numeric_operand(self, node: ast.expr, least: Measure = "interval") -> Expr:
        """An operand, unless it is a column whose declared scale makes the operation meaningless."""
        x = self.of(node)
        if isinstance(node, ast.Name) and x.op == "column" and x.type == "number":
            column = self.schema[x.data[0]]
            weaker = {"interval": ("nominal", "ordinal"), "ratio": ("nominal", "ordinal", "interval")}
            if column.measure in weaker.get(least, ()):
                raise TabwrightError(
                    f"{column.name!r} is declared {column.measure}, and this needs the {least} scale. "
                    f"Write number({quote_name(column.name)}) to use it as a number anyway."
                )
        return x

    def _comparison(self, node: Any) -> Expr:
        x, op = self.of(node.left), node.ops[0]
        if isinstance(op, ast.Is | ast.IsNot):
            return x.is_missing() if isinstance(op, ast.Is) else ~x.is_missing()
        if isinstance(op, ast.In | ast.NotIn):
            x, *items = alike(x, *map(self.of, node.comparators[0].elts))
            found = x.is_in(values := [functions.constant(item, "Each item of a list") for item in items])
            if None in values:
                found |= x.is_missing()
            else:
                found = where(x.is_missing(), None, found)
            return found if isinstance(op, ast.In) else ~found
        pairs = pairwise([x, *map(self.of, node.comparators)])
        return fold("and", [self._compare(type(op), *pair) for op, pair in zip(node.ops, pairs, strict=True)])

    def _compare(self, op: type, x: Expr, y: Expr) -> Expr:
        if functions.is_none(x) or functions.is_none(y):
            raise TabwrightError("Nothing can be compared with None. Write `is None` or `is not None`.")
        x, y = alike(x, y)
        orders = [self.schema[side.data[0]].order for side in (x, y) if side.op == "column"]
        if op not in (ast.Eq, ast.NotEq) and (order := next(filter(None, orders), None)):
            x, y = (functions.position(side, order) for side in (x, y))
        return _COMPARISONS[op](x, y)


def _extent(expr: Expr, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The size and depth of the tree, without walking a shared part twice."""
    if id(expr) not in known:
        parts = [_extent(arg, known) for arg in expr.args]
        size = 1 + _COPIES.get(expr.op, 1) * sum(size for size, _ in parts)
        known[id(expr)] = size, 1 + max((depth for _, depth in parts), default=0)
    return known[id(expr)]
