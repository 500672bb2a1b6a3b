"""`tabwright predict` and `tabwright evaluate`."""

from dataclasses import asdict

from tabwright.cli.groups import takes
from tabwright.cli.options import (
    AsJson,
    Data,
    Engine,
    Master,
    Out,
    OutTable,
    Overwrite,
    Saved,
    Tables,
    named_tables,
)
from tabwright.cli.output import Output
from tabwright.cli.reading import reading_options
from tabwright.core.errors import counted
from tabwright.tables.options import ReadOptions


@takes(reading=reading_options)
def predict(
    saved: Saved,
    data: Data,
    out: Out,
    reading: ReadOptions,
    tables: Tables = None,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
    engine: Engine = None,
    master: Master = None,
) -> None:
    """Predict for new rows: one row out for each row in."""
    from tabwright.cli.terminal import show_findings
    from tabwright.framing.parted_rows import predict_in_parts
    from tabwright.framing.parted_source import open_in_parts
    from tabwright.jobs.loading import load_predictor

    output = Output(out, out_table, overwrite, data, reading)
    run = load_predictor(saved)
    if source := open_in_parts(data, output.reading, engine, master, run.intake.format):
        parted = predict_in_parts(run, source, output.reading, named_tables(tables))
        show_findings(parted.findings)
        output.write(parted.parts)
        return
    rows = run.intake.read(data, run.inputs, output.reading, named_tables(tables))
    show_findings([*rows.findings, *run.drift_watch().see(rows.frame).findings()])
    output.write(run.predictions(rows))


@takes(reading=reading_options)
def evaluate(
    saved: Saved, data: Data, reading: ReadOptions, tables: Tables = None, as_json: AsJson = False
) -> None:
    """Score a saved model on new labelled rows."""
    from tabwright.cli.results import show_scores
    from tabwright.cli.terminal import show, show_findings
    from tabwright.jobs.loading import load_model
    from tabwright.report import plain, summary

    run = load_model(saved)
    result = run.evaluate(data, tables=named_tables(tables), **asdict(reading))
    show_findings(result.findings)
    if as_json:
        print(plain.as_json(result), end="")
        return
    show(f"The model of {run.summary.target!r} on {counted(result.rows, 'new row')}", "bold")
    show_scores(run.summary, result.test, result.baseline, result.interval_coverage)
    if expected := run.summary.test.get(run.summary.metric):
        show(f"In training, its {run.summary.metric} was {summary.with_interval(expected)}.")
