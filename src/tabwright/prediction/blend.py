"""How the members of an ensemble are combined and calibrated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.models.link import softmax


class Blend(Record, eq=False):
    """The mean of two ensembles: an average found by greedy selection, and a stack with penalised weights."""

    average: Floats
    sharpness: float
    """Calibrates the average of probabilities."""
    average_bias: Floats
    stack: Floats
    """Weights of values, or of log-probabilities."""
    stack_bias: Floats

    @property
    def weights(self) -> Floats:
        return (self.average + (self.stack / self.stack.sum() if self.stack.any() else self.average)) / 2

    def combine(self, predictions: Sequence[Floats]) -> Floats:
        averaged = sum(weight * each for weight, each in zip(self.average, predictions, strict=True))
        if predictions[0].shape[1] == 1:
            stacked = sum(weight * each for weight, each in zip(self.stack, predictions, strict=True))
            return (averaged + stacked + self.stack_bias) / 2
        stacked = sum(weight * log_of(each) for weight, each in zip(self.stack, predictions, strict=True))
        return (
            softmax(self.sharpness * log_of(averaged) + self.average_bias)
            + softmax(stacked + self.stack_bias)
        ) / 2


def log_of(probabilities: Any) -> Floats:
    return np.log(probabilities + 1e-5)
