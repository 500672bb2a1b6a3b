"""What a file that is meant to be shared may say about the training rows."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from tabwright.core.findings import Finding, Quote

FEW_LEVELS = 12
"""A column with more levels than this may hold names, so its rare levels are never listed."""
LEAST_ROWS = 5
"""A level or a term with fewer rows is rare. A kernel's centre is a blend of this many."""

F = TypeVar("F", bound=Finding)
_MASK = Quote("'…'")


def masked(finding: F, public: Collection[str]) -> F:
    """The finding with each `Quote` masked, unless it shows a `public` name or level, or only punctuation.

    >>> found = Finding.of("x", "'age' has ", Quote.of("Ann"), ", ", Quote.of("Bo"), " and ", Quote.of("Old"))
    >>> masked(found, {"old"}).message
    "'age' has '…' and 'Old'"
    """
    known = {_loose(text) for text in (*public, *finding.columns)}

    def is_private(quote: Quote) -> bool:
        return any(map(str.isalnum, quote.text)) and (quote.value is None or _loose(quote.value) not in known)

    parts: list[object] = []
    for part in finding.parts:
        parts.append(_MASK if isinstance(part, Quote) and is_private(part) else part)
        if parts[-3:] == [_MASK, ", ", _MASK]:  # One mask stands for a list.
            del parts[-2:]
    if tuple(parts) == finding.parts:
        return finding
    return replace(finding.saying(*parts), unmasked=finding.unmasked or finding.message)


def _loose(text: str) -> str:
    return " ".join(text.casefold().split())


def rounded_range(low: float, high: float) -> tuple[float, float]:
    """A range widened to three digits of its width, since each end is some row's own value.

    >>> rounded_range(18, 97), rounded_range(0.123456, 0.98765), rounded_range(20311.5, 1234567.8)
    ((18.0, 97.0), (0.123, 0.988), (20000.0, 1240000.0))
    """
    if not 1e-300 < high - low < math.inf:
        return low, high
    digits = 2 - math.floor(math.log10(high - low))
    down, up = (round(float(end), digits) for end in (low, high))
    step = 10.0**-digits
    return round(down - step * (down > low), digits), round(up + step * (up < high), digits)
