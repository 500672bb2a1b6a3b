"""What the user says about a table's columns when a recipe is fitted."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from tabwright.core.errors import UsageError
from tabwright.core.options import Options
from tabwright.core.schema import Role
from tabwright.core.step import Names
from tabwright.core.target import TaskChoice


class Roles(Options):
    target: str | None = None
    task: TaskChoice | None = None
    """By default, found from the target's values."""
    time: str | None = None
    """Rows are held out by this date or number, so that learning is always from the past."""
    group: str | None = None
    """Rows are held out by this column, so that a score is for groups that were never seen."""
    weight: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31 - 10_000)] = 0

    is_named = False

    def __post_init__(self) -> None:
        if not isinstance(self.target, str | None) and hasattr(self.target, "__len__"):
            raise UsageError(
                "The target is a column's name. Put its values in the table, and name that column."
            )
        super().__post_init__()

    def by_column(self, identifiers: Iterable[str] = ()) -> dict[str, Role]:
        roles: dict[str, Any] = {}
        for role in ("target", "time", "group", "weight"):
            if (name := getattr(self, role)) in roles:
                raise UsageError(f"{name!r} cannot be both the {roles[name]} and the {role} column.")
            if name is not None:
                roles[name] = role
        return roles | {name: "identifier" for name in identifiers if name not in roles}


class RecipeOptions(Roles):
    identifiers: Names = ()
    """Columns that pass through, and that no selector matches."""
