"""`tabwright cluster`."""

import shlex
from pathlib import Path
from typing import Annotated

from tabwright.cli.arguments import AsJson, Data, Overwrite, option
from tabwright.cli.flags import with_flags
from tabwright.cli.terminal import progress_bar, show, show_findings, show_json
from tabwright.core.errors import counted
from tabwright.options import NOT_FOR_CLUSTERS, ClusterOptions


@with_flags(ClusterOptions, without=NOT_FOR_CLUSTERS)
def cluster(
    data: Data,
    options: ClusterOptions,
    out: Annotated[Path, option("--out", "DIR", "The folder for the model, the clusters and the report.")],
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find and describe the groups in a table that has no labels."""
    from tabwright.api.folder import check_run_folder

    check_run_folder(out, "cluster", overwrite, options.recipe)
    with progress_bar() as progress:
        from tabwright.api.cluster import cluster

        progress("Looking for groups", 0.3)
        found = cluster(data, **options.given())
        found.save(out, overwrite=overwrite)
    summary = found.summary
    show_findings(summary.findings)
    if as_json:
        show_json(summary)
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
