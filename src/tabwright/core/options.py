"""Frozen, validated parameter objects: the base of steps, learners and splits."""

import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cache, wraps
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from tabwright.core.errors import UsageError, quoted, suggestion
from tabwright.core.record import register

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Portion = Annotated[float, Field(gt=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Options:
    """Fields are checked against their annotations, then by `validate`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    is_named: ClassVar[bool] = True
    """Whether errors start with its name. A job's options are passed loose, so users never see that."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, kw_only=True, repr=False)(cls)
        cls.__init__ = _checking_call(cls)  # type: ignore[method-assign]
        register(cls)

    def __post_init__(self) -> None:
        prefix = f"{self.title}: " if self.is_named else ""
        for name, value in self.given().items():
            try:
                object.__setattr__(self, name, _adapter(type(self), name).validate_python(value))  # type: ignore[arg-type]
            except ValidationError as error:
                # Each of pydantic's reasons starts with its own subject, such as "Input" or "Tuple".
                reasons = dict.fromkeys(re.sub(r"^\w+ (?=should)", "", e["msg"]) for e in error.errors())
                shown = (
                    text
                    if len(text := repr(value)) < 80 and "\n" not in text
                    else f"<{type(value).__name__}>"
                )
                raise UsageError(f"{prefix}{name}={shown} is wrong: it {' or '.join(reasons)}.") from None
        try:
            self.validate()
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
            default = option.default if option.default_factory is MISSING else option.default_factory()
            value = getattr(self, option.name)
            if type(value) is not type(default) or value != default:
                changed[option.name] = value
        return changed

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def __repr__(self) -> str:
        shown = {name: list(v) if isinstance(v, tuple) else v for name, v in self.given().items()}
        return f"{self.title}({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def _checking_call(cls: type[Options]) -> Callable[..., None]:
    """The class's own `__init__`, with our errors in place of Python's for a call that does not fit."""
    initialise, known = cls.__init__, [option.name for option in fields(cls)]
    unnamed = [option.name for option in fields(cls) if not option.kw_only]
    required = [o.name for o in fields(cls) if o.default is MISSING and o.default_factory is MISSING]

    @wraps(initialise)
    def checked(self: Options, /, *positional: Any, **given: Any) -> None:
        for name in given.keys() - known:
            lack = f"{cls.__name__} has no option" if cls.is_named else "There is no option"
            raise UsageError(f"{lack} {name!r}. {suggestion(name, known, most=40)}")
        placed = unnamed[: len(positional)]
        if len(positional) > len(unnamed) or not given.keys().isdisjoint(placed):
            first = f"its {' and '.join(unnamed)} first, as one list, and " if unnamed else ""
            raise UsageError(f"{cls.__name__} takes {first}each option by its name, as in name=value.")
        if absent := [name for name in required if name not in (*given, *placed)]:
            raise UsageError(f"{cls.__name__} needs {quoted(absent)}. Add a value for each.")
        initialise(self, *positional, **given)

    return checked


@cache
def _adapter(cls: type, name: str) -> TypeAdapter[Any]:
    hint = get_type_hints(cls, include_extras=True)[name]
    return TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
