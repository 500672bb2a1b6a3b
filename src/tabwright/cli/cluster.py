"""`tabwright cluster`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from tabwright.cli.framing import planning_options
from tabwright.cli.groups import takes
from tabwright.cli.options import AsJson, Data, Overwrite, option
from tabwright.cli.reading import reading_options
from tabwright.core.errors import counted
from tabwright.io.options import ReadOptions


@takes(planning=planning_options, reading=reading_options)
def cluster(
    data: Data,
    reading: ReadOptions,
    planning: dict[str, Any],
    out: Annotated[Path, option("--out", "DIR", "The folder for the model, the clusters and the report.")],
    clusters: Annotated[
        int | None, option("--clusters", "N", "Make this many. By default, the rows decide.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find and describe the groups in a table that has no labels."""
    from tabwright.api.folder import check_run_folder
    from tabwright.cli.terminal import progress_bar, show, show_findings
    from tabwright.core import formatting as plain

    check_run_folder(out, "cluster", overwrite, planning["recipe"])
    with progress_bar() as progress:
        from tabwright.api.cluster import cluster

        progress("Looking for groups", 0.3)
        found = cluster(data, read=asdict(reading), clusters=clusters, **planning)
        found.save(out, overwrite=overwrite)
    summary = found.summary
    show_findings(summary.findings)
    if as_json:
        print(plain.as_json(summary), end="")
        return
    among = f"{counted(summary.rows['used'], 'row')} and {counted(len(summary.features), 'column')}"
    if summary.method is None:
        show(f"No clusters in {among}", "bold")
    else:
        show(f"{counted(len(summary.clusters), 'cluster')} in {among}, by {summary.method}", "bold")
        show(f"The silhouette is {summary.silhouette:.2f} and the stability {summary.stability:.2f}.")
        for each in summary.clusters:
            show()
            show(f"Cluster {each.cluster}: {counted(each.rows, 'row')} ({each.share:.0%})", "bold")
            for trait in each.traits[:3]:
                show(f"  {trait.column}  {trait.description}")
    show()
    show(f"Report: {out / 'report.html'}")
    show(f"Next:   tabwright predict {shlex.quote(str(out))} NEW_ROWS.csv --out clusters.csv", "bold")
