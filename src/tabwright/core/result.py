"""Results: what a run reports, as plain data. They are saved as JSON, so they can change freely."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass, field, fields, is_dataclass, replace
from html import escape
from typing import Any, dataclass_transform

from tabwright.core.record import Record

_LONGEST_REPR = 200


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Result:
    """Subclasses are frozen dataclasses with a short repr and a notebook view.

    A field that is added to a saved result needs a default, which older files then get.
    """

    def __init_subclass__(cls, *, eq: bool = True, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, eq=eq, repr=False)(cls)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in _fields_of(self).items())
        shown = shown if len(shown) <= _LONGEST_REPR else shown[:_LONGEST_REPR].rpartition(", ")[0] + ", ..."
        return f"{type(self).__name__}({shown})"

    def _repr_html_(self) -> str:
        return _as_html(_fields_of(self))


def _fields_of(value: Any) -> dict[str, Any]:
    return {each.name: getattr(value, each.name) for each in fields(value)}


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if len(text := repr(value)) <= 60 and "\n" not in text:
        return text
    return f"<{type(value).__name__}{f' of {len(value):,}' if isinstance(value, Sized) else ''}>"


def _as_html(value: Any) -> str:
    if isinstance(value, Mapping):
        rows = (
            f"<tr><th>{escape(str(key))}</th><td>{_as_html(item)}</td></tr>" for key, item in value.items()
        )
        return f"<table>{''.join(rows)}</table>"
    if isinstance(value, tuple | list):
        rest = f"<br>and {len(value) - 10:,} more" if len(value) > 10 else ""
        return "<br>".join(map(_as_html, value[:10])) + rest
    if hasattr(value, "_repr_html_") and not isinstance(value, Result):
        return value._repr_html_()
    text = getattr(value, "message", value)
    return escape(text if isinstance(text, str) else repr(text) if isinstance(text, Result) else _brief(text))


def rewritten(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value`, with each record and result in it passed through `change`. What was shared stays shared."""
    done: dict[int, Any] = {}

    def visit(old: Any) -> Any:
        if type(old) in (tuple, list, dict):
            items = list(old.values()) if isinstance(old, Mapping) else old
            new = [visit(item) for item in items]
            if all(a is b for a, b in zip(items, new, strict=True)):
                return old
            return dict(zip(old, new, strict=True)) if isinstance(old, Mapping) else type(old)(new)
        if not isinstance(old, Record | Result) or not is_dataclass(old):
            return old
        if id(old) not in done:
            own = _fields_of(old)
            changes = {name: new for name, item in own.items() if (new := visit(item)) is not item}
            done[id(old)] = change(replace(old, **changes) if changes else old)
        return done[id(old)]

    return visit(value)
