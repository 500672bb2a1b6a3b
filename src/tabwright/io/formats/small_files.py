"""Many small text files with one header, split as one text. Reading each alone costs far more."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.io.cells import Cells
from tabwright.io.formats.delimited import has_single_quotes, split
from tabwright.io.formula_guard import unguarded_cells
from tabwright.io.layout.plain_runs import are_plain
from tabwright.io.table_format import Layout

_FEWEST_FILES = 10


def plain_tables(texts: Mapping[str, bytes], read: Callable[[str], Cells]) -> dict[str, Cells]:
    """The files that hold only records under the usual header. Any other is left for `read`.

    `texts` are UTF-8. Three files are read in full, to learn that the header is one.
    """
    texts = {file: data.removeprefix(BOM_UTF8) for file, data in texts.items()}
    parts = {file: data.partition(b"\n") for file, data in texts.items() if _has_whole_lines(data)}
    if len(parts) < _FEWEST_FILES:
        return {}
    line = Counter(first for first, *_ in parts.values()).most_common(1)[0][0]
    bodies = {file: rest for file, (first, _, rest) in parts.items() if first == line and rest}
    files = list(bodies)
    probes = [read(file) for file in (*files[:1], *files[len(files) // 2 :][:1], *files[-1:])]
    model = next(filter(_is_plain, probes), None)
    if model is None or any(
        each.layout.labels or each.frame.columns != model.frame.columns for each in probes
    ):
        return {}
    assert model.separator
    bodies = {
        file: rest if rest.endswith(b"\n") else rest + b"\n"
        for file, rest in bodies.items()
        if not has_single_quotes(texts[file], model.separator)
    }
    data = b"".join([line, b"\n", *bodies.values()])
    try:
        grid = split(model.name, data, model.separator)
    except TabwrightError:
        return {}  # Reading the files one by one names the right one.
    width = model.frame.width
    if grid.widths is None or grid.widths[0] != width or width < 2:
        return {}
    grid = replace(grid, cells=grid.cells[:, :width].rechunk())
    lines = np.cumsum([2, *(rest.count(b"\n") for rest in bodies.values())])
    starts = np.searchsorted(grid.positions, lines)
    # A stray quote can join the lines of two files.
    is_start = np.append(grid.positions, lines[-1])[starts] == lines
    runs = [range(*starts[i : i + 2]) if is_start[i : i + 2].all() else range(0) for i in range(len(bodies))]
    frame = unguarded_cells(grid.cells, data)
    frame.columns = model.frame.columns
    return {
        file: replace(
            model,
            frame=frame.slice(run.start, len(run)),
            positions=pl.Series(grid.positions[run.start : run.stop] - (first - 2)),
        )
        for file, run, first, plain in zip(bodies, runs, lines.tolist(), are_plain(grid, runs), strict=False)
        if plain
    }


def _has_whole_lines(data: bytes) -> bool:
    return data.count(b'"') % 2 == 0 and (b"\r" not in data or data.count(b"\r") == data.count(b"\r\n"))


def _is_plain(table: Cells) -> bool:
    is_delimited = table.separator not in (None, " ") and table.positions is not None
    starts_at_once = is_delimited and table.row_positions().first() == 2 and not table.headerless
    return starts_at_once and not table.findings and not table.bad_rows and table.layout == Layout()
