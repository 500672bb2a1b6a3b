"""`tabwright prepare` and `tabwright apply`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from tabwright.cli import options
from tabwright.cli.framing import planning_options, splitting_options
from tabwright.cli.groups import takes
from tabwright.cli.options import Data, Out, OutTable, Overwrite, option
from tabwright.cli.output import Output
from tabwright.cli.reading import reading_options
from tabwright.core.errors import counted
from tabwright.io.options import ReadOptions


@takes(planning=planning_options, splitting=splitting_options, reading=reading_options)
def prepare(
    data: Data,
    reading: ReadOptions,
    planning: dict[str, Any],
    splitting: dict[str, Any],
    out: Annotated[Path, option("--out", "DIR", "The folder for the tables and the fitted recipe.")],
    target: Annotated[str | None, option("--target", "COL", "The column that a model will predict.")] = None,
    test_share: Annotated[
        float, option("--test-share", "SHARE", "The share of rows held out: 0.2, or 0 for none.")
    ] = 0.2,
    overwrite: Overwrite = False,
) -> None:
    """Write model-ready training and test tables, with the recipe fitted on the training rows alone."""
    from tabwright.api.folder import check_run_folder
    from tabwright.api.prepare import prepare
    from tabwright.cli.terminal import progress_bar, show, show_findings

    check_run_folder(out, "prepare", overwrite, planning["recipe"])
    with progress_bar() as progress:
        progress("Preparing", 0.3)
        prepared = prepare(data, target, read=asdict(reading), test_share=test_share, **planning, **splitting)
        progress("Writing", 0.8)
        prepared.save(out, overwrite=overwrite)
    show_findings(prepared.findings)
    features = counted(len(prepared.fitted.outputs.features), "feature")
    show(f"{out / 'train.parquet'}: {counted(prepared.train.height, 'row')} of {features}")
    show(f"{out / 'test.parquet'}: {counted(prepared.test.height, 'row')}")
    show(f"{out / 'recipe.toml'}: {counted(len(prepared.recipe.steps), 'step')}")
    show(f"Next: tabwright apply {shlex.quote(str(out))} NEW_ROWS.csv --out prepared.parquet", "bold")


@takes(reading=reading_options)
def apply(
    saved: options.Saved,
    data: Data,
    out: Out,
    reading: ReadOptions,
    tables: options.Tables = None,
    keep: options.KeepBeside = None,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
    engine: options.Engine = None,
    master: options.Master = None,
) -> None:
    """Run a fitted recipe on new rows."""
    from tabwright.api.load import load_recipe
    from tabwright.cli.terminal import show_findings
    from tabwright.engines.partitioned.source import open_in_parts
    from tabwright.recipe.new_rows import take_in

    output = Output(out, out_table, overwrite, data, reading)
    recipe, others = load_recipe(saved), options.named_tables(tables)
    recipe = recipe.keeping(keep) if keep else recipe
    source = open_in_parts(data, output.reading, engine, master, recipe.format) or data
    rows = take_in(recipe, source, output.reading, others)
    show_findings(rows.findings)
    output.write(rows.prepared())
