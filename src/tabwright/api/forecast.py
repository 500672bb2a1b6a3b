"""What `train` returns when it is given a horizon."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any

from tabwright.api.run import SavedRun
from tabwright.core.errors import TabwrightError, UsageError, counted
from tabwright.core.findings import Finding, warn_of
from tabwright.core.forks import fork_safe
from tabwright.core.signatures import method_taking
from tabwright.options import ENGINE, NewRowOptions, PredictOptions, TrainOptions
from tabwright.recipe.fitted import FittedRecipe

if TYPE_CHECKING:
    from tabwright.forecasting.evaluation import ForecastEvaluation
    from tabwright.forecasting.model import ForecastModel
    from tabwright.forecasting.summary import ForecastSummary
    from tabwright.report.drawing import Chart


class Forecast(SavedRun["ForecastModel"]):
    """A trained forecast of one or many series, with all that is known about it."""

    rows_file = "forecast.csv"

    @cached_property
    def summary(self) -> "ForecastSummary":
        from tabwright.forecasting.summary import ForecastSummary

        return self._parsed(ForecastSummary)

    @property
    def recipe(self) -> FittedRecipe:
        raise TabwrightError(
            "A forecast makes its features from each series' history, so it has no recipe to apply, export "
            "or explain. Its report says what it uses."
        )

    def __repr__(self) -> str:
        summary = self.summary
        series = counted(summary.series_count, "series", "series")
        return (
            f"Forecast({summary.target!r}, {series}, {summary.ahead} ahead, {summary.metric} "
            f"{summary.test[summary.metric]})"
        )

    @fork_safe
    def predict(self, rows: Any = None, *, history: Any = None, **options: Any) -> Any:
        """The next periods of every series, or the series and dates of `rows`, with any known columns.

        `history` is a table of newer rows, from whose end to forecast. The other options are those of
        `Run.predict`. The result is the kind of table that was given, or else a Polars frame.
        """
        chosen = PredictOptions(**options)
        model, findings = self.moved(history, chosen)
        warn_of(findings)
        if rows is not None:
            return SavedRun(model, self._summary, self.recipe_text).predict(rows, **options)
        made, findings = model.predict(None, chosen)
        warn_of(findings)
        return made

    def moved(self, history: Any, options: PredictOptions) -> tuple["ForecastModel", list[Finding]]:
        """The model, with its origin at the end of any `history`, and what was noticed in those rows."""
        if options.reasons or options.top:
            raise UsageError(
                "--reasons and --top are not for forecasts. The report says what the model uses."
            )
        return (self.model, []) if history is None else self.model.moved(history, replace(options, keep=()))

    @fork_safe
    @method_taking(NewRowOptions, without=("keep", *ENGINE))
    def evaluate(self, rows: Any, options: NewRowOptions) -> "ForecastEvaluation":
        """Score the forecast on later rows. Past the horizon, the origin moves on through them."""
        from tabwright.forecasting.evaluation import evaluate

        return evaluate(self.model, self.summary, rows, options)

    def report(self) -> str:
        from tabwright.report.forecast_page import render

        return render(self.summary)

    def charts(self) -> "dict[str, Chart]":
        """The report's charts by name, such as `total`, `by_step` and `largest:store 4`."""
        from tabwright.report.forecast_page import charts_of

        return charts_of(self.summary)


def forecast(table: Any, options: TrainOptions, announce: Callable[[str], None]) -> Forecast:
    """`train`, for options with a horizon."""
    started = monotonic()
    from threadpoolctl import threadpool_limits

    from tabwright.automl.budget import Clock
    from tabwright.forecasting.training import train_forecast

    clock = Clock(math.inf if options.candidates else options.budget, started, announce=announce)
    with threadpool_limits(1), clock.stopping_on_interrupt():
        run = Forecast(*train_forecast(table, options, clock))
    warn_of(run.summary.findings)
    return run
