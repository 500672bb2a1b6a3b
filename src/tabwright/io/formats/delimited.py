"""Splitting delimited text into a grid.

Polars splits each stretch of the file that is provably regular. The `csv` module splits the others, since
Polars pads short rows and drops stray quotes without a word.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from tabwright.io import errors
from tabwright.io.layout.grid import CellGrid, is_rule, usual_width

SEPARATORS = ",;\t|"
HEAD_BYTES = 1 << 14
SAMPLE_BYTES = 1 << 17
IRREGULAR_BYTES = 1 << 20
_LINE = re.compile(rb"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_DECLARED = re.compile(rb'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_NUMBER = re.compile(r"[-+(]?[$€£]? ?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)? ?[%)€]?")
BLOCK_BYTES = 1 << 23
"""Below the limit on a cell's length, which therefore needs no check here."""
_LEAST_CHUNK_ROWS = 5000
"""The blocks of a wide table have fewer rows. Left apart, they would slow all work on its columns."""
_QUOTE, _LF, _CR = b'"\n\r'


def split(name: str, data: bytes, separator: str | None = None, likely: str = ",") -> CellGrid:
    """`data` is UTF-8. `likely` is the separator that the file's name suggests."""
    csv.field_size_limit(max(csv.field_size_limit(), errors.LONGEST_CELL))
    start, line = 0, 1
    if (declared := _DECLARED.match(data)) and declared[1].isascii() and declared[1] not in b'"\r':
        start, line, separator = declared.end(), 2, separator or declared[1].decode()
    if separator in (None, " ") and any(rule in data[:SAMPLE_BYTES] for rule in (b"--", b"==")):
        from tabwright.io.formats.fixed_width import split_aligned

        if aligned := split_aligned(name, data, SAMPLE_BYTES):
            return aligned
    separator = separator or _find_separator(name, data, likely)
    if has_single_quotes(data, separator):
        data = _single_quoted(separator).sub(_requoted, data)
    parts: list[CellGrid] = []
    width = fields = height = widest = 0
    while start < len(data):
        regular = _split_regular(name, data, start, line, separator, width) if width > 1 else None
        size = IRREGULAR_BYTES if parts else HEAD_BYTES
        part, start, line = regular or _split_irregular(name, data, start, line, separator, size, width)
        assert part.widths is not None
        width = usual_width(part.widths)
        parts.append(part)
        fields += int(part.widths.sum())
        height += len(part.widths)
        widest = max(widest, part.cells.width)
        errors.check_empty_cells(name, height * widest - fields)
    if not parts:
        return CellGrid(name, pl.DataFrame(), np.array([], dtype=int), np.array([], dtype=int), separator)
    frames = [part.cells for part in parts]
    is_even = all(frame.width == widest for frame in frames)
    cells = pl.concat(frames, how="vertical" if is_even else "diagonal", rechunk=False)
    return CellGrid(
        name,
        cells.rechunk() if height < _LEAST_CHUNK_ROWS * len(parts) else cells,
        np.concatenate([part.positions for part in parts]),
        np.concatenate([part.widths for part in parts if part.widths is not None]),
        separator,
    )


