"""The report of a forecast, as one self-contained page."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import polars as pl

from tabwright.forecasting.calendar import DAY, HOUR
from tabwright.forecasting.model import ForecastModel
from tabwright.forecasting.pictures import pictures_of
from tabwright.forecasting.scores import METRICS
from tabwright.forecasting.summary import ForecastSummary, SeriesPicture, Stretch
from tabwright.report.drawing import COLOURS, GREY, Bar, Chart, Plot, bars
from tabwright.report.templating import templates

_HISTORY, _BAND = "#5a6672", "#c5dde6"
_TICKS = (
    ("h", (1, 3, 6, 12), HOUR),
    ("D", (1, 2, 7, 14), DAY),
    ("M", (1, 2, 3, 6), 30 * DAY),
    ("Y", (1, 2, 5, 10, 20, 50, 200, 5000), 365 * DAY),
)


def render(summary: ForecastSummary) -> str:
    def beside_baseline(name: str) -> object:
        write = "{:.1%}".format if name == "wape" else templates().filters["figure"]
        scores = (("model", summary.test[name]), ("baseline", summary.baseline[name]))
        return bars(
            [Bar(who, s.value, write(s.value), (s.low, s.high), who == "baseline") for who, s in scores]
        )

    page = templates().get_template("forecast.html")
    return page.render(
        run=summary, charts=charts_of(summary), labels=METRICS, beside_baseline=beside_baseline
    )


def charts_of(summary: ForecastSummary) -> dict[str, Chart]:
    charts = _series_charts(summary.pictures, summary.target, summary.is_dated, summary.level)
    name = "mase" if "mase" in summary.test else "wape"
    plot = Plot(f"{summary.period} ahead", METRICS[name]).including((1, 0))
    for prefix, colour, who in (("baseline_", GREY, "seasonal naive"), ("", COLOURS[0], "model")):
        errors = [(int(each.name), getattr(each, prefix + name)) for each in summary.by_step]
        plot.line(
            [each for each in errors if each[1] is not None],
            colour,
            who,
            dots=len(errors) < 30 and not prefix,
        )
    steps = list(range(1, len(summary.by_step) + 1, len(summary.by_step) // 7 + 1))
    return charts | {
        "by_step": Chart("Error by step ahead", plot.drawn("Error by step ahead", steps), "Lower is better.")
    }


def outlook(model: ForecastModel, forecast: pl.DataFrame) -> str:
    """A page of what `predict` gave, for the total and the largest series."""
    layout, page = model.layout, templates().get_template("outlook.html")
    charts = _series_charts(pictures_of(model, forecast), layout.target, layout.time.is_dated, model.level)
    return page.render(target=layout.target, origin=layout.date(model.origin), charts=list(charts.values()))


def _series_charts(
    pictures: Sequence[SeriesPicture], target: str, is_dated: bool, level: float
) -> dict[str, Chart]:
    return {
        "total" if each.kind == "total" else f"{each.kind}:{each.name}": _series_chart(
            each, target, is_dated, level
        )
        for each in pictures
    }


def _series_chart(picture: SeriesPicture, target: str, is_dated: bool, level: float) -> Chart:
    ahead = picture.forecast
    ticks, unit = (
        _ticks(picture.history.moments[0], ahead.moments[-1], 7 if picture.kind == "total" else 3.5)
        if is_dated
        else (None, "")
    )

    def write(moment: float) -> str:
        text = str(np.datetime64(round(moment), "s").astype(f"M8[{unit}]"))
        return f"{text[5:10]} {text[11:]}:00" if unit == "h" else text

    plot = Plot(None, target, write_x=write if is_dated else None, wide=picture.kind == "total")
    # The band and the forecast start at the last value, so that one step ahead has a shape too.
    start = _runs(picture.history.moments, picture.history.values)[-1:]
    joint = [start[0][-1]] if start else []
    low, high, middle = (
        joint + [p for run in _runs(ahead.moments, values) for p in run]
        for values in (ahead.low, ahead.high, ahead.values)
    )
    plot.area([*high, *low[::-1]], _BAND, f"{level:.0%} interval")
    _draw(plot, picture.history, _HISTORY, "history")
    for backtest in picture.backtests:
        _draw(plot, backtest, COLOURS[1], "backtest")
    plot.line(middle, COLOURS[0], "forecast", width=2)
    return Chart(picture.name, plot.drawn(f"History and forecast of {picture.name}", ticks))


def _draw(plot: Plot, stretch: Stretch, colour: str, name: str) -> None:
    runs = _runs(stretch.moments, stretch.values)
    for run in (each for each in runs if len(each) > 1):
        plot.line(run, colour, name, width=1.5)
    plot.dots([run[0] for run in runs if len(run) == 1], colour, name, radius=2)


def _runs(moments: Sequence[int], values: Sequence[float | None]) -> list[list[tuple[float, float]]]:
    """The stretches with no missing value."""
    points = [
        (float(at), math.nan if value is None else value) for at, value in zip(moments, values, strict=True)
    ]
    return [list(run) for is_gap, run in groupby(points, lambda point: math.isnan(point[1])) if not is_gap]


def _ticks(first: int, last: int, most: float) -> tuple[list[float], str]:
    """Round dates, and the unit in which to write them."""
    unit, count = next(
        (u, n) for u, counts, size in _TICKS for n in counts if (last - first) / (n * size) <= most
    )
    low, high = np.array([first, last], "M8[s]").astype(f"M8[{unit}]").astype(int)
    marks = [mark for mark in range(low, high + 1) if (mark + 1970 * (unit == "Y")) % count == 0]
    return [
        each for each in np.array(marks, f"M8[{unit}]").astype("M8[s]").astype(int).tolist() if each >= first
    ], unit
