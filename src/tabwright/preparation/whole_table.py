"""All the rows of a table of which `train` searched a sample, and those that a fold may learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.disclosure import FEW_LEVELS
from tabwright.core.expr import col
from tabwright.core.findings import Finding, Tally
from tabwright.core.frames import only, row_hashes
from tabwright.core.schema import Column, series
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import Made
from tabwright.engines.partitioned.source import PartitionedSource
from tabwright.engines.partitioned.table import PartitionedTable, by_bucket
from tabwright.evaluation.dataset import Dataset, Positions
from tabwright.io.cells import Cells
from tabwright.io.options import ReadOptions
from tabwright.prediction import seen_rows
from tabwright.prediction.seen_rows import SeenRows
from tabwright.prediction.timeline import Timeline
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.partitioned import described, sound_rows
from tabwright.preparation.problem import DUPLICATES, usable_rows
from tabwright.recipe.large_tables import run_operation

if TYPE_CHECKING:
    from tabwright.engines.partitioned.spark import Spark

_PLACE = "\x1fplace in the source"
_BY_CHANCE = 0.005
_MOST_REMEMBERED = 100_000_000
"""Rows, which take 25 MB of a saved model."""
Mask = Callable[[pl.DataFrame], np.ndarray]


class Origin(NamedTuple):
    engine: "Spark"
    source: PartitionedSource
    places: pl.Series
    """Of the sample's labelled rows. Missing if the recipe made other rows."""


def places_of(cells: Cells) -> pl.Series:
    """A number that tells each row of a source from the others, in a partition and in a sample alike."""
    parts = {"row": cells.row_positions().cast(pl.Int64), "file": cells.files}
    frame = pl.DataFrame({name: values for name, values in parts.items() if values is not None})
    return pl.Series(_PLACE, row_hashes(frame, frame.columns))


