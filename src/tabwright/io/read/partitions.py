"""Cutting a large Parquet or delimited file into partitions that can each be read alone, on any machine."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tabwright.core.findings import Finding
from tabwright.io import errors
from tabwright.io.cells import Cells
from tabwright.io.files.inputs import note_input
from tabwright.io.formats.detect import DELIMITED_SUFFIXES, from_bytes, table_files
from tabwright.io.layout.grid import Span
from tabwright.io.options import ReadOptions
from tabwright.io.read.load import laid_out_like
from tabwright.io.table_format import TableFormat
from tabwright.io.urls import is_url

_BYTES_PER_CELL = 6
_HEAD_BYTES = 1 << 20
_PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class PartitionReaders:
    model: Cells
    """The first few rows, which show the columns and how the file is written."""
    rows: int
    """For delimited text, the number of lines."""
    readers: Sequence[Callable[[], Cells]]


def cut(
    source: Any, options: ReadOptions, expected: TableFormat | None, cells: int, above: int
) -> PartitionReaders | None:
    """Partitions of about `cells` cells. None if there are at most `above`, or it has to be read whole."""
    is_path = isinstance(source, str | os.PathLike) and not is_url(source)
    if not is_path or options.sheet is not None or options.query:
        return None
    path = Path(source).expanduser()
    found = table_files(path) if path.is_dir() else {path.name: path}
    files = [file for file in found.values() if file.is_file()]
    note_input(*files)
    try:
        if files and all(file.suffix.lower() in _PARQUET for file in files):
            each: list[Any] = [_cut_parquet(file, cells) for file in files]
            held = sum(own.rows * own.model.frame.width for own in each)
            size = sum(file.stat().st_size for file in files)
            # A tiny file that claims billions of cells is left for the usual reader to refuse.
            if not above < held <= max(errors.most_unpacked_bytes(size), size * errors.HIGHEST_PACKING_RATIO):
                return None
        elif all(file.suffix.lower() in DELIMITED_SUFFIXES for file in files):
            if sum(file.stat().st_size for file in files) <= above * _BYTES_PER_CELL:
                return None
            each = [_cut_text(file, options, expected, cells * _BYTES_PER_CELL) for file in files]
        else:
            return None
    except OSError:
        return None  # The usual reader says what is wrong.
    if not all(each):
        return None
    if not path.is_dir():
        return each[0]
    return _of_folder(str(path), dict(zip(found, each, strict=True)))


def _of_folder(folder: str, files: dict[str, PartitionReaders]) -> PartitionReaders:
    from tabwright.io.formats.folders import combined

    (first_name, first), *_ = files.items()
    heading = replace(first.model, frame=first.model.frame.clear(), positions=None, bad_rows={})

    def read_in_folder(name: str, read: Callable[[], Cells]) -> Cells:
        """With the first file's spelling of the names, and the columns that only the path holds."""
        own = read()
        return replace(combined(folder, {first_name: heading, name: own}), findings=own.findings)

    readers = [partial(read_in_folder, name, read) for name, own in files.items() for read in own.readers]
    model = combined(folder, {name: own.model for name, own in files.items()})
    return PartitionReaders(model, sum(own.rows for own in files.values()), readers)


