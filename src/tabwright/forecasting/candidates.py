"""The candidates for a forecast, and how those that learn from all series are fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tabwright.automl.budget import Clock
from tabwright.core.stats import Floats
from tabwright.forecasting.features import WILDEST
from tabwright.forecasting.members import (
    BoostedForecaster,
    Forecaster,
    LinearForecaster,
    LocalForecaster,
    step_shares,
    tree_features,
)
from tabwright.forecasting.panel import Panel
from tabwright.forecasting.windows import Windows, context_of, windows_of
from tabwright.models.boosting import BoostedTrees

_WINDOWS, _CELLS, _ROWS = 12_000, 8e6, 60_000
"""The most training windows, their periods in all, and their steps in all."""
_LEAST_ROWS, _ROUNDS = 30, 150


def training_windows(panel: Panel, horizon: int, effort: float, seed: int, threads: int) -> Windows:
    """A sample that favours recent origins. It depends on which periods have a value, and on no value."""
    random, length = np.random.default_rng(seed), min(context_of(panel.calendar), panel.length)
    most = max(int(effort * min(_WINDOWS, _CELLS / length)), 50)
    some = np.sort(random.permutation(len(panel.y))[:most])
    seen = ~np.isnan(panel.y[some, :-1])
    season = round(panel.calendar.seasons[0]) if panel.calendar.seasons else 1
    enough = min(season + 2 if season > 24 else max(2 * season, 6), panel.length // 2)
    usable = seen & (seen.cumsum(axis=1, dtype=np.int32) >= enough)
    rows, origins = np.nonzero(usable if usable.any() else np.ones_like(seen))
    ranks = np.log(random.exponential(size=len(rows))) - origins / length
    chosen = np.sort(np.argpartition(ranks, min(most, len(ranks) - 1))[:most])
    each = min(horizon, max(4, int(effort * _ROWS) // len(chosen)))
    # One step from each of several even stretches of the horizon.
    edges = np.linspace(0, horizon, each + 1).astype(int)
    steps = random.integers(edges[:-1], edges[1:], (len(chosen), each)) + 1
    return windows_of(panel, some[rows[chosen]], origins[chosen], horizon, steps, threads)


@dataclass(frozen=True)
class Lessons:
    """The training windows, with only the targets that were known at a cut-off."""

    windows: Windows
    target: Floats
    """Standardised."""
    weight: Floats
    """Zero where there is no target."""
    horizon: int
    categories: tuple[int, ...]
    """Which of the traits, counted from their end, are codes."""
    seed: int

    @classmethod
    def until(
        cls, cutoff: int, windows: Windows, panel: Panel, horizon: int, categories: tuple[int, ...], seed: int
    ) -> "Lessons":
        windows = windows.take(windows.origins < cutoff)
        truth = np.where(windows.origins[:, None] + windows.steps <= cutoff, windows.truth(panel), np.nan)
        target = windows.standardised(truth)
        usable = ~np.isnan(target) & ~windows.closed & (windows.unit > 0)[:, None]
        # What a usual error costs in MASE, which is more in a high season.
        zero = np.zeros(target.shape)
        cost = (windows.restored(zero + 0.5) - windows.restored(zero - 0.5)) / np.where(
            usable, windows.unit[:, None], 1
        )
        cost = (cost / (np.median(cost[usable]) or 1 if usable.any() else 1)).clip(0.2, 5) ** 0.5
        age = (cutoff - windows.origins[:, None]) / min(context_of(panel.calendar), cutoff + 1)
        weight = np.where(usable, cost * np.exp(-1 * age), 0)
        weight /= weight[usable].mean() if usable.any() else 1
        return cls(windows, np.nan_to_num(target).clip(-WILDEST, WILDEST), weight, horizon, categories, seed)

    @cached_property
    def used(self) -> np.ndarray:
        return self.weight > 0

    @cached_property
    def stretches(self) -> int:
        """Windows overlap, so the rows hold only about this many independent forecasts."""
        return len(np.unique(self.windows.series * 2**32 + self.windows.origins // self.horizon))

    @cached_property
    def linear(self) -> LinearForecaster:
        """Ridge regression, reweighted towards the absolute error."""
        windows, used = self.windows, self.used
        shares = step_shares(windows.steps, self.horizon)[used]
        coefficients = np.zeros(windows.effects.shape[2] * shares.shape[1], np.float32)
        if len(shares) >= _LEAST_ROWS:
            x = (windows.effects[used][:, :, None] * shares[:, None]).reshape(len(shares), -1)
            y, weight = self.target[used].astype(np.float32), self.weight[used].astype(np.float32)
            penalty = 15 * len(y) / self.stretches * np.eye(x.shape[1])
            for _ in range(3):
                root = np.sqrt(weight / np.maximum(np.abs(y - x @ coefficients), 0.4))
                scaled = x * root[:, None]
                coefficients = np.linalg.solve(scaled.T @ scaled + penalty, scaled.T @ (root * y)).astype(
                    np.float32
                )
        return LinearForecaster(coefficients.reshape(-1, shares.shape[1]), self.horizon)

    def boosted(
        self, clock: Clock, *, on_linear: bool = False, mirrored: bool = False, uses_past: bool = False
    ) -> Forecaster:
        """`mirrored` turns half the windows upside down, so that the trees learn shapes and no past drift."""
        import lightgbm

        if self.used.sum() < 4 * _LEAST_ROWS:
            return self.linear
        linear, used = self.linear if on_linear else None, self.used.ravel()
        start = linear.standardised(self.windows) if linear else np.zeros(self.target.shape)
        signs = (
            np.random.default_rng(self.seed)
            .choice([1, -1 if mirrored else 1], (len(start), 1))
            .astype(np.float32)
        )
        windows = replace(self.windows, effects=self.windows.effects * signs[..., None])
        x = tree_features(windows, start, uses_past)[used]
        settings = {
            "objective": "huber",
            "alpha": 0.5,
            "learning_rate": 0.1,
            "num_leaves": 31,
            "min_data_in_leaf": min(max(20, 2 * len(x) // self.stretches), len(x) // 6),
            "feature_fraction": 0.4,
            "lambda_l2": 10,
            "max_bin": 63,
            "extra_trees": True,
            "boost_from_average": False,
            "feature_pre_filter": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": self.seed + on_linear + 2 * mirrored,
            "verbosity": -1,
        }
        end = 1 + self.windows.effects.shape[2] + self.windows.traits.shape[2]
        coded = [end + place for place in self.categories]
        rows = lightgbm.Dataset(
            x,
            (signs * (self.target - start)).ravel()[used],
            weight=self.weight.ravel()[used],
            categorical_feature=coded,
            params=settings,
        )
        booster = lightgbm.Booster(settings, rows)
        for _ in range(round(_ROUNDS * (0.3 + 0.7 * min(self.stretches / 300, 1) ** 0.5))):
            if booster.update() or not clock.left:
                break
        return BoostedForecaster(
            linear,
            BoostedTrees(booster.model_to_string().partition("\nfeature_importances:")[0], 0),
            uses_past,
        )


@dataclass(frozen=True)
class Candidate:
    name: str
    learner: str
    """As `--model` names it."""
    prior: float
    """Its weight before any backtest."""
    fit: Callable[[Lessons, Clock], Forecaster]


BASELINE = "seasonal naive"
WITH_PAST = "boosting with past columns"
CANDIDATES = (
    Candidate(BASELINE, "baseline", 0.0, lambda *_: LocalForecaster("naive")),
    Candidate("exponential smoothing", "smoothing", 0.05, lambda *_: LocalForecaster("damped")),
    Candidate("theta", "theta", 0.11, lambda *_: LocalForecaster("theta")),
    Candidate("linear", "linear", 0.1, lambda lessons, _: lessons.linear),
    Candidate("boosting", "boosting", 0.26, Lessons.boosted),
    Candidate(WITH_PAST, "boosting", 0.0, partial(Lessons.boosted, uses_past=True)),
    Candidate("mirrored boosting", "boosting", 0.3, partial(Lessons.boosted, mirrored=True)),
    Candidate("boosting on linear", "boosting", 0.18, partial(Lessons.boosted, on_linear=True)),
)
