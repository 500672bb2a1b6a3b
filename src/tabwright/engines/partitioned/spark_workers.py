"""Tasks that run at the same time and talk to each other: Spark's barrier mode."""

import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import polars as pl
import pyarrow as pa
from pyspark import BarrierTaskContext, cloudpickle
from pyspark.sql import DataFrame, SparkSession

from tabwright.core.errors import TabwrightError
from tabwright.engines.partitioned.spark_errors import JobFailed, explained, sending_errors

Job: TypeAlias = Callable[[Iterator[pl.DataFrame], int, int, Sequence[str]], Any]
"""From a worker's rows, its threads, its port and all the workers' addresses, to a result."""
ATTEMPTS = 3


def is_local(session: SparkSession) -> bool:
    return str(session.sparkContext.master).partition("[")[0] == "local"


def worker_count(session: SparkSession) -> int:
    """As many as can start at once. In one JVM, a single worker has all the threads and opens no port."""
    if is_local(session):
        return 1
    context = session.sparkContext._jsc.sc()
    return max(context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile()), 1)


def run_together(session: SparkSession, dealt: Callable[[], tuple[DataFrame, int]], job: Job) -> Any:
    """`dealt` gives rows with a partition for each worker, and their number.

    Spark does not retry the last stage of a job in barrier mode, so that is done here, on the executors left.
    """
    local_threads = session.sparkContext.defaultParallelism if is_local(session) else 0
    threads = local_threads or int(str(session.conf.get("spark.task.cpus", "1")))

    def attempt() -> Any:
        rows, count = dealt()

        def work(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            with sending_errors():
                pieces = sorted((row["start"], row["rows"]) for each in batches for row in each.to_pylist())
                rank, port, addresses = _meet() if count > 1 else (0, 0, [])
                frames = (pl.read_ipc(pieces.pop()[1]) for _ in range(len(pieces)))
                result = job(frames, threads, port, addresses)
            if not rank:
                yield pa.record_batch({"result": [cloudpickle.dumps(result)]})

        with explained("Its last error"):
            return cloudpickle.loads(rows.mapInArrow(work, "result binary", count > 1).collect()[0].result)

    for _ in range(ATTEMPTS):
        try:
            return attempt()
        except JobFailed as error:
            failure = error
    raise TabwrightError(
        f"Boosting on all the rows failed {ATTEMPTS} times. Its workers must all stay up, reach each other's "
        f"ports, and between them hold the prepared table in memory. Add executors or memory. {failure}"
    ) from failure


def _meet() -> tuple[int, int, list[str]]:
    """This worker's rank and a free port, and where all the workers will listen."""
    context = BarrierTaskContext.get()
    rank = context.partitionId()
    host = socket.gethostbyname(context.getTaskInfos()[rank].address.rpartition(":")[0])
    with socket.socket() as held:  # Until all have chosen, so that two on one machine differ.
        held.bind((host, 0))
        port = held.getsockname()[1]
        return rank, port, context.allGather(f"{host}:{port}")
