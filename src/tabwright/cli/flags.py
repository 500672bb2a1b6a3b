"""A command's flags, made from the class of its options."""

import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, TypeAlias

from tabwright.cli.arguments import option
from tabwright.core.own_modules import import_own
from tabwright.core.signatures import Flag, default_of, flag_of, option_docs

Command: TypeAlias = Callable[..., None]


def with_flags(cls: type, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Put a flag for each option in place of the command's parameter `options`, which gets their values."""
    flags = _parameters(cls, without)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**arguments: Any) -> None:
            options = cls(**_given(cls, arguments))
            command(**arguments, options=options)

        own = inspect.signature(command, eval_str=True).parameters
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for name, each in own.items() if name != "options"]
        return _with_parameters(with_options, [*parameters[:1], *flags, *parameters[1:]])

    return decorate


def with_imports(command: Command) -> Command:
    """Add `--import`, whose modules are imported before the command runs."""

    @wraps(command)
    def importing(imports: list[str] | None = None, **arguments: Any) -> None:
        for module in imports or ():
            import_own(module)
        command(**arguments)

    about = option("--import", "MODULE", "A module or a .py file with your own steps. Repeat it for several.")
    flag = inspect.Parameter(
        "imports", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[list[str] | None, about]
    )
    return _with_parameters(importing, [*inspect.signature(command, eval_str=True).parameters.values(), flag])


def _with_parameters(command: Command, parameters: list[inspect.Parameter]) -> Command:
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _flagged(cls: type) -> list[tuple[Field[Any], Flag]]:
    return [(each, flag) for each in fields(cls) if (flag := flag_of(each))]


def _name(each: Field[Any], flag: Flag) -> str:
    return flag.name or "--" + each.name.replace("_", "-")


def _with_flag_names(doc: str, cls: type) -> str:
    """An option's docstring names other options as Python does."""
    names = {each.name: _name(each, flag) for each, flag in _flagged(cls)}
    return re.sub(r"`(.*?)`", lambda found: names.get(found[1], found[1]), doc)


def _parameters(cls: Any, without: Collection[str] = ()) -> list[inspect.Parameter]:
    docs, parameters = option_docs(cls), []
    for each, flag in _flagged(cls):
        if is_dataclass(flag.kind):
            parameters += _parameters(flag.kind)
        elif each.name not in without:
            default, text = default_of(each), _with_flag_names(docs[each.name], cls)
            text += f" The default is {default:g}." if type(default) in (int, float) else ""
            text += " Repeat it for several." if flag.kind == list[str] else ""
            about = option(_name(each, flag), flag.metavar, text, flag.panel)
            kind, absent = (flag.kind | None, None) if flag.metavar else (bool, False)
            parameters.append(
                inspect.Parameter(
                    each.name,
                    inspect.Parameter.KEYWORD_ONLY,
                    default=inspect.Parameter.empty if default is MISSING else absent,
                    annotation=Annotated[kind, about],
                )
            )
    # Reading options are many and seldom needed, so their panel comes last.
    return sorted(parameters, key=lambda each: each.annotation.__metadata__[0].rich_help_panel == "Reading")


def _given(cls: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Takes the values of the flags that were given out of `arguments`."""
    given = {}
    for each, flag in _flagged(cls):
        value = _given(flag.kind, arguments) if is_dataclass(flag.kind) else arguments.pop(each.name, None)
        if value is not None and value is not False and value not in ([], {}):
            given[each.name] = flag.parse(value) if flag.parse else value
    return given
