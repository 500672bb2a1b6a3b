"""Text whose columns are lined up with spaces under a header and a rule of dashes, as in a printed list."""

import re
from itertools import pairwise, takewhile

import numpy as np
import polars as pl

from tabwright.io import errors
from tabwright.io.layout.grid import CellGrid

_HEAD_LINES = 1000
_WIDEST_LINE = 4000
_RULE = re.compile(r"[ \f]*[-=]{2}[-= ]*")
_DELIMITED = re.compile(r"[;\t|]|,[^\s\d]")


def split_aligned(name: str, data: bytes, sample_bytes: int) -> CellGrid | None:
    """None unless the text is laid out so. A line that runs across the columns is kept as one cell."""
    cuts = _cuts(_lines(data[:sample_bytes].decode(errors="ignore"))[:_HEAD_LINES])
    if not cuts:
        return None
    lines = pl.Series(_lines(data.decode()))
    errors.check_empty_cells(name, len(lines) * len(cuts) - len(data))
    if (too_long := lines.str.len_chars() > errors.LONGEST_CELL).any():
        raise errors.cell_too_long(name, f"line {(too_long.arg_max() or 0) + 1}")
    line = pl.first()
    fits = pl.all_horizontal(line.str.slice(cut, 1).is_in(["", " "]) for cut in cuts)
    parts = [line.str.slice(start, end - start) for start, end in pairwise([0, *cuts])]
    parts.append(line.str.slice(cuts[-1]))
    cells = lines.to_frame().select(
        pl.when(fits).then(part).otherwise(None if index else line).str.strip_chars().alias(f"column_{index}")
        for index, part in enumerate(parts)
    )
    widths = np.where(lines.to_frame().select(fits).to_series().to_numpy(), len(parts), 1)
    return CellGrid(
        name, cells.select(pl.when(pl.all() != "").then(pl.all())), np.arange(len(lines)) + 1, widths, " "
    )


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text.replace("\f", ""))


def _cuts(lines: list[str]) -> list[int]:
    """A place between each two names at which the records below have a space."""
    rules = [index for index, line in enumerate(lines[:200]) if index and _RULE.fullmatch(line)][:3]

    def below(rule: int) -> list[str]:
        return list(takewhile(lambda line: line.strip() and not _RULE.fullmatch(line), lines[rule + 1 :]))

    # The rule under a title has only the header below it.
    rule = max(reversed(rules), key=lambda rule: len(below(rule)), default=None)
    if rule is None or not (records := below(rule)):
        return []
    header = lines[rule - 1]
    if _DELIMITED.search(header) or _DELIMITED.search(records[0]) or len(header) > _WIDEST_LINE:
        return []
    dashes = list(re.finditer(r"\S+", lines[rule]))
    names = dashes if len(dashes) > 1 else list(re.finditer(r"\S+(?: \S+)*", header))
    cuts = []
    for left, right in pairwise(names):
        places = [
            place for place in range(left.end(), right.start()) if not header[place : place + 1].strip()
        ]
        blanks = {
            place: sum(not line[place : place + 1].strip() for line in records) for place in places[::-1]
        }
        if not blanks or max(blanks.values()) * 3 < len(records) * 2:
            return []
        cuts.append(max(blanks, key=blanks.__getitem__))
    is_filled = cuts and sum(bool(line[cuts[0] :].strip()) for line in records) * 2 > len(records)
    return cuts if is_filled and header[cuts[-1] :].strip() else []
