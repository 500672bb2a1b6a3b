"""`tw.profile`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from tabwright.api.read_partitioned import read_partitioned
from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.findings import warn_of
from tabwright.core.formatting import as_json
from tabwright.core.signatures import taking
from tabwright.engines.local.table import LocalTable
from tabwright.io.files.atomic import check_suffix, new_file
from tabwright.io.files.inputs import one_job, remembers_inputs
from tabwright.io.read.table import read_table
from tabwright.options import ProfileOptions
from tabwright.profiling.advice import advised
from tabwright.profiling.table import Profile, profile_of
from tabwright.recipe.runner import Fitting
from tabwright.report.data_charts import all_data_charts
from tabwright.report.drawing import Chart
from tabwright.report.page import framed, render_profile

_CELLS = 20_000_000


class ProfileReport(Profile, eq=False):
    """A profile, with its page and its charts."""

    def report(self) -> str:
        """The text of a self-contained page."""
        return render_profile(self)

    def charts(self) -> dict[str, Chart]:
        """The page's charts by name. A column's own is `column:NAME`."""
        return all_data_charts(self)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the page, or the facts if the path ends in `.json`."""
        check_suffix(Path(path), ".html", ".htm", ".json")
        with one_job(self), new_file(Path(path), overwrite) as scratch:
            scratch.write_text(as_json(self) if scratch.suffix.lower() == ".json" else self.report(), "utf-8")

    def _repr_html_(self) -> str:
        return framed(self.report())


@remembers_inputs
@taking(ProfileOptions)
def profile(source: Any, options: ProfileOptions) -> ProfileReport:
    """Describe a path, a database URL or a frame.

    >>> import polars as pl
    >>> profile(pl.DataFrame({"age": [20, None, 41, 35]})).findings[0].step
    'Impute'
    """
    target, task = options.target, options.task
    large = read_partitioned(source, options, target)
    reading = large.sample if large else read_table(source, options, target=target)
    warn_of(findings := large.findings if large else reading.findings)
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
    if large:
        rows, missing = large.counts()
        columns = tuple(replace(column, missing=missing[column.name]) for column in found.columns)
        found = replace(found, rows=rows, columns=columns)
    noticed = [f for f in findings if (f.kind, f.columns) != ("identifier", (target,))]
    return ProfileReport(**vars(advised(found, noticed)))
