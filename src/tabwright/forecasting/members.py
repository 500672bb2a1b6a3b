"""The fitted candidates. Each gives a forecast for every window and step, in the target's own unit."""

from typing import Literal

import numpy as np

from tabwright.core.record import Record
from tabwright.forecasting.panel import Array
from tabwright.forecasting.windows import Windows
from tabwright.models.boosting import BoostedTrees

FURTHEST = 8.0
"""How many usual errors a model across series may go from the local forecast."""
_BATCH = 10_000


class Forecaster(Record, eq=False):
    def standardised(self, windows: Windows) -> Array:
        raise NotImplementedError

    def forecast(self, windows: Windows) -> Array:
        return windows.restored(self.standardised(windows))


class LocalForecaster(Forecaster, eq=False):
    """It is fitted to each window as that is made, so there is nothing to keep."""

    method: Literal["naive", "damped", "theta"]

    def forecast(self, windows: Windows) -> Array:
        made = getattr(windows, self.method)
        return made if self.method == "naive" else windows.restored(made)


class LinearForecaster(Forecaster, eq=False):
    coefficients: Array
    """By effect, and by the function of the step that it is multiplied by."""
    horizon: int

    def standardised(self, windows: Windows) -> Array:
        shares = step_shares(windows.steps, self.horizon)
        return ((windows.effects @ self.coefficients) * shares).sum(axis=2).clip(-FURTHEST, FURTHEST)


class BoostedForecaster(Forecaster, eq=False):
    linear: LinearForecaster | None
    """The trees correct its forecast."""
    trees: BoostedTrees
    uses_past: bool

    def standardised(self, windows: Windows) -> Array:
        start = self.linear.standardised(windows) if self.linear else np.zeros(windows.steps.shape)
        x = tree_features(windows, start, self.uses_past)
        # In small batches the trees keep to one thread, as `--threads` and the folds expect.
        made = [self.trees.predict(x[first : first + _BATCH]) for first in range(0, len(x), _BATCH)]
        return start + np.concatenate([np.empty((0, 1)), *made]).reshape(start.shape)


def step_shares(steps: Array, horizon: int) -> Array:
    """Coefficients change smoothly with the step: a shared part, one for near steps and one for far."""
    return np.stack([np.ones(steps.shape), steps**-0.7, steps / horizon], axis=2, dtype=np.float32)


def tree_features(windows: Windows, start: Array, uses_past: bool) -> Array:
    """A row for each window and step."""
    past = np.repeat(windows.past[:, None], start.shape[1], axis=1)
    parts = [start[..., None], windows.effects, windows.traits, *[past] * uses_past]
    return np.concatenate(parts, axis=2, dtype=np.float32).reshape(
        start.size, sum(each.shape[2] for each in parts)
    )
