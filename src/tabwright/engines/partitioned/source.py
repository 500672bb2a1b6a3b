"""A source that is read a partition at a time, and samples of its cells."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.schema import series
from tabwright.core.target import MOST_CLASSES
from tabwright.engines.partitioned.partitions import Engine, Made, Partitions
from tabwright.engines.partitioned.streaming import Streaming
from tabwright.engines.table import Partitioned
from tabwright.io.cells import Cells
from tabwright.io.new_rows.table import load_like
from tabwright.io.options import ReadOptions
from tabwright.io.read.load import load
from tabwright.io.read.partitions import PartitionReaders, cut
from tabwright.io.table_format import TableFormat

STREAMED_ABOVE_CELLS = 20_000_000
_ASIDE = [f"\x1f{name}" for name in ("row", "wanted", "height", "place", "file", "note")]
_ROW, _WANTED, _HEIGHT, _PLACE, _FILE, _NOTE = _ASIDE

Chooser = Callable[[Cells], np.ndarray]
"""A mask of the rows of a partition to take."""


@dataclass(frozen=True)
class PartitionedSource(Partitioned):
    model: Cells
    """Shows the columns, and how the source is written."""
    rows: int
    """An upper bound."""
    map: Callable[[Callable[[Cells], Made]], Partitions]
    readers: Sequence[Callable[[], Cells]] = ()
    """For each partition, if they are read in this process."""

    @property
    def typing_rows(self) -> int:
        """How many rows show the columns' types, and what the automatic plan needs to know."""
        return max(3_000_000 // max(self.model.frame.width, 15), 5000)

    def typing_sample(self, seed: int = 0, target: str | None = None) -> Cells:
        return self.sample(at_random(self.typing_rows / max(self.rows, 1), seed), target)[0]

    def sample(self, choose: Chooser, target: str | None = None) -> tuple[Cells, pl.Series, int]:
        """The chosen rows, the number of each in the source (from 1), and how many rows the source has.

        With a `target`, a row is added for each of its values that would vanish, such as a rare class.
        """

        def chosen(cells: Cells) -> Made:
            wanted = choose(cells)
            rows = np.flatnonzero(wanted | _spare_rows(cells, target, wanted))
            places = cells.row_positions().gather(rows)
            notes = [json.dumps(cells.bad_rows[r]) if r in cells.bad_rows else None for r in rows.tolist()]
            aside = [
                pl.Series(_ROW, rows),
                pl.Series(_WANTED, wanted[rows]),
                places.cast(pl.Int64).alias(_PLACE),
                pl.Series(_NOTE, notes, dtype=pl.String),
                *([] if cells.files is None else [cells.files.gather(rows).alias(_FILE)]),
            ]
            # An extra first row tells the partition's height, even if none of it is chosen.
            both = pl.DataFrame({_HEIGHT: [cells.frame.height]}), cells.frame[rows].with_columns(aside)
            return pl.concat(both, how="diagonal"), cells.findings

        partitions = self.map(chosen)
        frame = partitions.collect(lambda frame, _: frame)
        ends = frame[_HEIGHT].fill_null(0).cum_sum()
        numbers = ends - frame[_HEIGHT].forward_fill() + frame[_ROW] + 1
        kept = frame[_WANTED].fill_null(False)
        if target is not None and target in frame:
            kept |= _firsts_outside(series(frame, target), kept)
        numbers, frame = numbers.filter(kept), frame.filter(kept)
        if not frame.height:
            raise TabwrightError(f"{self.model.name} has no rows to learn from.")
        bad = frame[_NOTE].is_not_null().arg_true()
        cells = replace(
            self.model,
            frame=pl.DataFrame([values for values in frame if values.name not in _ASIDE]),
            positions=frame[_PLACE],
            files=frame.get_column(_FILE, default=None),
            bad_rows=dict(zip(bad, map(json.loads, frame[_NOTE].drop_nulls()), strict=True)),
            findings=tuple(dict.fromkeys([*self.model.findings, *partitions.findings])),
        )
        return cells, numbers, ends[-1]


def _spare_rows(cells: Cells, target: str | None, wanted: np.ndarray) -> np.ndarray:
    values = cells.columns().get(target or "")
    if values is None or wanted.all() or values.n_unique() > MOST_CLASSES:
        return wanted
    return _firsts_outside(values, pl.Series(wanted)).to_numpy()


def _firsts_outside(values: pl.Series, mask: pl.Series) -> pl.Series:
    """The first row of each value that no masked row has."""
    return (values.is_first_distinct() & ~values.is_in(values.filter(mask).implode())).fill_null(False)


def at_random(share: float, seed: int) -> Chooser:
    def choose(cells: Cells) -> np.ndarray:
        first = 0 if cells.positions is None or not len(cells.positions) else cells.positions[0]
        file = b"" if cells.files is None else str(cells.files.first()).encode()
        return np.random.default_rng([seed, first, *file]).random(cells.frame.height) < share

    return choose


def read_in_partitions(
    source: Any,
    options: ReadOptions,
    expected: TableFormat | None,
    spark: Engine | None,
    *,
    above: int | None,
) -> PartitionedSource | None:
    """On Spark, or else streamed. None for a source of up to `above` cells; -1 takes any source."""
    chosen = spark or Streaming()
    least = STREAMED_ABOVE_CELLS if above is None else above
    readers = cut(source, options, expected, chosen.partition_cells, least)
    if readers is None and least >= 0:
        return None
    own = readers or _sliced(
        load_like(source, expected, options) if expected else load(source, options), chosen.partition_cells
    )
    return PartitionedSource(
        own.model,
        own.rows,
        lambda work: chosen.gather([partial(_after, r, work) for r in own.readers]),
        () if spark else own.readers,
    )


def source_of(partitions: Partitions, plain: bool = True) -> PartitionedSource:
    """With `plain`, columns get the few types that reading works with."""
    from tabwright.io.formats.typed_columns import from_columns

    def as_cells(frame: pl.DataFrame, start: int) -> Cells:
        cells = Cells("the table", frame)
        if plain:
            cells = from_columns(cells.name, frame.columns, frame.get_columns(), tidy_names=False)
        return replace(cells, positions=pl.int_range(start + 1, start + frame.height + 1, eager=True))

    model = as_cells(pl.DataFrame(schema=partitions.layout.schema), 0)
    return PartitionedSource(
        model, partitions.height, lambda work: partitions.map(lambda *partition: work(as_cells(*partition)))
    )


def _after(read: Callable[[], Cells], work: Callable[[Cells], Made]) -> Made:
    return work(read())


def _sliced(whole: Cells, cells: int) -> PartitionReaders:
    """For a source that can only be read whole, such as a workbook."""
    height, size = whole.frame.height, max(cells // max(whole.frame.width, 1), 1)
    positions = whole.row_positions()

    def partition(start: int, rows: int) -> Cells:
        return replace(
            whole,
            frame=whole.frame.slice(start, rows),
            positions=positions.slice(start, rows),
            files=None if whole.files is None else whole.files.slice(start, rows),
            bad_rows={row - start: note for row, note in whole.bad_rows.items() if 0 <= row - start < rows},
            findings=() if start else whole.findings,
        )

    return PartitionReaders(
        partition(0, 0),
        height,
        [partial(replace, partition(s, size)) for s in range(0, max(height, 1), size)],
    )
