"""What several steps refuse, worded once."""

import math
from collections.abc import Collection, Container, Iterable, Mapping, Sequence

from tabwright.core.context import Context
from tabwright.core.errors import ColumnError, TabwrightError, UsageError, quoted
from tabwright.core.options import Options
from tabwright.core.schema import Column, Schema


def goes_with(step: Options, chooser: str, **owners: str | Collection[str]) -> None:
    """Refuse each option that is given although `chooser` has none of the values that use it."""
    given = step.given()
    for option, owner in owners.items():
        choices = [owner] if isinstance(owner, str) else owner
        if given.get(option, ()) not in ((), []) and getattr(step, chooser) not in choices:
            wanted = " or ".join(map(repr, choices))
            raise UsageError(f"{option} goes with {chooser}={wanted}. Choose that, or leave {option} out.")


def is_reserved(column: Column) -> bool:
    """Whether it is the target, time, group or weight column, which must outlast every step."""
    return column.role not in ("feature", "identifier")


def refuse_reserved(column: Column) -> None:
    if is_reserved(column):
        require_feature(column)


def require_feature(column: Column) -> None:
    if column.role != "feature":
        raise ColumnError(f"{column.name!r} is the {column.role} column. Leave it out of the step.")


def key_columns(schema: Schema, names: Iterable[str]) -> list[Column]:
    """Columns by which rows may be grouped, ordered or matched."""
    keys = [schema[name] for name in names]
    for key in keys:
        if key.role == "target":
            raise TabwrightError(
                f"Grouping, ordering or matching by the target {key.name!r} would write it into the "
                "features, so any score would be false. Use another column."
            )
        if key.kind == "other":
            raise TabwrightError(f"{key.name!r} holds nested or binary values. Use another column as a key.")
    return keys


def limit_columns(columns: Sequence[Column], most: int, remedy: str) -> None:
    if len(columns) > most:
        raise TabwrightError(
            f"This takes at most {most:,} columns, and {len(columns):,} were chosen. {remedy}"
        )


def refuse_taken(name: str, taken: Container[str], option: str) -> None:
    if name in taken:
        raise TabwrightError(f"There is already a column {name!r}. Choose another name with {option}=.")


def refuse_overflow(name: str, result: float) -> None:
    """Refuse a column from which a range or a spread came out infinite."""
    if not math.isfinite(result):
        raise ColumnError(
            f"{name!r} holds numbers too large to work with. If they stand for missing, use MarkMissing "
            "first, and otherwise Clip or Transform."
        )


def refuse_unlisted(column: Column, unlisted: Collection[object]) -> None:
    if unlisted:
        raise ColumnError(
            f"{column.name!r} holds {quoted(unlisted)}, which the order does not list. "
            "Add them to the order, or recode them first."
        )


def refuse_siblings_of_target(made_from: Mapping[str, str | None], context: Context) -> None:
    """One summary of a column cannot be the target while another of the same rows is a feature."""
    target = context.name_of("target")
    source = made_from.get(target or "")
    if source and (siblings := [name for name in made_from if made_from[name] == source and name != target]):
        raise TabwrightError(
            f"{quoted(siblings)} would summarise the same values as the target {target!r}, so any score "
            f"would be false. Give {source!r} only one summary."
        )
