"""The engine for a table larger than memory: its partitions lie in a temporary folder, and take turns."""

import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.lazy import as_lazy
from tabwright.engines.partitioned.partitions import (
    AGGREGATE_FUNCTIONS,
    AGGREGATE_KEYS,
    AGGREGATE_SCHEMA,
    Bucketing,
    Made,
    PartitionInfo,
    Partitions,
    Work,
    packed,
    stacked,
)
from tabwright.engines.table import View

_MOST_UNMERGED_CELLS = 1_000_000


@dataclass(frozen=True)
class Streaming:
    partition_cells: int = 4_000_000

    def gather(self, makers: Sequence[Callable[[], Made]]) -> Partitions:
        return FilePartitions(self, ((number, make()) for number, make in enumerate(makers)))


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


class FilePartitions(Partitions):
    engine: Streaming

    def __init__(self, engine: Streaming, made: Iterable[tuple[int, Made]]) -> None:
        with _needing_room():
            self.folder, labels = Path(tempfile.mkdtemp(prefix="tabwright-parts-")), {}
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        for number, partition in made:
            with _needing_room():
                (self.folder / str(number)).write_bytes(packed(partition[0]))
            labels[number] = PartitionInfo.of(partition)
        super().__init__(engine, labels)

    def _each(self, names: Sequence[str] | None = None) -> Iterator[tuple[int, pl.DataFrame, int]]:
        for number, label in self.labels.items():
            frame = self.layout.opened(self.folder / str(number), names, label.height)
            yield number, frame, self.layout.starts[number]

    def map(self, work: Work) -> Partitions:
        return FilePartitions(self.engine, ((n, work(frame, start)) for n, frame, start in self._each()))

    def followed_by(self, later: "FilePartitions") -> Partitions:
        frames = ((frame, own.labels[n].findings) for own in (self, later) for n, frame, _ in own._each())
        return FilePartitions(self.engine, enumerate(frames))

    def shuffle(self, bucketing: Bucketing, work: Work) -> Partitions:
        sizes: dict[int, list[int]] = defaultdict(list)
        with _needing_room():
            scratch = tempfile.TemporaryDirectory(prefix="tabwright-parts-")
        with scratch as folder:
            for _, frame, start in self._each():
                for bucket, rows in bucketing(frame, start).items():
                    with _needing_room(), Path(folder, str(bucket)).open("ab") as file:
                        sizes[bucket].append(file.write(packed(rows)))

            def whole(bucket: int) -> pl.DataFrame:
                with Path(folder, str(bucket)).open("rb") as file:
                    return stacked(file.read(size) for size in sizes[bucket])

            return FilePartitions(
                self.engine, ((bucket, work(whole(bucket), bucket)) for bucket in sorted(sizes))
            )

    def aggregate(self, view: View, names: Sequence[str]) -> pl.DataFrame:
        def aggregated(frames: list[pl.DataFrame]) -> pl.DataFrame:
            aggregates = (getattr(pl.col(name), how)() for name, how in AGGREGATE_FUNCTIONS.items())
            return pl.concat(frames).group_by(list(AGGREGATE_KEYS)).agg(aggregates)

        held = [pl.DataFrame(schema=AGGREGATE_SCHEMA)]
        for _, frame, start in self._each(names):
            held.append(view(frame, start))
            if sum(each.height for each in held[1:]) > max(_MOST_UNMERGED_CELLS, held[0].height):
                held = [aggregated(held)]
        return aggregated(held)

    def collect(self, view: View, names: Sequence[str] | None = None) -> pl.DataFrame:
        # Copied, since a few strings would otherwise hold on to all of their partition's.
        return stacked(packed(view(frame, start)) for _, frame, start in self._each(names))

    def frames(self, scratch: str | PathLike[str] = "") -> Iterator[pl.DataFrame]:
        return (frame for _, frame, _ in self._each())

    def to_frame(self) -> pl.LazyFrame:
        return as_lazy(self.frames, self.layout.schema)
