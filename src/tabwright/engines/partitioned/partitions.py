"""Rows held as a run of Polars frames, wherever those are kept: what streaming and Spark have in common."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from os import PathLike
from typing import Any, NamedTuple, Protocol, TypeAlias

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.schema import safe_name
from tabwright.engines.partitioned.findings import merged_findings
from tabwright.engines.table import Partitioned, View

Made: TypeAlias = tuple[pl.DataFrame, Sequence[Finding]]
Work: TypeAlias = Callable[[pl.DataFrame, int], Made]
"""From a partition and the position of its first row, to a new partition and what was noticed."""
Choosing: TypeAlias = Callable[[pl.DataFrame, int], tuple[Sequence[pl.Series], Sequence[Finding]]]
"""From a partition to a mask for each set of rows, and what was noticed."""
Bucketing: TypeAlias = Callable[[pl.DataFrame, int], Mapping[int, pl.DataFrame]]
"""From a partition to its rows for each bucket."""

AGGREGATE_KEYS = {"job": pl.Int32, "key": pl.String, "level": pl.String, "cell": pl.Int64}
AGGREGATE_FUNCTIONS = {"rows": "sum", "total": "sum", "low": "min", "high": "max"}
AGGREGATE_SCHEMA = pl.Schema({**AGGREGATE_KEYS, **dict.fromkeys(AGGREGATE_FUNCTIONS, pl.Float64)})


class PartitionInfo(NamedTuple):
    """What is known about a partition without opening it."""

    height: int
    empty: pl.DataFrame
    findings: Sequence[Finding]

    @classmethod
    def of(cls, made: Made) -> "PartitionInfo":
        return cls(made[0].height, made[0].clear(), made[1])


class Engine(Protocol):
    @property
    def partition_cells(self) -> int:
        """About how many cells a partition should have."""
        ...

    def gather(self, makers: Sequence[Callable[[], Made]]) -> "Partitions": ...


@dataclass(frozen=True)
class PartitionLayout:
    """What a worker needs to open any partition."""

    schema: pl.Schema
    starts: Mapping[int, int]

    @classmethod
    def of(cls, labels: Mapping[int, PartitionInfo]) -> "PartitionLayout":
        filled = [label for label in labels.values() if label.height] or labels.values()
        starts = accumulate((label.height for label in labels.values()), initial=0)
        return cls(common_schema(label.empty for label in filled), dict(zip(labels, starts, strict=False)))

    def opened(self, packed: Any, names: Sequence[str] | None, height: int) -> pl.DataFrame:
        """A partition with the types of the whole, from which its own may differ, as whole numbers do."""
        frame = pl.read_ipc(packed, columns=self._positions(packed, names))
        schema = self.schema if names is None else {name: self.schema[name] for name in names}
        return conformed(frame, schema, height)

    def _positions(self, packed: Any, names: Sequence[str] | None) -> list[int] | None:
        if names is None:
            return None
        wanted, packed = set(names), io.BytesIO(packed) if isinstance(packed, bytes) else packed
        return [place for place, name in enumerate(pl.read_ipc_schema(packed)) if name in wanted] or [0]


class Partitions(Partitioned, ABC):
    """Immutable partitions, in the order of their numbers. `names` limits the columns that are read."""

    def __init__(self, engine: Engine, labels: Mapping[int, PartitionInfo]) -> None:
        self.engine, self.labels = engine, dict(sorted(labels.items()))
        self.height = sum(label.height for label in labels.values())

    @cached_property
    def layout(self) -> PartitionLayout:
        return PartitionLayout.of(self.labels)

    @property
    def width(self) -> int:
        return len(self.layout.schema)

    @property
    def findings(self) -> list[Finding]:
        """What was noticed while the partitions were made, each thing once."""
        return merged_findings([(label.height, label.findings) for label in self.labels.values()])

    def spread(self, most: int, names: Sequence[str]) -> pl.DataFrame:
        """Up to `most` rows, evenly spaced."""
        step = self.height // most + 1
        return self.collect(lambda frame, start: frame.gather_every(step, -start % step), names)

    def viewed(self, view: View) -> "Partitions":
        """As `map`, for quick work that keeps the rows, and whose types do not depend on their values."""
        return self.map(lambda frame, start: (view(frame, start), ()))

    def divided(self, choose: Choosing, count: int, names: Sequence[str]) -> list["Partitions"]:
        """These columns of each of `count` sets of rows."""

        def part(number: int, frame: pl.DataFrame, start: int) -> Made:
            masks, findings = choose(frame, start)
            return only(frame, names).filter(masks[number]), findings

        return [self.map(partial(part, number)) for number in range(count)]

    def room_for(self, names: Collection[str], more: int) -> bool:
        """Whether these columns and `more` new ones are to be worked on whole, in this process."""
        return False

    def collect_coded(self, view: View, names: Sequence[str] | None, copy: bool = True) -> pl.DataFrame:
        """As `collect`. Here, and in `first` and `viewed`, text may come coded as categories."""
        return self.collect(view, names)

    def first(self, names: Sequence[str]) -> pl.DataFrame | None:
        """These columns of the first partition, if it is at hand."""
        return None

    @abstractmethod
    def map(self, work: Work) -> "Partitions": ...

    @abstractmethod
    def followed_by(self, later: Any) -> "Partitions":
        """These partitions and then others of the same engine, with the columns of both."""

    @abstractmethod
    def shuffle(self, bucketing: Bucketing, work: Work) -> "Partitions":
        """Shuffle rows into buckets, keeping their order. `work` gets each bucket whole, with its number."""

    @abstractmethod
    def aggregate(self, view: View, names: Sequence[str]) -> pl.DataFrame:
        """Aggregate, over all partitions, the frames of schema `AGGREGATE_SCHEMA` that `view` makes."""

    @abstractmethod
    def collect(self, view: View, names: Sequence[str] | None = None) -> pl.DataFrame:
        """Stack what `view` makes of each partition, which must be little."""

    @abstractmethod
    def frames(self, scratch: str | PathLike[str]) -> Iterator[pl.DataFrame]:
        """Each partition in turn. They may pass through files in the folder `scratch`."""

    @abstractmethod
    def to_frame(self) -> Any:
        """The engine's own lazy frame: of Polars, or of Spark."""


