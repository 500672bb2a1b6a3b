"""`tabwright predict` and `tabwright evaluate`."""

from tabwright.cli.arguments import AsJson, Data, DataIfNeeded, History, Out, OutTable, Overwrite, Saved
from tabwright.cli.flags import with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import show_findings, show_json
from tabwright.core.errors import UsageError
from tabwright.options import NewRowOptions, PredictOptions


@with_flags(PredictOptions)
def predict(
    saved: Saved,
    out: Out,
    options: PredictOptions,
    data: DataIfNeeded = None,
    history: History = None,
    out_table: OutTable = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict for new rows: one row out for each row in, or the top ones, and on request their reasons."""
    from tabwright.api.forecast import Forecast
    from tabwright.api.load import load
    from tabwright.api.run import SavedRun
    from tabwright.engines.choose import open_partitioned

    run = load(saved, SavedRun)
    if isinstance(run, Forecast):
        from tabwright.cli.forecast_rows import predict_forecast

        predict_forecast(run, data, history, options, out, out_table, overwrite)
        return
    if data is None or history is not None:
        raise UsageError(
            f"{saved} is not a forecast, so it takes DATA, the rows to predict, and no --history."
        )
    output = Output(out, out_table, overwrite, data, options)
    source = open_partitioned(data, output.reading, options.engine, options.master, run.model.assembly.format)
    predictions, findings, _ = run.predict_table(source or data, output.reading, numbered=True)
    show_findings(findings)
    output.write(predictions)


@with_flags(NewRowOptions, without=("keep",))
def evaluate(saved: Saved, data: Data, options: NewRowOptions, as_json: AsJson = False) -> None:
    """Score a saved model on new labelled rows."""
    from tabwright.analysis.new_rows_score import evaluate
    from tabwright.api.forecast import Forecast
    from tabwright.api.load import load, of_kind
    from tabwright.api.run import Run
    from tabwright.cli.results import show_evaluation

    if isinstance(loaded := load(saved), Forecast):
        from tabwright.cli.forecast_rows import evaluate_forecast

        evaluate_forecast(loaded, data, options, as_json)
        return
    run = of_kind(loaded, Run, saved)
    result = evaluate(run.model, data, options, run.summary.test.get(run.summary.metric))
    show_findings(result.findings)
    if as_json:
        show_json(result)
        return
    show_evaluation(run.summary, result)
