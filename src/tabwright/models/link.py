"""From raw scores to probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats


def softmax(scores: NDArray[Any]) -> Floats:
    """One column of scores stands for the second of two classes."""
    if scores.shape[1] == 1:
        scores = np.concatenate([np.zeros(scores.shape, scores.dtype), scores], axis=1)
    # NumPy reduces along short rows slowly, so two classes are taken as columns.
    top = np.maximum(scores[:, :1], scores[:, 1:]) if scores.shape[1] == 2 else scores.max(1, keepdims=True)
    return normalised(np.exp(scores - top))


def normalised(shares: NDArray[Any]) -> Floats:
    """Divided in place, so that each row adds up to 1."""
    shares /= shares[:, :1] + shares[:, 1:] if shares.shape[1] == 2 else shares.sum(axis=1, keepdims=True)
    return shares


def fit_link(
    scores: Floats,
    y: NDArray[Any],
    weight: Floats,
    *,
    pull: float = 0.0,
    bias_pull: float = 1.0,
    start: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Non-negative weights for several held-out scores, and a bias for each class, that minimise log loss.

    `scores` is (sources, rows, classes). `pull` draws the weights towards `start`, by default 1, with
    about the force of that many rows.
    """
    from scipy.optimize import minimize

    sources, rows, classes = scores.shape
    anchor = np.ones(sources) if start is None else start
    # As in Platt's method, half a row of doubt keeps separable classes from a certainty without bound.
    truth = np.eye(classes)[y] * (1 - 0.5 / rows) + 0.5 / rows / classes
    share = (weight / weight.mean())[:, None]
    flat = (scores - scores.mean(axis=2, keepdims=True)).reshape(sources, -1)

    def loss(values: Floats) -> tuple[float, Floats]:
        mix, bias = values[:sources], values[sources:]
        logits = (mix @ flat).reshape(rows, classes) + bias
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        error, away = (np.exp(logits) - truth) * share, mix - anchor
        value = -(truth * logits * share).sum() + (pull * away @ away + bias_pull * bias @ bias) / 2
        slope = np.concatenate([flat @ error.ravel() + pull * away, error.sum(axis=0) + bias_pull * bias])
        return value / rows, slope / rows

    first = np.concatenate([anchor, np.zeros(classes)])
    bounds = [(0, None)] * sources + [(None, None)] * classes
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 100}).x
    return best[:sources], best[sources:]


def both_classes(scores: Floats) -> Floats:
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
