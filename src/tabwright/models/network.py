"""A small neural network."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tabwright.core.options import Count, NonNegative, Positive
from tabwright.core.stats import Floats
from tabwright.models.adam import Adam
from tabwright.models.learner import Predictor, SearchSpace, Tuned
from tabwright.models.linear import SplineLearner
from tabwright.models.link import softmax
from tabwright.models.losses import mean_of, slopes
from tabwright.models.samples import FitOptions, Samples

Singles = NDArray[np.float32]
Weights = tuple[NDArray[Any], list[tuple[NDArray[Any], NDArray[Any]]]]
"""The gates, and each layer's weights and biases."""
_MOST_EPOCHS = 500
_GATE_SPEED, _GATE_DECAY = 4, 0.5
_PATIENCE = 300
"""Steps without a gain, beyond a third of those so far, after which training stops."""


class Layers(Predictor, eq=False):
    sizes: tuple[int, ...]
    values: Singles
    """A gate for each input, then each layer's weights and biases."""
    classifies: bool
    has_log_link: bool = False

    rows_at_once = 384

    @cached_property
    def _widened(self) -> Weights:
        return self._halved(self.values.astype(np.float64))

    def _halved(self, values: NDArray[Any]) -> Weights:
        """SiLU of 2h is h (1 + tanh h), so halving the hidden layers' weights spares two passes."""
        gates, layers = _unpack(values, self.sizes)
        return gates, [*((weights / 2, bias / 2) for weights, bias in layers[:-1]), layers[-1]]

    def predict(self, x: NDArray[Any]) -> Floats:
        gates, layers = self._halved(self.values) if x.dtype == np.float32 else self._widened
        signal = x * gates
        for weights, bias in layers[:-1]:
            half = signal @ weights
            half += bias
            signal = np.tanh(half)
            signal += 1
            signal *= half
        scores = (signal @ layers[-1][0] + layers[-1][1]).astype(np.float64, copy=False)
        return softmax(scores) if self.classifies else mean_of(scores) if self.has_log_link else scores


class Network(SplineLearner):
    """A multilayer perceptron with gated inputs, SiLU units and dropout, averaged over its last steps."""

    layers: tuple[Count, ...] = (128, 64)
    """The units in each hidden layer."""
    epochs: Count | None = None
    """The passes over the rows. By default, found by early stopping."""
    learning_rate: Positive = 0.004
    """The step size of the Adam optimiser."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of the hidden units that each step leaves out."""
    decay: NonNegative = 0.05
    """How quickly unused weights shrink."""

    name = "network"
    simplicity = 7
    tunable = ("epochs",)
    always_squashes = takes_objective = True
    flexibility = ("epochs", (2, 6, 20, 60))
    search_space: ClassVar[SearchSpace] = {
        "layers": ((64,), (128, 64), (128, 128, 128), (256, 256)),
        "knots": (0, 3, 7, 15),
        "dropout": (0.0, 0.1, 0.2, 0.35),
        "decay": (0.05, 0.3, 1.0),
        "learning_rate": (0.003, 0.006, 0.01, 0.016),
    }
    seeds = (2, 3)

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        random = np.random.default_rng(fit_options.seed)
        training = Training(self, rows, random)
        held = fit_options.validation if self.epochs is None else None
        held = held and replace(held, x=held.x.astype(np.float32))
        best_loss, best, kept = np.inf, 1, training.average.copy()
        for done in range(1, (self.epochs or _MOST_EPOCHS) + 1):
            training.run_epoch(fit_options)
            if not held:
                kept = training.average
            else:
                loss = held.loss(training.predictor(training.average).predict(held.x))
                if loss < best_loss * 0.9995:
                    best_loss, best, kept = loss, done, training.average.copy()
            is_stale = held and done > best * 1.3 + 2 + _PATIENCE * training.batch / len(rows.y)
            if is_stale or fit_options.is_spent:
                break
        return training.predictor(kept), {"epochs": best} if held else {}


