"""What the charts show: history, backtests and the forecast, of the total and of a few series."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.stats import Floats
from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.model import ForecastModel
from tabwright.forecasting.panel import Panel, mean_of
from tabwright.forecasting.scores import Backtest
from tabwright.forecasting.summary import SeriesPicture, Stretch

_EACH = 3
"""How many of the largest series are drawn, and of the worst."""
_MOST_PERIODS = 400


def pictures_of(
    model: ForecastModel,
    forecast: pl.DataFrame,
    test: Backtest | None = None,
    worst: Sequence[int] = (),
    panel: Panel | None = None,
) -> tuple[SeriesPicture, ...]:
    """`forecast` is what `predict` gave. `test` is dated by the columns of `panel`, the whole history."""
    series, ahead = model.as_arrays(forecast)
    if not len(series):
        raise TabwrightError(
            "No row has a forecast, so there is nothing to draw. Write a table, and see its notes."
        )
    panel, horizon = panel or model.history, ahead.shape[2]
    season = max((s for s in panel.calendar.seasons if s <= 60), default=1)
    tested = panel.length - int(test.origins.min(initial=panel.length)) if test else 0
    shown = min(
        max(
            min(round(max(5 * horizon, 2.5 * season, 30)), _MOST_PERIODS),
            min(tested + horizon, _MOST_PERIODS),
        ),
        panel.length,
    )
    recent = panel.y[:, -shown:]

    def stretch(first: int, *rows: Floats) -> Stretch:
        moments = panel.calendar.moments_of(panel.start + first + np.arange(len(rows[0])))
        return Stretch(
            tuple(moments.tolist()),
            *(tuple(None if np.isnan(v) else float(f"{v:.7g}") for v in row) for row in rows),
        )

    def backtests(rows: Ints) -> tuple[Stretch, ...]:
        """Those that do not overlap, and that forecast nearly all of these series."""
        found, end = [], panel.length
        for origin in np.unique(test.origins)[::-1].tolist() if test else ():
            assert test
            own = (test.origins == origin) & np.isin(test.series, rows)
            if (
                origin < end
                and origin >= panel.length - shown
                and len(np.unique(test.series[own])) >= 0.9 * len(rows)
            ):
                sums, counts = (np.bincount(test.steps[own] - 1, w) for w in (test.forecast[own], None))
                found.append(stretch(origin + 1, np.where(counts > 0, sums, np.nan)))
                end = origin - horizon + 1
        return tuple(found[::-1])

    def picture(name: str, kind: str, rows: Ints, forecast: Floats) -> SeriesPicture:
        history = np.where(np.isnan(recent[rows]).all(axis=0), np.nan, np.nansum(recent[rows], axis=0))
        return SeriesPicture(
            name,
            kind,
            stretch(panel.length - shown, history),
            backtests(rows),
            stretch(panel.length, *forecast),
        )

    if len(series) == 1:
        return (picture(model.layout.label(model.series, series[0]), "total", series, ahead[:, 0]),)
    pictures = [
        picture(f"Total of {len(series):,} series", "total", series, _total(ahead, model.correlation))
    ]
    largest = series[np.argsort(-mean_of(np.abs(recent[series])), kind="stable")[:_EACH]].tolist()
    live = {row: place for place, row in enumerate(series.tolist())}
    for kind, rows in (("largest", largest), ("worst", [row for row in worst if row in live][:_EACH])):
        pictures += [
            picture(model.layout.label(model.series, row), kind, np.array([row]), ahead[:, live[row]])
            for row in rows
        ]
    return tuple(pictures)


def _total(ahead: Floats, together: float) -> Floats:
    """The series' errors cancel, but for the part that they have `together`."""
    widths = np.abs(ahead[1:] - ahead[0])
    below, above = np.sqrt(together * widths.sum(axis=1) ** 2 + (1 - together) * (widths**2).sum(axis=1))
    total = ahead[0].sum(axis=0)
    return np.array([total, total - below, total + above])
