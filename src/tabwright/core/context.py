"""What the runner tells a step, and takes from it, besides statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import Finding
from tabwright.core.schema import Role, Schema
from tabwright.core.target import Target


@dataclass(frozen=True)
class Context:
    title: str
    """The step's name."""
    schema: Schema
    """The columns as they reach the step."""
    seed: int = 0
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    known_target: Target | None = None
    findings: list[Finding] = field(default_factory=list)
    awaited: Mapping[str, Role] = field(default_factory=dict)
    """While a step is fitted: the roles of the columns that it or a later step has yet to make."""
    lineage: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    """While a step is fitted: for the columns of related tables, the `table.column` that each comes from."""

    @property
    def target(self) -> Target:
        if self.known_target is None:
            raise TypeError(f"{self.title} must be declared `supervised` to read the target")
        return self.known_target

    def name_of(self, role: Role) -> str | None:
        """The column that has a role, or that will have it once it is made."""
        column = self.schema.with_role(role)
        return column.name if column else next((n for n, r in self.awaited.items() if r == role), None)

    def table(self, name: str) -> pl.DataFrame:
        """One of the recipe's other tables."""
        if name not in self.tables:
            raise TabwrightError(f"The recipe has no table named {name!r}. {suggestion(name, self.tables)}")
        return self.tables[name]

    def traced(self, table: str, name: str) -> tuple[str, ...]:
        """The sources of another table's column."""
        return self.lineage.get(table, {}).get(name, (f"{table}.{name}",))

    def note(
        self,
        kind: str,
        message: str | tuple[object, ...],
        *columns: str,
        serious: bool = False,
        **fields: Any,
    ) -> None:
        """`message` may be in parts, as for `Finding.of`, whose other `fields` can be set too."""
        parts = (message,) if isinstance(message, str) else message
        self.findings.append(
            Finding.of(kind, f"{self.title}: ", *parts, columns=columns, serious=serious, **fields)
        )
