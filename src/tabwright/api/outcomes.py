"""The outcomes job: labelled rows from a log of events."""

from typing import Any

import polars as pl

from tabwright.core.findings import Finding, warn_of
from tabwright.core.forks import fork_safe
from tabwright.core.signatures import taking
from tabwright.io.frames import is_frame, library_of, like_input
from tabwright.io.options import read_options
from tabwright.io.read.table import read_table
from tabwright.options import OutcomeOptions
from tabwright.preparation.outcomes import labelled_rows


@fork_safe
@taking(OutcomeOptions)
def outcomes(events: Any, options: OutcomeOptions) -> Any:
    """A row for every entity seen so far, at regular dates, with what it did in the period that followed.

    The columns are the entity, `date` and `outcome`, which is missing where the period is not over. The
    result is the kind of table that was given, and Polars for a path.
    """
    rows, findings = with_findings(events, options)
    warn_of(findings)
    return (
        like_input(rows, events.head(0) if library_of(events) == "pandas" else events)
        if is_frame(events)
        else rows
    )


def with_findings(events: Any, options: OutcomeOptions) -> tuple[pl.DataFrame, list[Finding]]:
    reading = read_table(events, read_options(options.read))
    used = {options.entity, options.time, options.outcome.partition(":")[2]}
    rows, findings = labelled_rows(reading.frame.filter(~reading.bad_rows), reading.name, options)
    read = [
        f for f in reading.findings if (f.serious or f.changed) and (not f.columns or used & {*f.columns})
    ]
    return rows, [*read, *findings]
