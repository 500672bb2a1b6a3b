"""What was noticed or decided along the way, as data for the terminal, the report and `summary.json`."""

import inspect
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Self

from tabwright.core.errors import counted, quoted
from tabwright.core.record import Record


@dataclass(frozen=True)
class Tally:
    """A count in a message. Those of a table's partitions are added up."""

    count: int
    noun: str
    plural: str | None = None
    among: int | None = None

    def __str__(self) -> str:
        whole = counted(self.count if self.among is None else self.among, self.noun, self.plural)
        return whole if self.among is None else f"{self.count:,} of {whole}"


@dataclass(frozen=True)
class Places:
    """The first few places of a thing, as in "line 3, line 9 and 4 more". The count is added up too."""

    first: tuple[str, ...]
    count: int

    def __str__(self) -> str:
        rest = self.count - len(self.first)
        return ", ".join(self.first) + (f" and {rest:,} more" if rest else "")


@dataclass(frozen=True)
class Quote:
    """Text from the user's cells in a message. A file that is meant to be shared has it masked."""

    text: str
    """As the message shows it."""
    value: str | None = None
    """The one cell that it shows. That stays, if the file lists it anyway."""

    def __str__(self) -> str:
        return self.text

    @classmethod
    def of(cls, cell: object, longest: int = 60) -> Self:
        """In quotation marks, on one line and of bounded length."""
        text = str(cell)
        return cls(repr(text if len(text) <= longest else text[: longest - 1] + "…"), text)


def quotes(cells: Iterable[object], most: int = 8) -> list[object]:
    """As `quoted`, in the parts of a message."""
    cells = list(cells)
    listed = [part for cell in cells[:most] for part in (", ", Quote(repr(cell), str(cell)))]
    return [*listed[1:], f" and {len(cells) - most:,} more" if len(cells) > most else ""]


class Finding(Record):
    kind: str
    """A stable snake_case word for programs, such as `identifier` or `sentinel`."""
    message: str
    """Whole sentences for a person: the fact, the evidence and any remedy."""
    columns: tuple[str, ...] = ()
    serious: bool = False
    """Whether the user should look at it before trusting the result."""
    changed: bool = field(default=False, kw_only=True, repr=False)
    """Whether it tells of values that reading changed, blanked or set aside."""
    count: int | None = field(default=None, kw_only=True, repr=False)
    """The rows, cells or other things that it tells of."""
    options: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    """The options that its remedy names, as Python spells them."""
    parts: tuple[object, ...] = field(
        default=(), kw_only=True, compare=False, repr=False, metadata={"saved": False}
    )
    """What the message was joined from, where it holds a `Tally` or a `Quote`."""
    unmasked: str = field(default="", kw_only=True, compare=False, repr=False, metadata={"saved": False})
    """The message with its quoted cells, where `message` has had them masked. It is never saved."""

    @classmethod
    def of(cls, kind: str, *parts: object, **fields: Any) -> Self:
        """From the parts of its message.

        >>> found = Finding.of("odd", "'age' has ", Tally(2, "cell"), " such as ", Quote("'x'"), ".")
        >>> found.message, found.count
        ("'age' has 2 cells such as 'x'.", 2)
        """
        return cls(kind, "", **fields).saying(*parts)

    def saying(self, *parts: object) -> Self:
        """With another message. A finding among the parts stands for its own."""
        flat = [each for p in parts for each in (p.parts or [p.message] if isinstance(p, Finding) else [p])]
        count = next((part.count for part in flat if isinstance(part, Tally)), self.count)
        return replace(self, message="".join(map(str, flat)), parts=tuple(flat), count=count)

    def _repr_html_(self) -> str:
        return f"<p><b>{'Warning' if self.serious else 'Note'}:</b> {escape(self.message)}</p>"


def folded(groups: Iterable[Sequence[Finding]], least: int = 4, noun: str = "") -> list[Finding]:
    """In each group of at least `least` like findings, the first speaks for all.

    It names the columns of the others, or counts the others by `noun`.

    >>> folded([[Finding("odd", f"{name!r} is odd.", (name,)) for name in "abcd"]])[0].message
    "'a' is odd. Likewise in 'b', 'c', 'd'."
    """
    kept: list[Finding] = []
    for alike in groups:
        if len(alike) < least:
            kept += alike
            continue
        first = alike[0]
        columns = tuple(dict.fromkeys(name for finding in alike for name in finding.columns))
        others = counted(len(alike) - 1, noun) if noun else quoted(columns[len(first.columns) :], most=20)
        first = first.saying(first, f" Likewise in {others}.") if others else first
        kept.append(replace(first, columns=columns, serious=any(finding.serious for finding in alike)))
    return kept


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
