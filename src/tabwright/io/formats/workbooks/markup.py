"""What the cell values of a workbook leave out: number formats, merges, the calendar and unsaved results."""

import zipfile
from dataclasses import dataclass, field

PER_CENT, DURATION = "%", "[h]"

Place = tuple[int, int]
"""A row and a column, from 0."""


@dataclass(frozen=True)
class Markup:
    shown_as: dict[Place, str] = field(default_factory=dict)
    """`PER_CENT`, `DURATION`, or the zeros to which a code is padded."""
    uncalculated: list[str] = field(default_factory=list)
    merges: list[tuple[Place, Place]] | None = None
    """The first and last cell of each. None leaves them to the workbook library."""
    from_1904: bool = False
    """Whether dates are counted from 1904, as by old versions of Excel for the Mac."""


def part(archive: zipfile.ZipFile, path: str) -> bytes:
    with archive.open(path) as member:
        return member.read(archive.getinfo(path).file_size + 1)
