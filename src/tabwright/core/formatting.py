"""Results as JSON, and numbers as a reader needs them."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any


def as_json(value: Any) -> str:
    return json.dumps(as_plain(value), indent=2, ensure_ascii=False, allow_nan=False, default=str) + "\n"


def as_plain(value: Any, *, exact: bool = False) -> Any:
    """Records as dicts and lists. JSON has no NaN or infinity: they are null, or if `exact`, text."""
    if is_dataclass(value):
        own = {
            field.name: getattr(value, field.name)
            for field in fields(value)
            if field.metadata.get("saved", True)
        }
        return as_plain(own | ({"verdict": value.verdict} if hasattr(value, "verdict") else {}), exact=exact)
    if isinstance(value, Mapping):
        return {key: as_plain(item, exact=exact) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [as_plain(item, exact=exact) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value) if exact else None
    return value


def figure(value: float) -> str:
    """A score with the digits that a reader needs.

    >>> figure(0.84562), figure(27792.4), figure(0.00012346)
    ('0.846', '27,792', '0.000123')
    """
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip(".")


def percent(share: float) -> str:
    """A share that never rounds to none or to all.

    >>> [percent(share) for share in (0, 0.0002, 0.034, 0.5, 0.9999, 1)]
    ['0%', '<0.1%', '3.4%', '50%', '>99.9%', '100%']
    """
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def short_number(value: float) -> str:
    """
    >>> [short_number(v) for v in (2007.0, 1234567.8, 0.123456, 3e-9, -0.0)]
    ['2007', '1,234,568', '0.1235', '3e-09', '0']
    """
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def clock_time(hours: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(hours * 60), 60))
