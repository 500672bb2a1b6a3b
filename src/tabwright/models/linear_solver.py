"""Minimising a linear model's penalised loss, on rows in memory or in partitions.

Weights have a row for each column and a last one for the intercept, and a column for each score.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from tabwright.core.stats import Floats
from tabwright.models.link import softmax
from tabwright.models.losses import losses, slopes
from tabwright.models.samples import AllRows, Samples

_MOST_PASSES = 20
_LEAST_GAIN = 1e-5
Loss = Callable[[Floats], Floats]
"""From weights to one vector: the loss summed over rows, and then its gradient."""


def loss_and_gradient(rows: Samples, weights: Floats) -> Floats:
    scores, y = rows.x @ weights[:-1] + weights[-1], rows.y[:, None]
    if rows.classes > 2:
        each = np.logaddexp.reduce(scores, axis=1, keepdims=True) - np.take_along_axis(scores, y, axis=1)
        slope = softmax(scores) - rows.outcomes
    elif rows.classes:
        each, slope = np.logaddexp(0, scores) - y * scores, softmax(scores)[:, 1:] - y
    else:
        each, slope = losses(rows.objective, y, scores), slopes(rows.objective, y, scores)
    slope = slope * rows.weight[:, None]
    return np.concatenate([rows.weight @ each, (rows.x.T @ slope).ravel(), slope.sum(axis=0)])


def minimised(loss: Loss, start: Floats, rows: Samples, strength: float, is_lasso: bool) -> Floats:
    """A coefficient is a positive part less a negative one: the lasso is then smooth, and signs bounds."""
    from scipy.optimize import minimize

    size, signs = start[:-1].size, np.repeat(rows.directions or [0] * (len(start) - 1), start.shape[1])
    bounds = [(0, None if allowed else 0) for allowed in (*(signs >= 0), *(signs <= 0))]

    def weights_of(values: Floats) -> Floats:
        return np.append(values[:size] - values[size : 2 * size], values[2 * size :]).reshape(start.shape)

    def cost(values: Floats) -> tuple[float, Floats]:
        found, parts = loss(weights_of(values)), values[: 2 * size]
        pull, push = found[1 : size + 1], 1.0 if is_lasso else parts
        gradient = np.append(np.concatenate([pull, -pull]) + strength * push, found[size + 1 :])
        return (found[0] + strength * _penalty(parts, is_lasso)) / len(rows.y), gradient / len(rows.y)

    first = np.append(np.maximum([start[:-1], -start[:-1]], 0), start[-1])
    free, limits = [(None, None)] * start.shape[1], {"maxiter": 150, "ftol": 1e-8}
    return weights_of(minimize(cost, first, (), "L-BFGS-B", True, bounds=bounds + free, options=limits).x)


def minimised_on_all(
    all_rows: AllRows, start: Floats, sample: Samples, strength: float, is_lasso: bool
) -> Floats:
    """In a few passes, which only add up gradients.

    Between passes the sample's loss is minimised, tilted so that its gradient is that of all the rows. The
    sample supplies only the curvature. Where it has too little, as for a rare level, steps are damped.
    """
    (total_weight,) = all_rows.total(lambda rows: np.array([rows.weight.sum()]))
    share = sample.weight.sum() / total_weight

    def measured(weights: Floats) -> tuple[float, Floats]:
        found = share * all_rows.total(partial(loss_and_gradient, weights=weights))
        return found[0] + share * strength * _penalty(weights[:-1].ravel(), is_lasso), found[1:]

    def tilted(origin: Floats, tilt: Floats, damping: float, weights: Floats) -> Floats:
        step = (weights - origin).ravel()
        added = np.append(step @ (tilt + damping * step / 2), tilt + damping * step)
        return loss_and_gradient(sample, weights) + added

    best, damping = start, 3.0
    least, gradient = measured(best)
    for _ in range(_MOST_PASSES):
        loss = partial(tilted, best, gradient - loss_and_gradient(sample, best)[1:], damping)
        weights = minimised(loss, best, sample, share * strength, is_lasso)
        cost, its_gradient = measured(weights)
        has_settled = abs(least - cost) <= _LEAST_GAIN * least
        if cost < least:
            best, least, gradient, damping = weights, cost, its_gradient, damping / 3
        else:
            damping *= 10
        if has_settled:
            break
    return best


def _penalty(coefficients: Floats, is_lasso: bool) -> float:
    return float(np.abs(coefficients).sum() if is_lasso else coefficients @ coefficients / 2)
