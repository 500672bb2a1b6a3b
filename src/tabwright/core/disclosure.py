"""What a file that is meant to be shared may say about the training rows."""

import ast
import math
import re
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from tabwright.core.findings import Finding

FEW_LEVELS = 12
"""A column with more levels than this may hold names, so its rare levels are never listed."""
LEAST_ROWS = 5
"""A level or a term with fewer rows is rare. A kernel's centre is a blend of this many."""

F = TypeVar("F", bound=Finding)
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_MASK = "'…'"
_QUOTE_NO_CELLS = {"files", "skipped_sheets", "json_records", "ai_act", "disparity", "holds_table"}


def masked(finding: F, public: Collection[str]) -> F:
    """The finding with every quoted text masked, unless it is a `public` name or level.

    Masking all that is not known to be safe also covers the findings of a user's own steps.

    >>> masked(Finding("x", "The row's 'age' has 'Ann', 'Bo'. Pass --type 'age=text'."), {"age"}).message
    "The row's 'age' has '…'. Pass --type 'age=text'."
    """
    if finding.kind in _QUOTE_NO_CELLS:
        return finding
    known = {_loose(text) for text in (*public, *finding.columns)}

    def shown(quote: re.Match[str]) -> str:
        try:
            text = ast.literal_eval(quote[0])
        except (SyntaxError, ValueError):
            return _MASK
        is_mark = not any(map(str.isalnum, text))
        is_option = finding.message[: quote.start()].rstrip().rpartition(" ")[2].startswith("--")
        is_known = _loose(text) in known or (is_option and _loose(text.rpartition("=")[0]) in known)
        return quote[0] if is_mark or is_known else _MASK

    message = re.sub(f"{_MASK}(?:, {_MASK})+", _MASK, _QUOTED.sub(shown, finding.message))
    if message == finding.message:
        return finding
    return replace(finding, message=message, parts=(), unmasked=finding.unmasked or finding.message)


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
