"""The commands that learn from a table and write a run folder: `train`, `prepare` and `cluster`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

from tabwright.cli.flags import AsJson, Data, Overwrite, option, with_flags
from tabwright.cli.terminal import progress_bar, show, show_findings, show_json
from tabwright.core.errors import counted
from tabwright.options import NOT_FOR_CLUSTERS, ClusterOptions, PrepareOptions, TrainOptions


@with_flags(TrainOptions)
def train(
    data: Data,
    options: TrainOptions,
    out: Annotated[
        Path | None, option("--out", "DIR", "The run folder. By default, a new one in runs/.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find a good model, score it honestly and save it."""
    from tabwright.api.folder import check_run_folder

    if out:
        check_run_folder(out, "train", overwrite, options.recipe)
    with progress_bar() as progress:
        from tabwright.api.train import train
        from tabwright.cli.results import show_run

        run = train(data, **options.given(), progress=progress)
        out = out or _new_run_folder(options.target)
        run.save(out, overwrite=overwrite)
    if as_json:
        show_json(run.summary)
    else:
        show_run(run.summary, out)


def _new_run_folder(target: str) -> Path:
    from tabwright.core.schema import unused_name

    name = re.sub(r"\W+", "_", target).strip("_").lower()[:60] or "run"
    return Path("runs", unused_name(name, [path.name for path in Path("runs").glob("*")]))


@with_flags(PrepareOptions)
def prepare(
    data: Data,
    options: PrepareOptions,
    out: Annotated[Path, option("--out", "DIR", "The folder for the tables and the fitted recipe.")],
    overwrite: Overwrite = False,
) -> None:
    """Write model-ready training and test tables, with the recipe fitted on the training rows alone."""
    from tabwright.api.folder import check_run_folder
    from tabwright.api.prepare import prepare

    check_run_folder(out, "prepare", overwrite, options.recipe)
    with progress_bar() as progress:
        progress("Preparing", 0.3)
        prepared = prepare(data, **options.given())
        progress("Writing", 0.8)
        prepared.save(out, overwrite=overwrite)
    show_findings(prepared.findings)
    features = counted(len(prepared.fitted.outputs.features), "feature")
    show(f"{out / 'train.parquet'}: {counted(prepared.train.height, 'row')} of {features}")
    show(f"{out / 'test.parquet'}: {counted(prepared.test.height, 'row')}")
    show(f"{out / 'recipe.toml'}: {counted(len(prepared.recipe.steps), 'step')}")
    show(f"Next: tabwright apply {shlex.quote(str(out))} NEW_ROWS.csv --out prepared.parquet", "bold")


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
