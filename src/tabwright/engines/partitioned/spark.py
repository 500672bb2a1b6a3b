"""The engine for a Spark cluster.

Each of our partitions is one row of a Spark frame, as Arrow bytes, cached on the executors' disks. So any
name and any Polars type survives, and Spark's planner meets the same few columns however wide the table is.
"""

import gc
import os
import sys
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from uuid import uuid4
from zoneinfo import available_timezones

import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import StorageLevel, TaskContext, cloudpickle
from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from tabwright.core.errors import TabwrightError, UsageError, quoted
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
from tabwright.engines.partitioned.spark_errors import explained, sending_errors
from tabwright.engines.partitioned.spark_workers import Job, is_local, run_together, worker_count
from tabwright.engines.table import View

_PARTITIONS = pa.schema(
    {"number": pa.int64(), "height": pa.int64(), "label": pa.binary(), "rows": pa.binary()}
)
_BUCKETED = pa.schema({"bucket": pa.int64(), "start": pa.int64(), "rows": pa.binary()})
_MOST_OUTPUT_PARTITIONS = 10_000
_PARTITIONS_PER_TASK = 16
_NUMBERS_PER_TASK = 1 << 32
_PROBED_FROM, _PROBED_EVERY, _PROBES = 946_684_800, 7 * 86_400, 1900
"""Each week from 2000 to 2036."""
_NO_CACHE = (
    "The Spark engine keeps its partitions in Spark's cache, which this session refused. Use a cluster that "
    "allows `persist`, or write the table as Parquet and use --engine streaming. The cause"
)
_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "spark.log.level": "OFF",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.maxBytesPerBatch": "8m",  # A row is a whole partition.
    "spark.serializer.objectStreamReset": "1",  # Or Java holds on to a hundred partitions as it caches.
}
_SPARK_TYPES: dict[Any, Any] = {
    pl.UInt8: pl.Int16,
    pl.UInt16: pl.Int32,
    pl.UInt32: pl.Int64,
    pl.UInt64: pl.Decimal(20, 0),
    pl.Time: pl.String,
    pl.Categorical: pl.String,
    pl.Enum: pl.String,
}


