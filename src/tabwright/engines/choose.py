"""Which engine does the work. The partitioned engines are imported only when they may be needed."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, get_args

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.forks import refuse_if_forked
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import TableFormat
from tabwright.options import EngineName

if TYPE_CHECKING:
    from tabwright.engines.partitioned.source import PartitionedSource
    from tabwright.engines.partitioned.spark import Spark


def open_partitioned(
    source: Any,
    options: ReadOptions,
    engine: str | None = None,
    master: str | None = None,
    expected: TableFormat | None = None,
    above: int | None = None,
) -> "PartitionedSource | None":
    """None if the table is to be worked on in memory. With no `engine`, only a large file streams."""
    from tabwright.engines.partitioned.source import read_in_partitions, source_of

    engines = get_args(EngineName)
    if engine not in (None, *engines):
        raise UsageError(f"There is no engine {engine!r}. {suggestion(str(engine), engines)}")
    if master is not None and engine != "spark":
        raise UsageError("--master goes with --engine spark.")
    refuse_if_forked()
    if is_spark_frame(source):
        return source_of(spark_engine(source).take_in(source))
    if engine == "local":
        return None
    spark = spark_engine(None, master) if engine == "spark" else None
    return read_in_partitions(source, options, expected, spark, above=-1 if engine else above)


def is_spark_frame(table: object) -> bool:
    return any(
        cls.__module__.startswith("pyspark.sql") and cls.__name__ == "DataFrame"
        for cls in type(table).__mro__
    )


def spark_engine(table: Any = None, master: str | None = None) -> "Spark":
    """On the session of a Spark frame, or else on `master`."""
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        raise TabwrightError("The Spark engine is an extra. Install it with: pip install 'tabwright[spark]'")
    from tabwright.engines.partitioned.spark import Spark, session_for

    return Spark(table.sparkSession if is_spark_frame(table) else session_for(master))
