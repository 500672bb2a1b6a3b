"""The monitor job, and its result."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tabwright.analysis.monitoring import Checks, checks_of
from tabwright.core.disclosure import masked
from tabwright.core.findings import Finding, warn_of
from tabwright.core.formatting import as_json, as_plain
from tabwright.io.files.atomic import check_suffix, new_file
from tabwright.io.files.inputs import one_job, remembers_inputs
from tabwright.options import MonitorOptions

if TYPE_CHECKING:
    from tabwright.api.run import Run

SUFFIXES = (".html", ".htm", ".json")


class Monitoring(Checks):
    def __repr__(self) -> str:
        return f"Monitoring({self.verdict})"

    def table(self) -> pl.DataFrame:
        """A row for each column."""
        return pl.DataFrame(as_plain(self.columns))

    def report(self) -> str:
        """The text of its page."""
        from tabwright.report.monitor_page import render

        return render(self)

    def _repr_html_(self) -> str:
        from tabwright.report.page import framed

        return framed(self.report())

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a page, or JSON if the path ends in `.json`."""
        check_suffix(file := Path(path), *SUFFIXES)
        with one_job(self), new_file(file, overwrite) as scratch:
            scratch.write_text(as_json(self) if file.suffix.lower() == ".json" else self.report(), "utf-8")


@remembers_inputs
def monitor(run: "Run", table: Any, options: MonitorOptions) -> Monitoring:
    found = checks_of(run.model, table, options, run.summary.test.get(run.summary.metric))
    warn_of([*found.findings, *([] if found.holds else [Finding("verdict", found.verdict, serious=True)])])
    public = {*run.summary.public, *(each.column for each in found.columns)}
    return replace(Monitoring(**vars(found)), findings=[masked(each, public) for each in found.findings])
