"""`tw.read`."""

from typing import Any

import polars as pl

from tabwright.core.findings import warn_of
from tabwright.core.signatures import taking
from tabwright.io.read.table import read_table
from tabwright.options import ProfileOptions


@taking(ProfileOptions, without=["task"])
def read(source: Any, options: ProfileOptions) -> pl.DataFrame:
    """A file, a folder, a database URL or a frame as a tidy, typed table.

    Whatever needs attention, and each value that reading changed, is raised as a `TabwrightWarning`.
    """
    reading = read_table(source, options, target=options.target)
    warn_of(reading.findings)
    return reading.frame
