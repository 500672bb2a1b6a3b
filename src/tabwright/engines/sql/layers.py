"""A query as layers of named values, so that its text neither repeats itself nor nests deeply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tabwright.core.errors import TabwrightError
from tabwright.engines.sql.dialects import Dialect

_DEEPEST = 5
"""SQLite's parser has room for about a hundred open tokens, and a template may take a dozen."""


@dataclass(frozen=True)
class Term:
    text: str
    reads: frozenset[str] = frozenset()
    """The named values in it."""
    depth: int = 0


class Subqueries:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._names: dict[Term, str] = {}
        self._layer_of: dict[str, int] = {}

    def named(self, term: Term) -> Term:
        """A term that only refers to this one, which is worked out once in an earlier layer."""
        if not term.depth:
            return term
        name = self._names.setdefault(term, f"v{len(self._names) + 1}")
        self._layer_of[name] = self._earliest(term)
        return Term(name, frozenset([name]))

    def filled(self, template: str, *operands: Term, constant: object = "") -> Term:
        terms = [
            self.named(term) if template.count(f"{{{place}}}") > 1 or term.depth >= _DEEPEST else term
            for place, term in enumerate(operands)
        ]
        return joined(template.format(*(term.text for term in terms), constant=constant), *terms)

    def _earliest(self, term: Term) -> int:
        return max((self._layer_of[name] + 1 for name in term.reads), default=0)

    def select(self, outputs: Mapping[str, Term], table: Sequence[str]) -> str:
        """The whole query. Its first layer reads the table as `t`."""
        quoted, terms = self.dialect.quoted, {name: term for term, name in self._names.items()}
        selected = [[f"{term.text} AS {quoted(name)}" for name, term in outputs.items()]]
        live = {name for term in outputs.values() for name in term.reads}
        for layer in reversed(range(max(map(self._earliest, outputs.values())))):
            names = sorted(live, key=lambda name: int(name[1:]))
            made = {name for name in names if self._layer_of[name] == layer}
            selected.append([f"{terms[name].text} AS {name}" if name in made else name for name in names])
            live = (live - made).union(*(terms[name].reads for name in made))
        if (widest := max(map(len, selected))) > self.dialect.most_columns:
            raise TabwrightError(
                f"The query needs {widest:,} columns at once, and {self.dialect.title} allows "
                f"{self.dialect.most_columns:,}. Make fewer features, or export for DuckDB or Spark."
            )
        # A layer must not hide the table itself.
        prefix = "stage" if table[-1].lower().startswith("layer") else "layer"
        source, inner = ".".join(map(quoted, table)) + " AS t", []
        for number, items in enumerate(reversed(selected[1:]), start=1):
            body = ",\n    ".join(items)
            ending = f"{source} {self.dialect.fence}".rstrip()
            inner.append(f"{prefix}_{number} AS (\n  SELECT\n    {body}\n  FROM {ending}\n)")
            source = f"{prefix}_{number}"
        opening = "WITH " + ", ".join(inner) + "\n" if inner else ""
        return opening + "SELECT\n  " + ",\n  ".join(selected[0]) + f"\nFROM {source}"


def joined(text: str, *parts: Term, nesting: int = 1) -> Term:
    """A term whose text holds that of its parts."""
    reads = frozenset[str]().union(*(part.reads for part in parts))
    return Term(text, reads, nesting + max((part.depth for part in parts), default=0))
