"""`tabwright predict` and `tabwright evaluate`."""

from tabwright.cli.arguments import AsJson, Data, Out, OutTable, Overwrite, Saved
from tabwright.cli.flags import with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import show, show_findings, show_json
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
