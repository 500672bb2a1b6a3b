"""From one class of options to a function's signature, its help, and what a type checker sees."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable, Collection
from dataclasses import MISSING, Field, dataclass, fields
from functools import cache, wraps
from itertools import pairwise
from typing import Any, Concatenate, ParamSpec, TypeVar, get_args

from tabwright.core.errors import UsageError, quoted, suggestion

P = ParamSpec("P")
Opts = TypeVar("Opts")
R = TypeVar("R")
T = TypeVar("T")


@dataclass(frozen=True)
class Flag:
    """In an option's annotation, this puts it on the command line. With no `metavar` it is a switch."""

    metavar: str | None = None
    panel: str | None = None
    kind: Any = str
    """`list[str]` if it can be repeated."""
    name: str | None = None
    """Where it is not the option's own name with hyphens."""
    parse: Callable[[Any], Any] | None = None


def flag_of(option: Field[Any]) -> Flag | None:
    return next((each for each in get_args(option.type) if isinstance(each, Flag)), None)


def default_of(option: Field[Any]) -> Any:
    return option.default if option.default_factory is MISSING else option.default_factory()


def option_docs(cls: type) -> dict[str, str]:
    """The docstring under each option, which Python keeps only in the source."""
    docs = {}
    for owner in reversed(cls.__mro__):
        for pair in pairwise(_class_bodies(owner.__module__).get(owner.__name__, ())):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                    docs[name] = " ".join(doc.split())
    return docs


@cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError):  # Built in, or typed at a prompt.
        return {}
    return {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}


def with_options(doc: str | None, cls: type, without: Collection[str] = ()) -> str:
    """A docstring, followed by each option and its meaning."""
    docs, lines = option_docs(cls), []
    for option in fields(cls):
        if option.name not in without:
            default = "" if (value := default_of(option)) is MISSING else f" = {value!r}"
            meaning = textwrap.fill(
                docs.get(option.name, ""), 100, initial_indent=" " * 8, subsequent_indent=" " * 8
            )
            lines.append(f"    {option.name}{default}\n{meaning}".rstrip())
    return f"{inspect.cleandoc(doc or '')}\n\nOptions:\n" + "\n".join(lines)


def check_call(
    cls: type, caller: str, positional: int, given: Collection[str], without: Collection[str] = ()
) -> None:
    """Our errors in place of Python's, for a call that does not fit."""
    options = [option for option in fields(cls) if option.name not in without]
    known, unnamed = [o.name for o in options], [o.name for o in options if not o.kw_only]
    for name in set(given).difference(known):
        raise UsageError(f"{caller} has no option {name!r}. {suggestion(name, known, most=40)}")
    placed = unnamed[:positional]
    if positional > len(unnamed) or not set(given).isdisjoint(placed):
        as_list = ", as one list" * (unnamed == ["columns"])
        first = f"its {' and '.join(unnamed)} first{as_list}, and " if unnamed else ""
        raise UsageError(f"{caller} takes {first}each option by its name, as in name=value.")
    required = [o.name for o in options if o.default is MISSING and o.default_factory is MISSING]
    if absent := [name for name in required if name not in (*given, *placed)]:
        raise UsageError(f"{caller} needs {quoted(absent)}. Add a value for each.")


def _taking(cls: Any, without: Collection[str]) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())[:-1]

        @wraps(function)
        def call(*arguments: Any, **given: Any) -> Any:
            named = [given.pop(p.name) for p in own[len(arguments) :] if p.name in given]
            first, rest = [*arguments[: len(own)], *named], arguments[len(own) :]
            check_call(cls, function.__name__, len(rest), given, without)
            return function(*first, options=cls(*rest, **given))

        whole = signature_of(cls, own, without).replace(return_annotation=signature.return_annotation)
        call.__signature__ = whole  # type: ignore[attr-defined]
        call.__doc__ = with_options(function.__doc__, cls, without)
        return call

    return decorate


def signature_of(
    cls: Any, first: list[inspect.Parameter], without: Collection[str] = ()
) -> inspect.Signature:
    """With no annotations on the options: those are long, and are written for validation."""
    options = sorted((o for o in fields(cls) if o.name not in without), key=lambda o: bool(o.kw_only))
    return inspect.Signature([*first, *map(_parameter, options)])


def _parameter(option: Field[Any]) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY if option.kw_only else inspect.Parameter.POSITIONAL_OR_KEYWORD
    default = default_of(option)
    return inspect.Parameter(
        option.name, kind, default=inspect.Parameter.empty if default is MISSING else default
    )


def taking(
    options: Callable[P, Opts], without: Collection[str] = ()
) -> Callable[[Callable[[Any, Opts], R]], Callable[Concatenate[Any, P], R]]:
    """For a function of a table and `options`. Its callers pass the options loose, as keywords."""
    return _taking(options, without)


def taking_after(
    options: type, without: Collection[str] = ()
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """For a function with any other parameters before `options`."""
    return _taking(options, without)


def method_taking(
    options: Callable[P, Opts], without: Collection[str] = ()
) -> Callable[[Callable[[T, Any, Opts], R]], Callable[Concatenate[T, Any, P], R]]:
    return _taking(options, without)
