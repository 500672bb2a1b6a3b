"""`tw.read`."""

from typing import Any

from tabwright.api.read_partitioned import read_partitioned
from tabwright.core.findings import warn_of
from tabwright.core.signatures import taking
from tabwright.io.read.table import read_table
from tabwright.options import ProfileOptions


@taking(ProfileOptions, without=["task"])
def read(source: Any, options: ProfileOptions) -> Any:
    """A file, a folder, a database URL or a frame as a tidy, typed table.

    Whatever needs attention, and each value that reading changed, is raised as a `TabwrightWarning`.
    The result is a Polars frame. It is a lazy one from the streaming engine, and a Spark frame from Spark.
    """
    if large := read_partitioned(source, options, options.target):
        warn_of(large.findings)
        return large.table(with_notes=False).to_frame()
    reading = read_table(source, options, target=options.target)
    warn_of(reading.findings)
    return reading.frame
