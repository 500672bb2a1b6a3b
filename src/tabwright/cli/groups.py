"""Options that commands take as a group, so that they are named and passed on alike."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def takes(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Put each function's options in place of the command's parameter of that name, which gets its result."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_groups(**arguments: Any) -> None:
            made = {
                name: groups[name](**{key: arguments.pop(key) for key in members[name]}) for name in groups
            }
            command(**arguments, **made)

        own = inspect.signature(command, eval_str=True).parameters
        parameters = [each for name, each in own.items() if name not in groups]
        parameters += [each for group in members.values() for each in group.values()]
        with_groups.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
        )
        with_groups.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_groups

    return decorate
