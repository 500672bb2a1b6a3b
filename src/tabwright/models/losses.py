"""Losses of raw scores, and their slopes, for the learners that follow a gradient."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.objective import Objective
from tabwright.core.stats import Floats

_KINK = 0.01
"""The width, in standard deviations of the target, over which a quantile's loss is rounded off."""


def mean_of(scores: NDArray[Any]) -> NDArray[Any]:
    """The log link's inverse, for a target whose mean is 1."""
    return np.exp(np.clip(scores, -20, 12))


def losses(objective: Objective, y: NDArray[Any], scores: NDArray[Any]) -> Floats:
    if objective.kind == "quantile":
        return _KINK * np.logaddexp(0, (scores - y) / _KINK) - objective.level * (scores - y)
    return objective.losses(y, mean_of(scores) if objective.kind == "deviance" else scores) / 2


def slopes(objective: Objective, y: NDArray[Any], scores: NDArray[Any]) -> NDArray[Any]:
    if objective.kind == "quantile":
        return (1 + np.tanh((scores - y) / (2 * _KINK))) / 2 - objective.level
    if objective.kind == "deviance":
        return (mean := mean_of(scores)) ** (1 - objective.power) * (mean - y)
    return scores - y
