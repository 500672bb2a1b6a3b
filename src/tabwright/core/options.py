"""Frozen, validated parameter objects: the base of steps, learners and splits."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, wraps
from inspect import Parameter
from types import GenericAlias
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias, dataclass_transform, get_type_hints

from annotated_types import Interval

from tabwright.core.errors import OptionError, UsageError
from tabwright.core.record import register
from tabwright.core.signatures import check_call, default_of, signature_of, with_options

Count = Annotated[int, Interval(ge=1)]
Share = Annotated[float, Interval(ge=0, le=1)]
Portion = Annotated[float, Interval(gt=0, le=1)]
Positive = Annotated[float, Interval(gt=0, lt=math.inf)]
NonNegative = Annotated[float, Interval(ge=0, lt=math.inf)]


class _OneOrSeveral:
    """Lets one name stand for a list of one."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(_as_names, handler(source))


def _as_names(given: Any) -> Any:
    if isinstance(given, str):
        return (given,)
    return tuple(given) if isinstance(given, Iterable) else given


Names: TypeAlias = Annotated[Sequence[str], _OneOrSeveral()]
TaskChoice = Literal["classification", "regression"]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Options:
    """Fields are checked against their annotations, then by `validate`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    is_named: ClassVar[bool] = True
    """Whether errors start with its name. A function's options are passed loose, so users never see that."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, kw_only=True, repr=False)(cls)
        cls.__init__ = _checking_call(cls)  # type: ignore[method-assign]
        cls.__doc__ = _DocWithOptions(cls.__doc__)  # type: ignore[assignment]
        register(cls)

    def __post_init__(self) -> None:
        from pydantic import ValidationError  # Late, so that `--help` does not wait for it.

        prefix = f"{self.title}: " if self.is_named else ""
        for name, value in self.given().items():
            try:
                object.__setattr__(self, name, _adapter(type(self), name).validate_python((value,))[0])  # type: ignore[arg-type]
            except ValidationError as error:
                # Each of pydantic's reasons starts with its own subject, such as "Input" or "Tuple".
                reasons = dict.fromkeys(re.sub(r"^\w+ (?=should)", "", e["msg"]) for e in error.errors())
                text = repr(value)
                shown = text if len(text) < 80 and "\n" not in text else f"<{type(value).__name__}>"
                raise OptionError(name, f"{shown} is wrong: it {' or '.join(reasons)}.", prefix) from None
        try:
            self.validate()
        except OptionError as error:
            raise OptionError(error.option, error.problem, prefix) from None
        except UsageError as error:
            raise UsageError(f"{prefix}{error}") from None

    def validate(self) -> None:
        """Raise `UsageError` for a combination of options that makes no sense."""

    @property
    def title(self) -> str:
        return type(self).__name__

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        changed = {}
        for option in fields(self):
            default, value = default_of(option), getattr(self, option.name)
            if type(value) is not type(default) or value != default:
                changed[option.name] = value
        return changed

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def __repr__(self) -> str:
        shown = {name: list(v) if isinstance(v, tuple) else v for name, v in self.given().items()}
        return f"{self.title}({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


@dataclass(frozen=True)
class _DocWithOptions:
    """A class's docstring. The options are read from the source only once somebody asks for help."""

    own: str | None

    def __get__(self, instance: object, cls: type) -> str:
        return with_options(self.own, cls)


def _checking_call(cls: type[Options]) -> Callable[..., None]:
    initialise = cls.__init__

    @wraps(initialise)
    def checked(self: Options, /, *positional: Any, **given: Any) -> None:
        check_call(cls, cls.__name__, len(positional), given)
        initialise(self, *positional, **given)

    checked.__signature__ = signature_of(cls, [Parameter("self", Parameter.POSITIONAL_ONLY)])  # type: ignore[attr-defined]
    return checked


@cache
def _adapter(cls: type, name: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    hint: Any = GenericAlias(tuple, get_type_hints(cls, include_extras=True)[name])
    # In a tuple, since a hint that is itself a dataclass takes no config.
    return TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
