"""A forecast, as a person reads it in a terminal."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from tabwright.cli.terminal import show, show_findings, show_table
from tabwright.core.errors import quoted
from tabwright.core.formatting import figure
from tabwright.evaluation.confidence_intervals import Estimate
from tabwright.forecasting.scores import METRICS
from tabwright.forecasting.summary import ForecastSummary

_MOST_LINES = 8


def show_forecast_scores(
    test: Mapping[str, Estimate], baseline: Mapping[str, Estimate], coverage: float | None, level: float
) -> None:
    rows = []
    for name, score in test.items():
        write = "{:.1%}".format if name == "wape" else figure
        rows.append(
            (
                METRICS[name],
                write(score.value),
                f"{write(score.low)} to {write(score.high)}",
                write(baseline[name].value),
            )
        )
    show_table(("", "model", "95% interval", "seasonal naive"), rows)
    show(f"The {level:.0%} prediction intervals covered {coverage:.0%} of these values.")


def show_forecast(summary: ForecastSummary, folder: Path) -> None:
    show_findings([*summary.notes, *(each for each in summary.findings if each.serious)])
    show()
    show(f"A forecast of {summary.target!r}, {summary.ahead} ahead", "bold")
    show(summary.found)
    for heading, names in (
        ("Known ahead", summary.known),
        ("Constant within a series", summary.static),
        ("Used through their past", summary.past),
    ):
        if names:
            show(f"{heading}: {quoted(names)}.")
    show(f"Scored on {summary.scored_on}.")
    show()
    show_forecast_scores(summary.test, summary.baseline, summary.interval_coverage, summary.level)
    for comparison in summary.comparisons:
        link = "than" if comparison.verdict in ("better", "worse") else "from"
        show(f"{comparison.verdict.capitalize()} {link} {comparison.other}.")
    show()
    show(
        f"{'An ensemble, chosen' if summary.model == 'blend' else 'Chosen'} in {summary.seconds:.0f} s",
        "bold",
    )
    rows = [
        (row.name, "" if row.score is None else figure(row.score), f"{row.weight:.0%}")
        for row in summary.leaderboard
    ]
    show_table(("", f"validation {METRICS[summary.metric]}", "weight"), rows)
    if reasons := list(dict.fromkeys(summary.excluded.values())):
        show()
        show("Left out", "bold")
        for reason in reasons[:_MOST_LINES]:
            show(f"  {reason}")
        if len(reasons) > _MOST_LINES:
            show(f"  And {len(reasons) - _MOST_LINES} more, listed in the report.")
    show()
    show(summary.holds)
    show(f"Report: {folder / 'report.html'}")
    planned = " PLANNED.csv" if summary.known else ""
    show(f"Next:   tabwright predict {shlex.quote(str(folder))}{planned} --out forecast.xlsx", "bold")
