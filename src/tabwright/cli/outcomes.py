"""`tabwright outcomes`."""

import os
import shlex
from typing import Annotated

import typer

from tabwright.cli.arguments import Out, OutTable, Overwrite, option
from tabwright.cli.flags import with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import show, show_findings
from tabwright.core.errors import UsageError, counted
from tabwright.io.options import ReadOptions
from tabwright.io.urls import is_url, public_name
from tabwright.options import OutcomeOptions


@with_flags(OutcomeOptions)
def outcomes(
    events: Annotated[str, typer.Argument(metavar="EVENTS", help="A table with a row for each event.")],
    options: OutcomeOptions,
    out: Out,
    latest: Annotated[
        str | None, option("--latest", "FILE", "Also write the rows of the latest date alone, to predict.")
    ] = None,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a log of events into labelled rows: what each entity did in the period after each date."""
    from tabwright.api.outcomes import with_findings

    if latest and not is_url(latest) and os.path.realpath(latest) == os.path.realpath(out):
        raise UsageError("--out and --latest each need a file of their own.")
    reading = ReadOptions(**options.read)
    output = Output(out, out_table, overwrite, events, reading)
    newest = Output(latest, "latest", overwrite, events, reading) if latest else None
    rows, findings = with_findings(events, options.replace(read=vars(output.reading)))
    show_findings(findings)
    dates, labels = rows["date"], rows["outcome"].drop_nulls()
    output.write(rows)
    if newest:
        newest.write(rows.filter(dates == dates[-1]).drop("outcome"))
    if "-" in (out, latest):
        return
    is_binary = options.outcome in ("none", "any")
    average = labels.to_numpy().mean()
    mean = f"is 1 in {average:.0%}" if is_binary else f"has a mean of {average:.4g}"
    labelled = counted(dates.head(len(labels)).n_unique(), "date")
    show(f"{counted(len(labels), 'labelled row')} at {labelled}. The outcome {mean}.")
    show(f"The {counted(int((dates == dates[-1]).sum()), 'row')} of {dates[-1]} are the ones to predict.")
    command = ["tabwright", "train", public_name(out) if is_url(out) else out]
    command += ["--table", str(output.table)] if is_url(out) else []
    command += ["--target", "outcome", "--time", "date", *([] if is_binary else ["--task", "regression"])]
    show(
        f"Next: {shlex.join([*command, '--related', public_name(events) if is_url(events) else events])}",
        "bold",
    )