def _cut_parquet(file: Path, cells: int) -> PartitionReaders:
    from tabwright.io.formats.parquet import read_slice, shape_of_file

    rows, width = shape_of_file(file)
    size, place = max(cells // max(width, 1), 1), (str(file), file.resolve())
    readers = [partial(read_slice, *place, start, size) for start in range(0, max(rows, 1), size)]
    return PartitionReaders(read_slice(*place, 0, 0), rows, readers)


def _cut_text(
    file: Path, options: ReadOptions, expected: TableFormat | None, size: int
) -> PartitionReaders | None:
    """Only below a plain header, or none, in UTF-8 or an encoding that is named and extends ASCII."""
    trained = expected.options.get("encoding") if expected else None
    encodings = [options.encoding] if options.encoding else ["utf-8", *filter(None, [trained])]
    return next(filter(None, (_cut_encoded(file, options, expected, size, each) for each in encodings)), None)


def _cut_encoded(
    file: Path, options: ReadOptions, expected: TableFormat | None, size: int, encoding: str
) -> PartitionReaders | None:
    with file.open("rb") as handle:
        head = handle.read(_HEAD_BYTES)
    head = head[: head.rfind(b"\n") + 1]
    if not head or b"\0" in head or not 'a\n"'.encode(encoding).endswith(b'a\n"'):
        return None
    read = partial(from_bytes, str(file), head, expected=expected)
    model = laid_out_like(read, options, expected, expected.names) if expected else read(options)
    above = 0 if model.headerless else 1
    if model.positions is None or not model.separator or model.positions.first() != above + 1:
        return None
    lines = head.split(b"\n", model.frame.height + 2)
    # A good line of the head ends each partition but the last, so that no end is taken for a footer.
    sound = (row for row in range(model.frame.height - 1) if row not in model.bad_rows)
    places = model.positions.to_list()
    single = next((places[row] for row in sound if places[row + 1] == places[row] + 1), len(lines))
    if single >= len(lines):
        return None
    header, ending = b"" if model.headerless else lines[0] + b"\n", lines[single - 1] + b"\n"
    options = replace(options, separator=model.separator, header_row=above, encoding=encoding)
    readers: list[Callable[[], Cells]] = []
    start, line, end = len(header), 0, file.stat().st_size
    for block in _blocks(file, start, size, model.separator.encode()):
        if not block.isascii():
            try:
                block.decode(encoding)
            except UnicodeError:
                return None
        last = ending if start + len(block) < end else b""
        readers.append(
            partial(_read_text, str(file), file.resolve(), options, header, last, start, len(block), line)
        )
        start, line = start + len(block), line + block.count(b"\n")
    findings = tuple(finding for finding in model.findings if finding.kind == "no_header")
    return PartitionReaders(replace(model, findings=findings), line, readers)


def _blocks(file: Path, start: int, size: int, separator: bytes) -> Iterator[bytes]:
    """Runs of whole records. A quote opens a cell only at its start, so an inch mark does no harm."""
    mark = re.escape(separator)
    records = re.compile(
        rb'(?:(?:[^"\n]++|(?<![^%b\n ])"[^"]*+(?:""[^"]*+)*+"|(?<=[^%b\n ])")*+\n)*+' % (mark, mark)
    )
    end = file.stat().st_size
    with file.open("rb") as handle:
        while start < end:
            handle.seek(start)
            # The last block is never short, so that a footer is whole and has rows above it.
            block = handle.read(size) + handle.readline() if end - start > 1.5 * size else handle.read()
            if start + len(block) < end and b'"' in block:
                whole = records.match(block)
                block = block[: whole.end()] if whole and whole.end() else block
            yield block
            start += len(block)


def _read_text(
    name: str,
    file: Path,
    options: ReadOptions,
    header: bytes,
    ending: bytes,
    start: int,
    size: int,
    line: int,
) -> Cells:
    errors.check_in_reach(name, file)
    with file.open("rb") as handle:
        handle.seek(start)
        cells = from_bytes(name, header + handle.read(size) + ending, options, None)
    assert cells.positions is not None
    rows = cells.frame.height - bool(ending)

    def placed(finding: Finding) -> Finding:
        parts = [part.moved(line) if isinstance(part, Span) else part for part in finding.parts]
        return finding.saying(*parts) if parts else finding

    return replace(
        cells,
        frame=cells.frame.head(rows),
        positions=cells.positions.head(rows).cast(pl.Int64) + line,
        bad_rows={row: note for row, note in cells.bad_rows.items() if row < rows},
        findings=tuple(map(placed, cells.findings)),
    )