def _find_separator(name: str, data: bytes, likely: str) -> str:
    """The separator under which most rows have the same number of fields, and those fields look cleanest."""
    cut = _LINE.match(data, SAMPLE_BYTES)
    head = data[: cut.end()] if cut else data
    scores: dict[str, float] = {}
    fitting = [separator for separator in SEPARATORS if b'"' in head and _is_valid(name, head, separator)]
    for separator in fitting or SEPARATORS + " ":
        if separator.encode() not in head or (separator == " " and scores):
            continue
        rows = [row for row, *_ in islice(_records(name, head, 0, 1, separator, 0), 200) if any(row)]
        is_printed = any(map(_is_ruled, rows))
        rows = [row for row in rows if not _is_ruled(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width = max(widths, key=lambda width: (widths[width], width))
        alike = [row for row in rows if len(row) == width]
        cells = [cell.strip() for row in alike for cell in row[:50]]
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / len(cells)
        share = sum(len(row) > 1 for row in rows) / len(rows)
        if separator == " " and (numbers < 0.5 or len(alike) < 0.9 * len(rows) or len(rows[0]) == 1):
            continue
        # In a table of one column, the commas of 1,5 or "Smith, J" are in the values but not in the header.
        if len(rows[0]) == 1 and (
            share < (0.1 if is_printed else 0.3) or (separator == "," and _is_one_column(head))
        ):
            continue
        others = SEPARATORS.replace(separator, "").replace(",", "") + '"'
        unsplit = sum(any(mark in cell for mark in others) for cell in cells) / len(cells)
        scores[separator] = (
            (len(alike) / len(rows) + share) / 2
            - unsplit / 2
            + 0.01 * min(width, 10)
            + 0.005 * (separator == likely)
        )
    # With no separator in sight, use a character that is absent, so that each line is one cell.
    return max(scores, key=scores.__getitem__, default="\x1f" if head.strip(b", \r\n") else ",")


def _is_ruled(row: list[str]) -> bool:
    return len(row) == 1 and len(row[0]) > 4 and is_rule((row[0],))


def _is_valid(name: str, head: bytes, separator: str) -> bool:
    """Whether text is a table by RFC 4180, with quotes only around cells. It may be cut short in one."""
    cells = rb'(?:(?:"[^"]*+(?:""[^"]*+)*+(?:"|\Z)|[^"%b\r\n]*+)(?:[%b\r\n]|\Z))*+' % (
        (separator.encode(),) * 2
    )
    if not re.fullmatch(cells, head):
        return False
    widths = {len(row) for row, *_ in islice(_records(name, head, 0, 1, separator, 0), 20) if row}
    return len(widths) == 1 and widths != {1}


def _is_one_column(head: bytes) -> bool:
    """Whether the commas below a lone name are all decimal marks, or all the commas of prose."""
    lines = head.decode().strip().splitlines()[1:200]
    with_commas = [line.strip() for line in lines if "," in line]
    if all(re.fullmatch(r"[-+$€£ ]*[0-9. ]+,[0-9]+[ %€]*", line) for line in with_commas):
        return True
    is_prose = not any(re.search(r",\S|(^|,)[-0-9. ]+(,|$)", line) for line in with_commas)
    return is_prose and bool(lines[0].strip())


def _records(
    name: str, data: bytes, start: int, line: int, separator: str, width: int
) -> Iterator[tuple[list[str], int, int, int]]:
    """Each record, with its first line, and the offset and line at which the next one starts."""
    offset, taken = start, list[str]()

    def lines() -> Iterator[str]:
        nonlocal offset
        for found in _LINE.finditer(data, offset):
            offset = found.end()
            text = found[0].decode()
            if len(text) > errors.MOST_COLUMNS and '"' not in text and separator != " ":
                errors.check_columns(name, text.count(separator))
            taken.append(text.strip(" \r\n") + "\n" if separator == " " else text)
            yield taken[-1]

    while start < len(data):
        offset = start
        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                if len(taken) > 1 and _swallowed_rows(taken, row, separator, width):
                    break
                yield row, line, offset, line + len(taken)
                start, line, width = offset, line + len(taken), width or len(row)
                taken.clear()
            else:
                return
        except csv.Error as error:
            if "field limit" in str(error) and len(taken) == 1:
                raise errors.cell_too_long(name, f"line {line}") from None
        # The quotes break the rules, so each line that they swallowed is read by itself. The last one
        # may open a sound cell, and goes back to the reader.
        for text, found in zip(taken[:-1] or taken, _LINE.finditer(data, start), strict=False):
            start, line = found.end(), line + 1
            yield _loose_fields(text.rstrip("\r\n"), separator), line - 1, start, line
        taken.clear()


def _swallowed_rows(lines: list[str], row: list[str], separator: str, width: int) -> bool:
    """Whether a cell that spans lines is really whole rows, between a stray quote and a later inch mark."""
    is_ragged = width > 2 and len(row) != width  # Otherwise the record is valid, and is read as it stands.
    return is_ragged and all(len(_loose_fields(text, separator)) == width for text in lines)


def _loose_fields(text: str, separator: str) -> list[str]:
    """Split a line in which a quote counts only if it is at the edge of a field and has a partner."""
    if '"' not in text:
        return text.split(separator) if text else []
    fields, start = [], 0
    opening, closing = re.compile(' *"'), re.compile(f'(?<!\\\\)" *(?:{re.escape(separator)}|$)')
    can_close = True
    while start <= len(text):
        if can_close and (opened := opening.match(text, start)):
            closed = closing.search(text, opened.end())
            can_close = closed is not None
            if closed and f'{separator}"' not in (inner := text[opened.end() : closed.start()]):
                fields.append(inner.replace('""', '"').replace('\\"', '"'))
                start = closed.end() + (not closed[0].endswith(separator))
                continue
        end = text.find(separator, start)
        end = len(text) if end < 0 else end
        fields.append(text[start:end])
        start = end + 1
    return fields


def _split_irregular(
    name: str, data: bytes, start: int, line: int, separator: str, size: int, width: int
) -> tuple[CellGrid, int, int]:
    rows, positions, stop = [], [], start + size
    for record in _records(name, data, start, line, separator, width):
        row, first_line, start, line = record
        rows.append(row)
        positions.append(first_line)
        if start >= stop:
            break
    widths = np.array([len(row) for row in rows], dtype=np.int32)
    widest = max(int(widths.max()), 1)
    errors.check_columns(name, widest)
    errors.check_empty_cells(name, widest * len(rows) - int(widths.sum()))
    flat = pl.Series([cell for row in rows for cell in row] + [""], dtype=pl.String)
    if (too_long := flat.str.len_chars() > errors.LONGEST_CELL).any():
        index = int(np.searchsorted(np.cumsum(widths), too_long.arg_max() or 0, side="right"))
        raise errors.cell_too_long(name, f"line {positions[index]}")
    flat = flat.set(flat.str.strip_chars() == "", None)
    starts = np.cumsum(widths) - widths
    places = np.arange(widest)[:, None]
    by_column = flat.gather(np.where(places < widths, starts + places, len(flat) - 1).ravel())
    cells = {f"column_{i}": by_column.slice(i * len(rows), len(rows)) for i in range(widest)}
    return CellGrid(name, pl.DataFrame(cells), np.array(positions, dtype=np.uint32), widths), start, line


def _split_regular(
    name: str, data: bytes, start: int, line: int, separator: str, width: int
) -> tuple[CellGrid, int, int] | None:
    """The next block, with the offset and line after it. None if its quotes, line ends or widths are odd."""
    if not separator.isascii() or separator == " ":
        return None
    end = start + BLOCK_BYTES
    has_returns = data.find(b"\r", start, end) >= 0
    ending = _CR if has_returns and data.find(b"\n", start, end) < 0 else _LF
    # A CR at the very end of the block may be half of a CRLF.
    end = data.rfind(ending, start, end - (ending == _CR)) + 1
    if not end or (ending == _CR and data[end : end + 1] == b"\n"):
        return None
    block = np.frombuffer(data, np.uint8, end - start, start)
    if data.find(b'"', start, end) < 0:
        quotes, lines = np.array([], dtype=int), np.arange(np.count_nonzero(block == ending) + 1)
    else:
        quotes, breaks = np.flatnonzero(block == _QUOTE), np.flatnonzero(block == ending)
        outside = np.flatnonzero(np.searchsorted(quotes, breaks) & 1 == 0)
        if not len(outside):
            return None
        block, lines = block[: breaks[outside[-1]] + 1], np.concatenate([[0], outside + 1])
        quotes = quotes[: np.searchsorted(quotes, len(block))]
        if not _quotes_enclose_fields(block, quotes, separator):
            return None
    if has_returns and ending == _LF and (block[np.flatnonzero(block == _CR) + 1] != _LF).any():
        return None
    try:
        text = data[start : start + len(block)]
        cells = pl.read_csv(
            text, has_header=False, separator=separator, eol_char=chr(ending), infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if cells.shape != (len(lines) - 1, width):
        return None
    # An empty last cell and a short row look the same, but for the number of separators.
    if cells.to_series(-1).has_nulls() and _separators(block, quotes, separator) != cells.height * (
        width - 1
    ):
        return None
    cells.columns = [f"column_{i}" for i in range(width)]
    if (quotes[1::2] - quotes[::2] == 1).any():
        cells = cells.select(pl.when(pl.all() != "").then(pl.all()))
    widths = np.full(cells.height, width, dtype=np.int32)
    return (
        CellGrid(name, cells, (line + lines[:-1]).astype(np.uint32), widths),
        start + len(block),
        line + int(lines[-1]),
    )


def _quotes_enclose_fields(block: np.ndarray, quotes: np.ndarray, separator: str) -> bool:
    edges = np.zeros(256, dtype=bool)
    edges[[ord(separator), _QUOTE, _LF, _CR]] = True
    return bool(edges[block[quotes[::2] - 1]].all() and edges[block[quotes[1::2] + 1]].all())


def _separators(block: np.ndarray, quotes: np.ndarray, separator: str) -> int:
    """How many there are outside quotes."""
    if not len(quotes):
        return int(np.count_nonzero(block == ord(separator)))
    marks = np.flatnonzero(block == ord(separator))
    return len(marks) - int(np.diff(np.searchsorted(marks, quotes))[::2].sum())


def has_single_quotes(data: bytes, separator: str) -> bool:
    """Whether, as in a file from Weka, most lines have single quotes and no cell has double ones."""
    head, mark = data[:SAMPLE_BYTES], re.escape(separator.encode())
    if b"'" not in head or re.search(rb'(?:^|\r|%b) *"' % mark, head, re.MULTILINE):
        return False
    lines, cell = [line for line in head.splitlines() if line], _single_quoted(separator)
    return sum(b"'" in line and bool(cell.search(line)) for line in lines) * 2 > len(lines)


def _single_quoted(separator: str) -> re.Pattern[bytes]:
    mark = re.escape(separator.encode())
    start, end = rb"(?:(?<![^\r\n])|(?<=%b))" % mark, rb" *(?:%b|[\r\n]|\Z)" % mark
    # Inside a cell, a quote is doubled, escaped, or a bare apostrophe far from any edge.
    inner = rb"(?:\\'(?!%b)|[^'\r\n]|''|(?<!%b)'(?!%b))*+" % (end, mark, end)
    return re.compile(rb"%b *+'(%b)'(?=%b)" % (start, inner, end))


def _requoted(cell: re.Match[bytes]) -> bytes:
    return b'"%b"' % cell[1].replace(b"\\'", b"'").replace(b"''", b"'").replace(b'"', b'""')
