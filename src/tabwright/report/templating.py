"""The templates. Whatever is put into one is escaped, so users' text stays text."""

from functools import cache
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from tabwright.core.errors import counted
from tabwright.core.formatting import figure, percent, short_number


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("tabwright.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "counted": counted,
        "number": short_number,
        "count": "{:,.0f}".format,
        "last_part": lambda source: PurePath(source).name or source,
        "breakable": lambda name: escape(name).replace("_", Markup("_<wbr>")),
        "sentence": lambda text: text[:1].upper() + text[1:],
    }
    return environment


def part(name: str, *arguments: Any) -> Markup:
    """One macro of `parts.html`."""
    return getattr(templates().get_template("parts.html").module, name)(*arguments)