@dataclass(frozen=True)
class Spark:
    session: SparkSession
    partition_cells: int = 1_000_000

    @property
    def why_not_together(self) -> str | None:
        """What keeps this session from running workers in barrier mode."""
        if type(self.session).__module__.startswith("pyspark.sql.connect"):
            return "a Spark Connect session does not tell how many tasks can run at once"
        is_dynamic = str(self.session.conf.get("spark.dynamicAllocation.enabled", "false")).lower() == "true"
        if is_dynamic and not is_local(self.session):
            return "Spark refuses barrier mode while spark.dynamicAllocation.enabled is true"
        return None

    def gather(self, makers: Sequence[Callable[[], Made]]) -> Partitions:
        def make(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for row in _rows(batches):
                yield _as_row(row["number"], cloudpickle.loads(row["maker"])())

        jobs = pa.table({"number": range(len(makers)), "maker": [cloudpickle.dumps(each) for each in makers]})
        frame = self.session.createDataFrame(jobs)
        if len(makers) > _PARTITIONS_PER_TASK:
            frame = frame.repartition(-(-len(makers) // _PARTITIONS_PER_TASK))
        return SparkPartitions(self, _mapped(frame, make, _PARTITIONS))

    def take_in(self, frame: DataFrame) -> Partitions:
        """A user's frame, in the order of its partitions."""
        names = frame.columns
        most = max(self.partition_cells // max(len(names), 1), 1)
        if len(set(names)) < len(names):
            repeated = dict.fromkeys(name for name in names if names.count(name) > 1)
            raise TabwrightError(f"The table has more than one column named {quoted(repeated)}. Rename them.")
        plain = frame.toDF(*(f"c{position}" for position in range(len(names))))
        try:
            empty = to_arrow_schema(plain.schema, timezone="UTC").empty_table()
        except PySparkException as error:
            raise TabwrightError(
                f"A column has a type that Arrow lacks ({error}). Cast or drop it."
            ) from None

        # Spark shows a timestamp in the session's zone, and that is the clock which its user means.
        instants = pl.selectors.datetime(time_zone="*")
        zone = _session_zone(self.session) if "timestamp" in dict(plain.dtypes).values() else "UTC"

        def named(table: Any) -> Made:
            own = pl.DataFrame(table.cast(empty.schema)).with_columns(instants.dt.convert_time_zone(zone))
            return pl.DataFrame([values.alias(name) for values, name in zip(own, names, strict=True)]), ()

        def cut(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            task = TaskContext.get()
            number, held = (task.partitionId() if task else 0) * _NUMBERS_PER_TASK, []
            for batch in batches:
                for start in range(0, len(batch), most):
                    held.append(batch.slice(start, most))
                    if sum(map(len, held)) >= most:
                        yield _as_row(number, named(pa.Table.from_batches(held)))
                        number, held = number + 1, []
            if held:
                yield _as_row(number, named(pa.Table.from_batches(held)))

        taken = SparkPartitions(self, _mapped(plain, cut, _PARTITIONS))
        nothing = named(empty)
        return taken if taken.labels else self.gather([lambda: nothing])


class SparkPartitions(Partitions):
    engine: Spark

    def __init__(self, engine: Spark, rows: DataFrame) -> None:
        # Spark finds a cache by its plan. With an equal plan, it would give the rows that a file once held.
        with explained(_NO_CACHE):
            self.rows = rows.withColumn("unique", sql.lit(uuid4().hex)).persist(StorageLevel.DISK_ONLY)
        self._release = weakref.finalize(self, _forget, self.rows)
        self._release.atexit = False
        with explained():
            labels = self.rows.select("number", "label").collect()
        super().__init__(engine, {number: cloudpickle.loads(label) for number, label in labels})

    def _each(
        self,
        make: Callable[[int, pl.DataFrame, int], Iterable[pa.RecordBatch]],
        schema: pa.Schema,
        names: Sequence[str] | None = None,
        rows: DataFrame | None = None,
    ) -> DataFrame:
        layout = self.layout

        def visit(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for row in _rows(batches):
                frame = layout.opened(row["rows"], names, row["height"])
                yield from make(row["number"], frame, layout.starts[row["number"]])

        return _mapped(
            (self.rows if rows is None else rows).select("number", "height", "rows"), visit, schema
        )

    def _worked(self, work: Work, names: Sequence[str] | None = None) -> DataFrame:
        return self._each(lambda n, frame, start: [_as_row(n, work(frame, start))], _PARTITIONS, names)

    def map(self, work: Work) -> Partitions:
        return SparkPartitions(self.engine, self._worked(work))

    def followed_by(self, later: "SparkPartitions") -> Partitions:
        renumbered = later.rows.withColumn("number", sql.col("number") + max(self.labels) + 1)
        return SparkPartitions(self.engine, self.rows.unionByName(renumbered).drop("unique"))

    def shuffle(self, bucketing: Bucketing, work: Work) -> Partitions:
        def bucketed(_: int, frame: pl.DataFrame, start: int) -> Iterator[pa.RecordBatch]:
            for bucket, rows in bucketing(frame, start).items():
                yield pa.record_batch([[bucket], [start], [packed(rows)]], schema=_BUCKETED)

        def whole(group: pa.Table) -> pa.Table:
            bucket, pieces = group["bucket"][0].as_py(), group.sort_by("start")["rows"]
            with sending_errors():
                made = work(stacked(piece.as_py() for piece in pieces), bucket)
            return pa.Table.from_batches([_as_row(bucket, made)])

        groups = self._each(bucketed, _BUCKETED).repartition(len(self.labels), "bucket").groupBy("bucket")
        return SparkPartitions(self.engine, groups.applyInArrow(whole, from_arrow_schema(_PARTITIONS)))

    def together(self, job: Job) -> Any:
        """Workers run the job at once, each on an even share of every partition. Gives the first's result."""
        session = self.engine.session

        def dealt() -> tuple[DataFrame, int]:
            count = min(worker_count(session), len(self.labels))

            def deal(_: int, frame: pl.DataFrame, start: int) -> Iterator[pa.RecordBatch]:
                for worker in range(count):
                    share = packed(frame.gather_every(count, (worker - start) % count))
                    yield pa.record_batch([[worker], [start], [share]], schema=_BUCKETED)

            return self._each(deal, _BUCKETED).repartitionById(count, sql.col("bucket").cast("int")), count

        return run_together(session, dealt, job)

    def aggregate(self, view: View, names: Sequence[str]) -> pl.DataFrame:
        schema = _arrow(pl.DataFrame(schema=AGGREGATE_SCHEMA)).schema
        cells = self._each(lambda _, frame, start: _arrow(view(frame, start)).to_batches(), schema, names)
        aggregates = (getattr(sql, how)(name).alias(name) for name, how in AGGREGATE_FUNCTIONS.items())
        with explained():
            return pl.DataFrame(cells.groupBy(*AGGREGATE_KEYS).agg(*aggregates).toArrow())

    def collect(self, view: View, names: Sequence[str] | None = None) -> pl.DataFrame:
        made = self._worked(lambda frame, start: (view(frame, start), ()), names)
        with explained():
            pieces = made.select("number", "rows").toArrow().sort_by("number")["rows"]
        return stacked(piece.as_py() for piece in pieces)

    def frames(self, scratch: str | PathLike[str]) -> Iterator[pl.DataFrame]:
        """The executors write the partitions, so that no row passes through Spark's driver."""
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            folder = Path(name).resolve()

            def write(number: int, frame: pl.DataFrame, _: int) -> list[pa.RecordBatch]:
                if not folder.is_dir():
                    raise TabwrightError(
                        f"An executor cannot reach {folder.parent}. Write to a shared folder."
                    )
                (folder / str(number)).write_bytes(packed(frame))
                return []

            with explained():
                self._each(write, _BUCKETED).collect()
            for number, label in self.labels.items():
                yield self.layout.opened(folder / str(number), None, label.height)
                (folder / str(number)).unlink()

    def to_frame(self) -> DataFrame:
        self._release.detach()  # The user's frame reads the cached partitions, for as long as it likes.
        names = list(self.layout.schema)
        schema = _for_spark(pl.DataFrame(schema=self.layout.schema)).schema
        # Ranges of a known size, since a sort would first draw a sample of these very large rows.
        count = min(len(self.labels), _MOST_OUTPUT_PARTITIONS)
        places = {number: rank * count // len(self.labels) for rank, number in enumerate(self.labels)}
        place = sql.create_map(*(sql.lit(each) for pair in places.items() for each in pair))
        rows = self.rows.repartitionById(count, place[sql.col("number")]).sortWithinPartitions("number")
        return self._each(lambda _, frame, __: _for_spark(frame).to_batches(), schema, rows=rows).toDF(*names)


def session_for(master: str | None) -> SparkSession:
    """The running session, or a new one. Other settings come from Spark's own configuration."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # Only Arrow is used.
    with suppress(PySparkRuntimeError):  # There is none. `getActiveSession` would miss another thread's.
        running = SparkSession.active()
        if master not in (None, current := running.conf.get("spark.master", None)):
            raise UsageError(f"Spark is already running on {current}. Leave master out.")
        return running
    builder = SparkSession.builder.appName("tabwright").config(map=dict(_SETTINGS))
    if not master and not os.environ.keys() & {"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE"}:
        master = "local[*]"  # Neither spark-submit nor Spark Connect has chosen one.
    if master:
        builder = builder.master(master)
    if master and master.startswith("local"):
        builder = builder.config("spark.driver.bindAddress", _LOOPBACK).config("spark.driver.host", _LOOPBACK)
        os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with explained("Spark did not start. Check --master, and that Java 17 or newer is installed"):
        return builder.getOrCreate()


def _session_zone(session: SparkSession) -> str:
    """By a name that Polars knows. Java has more, such as `PST` and `+05:30`, so its offsets are compared."""
    given, known = str(session.conf.get("spark.sql.session.timeZone")), available_timezones()
    if given in known:
        return "UTC" if given == "Etc/UTC" else given
    seconds = sql.col("id") * _PROBED_EVERY + _PROBED_FROM
    clock = sql.timestamp_seconds(seconds).cast("timestamp_ntz")
    with explained():
        probes = pl.DataFrame(
            session.range(_PROBES).select(seconds.alias("at"), clock.alias("clock")).toArrow()
        )
    instants = pl.from_epoch(probes["at"]).dt.replace_time_zone("UTC")
    for name in ("UTC", *sorted(known, key=lambda name: (not name.startswith("Etc/GMT"), name))):
        with suppress(pl.exceptions.PolarsError):
            if (instants.dt.convert_time_zone(name).dt.replace_time_zone(None) == probes["clock"]).all():
                return name
    raise TabwrightError(
        f"No named time zone is like the session's, {given!r}. Set spark.sql.session.timeZone to a name such "
        "as Europe/Paris."
    )


def _rows(batches: Iterable[pa.RecordBatch]) -> Iterator[dict[str, Any]]:
    return (batch.slice(row, 1).to_pylist()[0] for batch in batches for row in range(len(batch)))


def _as_row(number: int, made: Made) -> pa.RecordBatch:
    values = number, made[0].height, cloudpickle.dumps(PartitionInfo.of(made)), packed(made[0])
    return pa.record_batch([[value] for value in values], schema=_PARTITIONS)


def _mapped(frame: DataFrame, function: Any, schema: pa.Schema) -> DataFrame:
    def on_executor(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if not gc.get_freeze_count():  # After each task Spark collects garbage, through all that is imported.
            gc.freeze()
        with sending_errors():
            yield from function(batches)

    return frame.mapInArrow(on_executor, from_arrow_schema(schema, prefer_timestamp_ntz=True))


def _arrow(frame: pl.DataFrame) -> pa.Table:
    """With the plain strings and lists that Spark expects."""
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    return table.cast(to_arrow_schema(from_arrow_schema(table.schema, True), timezone="UTC"))


def _for_spark(frame: pl.DataFrame) -> pa.Table:
    def held(values: pl.Series) -> pl.Series:
        if values.dtype in (pl.Datetime, pl.Duration):
            return values.dt.cast_time_unit("us")
        return values.cast(_SPARK_TYPES.get(values.dtype.base_type(), values.dtype))

    return _arrow(pl.DataFrame([held(values.alias(f"c{position}")) for position, values in enumerate(frame)]))


def _forget(rows: DataFrame) -> None:
    with suppress(Py4JError, PySparkException, OSError):  # The session may have ended first.
        rows.unpersist()
