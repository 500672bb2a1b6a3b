"""Plain data that can be saved.

A saved file names each record's class, and loading looks that name up among the classes that are already
defined. So a file can never cause an import or run code. Class and field names are part of the saved format.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, dataclass_transform

RECORD_CLASSES: dict[str, type] = {}


def record_name(cls: type) -> str:
    """Our own classes go by their bare name, so that they can move between modules."""
    return cls.__name__ if cls.__module__.startswith("tabwright.") else f"{cls.__module__}.{cls.__qualname__}"


def register(cls: type) -> None:
    name = record_name(cls)
    known = RECORD_CLASSES.get(name, cls)
    if known.__module__ != cls.__module__:
        raise TypeError(f"{cls.__module__} and {known.__module__} both define a record named {name}")
    RECORD_CLASSES[name] = cls


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record:
    """Subclasses are frozen dataclasses that `tabwright.io.saved` can save.

    Fields may hold None, booleans, numbers, text, dates, tuples, lists, dicts, NumPy arrays, Polars
    frames and other records. A field with `metadata={"saved": False}` is left out, and loads as its default.
    """

    def __init_subclass__(cls, *, eq: bool = True, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, eq=eq)(cls)
        register(cls)


def rewritten(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value`, with each record inside it passed through `change`. What was shared stays shared."""
    done: dict[int, Any] = {}

    def visit(old: Any) -> Any:
        if type(old) in (tuple, list, dict):
            items = list(old.values()) if isinstance(old, Mapping) else old
            new = [visit(item) for item in items]
            if all(a is b for a, b in zip(items, new, strict=True)):
                return old
            return dict(zip(old, new, strict=True)) if isinstance(old, Mapping) else type(old)(new)
        if not isinstance(old, Record) or not is_dataclass(old):
            return old
        if id(old) not in done:
            own = {f.name: getattr(old, f.name) for f in fields(old)}
            changes = {name: new for name, item in own.items() if (new := visit(item)) is not item}
            done[id(old)] = change(replace(old, **changes) if changes else old)
        return done[id(old)]

    return visit(value)