def common_schema(frames: Iterable[pl.DataFrame]) -> pl.Schema:
    """Every column, in a type that holds all its values."""
    types: dict[str, dict[pl.DataType, None]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            types.setdefault(name, {})[dtype] = None
    return pl.Schema(
        {
            name: pl.concat([pl.DataFrame(schema={"x": t}) for t in own], how="vertical_relaxed").dtypes[0]
            if len(own) > 1
            else next(iter(own))
            for name, own in types.items()
        }
    )


def conformed(frame: pl.DataFrame, schema: Mapping[str, pl.DataType], height: int) -> pl.DataFrame:
    """With just these columns and types. A column that the frame lacks is empty."""
    if list(frame.schema.items()) == list(schema.items()):
        return frame
    absent = pl.Series().clear(height)
    columns = [
        safe_name(frame.get_column(name, default=absent)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    ]
    return pl.DataFrame(columns or None, height=height)


def stacked(pieces: Iterable[bytes]) -> pl.DataFrame:
    """One frame from several that were `packed`."""
    frames = [pl.read_ipc(piece) for piece in pieces]
    filled = [frame for frame in frames if frame.height] or frames[:1]
    schema = common_schema(filled)
    return pl.concat(conformed(frame, schema, frame.height) for frame in filled)


def storable(frame: pl.DataFrame) -> pl.DataFrame:
    # A frame with no column has no height either, which the label keeps.
    return frame if frame.width else pl.DataFrame({"": [0]})


def packed(frame: pl.DataFrame) -> bytes:
    storable(frame).write_ipc(buffer := io.BytesIO(), compression="lz4")
    return buffer.getvalue()
