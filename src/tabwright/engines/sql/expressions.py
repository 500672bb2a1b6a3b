"""The expression tree as SQL."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from tabwright.core.expr import DatePart, Expr, Type
from tabwright.engines import record
from tabwright.engines.sql import sqlite_text
from tabwright.engines.sql.layers import Subqueries, Term, joined

_BRANCHES = 32
"""A longer list of cases becomes a tree of them, or a map, so that a row is not compared with every key."""


class Compiler:
    """For expressions that all read the same columns."""

    def __init__(self, layers: Subqueries, columns: Mapping[str, Term], exprs: Iterable[Expr]) -> None:
        self.layers, self.dialect, self.columns = layers, layers.dialect, columns
        self._done: dict[int, Term] = {}
        self._uses: Counter[int] = Counter()
        waiting = list(exprs)
        while waiting:
            self._uses[id(expr := waiting.pop())] += 1
            waiting += expr.args if self._uses[id(expr)] == 1 else ()

    def term(self, expr: Expr) -> Term:
        if id(expr) not in self._done:
            term = self._compiled(expr)
            self._done[id(expr)] = self.layers.named(term) if self._uses[id(expr)] > 1 else term
        return self._done[id(expr)]

    def _compiled(self, expr: Expr) -> Term:
        if expr.op == "column":
            return self.layers.named(self.columns[expr.data[0]])
        if not expr.columns:
            return Term(self.dialect.value(record.as_operand(expr)({}), expr.type))
        if special := getattr(self, f"_{expr.op}", None):
            return special(expr)
        templates = self.dialect.templates
        template = templates.get(f"{expr.op} {expr.args[0].type}") or self.dialect.template(
            expr.op, "changes the case of letters beyond ASCII"
        )
        constant = int(expr.data[0]) if expr.op == "left" else ""
        return self.layers.filled(template, *map(self.term, expr.args), constant=constant)

    def _format(self, expr: Expr) -> Term:
        type = expr.args[0].type
        operation = "format date" if type == "time" else f"format {type}"
        template = self.dialect.template(operation, "writes a nested value as text")
        return self.layers.filled(
            f"SUBSTR({template}, 12)" if type == "time" else template, self.term(expr.args[0])
        )

    def _part(self, expr: Expr) -> Term:
        part, templates = expr.data[0], self.dialect.templates
        assert part in get_args(DatePart)  # It goes into the query unquoted.
        template = templates.get(f"part {part}", templates["part"])
        return self.layers.filled(
            template, self.term(expr.args[0]), constant=templates.get(part, part.upper())
        )

    def _normalize(self, expr: Expr) -> Term:
        template = self.dialect.template(f"normalize {expr.data[0]}", f"puts text in the form {expr.data[0]}")
        return self.layers.filled(template, self.term(expr.args[0]))

    def _replace(self, expr: Expr) -> Term:
        x, (pattern, replacement) = self.term(expr.args[0]), expr.data
        if self.dialect.name == "sqlite":
            return sqlite_text.replaced(self.layers, x, pattern, replacement)
        replacement = replacement.replace("\\", "\\\\")
        if self.dialect.name == "spark":  # Java's $ would also match before a last line break.
            pattern = re.sub(r"(?<!\\)((?:\\\\)*)\$$", r"\1\\z", pattern)
            replacement = replacement.replace("$", "\\$")
        constant = f"{self.dialect.text(pattern)}, {self.dialect.text(replacement)}"
        return self.layers.filled(self.dialect.templates["replace"], x, constant=constant)

    def _is_in(self, expr: Expr) -> Term:
        if not expr.data:
            return Term("FALSE")
        listed = self._listed(expr.data, expr.args[0].type)
        return self.layers.filled(
            "COALESCE({0} IN ({constant}), FALSE)", self.term(expr.args[0]), constant=listed
        )

    def _listed(self, values: Iterable[Any], type: Type) -> str:
        return ", ".join(self.dialect.value(value, type) for value in values)

    def _bucket(self, expr: Expr) -> Term:
        x = self.layers.named(self.term(expr.args[0]))
        counts = [self.dialect.number(count) for count in range(len(expr.data) + 1)]
        tree = self._tree(x, "number", expr.data, counts)
        return joined(f"CASE WHEN {x.text} IS NOT NULL THEN {tree} END", x, nesting=5)

    def _tree(self, x: Term, type: Type, edges: Sequence[Any], results: Sequence[str]) -> str:
        """The result that follows as many of the ascending edges as are at or below `x`."""
        if len(results) == 1:
            return results[0]
        less = self.dialect.templates.get(f"less {type}", self.dialect.templates["less"])
        size = -(-len(results) // _BRANCHES)
        starts = range(0, len(results), size)
        *branches, last = (
            self._tree(x, type, edges[i : i + size - 1], results[i : i + size]) for i in starts
        )
        tests = (less.format(x.text, self.dialect.value(edges[i - 1], type)) for i in starts[1:])
        cases = " ".join(f"WHEN {test} THEN {branch}" for test, branch in zip(tests, branches, strict=True))
        return f"CASE {cases} ELSE {last} END"

    def _lookup(self, expr: Expr) -> Term:
        (source, otherwise), mapping = expr.args, dict(zip(*expr.data, strict=True))
        keys = [key for key in mapping if key is not None]
        if source.op == "lower" and self.dialect.name == "sqlite":
            x = sqlite_text.lowered_towards(self.layers, self.term(source.args[0]), keys)
            mapping = {key and key.replace("ς", "σ"): value for key, value in mapping.items()}
        else:
            x = self.term(source)
        x, default = self.layers.named(x), self.term(otherwise)
        if not mapping:
            return default
        default = self.layers.named(default) if default.depth > 1 else default
        found = {key: value for key, value in mapping.items() if key is not None and value is not None}
        text, cases = default.text, []
        if found:
            text = f"COALESCE({self._found(x, found, source.type, expr.type)}, {text})"
        if None in mapping:
            cases.append(f"WHEN {x.text} IS NULL THEN {self.dialect.value(mapping[None], expr.type)}")
        if blanked := [key for key in mapping if key is not None and key not in found]:
            cases.append(f"WHEN {x.text} IN ({self._listed(blanked, source.type)}) THEN NULL")
        return joined(f"CASE {' '.join(cases)} ELSE {text} END" if cases else text, x, default, nesting=4)

    def _found(self, x: Term, mapping: Mapping[Any, Any], key_type: Type, type: Type) -> str:
        """The mapping's value, or NULL. A join would be as quick, but would not keep the order of rows."""
        dialect, keys = self.dialect, sorted(mapping)
        is_map = len(keys) > _BRANCHES and key_type == "text" and type in ("number", "text")
        if is_map and dialect.name in ("postgres", "spark"):
            document = dialect.text(json.dumps(mapping, ensure_ascii=False))
            if dialect.name == "postgres":
                return f"CAST(CAST({document} AS JSONB) ->> {x.text} AS {dialect.types[type]})"
            return f"TRY_ELEMENT_AT(FROM_JSON({document}, 'MAP<STRING, {dialect.types[type]}>'), {x.text})"
        if is_map and dialect.name == "duckdb":
            # An enum takes plain strings only. Keys that have to be spelt out are left to the cases below.
            plain = [key for key in keys if dialect.text(key).startswith("'")]
            if len(plain) > _BRANCHES:
                place = f"ENUM_CODE(TRY_CAST({x.text} AS ENUM({self._listed(plain, 'text')})))"
                text = f"[{self._listed(map(mapping.get, plain), type)}][CAST({place} AS BIGINT) + 1]"
                rest = {key: mapping[key] for key in mapping.keys() - plain}
                return f"COALESCE({text}, {self._found(x, rest, key_type, type)})" if rest else text
        # SQLite compares each constant with all those before it. A key that names `x` is no constant.
        is_slow = dialect.name == "sqlite" and len(keys) > _BRANCHES * 16
        case = "WHEN COALESCE({0}, {1})" if is_slow else "WHEN {0}"
        pairs = [
            f"{case.format(dialect.value(key, key_type), x.text)} THEN {dialect.value(mapping[key], type)}"
            for key in keys
        ]
        leaves = [
            f"CASE {x.text} {' '.join(pairs[i : i + _BRANCHES])} END" for i in range(0, len(keys), _BRANCHES)
        ]
        return self._tree(x, key_type, keys[_BRANCHES::_BRANCHES], leaves)
