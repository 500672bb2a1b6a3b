"""`tabwright predict` and `tabwright evaluate`, for a forecast."""

from pathlib import Path

from tabwright.api.forecast import Forecast
from tabwright.cli.output import Output
from tabwright.cli.terminal import say, show, show_findings, show_json
from tabwright.core.errors import UsageError, counted
from tabwright.io.files.atomic import new_file
from tabwright.options import NewRowOptions, PredictOptions


def predict_forecast(
    run: Forecast,
    data: str | None,
    history: str | None,
    options: PredictOptions,
    out: str,
    out_table: str | None,
    overwrite: bool,
) -> None:
    if data == history == "-":
        raise UsageError("Standard input can give the rows or the history, but not both. Name a file.")
    is_page = Path(out).suffix.lower() in (".html", ".htm")
    output = None if is_page else Output(out, out_table, overwrite, data or history, options)
    model, findings = run.moved(history, output.reading if output else options)
    show_findings(findings)
    predictions, findings = model.predict(data, output.reading if output else options)
    show_findings(findings)
    if output:
        output.write(predictions)
        return
    from tabwright.report.forecast_page import outlook

    with new_file(Path(out), overwrite) as scratch:
        scratch.write_text(outlook(model, predictions), "utf-8")
    say(f"Wrote the charts to {out}.")


def evaluate_forecast(run: Forecast, data: str, options: NewRowOptions, as_json: bool) -> None:
    from tabwright.cli.forecast import show_forecast_scores
    from tabwright.forecasting.evaluation import evaluate

    result, summary = evaluate(run.model, run.summary, data, options), run.summary
    show_findings(result.findings)
    if as_json:
        show_json(result)
        return
    show(f"The forecast of {summary.target!r} on {counted(result.rows, 'later value')}", "bold")
    show_forecast_scores(result.test, result.baseline, result.interval_coverage, summary.level)
    show(result.verdict, "bold")
