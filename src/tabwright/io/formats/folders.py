"""Reading the files of a folder or an archive with one layout."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding, folded
from tabwright.io.cells import Cells, name_key
from tabwright.io.format import ColumnFormat, TableFormat
from tabwright.io.layout.body import is_value
from tabwright.io.options import ReadOptions

Reader = Callable[[str, ReadOptions, TableFormat | None], Cells]
_FEWEST_FILES = 3
"""Fewer files have no majority."""


def read_alike(
    files: Iterable[str], read: Reader, options: ReadOptions, expected: TableFormat | None
) -> dict[str, Cells]:
    """A small file can mislead by chance, so one that differs from most is read again in their layout."""
    parts = {file: read(file, options, expected) for file in files}
    sectioned = [part for part in parts.values() if part.layout.sections]
    if len(parts) < _FEWEST_FILES and not sectioned:
        return parts
    voters = sectioned or list(parts.values())
    usual = Counter((_names(part), part.layout.labels) for part in voters).most_common(1)[0][0]
    model = next(part for part in voters if (_names(part), part.layout.labels) == usual)
    has_total = sum(part.layout.has_total for part in parts.values()) * 2 > len(parts)
    layout = replace(model.layout, has_total=has_total, is_settled=len(parts) >= _FEWEST_FILES)
    columns = tuple(ColumnFormat(name, "text") for name in model.frame.columns)
    guesses = Counter(part.encoding for part in parts.values() if part.encoding)
    common = next((guess for guess, files in guesses.items() if files * 2 > guesses.total()), None)
    for file, part in parts.items():
        encoding = part.encoding and (common or part.encoding)
        is_usual = (_names(part), part.layout.labels) == usual and encoding == part.encoding
        if is_usual and not part.layout.has_total:
            continue
        # A header of words in one file is no record, whatever the others have.
        headerless = model.headerless and (part.headerless or any(map(is_value, part.frame.columns)))
        format = TableFormat(columns, headerless=headerless, layout=layout)
        separator = part.separator if _names(part) == usual[0] else model.separator
        how = replace(
            options, separator=options.separator or separator, encoding=options.encoding or encoding
        )
        try:
            again = read(file, how, format)
        except TabwrightError:
            continue  # It is another table, and joining the files will say so.
        if _names(again) == usual[0]:
            parts[file] = replace(again, encoding=encoding).noting(*_encoding_notes(part, encoding))
    return parts


def _encoding_notes(part: Cells, encoding: str | None) -> list[Finding]:
    if encoding == part.encoding:
        return [finding for finding in part.findings if finding.kind == "encoding"]
    message = (
        f"Read {part.name} as {encoding} text, like most of the files, though alone it looks like "
        f"{part.encoding}. If the files differ in encoding, save them as UTF-8."
    )
    return [Finding("encoding", message, serious=True)]


def _names(part: Cells) -> frozenset[str]:
    return frozenset(map(name_key, part.frame.columns))


def folded_by_file(parts: Iterable[Cells]) -> list[Finding]:
    """The files' findings, with one message for what many of them have in common."""
    alike: dict[object, list[Finding]] = {}
    for part in parts:
        for finding in part.findings:
            # Findings of one kind, such as skipped rows, tell their reasons before they name the file.
            before = finding.parts[: finding.parts.index(part.name)] if part.name in finding.parts else ()
            reason = tuple(each for each in before if isinstance(each, str))
            alike.setdefault((finding.kind, finding.columns, finding.serious, reason), []).append(finding)
    return folded(alike.values(), noun="other file")
