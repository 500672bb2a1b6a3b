"""What the cell values of a workbook leave out: number formats, merges, the calendar and unsaved results."""

import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

PER_CENT, DURATION = "%", "[h]"
BUILT_IN_FORMATS = {9: "0%", 10: "0.00%"}
"""Those of Excel's numbered formats that change what a number means."""
_LONGEST_PART = 50_000_000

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


def meaning_of(code: str) -> str | None:
    """What an Excel number format does to a number's meaning. A quoted % is only an ornament."""
    code = re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", code)
    if "%" in code:
        return PER_CENT
    return code if re.fullmatch("0{2,30}", code) else None


def part(archive: zipfile.ZipFile, path: str) -> bytes:
    with archive.open(path) as member:
        return member.read(archive.getinfo(path).file_size + 1)


def tree(archive: zipfile.ZipFile, path: str) -> ElementTree.Element:
    if archive.getinfo(path).file_size > _LONGEST_PART:
        raise ValueError(f"{path} is too long")
    return ElementTree.fromstring(part(archive, path))


def linked_parts(archive: zipfile.ZipFile, workbook: str) -> dict[str, str]:
    """The paths of an Excel workbook's sheets and other parts, by the identifiers that it gives them."""
    targets = {
        link.attrib["Id"]: link.attrib["Target"] for link in tree(archive, f"xl/_rels/{workbook}.rels")
    }
    return {link: path[1:] if path.startswith("/") else f"xl/{path}" for link, path in targets.items()}
