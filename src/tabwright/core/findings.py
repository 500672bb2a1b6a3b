"""What was noticed or decided along the way, as data for the terminal, the report and `summary.json`."""

import warnings
from collections.abc import Iterable

from tabwright.core.record import Record


class Finding(Record):
    kind: str
    """A stable snake_case word for programs, such as `identifier` or `sentinel`."""
    message: str
    """Whole sentences for a person: the fact, the evidence and any remedy."""
    columns: tuple[str, ...] = ()
    serious: bool = False
    """Whether the user should look at it before trusting the result."""


def warn_of(findings: Iterable[Finding], stacklevel: int = 3) -> None:
    """For a function that returns only rows. By default the warning points at that function's caller."""
    for finding in findings:
        if finding.serious:
            warnings.warn(finding.message, stacklevel=stacklevel)
