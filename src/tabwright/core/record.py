"""Plain data that can be saved.

A saved file names each record's class, and loading looks that name up among the classes that are already
defined. So a file can never cause an import or run code. Class and field names are part of the saved format.
"""

from dataclasses import dataclass, field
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
