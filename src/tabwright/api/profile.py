"""`tw.profile`."""

from typing import Any

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import warn_of
from tabwright.core.target import TaskChoice
from tabwright.engines.local.table import LocalTable
from tabwright.io.files.inputs import remembers_inputs
from tabwright.io.read.api import read_options
from tabwright.io.read.table import read_table
from tabwright.profiling.advice import advised
from tabwright.profiling.table import Profile, profile_of
from tabwright.recipe.runner import Fitting

_CELLS = 20_000_000


@remembers_inputs
def profile(
    table: Any, /, target: str | None = None, *, task: TaskChoice | None = None, **read: Any
) -> Profile:
    """Describe a path, a database URL or a frame. The other options are those of `tw.read`.

    >>> import polars as pl
    >>> profile(pl.DataFrame({"age": [20, None, 41, 35]})).findings[0].step
    'Impute'
    """
    reading = read_table(table, read_options(read), target=target)
    warn_of(reading.findings)
    if target is not None and target not in reading.schema:
        raise TabwrightError(
            f"{reading.name} has no column {target!r}. {suggestion(target, reading.schema.names)}"
        )
    frame, schema = reading.frame.filter(~reading.bad_rows), reading.schema.assign("target", target)
    if not frame.height:
        raise TabwrightError(f"{reading.name} has no rows to describe. Add rows, or choose another table.")
    has_classes = target is not None and bool(
        Fitting(LocalTable.of(frame), schema, task=task).target().classes
    )
    found = profile_of(frame, schema, reading.name, has_classes=has_classes, cells=_CELLS)
    return advised(found, [f for f in reading.findings if (f.kind, f.columns) != ("identifier", (target,))])