class Training:
    def __init__(self, options: Network, rows: Samples, random: np.random.Generator) -> None:
        self.options, self.random, self.classifies = options, random, bool(rows.classes)
        self.x, self.weight = rows.x.astype(np.float32), rows.weight.astype(np.float32)[:, None]
        self.truth, self.objective = rows.outcomes.astype(np.float32), rows.objective
        self.sizes = (self.x.shape[1], *options.layers, self.truth.shape[1])
        self.batch = int(np.clip(len(self.x) // 20, 32, 256))
        values = np.zeros(self.sizes[0] + sum((a + 1) * b for a, b in pairwise(self.sizes)), np.float32)
        self.gates, self.layers = _unpack(values, self.sizes)
        self.gates[:] = 1
        for weights, _ in self.layers[:-1]:
            weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
        self.layers[-1][1][:] = np.log(rows.constant()) if rows.classes else 0
        self.adam, self.average, self.gradient = Adam(values), values.copy(), np.zeros_like(values)
        self.slopes = _unpack(self.gradient, self.sizes)
        # Drawing a fresh mask for every step would cost more than the step; a random slice of this will do.
        kept = random.random(64 * self.batch * max(self.sizes[1:])) >= options.dropout
        self.masks = kept.astype(np.float32) / np.float32(1 - options.dropout)

    def predictor(self, values: Singles) -> Layers:
        return Layers(self.sizes, values, self.classifies, self.objective.kind == "deviance")

    def run_epoch(self, fit_options: FitOptions) -> None:
        order = self.random.permutation(len(self.x))
        for batch in np.array_split(order, max(len(order) // self.batch, 1)):
            self.backpropagate(batch)
            rate, before = self.options.learning_rate * min(1, (self.adam.steps + 1) / 10), self.gates.copy()
            self.adam.step(self.gradient, rate)
            # Gates move faster and shrink harder, so that useless columns fade early.
            self.gates += (self.gates - before) * _GATE_SPEED - self.gates * (rate * _GATE_DECAY)
            self.adam.values *= 1 - rate * self.options.decay
            self.average += (self.adam.values - self.average) * max(5 / (self.adam.steps + 4), 0.003)
            if fit_options.is_spent:
                return

    def backpropagate(self, batch: NDArray[np.intp]) -> None:
        x = self.x[batch]
        signals, bends = [x * self.gates], []
        for weights, bias in self.layers[:-1]:
            summed = signals[-1] @ weights
            summed += bias
            opened = _sigmoid(summed)
            start = self.random.integers(len(self.masks) - summed.size)
            passed = opened * self.masks[start : start + summed.size].reshape(summed.shape)
            signals.append(summed * passed)
            bends.append(passed + signals[-1] * (1 - opened))
        scores = signals[-1] @ self.layers[-1][0] + self.layers[-1][1]
        truth = self.truth[batch]
        error = softmax(scores) - truth if self.classifies else slopes(self.objective, truth, scores)
        error *= self.weight[batch]
        for index in reversed(range(len(self.layers))):
            weight_slope, bias_slope = self.slopes[1][index]
            np.matmul(signals[index].T, error, out=weight_slope)
            error.sum(axis=0, out=bias_slope)
            error = error @ self.layers[index][0].T
            error *= bends[index - 1] if index else x
        error.sum(axis=0, out=self.slopes[0])


def _unpack(values: NDArray[Any], sizes: tuple[int, ...]) -> Weights:
    layers, start = [], sizes[0]
    for inputs, outputs in pairwise(sizes):
        block = values[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        layers.append((block[:-1], block[-1]))
        start += block.size
    return values[: sizes[0]], layers


def _sigmoid(x: NDArray[Any]) -> NDArray[Any]:
    result = np.tanh(x * 0.5)
    result += 1
    result *= 0.5
    return result
