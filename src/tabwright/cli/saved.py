"""The commands that use a saved model or recipe: `predict`, `evaluate`, `apply` and `export`."""

import warnings
from typing import Annotated

from tabwright.cli.flags import AsJson, Data, Out, OutTable, Overwrite, Saved, option, with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import say, show, show_findings, show_json
from tabwright.core.errors import counted
from tabwright.options import ENGINE, NewRowOptions


@with_flags(NewRowOptions)
def predict(
    saved: Saved,
    data: Data,
    out: Out,
    options: NewRowOptions,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict for new rows: one row out for each row in."""
    from tabwright.api.load import load
    from tabwright.api.run import SavedRun
    from tabwright.engines.choose import open_partitioned

    output = Output(out, out_table, overwrite, data, options)
    model = load(saved, SavedRun).model
    source = open_partitioned(data, output.reading, options.engine, options.master, model.assembly.format)
    predictions, findings = model.predict(source or data, output.reading, numbered=True)
    show_findings(findings)
    output.write(predictions)


@with_flags(NewRowOptions, without=("keep", *ENGINE))
def evaluate(saved: Saved, data: Data, options: NewRowOptions, as_json: AsJson = False) -> None:
    """Score a saved model on new labelled rows."""
    from tabwright.analysis.new_rows_score import evaluate
    from tabwright.api.load import load
    from tabwright.api.run import Run
    from tabwright.cli.results import show_scores

    run = load(saved, Run)
    result = evaluate(run.model, data, options)
    show_findings(result.findings)
    if as_json:
        show_json(result)
        return
    show(f"The model of {run.summary.target!r} on {counted(result.rows, 'new row')}", "bold")
    show_scores(run.summary, result.test, result.baseline, result.interval_coverage)
    if expected := run.summary.test.get(run.summary.metric):
        show(f"In training, its {run.summary.metric} was {expected}.")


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

    output = Output(out, out_table, overwrite, data, options)
    recipe = load_recipe(saved)
    recipe = recipe.keeping(options.keep) if options.keep else recipe
    source = open_partitioned(data, output.reading, options.engine, options.master, recipe.format) or data
    rows = take_in(recipe, source, output.reading, options.tables)
    show_findings(rows.findings)
    output.write(rows.prepared())


def export(
    saved: Saved,
    sql: Annotated[str, option("--sql", "DIALECT", "duckdb, postgres, sqlite or spark.")],
    table: Annotated[str, option("--table", "NAME", "The table that the query reads, by its exact name.")],
    schema: Annotated[
        list[str] | None,
        option("--schema", "NAME", "The table's schema. Give a catalogue first, if need be."),
    ] = None,
    keep: Annotated[
        list[str] | None, option("--keep", "COL", "Also select this column, such as a key.")
    ] = None,
) -> None:
    """Print a fitted recipe as one SELECT of its features."""
    from tabwright.api.load import load_recipe

    recipe = load_recipe(saved)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        print(recipe.to_sql(table=[*(schema or ()), table], dialect=sql, keep=keep or ()))
    for warning in caught:
        say(f"Warning: {warning.message}", "yellow")
