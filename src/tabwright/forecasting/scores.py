"""The errors of forecasts: in all, by step ahead and by series."""

from dataclasses import dataclass, replace

import numpy as np

from tabwright.core.result import Result
from tabwright.core.stats import Floats
from tabwright.evaluation.confidence_intervals import Comparison, Estimate, compare, estimates
from tabwright.evaluation.metrics import Metric, metric_named
from tabwright.evaluation.outcomes import Outcomes
from tabwright.forecasting.calendar import Ints
from tabwright.forecasting.windows import Windows

METRICS = {"mase": "MASE", "wape": "WAPE", "mae": "MAE", "rmse": "RMSE"}
_BLOCKS = 8
"""The stretches of time that are resampled."""


class Errors(Result):
    """Of one step ahead, or of one series. A figure is None where it is undefined."""

    name: str
    mase: float | None
    wape: float | None
    baseline_mase: float | None
    baseline_wape: float | None
    coverage: float | None


@dataclass(frozen=True)
class Backtest:
    """Forecasts beside the truth. Each array has an item for each forecast whose truth is known."""

    series: Ints
    origins: Ints
    steps: Ints
    unit: Floats
    truth: Floats
    naive: Floats
    forecast: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, windows: Windows, truth: Floats, forecast: Floats, *ends: Floats) -> "Backtest":
        rows, steps = seen = np.nonzero(~np.isnan(truth))
        low, high = ends or (forecast, forecast)
        by_step = (each[seen] for each in (truth, windows.naive, forecast, low, high))
        return cls(windows.series[rows], windows.origins[rows], steps + 1, windows.unit[rows], *by_step)

    @property
    def baseline(self) -> "Backtest":
        return replace(self, forecast=self.naive)

    @property
    def inside(self) -> Floats:
        slack = 1e-9 * np.abs(self.truth)
        return ((self.low - slack <= self.truth) & (self.truth <= self.high + slack)).astype(float)

    @property
    def correlation(self) -> float:
        """How far the series err together in one forecast. It is kept above zero, to be safe."""
        cells = np.unique(self.origins * (self.steps.max() + 1) + self.steps, return_inverse=True)[1]
        widths = np.where(self.high > self.low, self.high - self.low, np.inf)
        errors = ((self.truth - self.forecast) / widths).clip(-1, 1)
        sums, squares, counts = (np.bincount(cells, each) for each in (errors, errors**2, None))
        pairs = (squares * (counts - 1)).sum()
        return float(np.clip((sums**2 - squares).sum() / pairs, 0.05, 1)) if pairs else 1.0

    def score(self, metric: str) -> float | None:
        """None where it is undefined, such as the MASE of series that never changed."""
        outcomes = self._outcomes(metric, np.zeros(len(self.truth), int))
        return _metric(metric)(outcomes) if len(outcomes.truth) else None

    def estimates(self) -> dict[str, Estimate]:
        """Errors go together within a series and within a stretch of time. The wider interval is kept."""
        found = {}
        for name in METRICS:
            if self.score(name) is not None:
                both = [
                    estimates([_metric(name)], self._outcomes(name, units)) for units in self._groupings()
                ]
                found[name] = _widest([estimate for each in both for estimate in each.values()])
        return found

    def comparison(self, metric: str) -> Comparison:
        pairs = [
            (self._outcomes(metric, units), self.baseline._outcomes(metric, units))
            for units in self._groupings()
        ]
        return Comparison(
            "the baseline", _widest([compare(_metric(metric), *pair, "").gain for pair in pairs])
        )

    def by(self, groups: Ints, names: list[str]) -> tuple[Errors, ...]:
        """`groups` numbers the forecasts from 0, and each group has a name."""

        def ratio(above: Floats, below: Floats) -> list[float | None]:
            sums = (np.bincount(groups, each, len(names)).tolist() for each in (above, below))
            return [top / bottom if bottom else None for top, bottom in zip(*sums, strict=True)]

        columns = []
        for each in (self, self.baseline):
            scaled, weight = each._losses("mase")
            columns += [
                ratio(scaled * weight, weight),
                ratio(np.abs(each.forecast - self.truth), np.abs(self.truth)),
            ]
        return tuple(
            Errors(*row)
            for row in zip(names, *columns, ratio(self.inside, np.ones(len(groups))), strict=True)
        )

    def _groupings(self) -> list[Ints]:
        periods = np.unique(self.origins + self.steps, return_inverse=True)[1]
        blocks = periods * min(_BLOCKS, periods.max() + 1) // (periods.max() + 1)
        return [blocks, self.series] if len(np.unique(self.series)) >= _BLOCKS else [blocks]

    def _losses(self, metric: str) -> tuple[Floats, Floats]:
        """The size of each error, and its weight. In MASE, each series counts the same."""
        sizes, weight = np.abs(self.forecast - self.truth), np.ones(len(self.truth))
        if metric == "mase":
            counted = self.unit > 0
            weight = counted / np.maximum(np.bincount(self.series, counted)[self.series], 1)
            return sizes / np.where(counted, self.unit, 1), weight
        if metric == "wape":
            usual = np.abs(self.truth).mean() if len(sizes) else 0
            return (sizes / usual, weight) if usual else (sizes, 0 * weight)
        return sizes, weight

    def _outcomes(self, metric: str, units: Ints) -> Outcomes:
        """A row for each unit, whose error is the mean of its forecasts' errors."""
        (sizes, weight), power = self._losses(metric), 2 if metric == "rmse" else 1
        totals, weights = np.bincount(units, weight * sizes**power), np.bincount(units, weight)
        means = (totals[weights > 0] / weights[weights > 0]) ** (1 / power)
        return Outcomes(
            np.zeros(len(means)), means[:, None], weights[weights > 0].astype(float), np.arange(len(means))
        )


def _metric(name: str) -> Metric:
    return metric_named("rmse" if name == "rmse" else "mae", 0)


def _widest(found: list[Estimate]) -> Estimate:
    return Estimate(found[0].value, min(each.low for each in found), max(each.high for each in found))
