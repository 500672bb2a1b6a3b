"""`tabwright predict` and `tabwright evaluate`."""

from dataclasses import asdict
from typing import Annotated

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
    option,
)
from tabwright.cli.output import Output
from tabwright.cli.reading import reading_options
from tabwright.core.errors import counted
from tabwright.io.options import ReadOptions

Keep = Annotated[list[str] | None, option("--keep", "COL", "Keep this column beside the predictions.")]
WithoutHistory = Annotated[
    bool, option("--without-history", None, "Accept rows that lack the earlier rows that a lag reads.")
]


@takes(reading=reading_options)
def predict(
    saved: Saved,
    data: Data,
    out: Out,
    reading: ReadOptions,
    keep: Keep = None,
    tables: Tables = None,
    without_history: WithoutHistory = False,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
    engine: Engine = None,
    master: Master = None,
) -> None:
    """Predict for new rows: one row out for each row in."""
    from tabwright.api.load import load_predictor
    from tabwright.cli.terminal import show_findings
    from tabwright.engines.partitioned.source import open_in_parts

    output = Output(out, out_table, overwrite, data, reading)
    run = load_predictor(saved)
    predictions, findings = run.predict_source(
        open_in_parts(data, output.reading, engine, master, run.intake.format) or data,
        output.reading,
        named_tables(tables),
        keep=keep or (),
        without_history=without_history,
        numbered=run.intake.numbered,
    )
    show_findings(findings)
    output.write(predictions)


@takes(reading=reading_options)
def evaluate(
    saved: Saved,
    data: Data,
    reading: ReadOptions,
    tables: Tables = None,
    without_history: WithoutHistory = False,
    as_json: AsJson = False,
) -> None:
    """Score a saved model on new labelled rows."""
    from tabwright.analysis import summary
    from tabwright.api.load import load_model
    from tabwright.cli.results import show_scores
    from tabwright.cli.terminal import show, show_findings
    from tabwright.core import formatting as plain

    run = load_model(saved)
    result = run.evaluate(
        data, tables=named_tables(tables), without_history=without_history, **asdict(reading)
    )
    show_findings(result.findings)
    if as_json:
        print(plain.as_json(result), end="")
        return
    show(f"The model of {run.summary.target!r} on {counted(result.rows, 'new row')}", "bold")
    show_scores(run.summary, result.test, result.baseline, result.interval_coverage)
    if expected := run.summary.test.get(run.summary.metric):
        show(f"In training, its {run.summary.metric} was {summary.with_interval(expected)}.")
