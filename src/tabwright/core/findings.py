"""What was noticed or decided along the way, as data for the terminal, the report and `summary.json`."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import field

from tabwright.core.record import Record


class Finding(Record):
    kind: str
    """A stable snake_case word for programs, such as `identifier` or `sentinel`."""
    message: str
    """Whole sentences for a person: the fact, the evidence and any remedy."""
    columns: tuple[str, ...] = ()
    serious: bool = False
    """Whether the user should look at it before trusting the result."""
    changed: bool = field(default=False, kw_only=True)
    """Whether it tells of values that reading changed, blanked or set aside."""
    unmasked: str = field(default="", kw_only=True, compare=False, repr=False, metadata={"saved": False})
    """The message with its quoted cells, where `message` has had them masked. It is never saved."""


class TabwrightWarning(UserWarning):
    """A finding that is serious, or that tells of changed values. The command line prints these itself."""


def warn_of(findings: Iterable[Finding]) -> None:
    """Each warning points at the user's own call."""
    frame, stacklevel = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("tabwright."):
        frame, stacklevel = frame.f_back, stacklevel + 1
    for finding in findings:
        if finding.serious or finding.changed:
            warnings.warn(finding.unmasked or finding.message, TabwrightWarning, stacklevel=stacklevel)
