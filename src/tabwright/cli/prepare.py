"""`tabwright prepare` and `tabwright apply`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from tabwright.cli.arguments import Data, Out, OutTable, Overwrite, Saved, option
from tabwright.cli.flags import with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import progress_bar, show, show_findings
from tabwright.core.errors import counted
from tabwright.options import NewRowOptions, PrepareOptions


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


@with_flags(NewRowOptions, without=["without_history"])
def apply(
    saved: Saved,
    data: Data,
    out: Out,
    options: NewRowOptions,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a fitted recipe on new rows."""
    from tabwright.api.load import load_recipe
    from tabwright.engines.choose import open_partitioned
    from tabwright.recipe.new_rows import take_in
    from tabwright.recipe.one_pass import OnePass, UnlikePartitionError

    output = Output(out, out_table, overwrite, data, options)
    recipe = load_recipe(saved)
    recipe = recipe.keeping(options.keep) if options.keep else recipe
    source = open_partitioned(data, output.reading, options.engine, options.master, recipe.format) or data
    # What has reached standard output cannot be taken back.
    if out != "-" and (passing := OnePass.of(recipe, source, output.reading)):
        with suppress(UnlikePartitionError):
            findings = output.write_frames(passing.frames, passing.schema)
            output.announce([*passing.findings, *findings], passing.height, len(passing.schema))
            return
    rows = take_in(recipe, source, output.reading, options.tables)
    show_findings(rows.findings)
    output.write(rows.prepared())
