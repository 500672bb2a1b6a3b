"""The engine for a table larger than memory: its partitions lie in a temporary folder, and take turns."""

import math
import shutil
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias, TypeVar

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.frames import only
from tabwright.core.lazy import as_lazy
from tabwright.core.schema import safe_name
from tabwright.core.threads import ahead
from tabwright.engines.partitioned.partitions import (
    AGGREGATE_FUNCTIONS,
    AGGREGATE_KEYS,
    AGGREGATE_SCHEMA,
    Bucketing,
    Choosing,
    Made,
    PartitionInfo,
    PartitionLayout,
    Partitions,
    Work,
    conformed,
    packed,
    stacked,
    storable,
)
from tabwright.engines.table import View

T = TypeVar("T")
Opener: TypeAlias = Callable[[int, Sequence[str] | None], pl.DataFrame]
"""From a partition's number to some of its columns, or all. Text may come as categories."""
_MOST_UNMERGED_CELLS = 1_000_000
_MOST_LEVELS = 30_000


@dataclass(frozen=True)
class Streaming:
    partition_cells: int = 4_000_000
    whole_column_bytes: int = 300_000_000
    """A statistic of columns that are no larger is worked out as in memory."""

    def gather(self, makers: Sequence[Callable[[], Made]]) -> Partitions:
        return _stored(self, dict(enumerate(makers)))


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        folder = f" {tempfile.tempdir}" if tempfile.tempdir else ""
        raise TabwrightError(
            f"Cannot keep the streamed rows in the temporary folder{folder}: {error.strerror or error}. Free "
            "some space there, set TMPDIR to a larger disk, or work in memory with --engine local."
        ) from error


def _stored(engine: Streaming, makers: Mapping[int, Callable[[], Made]]) -> "FilePartitions":
    folder, coder = _Folder(), _Coder()

    def store(number: int) -> tuple[PartitionInfo, dict[str, int]]:
        frame, findings = makers[number]()
        coded = pl.DataFrame(list(map(coder.coded, frame)))
        # Compressing would take longer than all else that is done to most partitions.
        with _needing_room(), (folder.path / str(number)).open("wb") as file:
            storable(coded).write_ipc(file)
        return PartitionInfo.of((frame, findings)), {each.name: _bytes_of(each) for each in coded}

    labels, sizes = {}, Counter[str]()
    for number, (label, own) in zip(makers, ahead(store, makers), strict=True):
        labels[number] = label
        sizes.update(own)
    layout = PartitionLayout.of(labels)
    layout = replace(layout, schema=pl.Schema({n: coder.types.get(n) or t for n, t in layout.schema.items()}))

    def opened(number: int, names: Sequence[str] | None) -> pl.DataFrame:
        return layout.opened(folder.path / str(number), names, labels[number].height)

    height = max(sum(label.height for label in labels.values()), 1)
    return FilePartitions(engine, labels, opened, {name: size / height for name, size in sizes.items()})


class _Coder:
    """Labels are stored as numbers, which are smaller, and need not be checked and hashed at each reading."""

    def __init__(self) -> None:
        self.types: dict[str, pl.Categorical | None] = {}
        """None for a column with too many levels, or with other types in some partitions."""

    def coded(self, values: pl.Series) -> pl.Series:
        name = values.name
        if values.dtype != pl.String:
            self.types[name] = None
            return values
        if not len(values) or not (
            dtype := self.types.setdefault(name, pl.Categorical(pl.Categories.random()))
        ):
            return values
        coded = safe_name(values).cast(dtype)
        if (coded.to_physical() >= _MOST_LEVELS).any():
            self.types[name] = None
            return values
        return coded.alias(name)


def _bytes_of(values: pl.Series) -> int:
    """As it is worked on: each number as a float, and each text beside the 16 bytes that point to it."""
    return int(values.estimated_size()) + 16 * len(values) if values.dtype == pl.String else 8 * len(values)


