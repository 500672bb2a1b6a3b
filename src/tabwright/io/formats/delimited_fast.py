"""The quick way to split delimited text: by Polars, in blocks that have been shown to be regular."""

import numpy as np
import polars as pl

from tabwright.io.layout.grid import CellGrid

BLOCK_BYTES = 1 << 23
"""Below the limit on a cell's length, which therefore needs no check here."""
_QUOTE, _LF, _CR = b'"\n\r'


def split_regular(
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