@dataclass(frozen=True)
class WholeTable:
    rows: PartitionedTable
    """Those that can be learned from, after the leading steps."""
    assembled: Assembled
    """The sample's, with the levels and ranges of all the rows."""
    places: pl.Series
    counts: list[tuple[str, int]]
    """The rows after each stage of reading."""
    findings: list[Finding]

    @classmethod
    def read(cls, origin: Origin, assembled: Assembled, sample: Dataset, how: ReadOptions) -> Self:
        """Just as the model will read new rows."""
        format, start, name = assembled.format, assembled.start, assembled.reading.name
        table = read = sound_rows(origin.source, format, how, places_of)
        counts = [("Without ragged or shifted rows", table.height)]
        for stage in assembled.assembly.stages:
            context = Context(stage.step.title, stage.before, start.seed, start.tables)
            table = run_operation(table, stage.operation, context)
            counts.append((stage.step.title, table.height))
        schema, target = assembled.fitting.schema, sample.target
        needs_sign = target.objective.kind in ("deviance", "squared_log")

        def usable(frame: pl.DataFrame, _start: int) -> Made:
            frame, _, findings = usable_rows(frame, schema, name)
            y = LocalTable(frame).values(target.as_number())
            is_known = y >= 0 if needs_sign else y.is_not_null()
            if odd := frame.height - int(is_known.sum()):
                what = "negative" if needs_sign else "another class"
                why = f" whose {target.name!r} is {what}, unlike any in the sample."
                findings.append(
                    Finding.of("unlike_sample", "Set aside ", Tally(odd, "row"), why, serious=True)
                )
            return frame.filter(is_known), findings

        table = PartitionedTable(table.materialized(usable))
        counts.append(("Without rows that cannot be learned from", table.height))
        format = described(format, read, start.schema)
        listed = [column.name for column in format.columns if column.categories]
        levels = read.answer([stats.counts(col(start.schema[each])) for each in listed])
        assembly = replace(assembled.assembly, format=format)
        assembled = replace(assembled, assembly=assembly, level_counts=dict(zip(listed, levels, strict=True)))
        return cls(
            table, assembled, origin.places, counts, [*read.partitions.findings, *table.partitions.findings]
        )

    def many_levelled(self, names: Sequence[str]) -> list[str]:
        schema = self.assembled.fitting.schema
        found = self.rows.answer([stats.counts(col(schema[name]), FEW_LEVELS) for name in names])
        return [name for name, levels in zip(names, found, strict=True) if levels is None]

    def first_time(self, timeline: Timeline) -> float:
        def first(frame: pl.DataFrame, _: int) -> pl.DataFrame:
            return pl.DataFrame({"first": [np.nanmin(timeline.times(frame), initial=np.inf)]})

        return float(self.rows.partitions.collect(first, timeline.names).to_numpy().min())

    def seen(self, columns: tuple[Column, ...]) -> SeenRows | None:
        """As `SeenRows.of`. Each bucket sets its own stretch of the bits."""
        partitions, height = self.rows.partitions, self.rows.height
        if height > _MOST_REMEMBERED:
            return None
        count = len(partitions.labels)
        stretch = 8 * (seen_rows.BITS_PER_ROW * height // (8 * count) + 1)

        def by_stretch(frame: pl.DataFrame, _: int) -> dict[int, pl.DataFrame]:
            hashes = seen_rows.hashes_of(frame, columns)
            return by_bucket(pl.DataFrame({"hash": hashes}), hashes % (count * stretch) // stretch)

        def marked(frame: pl.DataFrame, bucket: int) -> Made:
            bits, hashes = np.zeros(stretch, bool), frame["hash"]
            bits[hashes.to_numpy() % stretch] = True
            row = bucket, np.packbits(bits).tobytes(), hashes.is_duplicated().sum()
            return pl.DataFrame([row], ["bucket", "bits", "alike"], orient="row"), ()

        found = partitions.shuffle(by_stretch, marked).collect(lambda frame, _: frame)
        bits = np.zeros((count, stretch // 8), np.uint8)
        bits[found["bucket"].to_numpy()] = [np.frombuffer(each, np.uint8) for each in found["bits"]]
        alike = float(found["alike"].sum()) / height
        return SeenRows(columns, bits.ravel(), alike) if alike <= seen_rows.MOST_ALIKE else None

    def without(self, masks: Sequence[Mask], like: Dataset) -> PartitionedTable:
        """The rows that no mask picks, with the columns of `like`."""
        names, compared = like.schema.names, _compared(like)

        def kept(frame: pl.DataFrame, _: int) -> Made:
            for mask in masks:
                frame = frame.filter(~mask(frame))
            if DUPLICATES.name in names:
                frame = frame.with_columns(pl.Series(DUPLICATES.name, row_hashes(frame, compared) >> 11))
            return only(frame, names), ()

        return PartitionedTable(self.rows.materialized(kept))

    def tied_to(self, data: Dataset, held: Positions, *, by_time: bool) -> list[Mask]:
        """What picks these rows of the sample, their duplicates and groups and, by time, later rows."""
        assert data.origins is not None
        rows, compared = data.frame[held], _compared(data)
        if self.places.has_nulls() or _PLACE not in self.rows.partitions.layout.schema:
            # Rows that a step made are told by their keys: its sums may differ in the last bit.
            keys = [name for name in self.assembled.row_keys if name in rows]
            is_key = keys and len(np.unique(row_hashes(data.frame, keys))) == len(data)
            masks = [_equal_to(rows, keys if is_key else compared)]
        else:
            origins = data.origins[held]
            masks = [_equal_to(self.places.gather(origins[origins >= 0]).to_frame(), [_PLACE])]
        if compared:
            masks.append(_equal_to(rows.filter(_is_distinctive(data, compared)[held]), compared))
        group = data.schema.with_role("group") if data.grouped else None
        if name := data.entity or (group and group.name):
            masks.append(_equal_to(rows.filter(series(rows, name).is_not_null()), [name]))
        if by_time:
            timeline, gap = data.timeline, data.gap
            assert timeline and data.times is not None
            first = data.times[held].min()
            masks.append(lambda frame: ((times := timeline.times(frame)) >= first) | (times + gap > first))
        return masks


def _compared(data: Dataset) -> list[str]:
    return [column.name for column in data.schema if column.role in ("feature", "time")]


def _equal_to(rows: pl.DataFrame, names: Sequence[str]) -> Mask:
    hashes = row_hashes(rows, names)
    return lambda frame: np.isin(row_hashes(frame, names), hashes)


def _is_distinctive(data: Dataset, compared: Sequence[str]) -> np.ndarray[Any, Any]:
    """Whether a row that equals this one would be its duplicate, and not a coincidence."""
    pattern = np.unique(row_hashes(data.frame, compared), return_inverse=True)[1]
    units = np.bincount(np.unique(np.column_stack([pattern, data.units]), axis=0)[:, 0])
    # Where patterns often come up twice, one that came up once is no rarer than those.
    return (units[pattern] == 1) & ((units == 2).sum() <= _BY_CHANCE * (units == 1).sum())
