"""`tabwright labels`."""

import math
import os
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from tabwright.cli.arguments import Out, OutTable, Overwrite, option
from tabwright.cli.flags import with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import show, show_findings, show_table
from tabwright.core.errors import UsageError, counted
from tabwright.io.options import ReadOptions
from tabwright.options import CrowdOptions

if TYPE_CHECKING:
    from tabwright.labels.crowd import CrowdLabels

_MORE = "More tables"


@with_flags(CrowdOptions)
def labels(
    answers: Annotated[str, typer.Argument(metavar="ANSWERS", help="A table of workers' answers.")],
    options: CrowdOptions,
    out: Out,
    workers: Annotated[str | None, option("--workers", "FILE", "Write each worker's scores.", _MORE)] = None,
    confusion: Annotated[
        str | None, option("--confusion", "FILE", "Write each worker's confusion matrix.", _MORE)
    ] = None,
    ask_again: Annotated[
        str | None, option("--ask-again", "FILE", "Write the items most worth another answer.", _MORE)
    ] = None,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn many workers' answers into one label for each item, with a confidence."""
    from tabwright.api.crowd import crowd_labels

    paths = {"workers": workers, "confusion": confusion, "ask_again": ask_again}
    places = [os.path.realpath(path) for path in (out, *paths.values()) if path]
    if len(set(places)) < len(places):
        raise UsageError("--out, --workers, --confusion and --ask-again each need a file of their own.")
    reading = ReadOptions(**options.read)
    output = Output(out, out_table, overwrite, answers, reading)
    more = {name: Output(path, name, overwrite, answers, reading) for name, path in paths.items() if path}
    result = crowd_labels(answers, **options.replace(read=vars(output.reading)).given())
    show_findings(result.findings)
    output.write(result.labels)
    for name, each in more.items():
        each.write(getattr(result, name))
    if "-" not in (out, *paths.values()):
        _show_crowd(result)
        if options.features:
            command = ["tabwright", "train", out, "--target", "label", "--weight", "confidence"]
            show(f"Next: {shlex.join([*command, '--type', f'{options.item}=identifier'])}", "bold")


def _show_crowd(result: "CrowdLabels") -> None:
    workers = result.workers
    show(
        f"{counted(result.labels['label'].count(), 'label')} from "
        f"{counted(int(workers['answers'].sum()), 'answer')} by {counted(workers.height, 'worker')}",
        "bold",
    )
    if not math.isnan(result.alpha):
        show(f"Krippendorff's alpha is {result.alpha:.3f}, where 0 is chance and 1 is full agreement.")
    kinds = workers["kind"].fill_null("not rated").value_counts().sort("count", "kind", descending=True)
    show(f"Workers: {', '.join(f'{kind} {count:,}' for kind, count in kinds.iter_rows())}.")
    show()
    show("The workers who agree least with their peers (--workers FILE lists all)", "bold")
    show_table(workers.columns, workers.sort("peer_score", nulls_last=True).head(8).iter_rows())
    if result.ask_again.height:
        show()
        show("The items most worth another answer (--ask-again FILE lists all)", "bold")
        show_table(result.ask_again.columns, result.ask_again.head(5).iter_rows())