class _Folder:
    """It lasts as long as any partitions that read it."""

    def __init__(self) -> None:
        with _needing_room():
            self.path = Path(tempfile.mkdtemp(prefix="tabwright-parts-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class FilePartitions(Partitions):
    """Partitions in files, or a view of such that is made each time it is read."""

    engine: Streaming

    def __init__(
        self,
        engine: Streaming,
        labels: Mapping[int, PartitionInfo],
        opened: Opener,
        row_bytes: Mapping[str, float],
    ) -> None:
        super().__init__(engine, labels)
        self._opened, self._row_bytes = opened, row_bytes

    def _each(
        self, work: Callable[[pl.DataFrame, int], T], names: Sequence[str] | None = None
    ) -> Iterator[T]:
        return ahead(partial(self._worked, work, names), self.labels)

    def _worked(self, work: Callable[[pl.DataFrame, int], T], names: Sequence[str] | None, number: int) -> T:
        frame = self._opened(number, names)
        schema = {name: self.layout.schema[name] for name in frame.columns}
        return work(conformed(frame, schema, frame.height), self.layout.starts[number])

    def map(self, work: Work) -> Partitions:
        return _stored(self.engine, {n: partial(self._worked, work, None, n) for n in self.labels})

    def viewed(self, view: View) -> Partitions:
        first = next((n for n, label in self.labels.items() if label.height), next(iter(self.labels)))
        empty = view(self._opened(first, None).head(1), 0).clear()

        def opened(number: int, names: Sequence[str] | None) -> pl.DataFrame:
            schema = empty.schema if names is None else {name: empty.schema[name] for name in names}
            frame = self._opened(number, None)
            return conformed(view(frame, self.layout.starts[number]), schema, frame.height)

        labels = {number: PartitionInfo(label.height, empty, ()) for number, label in self.labels.items()}
        return FilePartitions(self.engine, labels, opened, {})

    def divided(self, choose: Choosing, count: int, names: Sequence[str]) -> list[Partitions]:
        """Only the masks are kept, at a bit for each row."""
        chosen = dict(zip(self.labels, self._each(choose), strict=True))
        empty = only(pl.DataFrame(schema=self.layout.schema), names)

        def part(side: int) -> Partitions:
            def opened(number: int, wanted: Sequence[str] | None) -> pl.DataFrame:
                frame = self._opened(number, names if wanted is None else wanted)
                mask = chosen[number][0][side]
                return frame.filter(mask) if frame.width else pl.DataFrame(height=labels[number].height)

            labels = {n: PartitionInfo(int(m[side].sum()), empty, found) for n, (m, found) in chosen.items()}
            return FilePartitions(self.engine, labels, opened, self._row_bytes)

        return [part(side) for side in range(count)]

    def room_for(self, names: Collection[str], more: int) -> bool:
        row_bytes = sum(self._row_bytes.get(name, math.inf) for name in names) + 8 * more
        return row_bytes * self.height <= self.engine.whole_column_bytes

    def followed_by(self, later: "FilePartitions") -> Partitions:
        def made(own: FilePartitions, number: int) -> Made:
            return own._worked(lambda frame, _: (frame, own.labels[number].findings), None, number)

        return self.engine.gather([partial(made, own, n) for own in (self, later) for n in own.labels])

    def shuffle(self, bucketing: Bucketing, work: Work) -> Partitions:
        sizes: dict[int, list[int]] = defaultdict(list)
        with _needing_room():
            scratch = tempfile.TemporaryDirectory(prefix="tabwright-parts-")
        with scratch as folder:
            for buckets in self._each(bucketing):
                for bucket, rows in buckets.items():
                    with _needing_room(), Path(folder, str(bucket)).open("ab") as file:
                        sizes[bucket].append(file.write(packed(rows)))

            def made(bucket: int) -> Made:
                with Path(folder, str(bucket)).open("rb") as file:
                    return work(stacked(file.read(size) for size in sizes[bucket]), bucket)

            return _stored(self.engine, {bucket: partial(made, bucket) for bucket in sorted(sizes)})

    def aggregate(self, view: View, names: Sequence[str]) -> pl.DataFrame:
        def aggregated(frames: list[pl.DataFrame]) -> pl.DataFrame:
            aggregates = (getattr(pl.col(name), how)() for name, how in AGGREGATE_FUNCTIONS.items())
            return pl.concat(frames).group_by(list(AGGREGATE_KEYS)).agg(aggregates)

        held = [pl.DataFrame(schema=AGGREGATE_SCHEMA)]
        for cells in self._each(view, names):
            held.append(cells)
            if sum(each.height for each in held[1:]) > max(_MOST_UNMERGED_CELLS, held[0].height):
                held = [aggregated(held)]
        return aggregated(held)

    def collect(self, view: View, names: Sequence[str] | None = None) -> pl.DataFrame:
        # Copied, since a few strings would otherwise hold on to all of their partition's.
        return stacked(self._each(lambda frame, start: packed(view(frame, start)), names))

    def frames(self, scratch: str | PathLike[str] = "") -> Iterator[pl.DataFrame]:
        return self._each(lambda frame, _: frame)

    def collect_coded(self, view: View, names: Sequence[str] | None, copy: bool = True) -> pl.DataFrame:
        def made(number: int) -> pl.DataFrame:
            return view(self._opened(number, names), self.layout.starts[number])

        return (
            stacked(ahead(lambda n: packed(made(n)), self.labels))
            if copy
            else pl.concat(ahead(made, self.labels))
        )

    def first(self, names: Sequence[str]) -> pl.DataFrame:
        return self._opened(next(iter(self.labels)), names)

    def to_frame(self) -> pl.LazyFrame:
        return as_lazy(self.frames, self.layout.schema)
