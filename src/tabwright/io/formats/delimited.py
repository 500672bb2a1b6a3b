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

from tabwright.io import limits
from tabwright.io.formats.delimited_fast import split_regular
from tabwright.io.formats.fixed_width import split_aligned
from tabwright.io.formats.single_quotes import with_double_quotes
from tabwright.io.layout.body import is_rule
from tabwright.io.layout.grid import CellGrid, usual_width

SEPARATORS = ",;\t|"
HEAD_BYTES = 1 << 14
SAMPLE_BYTES = 1 << 17
IRREGULAR_BYTES = 1 << 20
_LINE = re.compile(rb"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_DECLARED = re.compile(rb'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_NUMBER = re.compile(r"[-+(]?[$€£]? ?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)? ?[%)€]?")


def split(name: str, data: bytes, separator: str | None = None, likely: str = ",") -> CellGrid:
    """`data` is UTF-8. `likely` is the separator that the file's name suggests."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_CELL))
    start, line = 0, 1
    if (declared := _DECLARED.match(data)) and declared[1].isascii() and declared[1] not in b'"\r':
        start, line, separator = declared.end(), 2, separator or declared[1].decode()
    if separator in (None, " ") and (aligned := split_aligned(name, data, SAMPLE_BYTES)):
        return aligned
    separator = separator or _find_separator(name, data, likely)
    data = with_double_quotes(data, separator, SAMPLE_BYTES)
    parts: list[CellGrid] = []
    width = fields = height = widest = 0
    while start < len(data):
        regular = split_regular(name, data, start, line, separator, width) if width > 1 else None
        size = IRREGULAR_BYTES if parts else HEAD_BYTES
        part, start, line = regular or _split_irregular(name, data, start, line, separator, size, width)
        assert part.widths is not None
        width = usual_width(part.widths)
        parts.append(part)
        fields += int(part.widths.sum())
        height += len(part.widths)
        widest = max(widest, part.cells.width)
        limits.check_empty_cells(name, height * widest - fields)
    if not parts:
        return CellGrid(name, pl.DataFrame(), np.array([], dtype=int), np.array([], dtype=int), separator)
    return CellGrid(
        name,
        pl.concat([part.cells for part in parts], how="diagonal", rechunk=False),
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
            if len(text) > limits.MOST_COLUMNS and '"' not in text and separator != " ":
                limits.check_columns(name, text.count(separator))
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
                raise limits.cell_too_long(name, f"line {line}") from None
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
    limits.check_columns(name, widest)
    limits.check_empty_cells(name, widest * len(rows) - int(widths.sum()))
    flat = pl.Series([cell for row in rows for cell in row] + [""], dtype=pl.String)
    if (too_long := flat.str.len_chars() > limits.LONGEST_CELL).any():
        index = int(np.searchsorted(np.cumsum(widths), too_long.arg_max() or 0, side="right"))
        raise limits.cell_too_long(name, f"line {positions[index]}")
    flat = flat.set(flat.str.strip_chars() == "", None)
    starts = np.cumsum(widths) - widths
    cells = {
        f"column_{i}": flat.gather(np.where(i < widths, starts + i, len(flat) - 1)) for i in range(widest)
    }
    return CellGrid(name, pl.DataFrame(cells), np.array(positions, dtype=np.uint32), widths), start, line
