"""A fitted plan as one SELECT."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.expr import Expr, col
from tabwright.core.operations import Across, ColumnOperation, Compute
from tabwright.core.schema import Column, Schema
from tabwright.engines.sql.dialects import Dialect, NoSqlForm, dialect_named
from tabwright.engines.sql.expressions import Compiler
from tabwright.engines.sql.layers import Subqueries, Term

Plan = Sequence[tuple[str, ColumnOperation]]
"""Each step's name, and what it does to new rows."""
_READING, _INSTANT = "Reading", "\x1finstant"


class _Value(NamedTuple):
    operand: Term
    """To compute with: a number is a float."""
    stored: Term
    """To give out: an integer stays an integer."""


def instant_of(column: Column) -> Expr:
    """Seconds since 1970, whatever the session's zone. Missing where the table's time has no zone."""
    return col(Column(column.name + _INSTANT, "number"))


def as_select(
    plan: Plan,
    inputs: Schema,
    outputs: Sequence[str],
    table: str | Sequence[str],
    dialect: str,
    reading: Compute | None = None,
    keys: Collection[str] = (),
) -> str:
    """Only what leads to `outputs` is read and computed.

    `reading` comes before the plan. Text among the `keys` is selected as the table holds it.
    """
    layers, path = Subqueries(dialect_named(dialect)), [table] if isinstance(table, str) else list(table)
    if not path or not all(path):
        raise UsageError("Name the table that the query reads.")
    if not outputs:
        raise TabwrightError("The recipe makes no feature to select. Keep a column, or change the recipe.")
    steps, read = _pruned([(_READING, reading or Compute()), *plan], outputs, layers.dialect)
    instants = {name.removesuffix(_INSTANT) for name in read if name.endswith(_INSTANT)}
    read = {name.removesuffix(_INSTANT) for name in read}
    _check_case(read, layers.dialect)
    values = {c.name: _read(layers, c) for c in inputs if c.name in read}
    values |= {name: _read(layers, Column(name, "other")) for name in sorted(read - values.keys())}
    for name in sorted(instants):
        seconds = layers.named(layers.filled(layers.dialect.templates["instant"], values[name].stored))
        values[name + _INSTANT] = _Value(seconds, seconds)
    for title, exprs in steps:
        compiler = Compiler(layers, {name: value.operand for name, value in values.items()}, exprs.values())
        try:
            made = {
                name: values[expr.data[0]] if expr.op == "column" else _made(compiler, expr)
                for name, expr in exprs.items()
            }
        except NoSqlForm as lack:
            raise _refusal(title, str(lack), layers.dialect) from None
        for name, value in made.items():
            # A time that is only passed on keeps its zone, which the steps' own times have shed.
            type = exprs[name].type
            is_passed = title == _READING and (type == "date" or (type == "text" and name in keys))
            values[name] = value._replace(stored=values[name].stored) if is_passed else value
    names = _fitting_names(outputs, layers.dialect)
    return layers.select(
        {short: values[name].stored for name, short in zip(outputs, names, strict=True)}, path
    )


def _pruned(
    plan: Plan, outputs: Iterable[str], dialect: Dialect
) -> tuple[list[tuple[str, dict[str, Expr]]], set[str]]:
    """Each step's expressions that matter, and the input columns that they read."""
    live, steps = set(outputs), []
    for title, operation in reversed(plan):
        if isinstance(operation, Compute):
            exprs = {name: expr for name, expr in operation.outputs.items() if name in live}
            live = (live - exprs.keys()).union(*(expr.columns for expr in exprs.values()))
            steps.append((title, exprs))
        elif any(c.name in live for c in operation.outputs) or not getattr(operation, "keeps_rows", True):
            why = "reads other rows or tables" if isinstance(operation, Across) else "computes with arrays"
            raise _refusal(title, why, dialect)
    return steps[::-1], live


def _refusal(title: str, why: str, dialect: Dialect) -> NoSqlForm:
    return NoSqlForm(
        f"{title} has no form in {dialect.title}: it {why}. "
        "Leave the step out of the recipe, or run the recipe with `tabwright apply`."
    )


def _check_case(names: Iterable[str], dialect: Dialect) -> None:
    seen: dict[str, str] = {}
    for name in () if dialect.tells_case else sorted(names):
        folded = name.lower() if dialect.name == "spark" else name.encode().lower().decode()
        if (other := seen.setdefault(folded, name)) != name:
            raise TabwrightError(
                f"{dialect.title} cannot tell the columns {other!r} and {name!r} apart. Rename one of them."
            )


def _read(layers: Subqueries, column: Column) -> _Value:
    dialect, type = layers.dialect, col(column).type
    # With the table's name, since SQLite takes a quoted word that is no column for text.
    written = f"t.{dialect.quoted(column.name)}"

    def through(operation: str, text: str = written) -> Term:
        return layers.named(Term(dialect.templates.get(operation, "{0}").format(text), depth=1))

    if type == "time":
        operand = through("read date", f"('1970-01-01 ' || {dialect.templates['read text'].format(written)})")
    else:
        operand = through(f"read {type}", dialect.templates.get(f"clock of {type}", "{0}").format(written))
    return _Value(operand, through(f"pass {type}"))


def _made(compiler: Compiler, expr: Expr) -> _Value:
    layers, term = compiler.layers, compiler.term(expr)
    stored = "write integer" if expr.op in ("flag", "whole") else f"write {expr.type}"
    template = layers.dialect.templates.get(stored)
    return _Value(term, layers.filled(template, term) if template else term)


def _fitting_names(names: Sequence[str], dialect: Dialect) -> list[str]:
    """PostgreSQL cuts long names, which could make two alike, and Spark fills in a ${variable} in them."""

    def fitting(name: str, position: int) -> str:
        if len(name.encode()) > dialect.longest_name:
            return name.encode()[: dialect.longest_name - 6].decode(errors="ignore") + f"~{position}"
        return name.replace("${", "{") + f"~{position}" if dialect.name == "spark" and "${" in name else name

    fitted = [fitting(name, position) for position, name in enumerate(names, start=1)]
    if changed := [name for name, new in zip(names, fitted, strict=True) if name != new]:
        message = (
            f"{dialect.title} cannot hold the names {quoted(changed, most=3)}, "
            "so each is shortened and ends in its column's position."
        )
        warnings.warn(message, stacklevel=4)
    return fitted
