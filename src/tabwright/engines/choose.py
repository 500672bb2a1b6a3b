"""Which engine does the work. Spark is imported only once it is chosen."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, get_args

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.options import EngineName

if TYPE_CHECKING:
    from tabwright.engines.partitioned.spark import Spark


def check_engine_choice(engine: str | None, master: str | None) -> None:
    engines = get_args(EngineName)
    if engine not in (None, *engines):
        raise UsageError(f"There is no engine {engine!r}. {suggestion(str(engine), engines)}")
    if master is not None and engine != "spark":
        raise UsageError("--master goes with --engine spark.")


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
