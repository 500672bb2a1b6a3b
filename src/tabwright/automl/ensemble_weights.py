"""Combining and calibrating candidates, from their predictions for held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats
from tabwright.evaluation.metrics import mean_loss
from tabwright.evaluation.outcomes import Outcomes
from tabwright.models.link import fit_link
from tabwright.prediction.ensemble import Blend, log_of

_LEAST_WEIGHT = 0.02
_MOST_MEMBERS = 11
_ANCHORED = 0.25
_ROUNDS = 12
_MOST_ROWS, _MOST_CELLS = 12_000, 400_000
_NO_WORSE = 1.0006
"""A blend whose loss is within this factor of a larger one's ships in its place."""
_PULL = 15.0
"""Stacked weights are drawn towards the greedy ones with about the force of this many rows."""


def fit_blend(
    predictions: Sequence[Floats],
    rows: Outcomes,
    *,
    anchors: Sequence[int] = (),
    plain: bool = False,
) -> tuple[list[int], Blend]:
    """The positions of the members that are kept, and how to combine them.

    For regression, the `anchors` share a fixed part of the weight. `plain` takes the first member as it is:
    mixing or calibrating ordered classes could break a monotone constraint.
    """
    if plain:
        return [0], Blend(np.ones(1), 1.0, np.zeros(1), np.ones(1), np.zeros(1))
    members, blend = _weighted(predictions, rows, anchors if rows.objective.aims_at_mean else ())
    return members, _unbiased(blend, rows, blend.combine([predictions[member] for member in members]))


def _unbiased(blend: Blend, rows: Outcomes, predicted: Floats) -> Blend:
    """Shifted so that a quantile covers its share of the rows, or scaled so that a total adds up."""
    # The stack is half of the blend, so it makes twice the change.
    if rows.objective.kind == "quantile":
        shift = rows.objective.best_constant(rows.truth - predicted[:, 0], rows.weight)
        return replace(blend, stack_bias=np.array([2 * shift]))
    if rows.objective.kind == "deviance":
        actual, expected = rows.weight @ rows.truth, rows.weight @ predicted[:, 0]
        # Each member matches its training total already, and what the folds lack of it is mostly chance.
        doubt = np.sum((rows.weight * (rows.truth - predicted[:, 0])) ** 2) / max(expected**2, 1e-300)
        factor = 1 + (actual / expected - 1) * 0.02**2 / (0.02**2 + doubt) if expected > 0 else 1.0
        return replace(blend, stack=blend.stack * max(2 * factor - 1, 0))
    return blend


def _weighted(
    predictions: Sequence[Floats], rows: Outcomes, anchors: Sequence[int]
) -> tuple[list[int], Blend]:
    some = np.random.default_rng(0).permutation(len(rows.truth))[
        : min(_MOST_ROWS, max(_MOST_CELLS // max(rows.classes, 1), 1000))
    ]
    stacked, rows = np.stack([each[some] for each in predictions]), rows.take(some)
    members = np.arange(len(stacked))
    while True:  # Each member costs a final fit and room in the file, so small weights are cut.
        blend = _fit(stacked[members], rows)
        ranked = np.argsort(-blend.weights, kind="stable")[:_MOST_MEMBERS]
        kept = np.sort(ranked[: max((blend.weights[ranked] >= _LEAST_WEIGHT).sum(), 1)])
        if len(kept) == len(members):
            break
        members = members[kept]
    members, blend = _smallest(stacked, rows, members, blend)
    if not anchors:
        return members.tolist(), blend
    joined, rest = np.union1d(members, anchors), 1 - _ANCHORED
    spread, fixed = joined[:, None] == members, np.isin(joined, anchors) * _ANCHORED / len(anchors)
    average, stack = (rest * spread @ weights + fixed for weights in (blend.average, blend.stack))
    return joined.tolist(), replace(blend, average=average, stack=stack, stack_bias=rest * blend.stack_bias)


def _smallest(
    predictions: Floats, rows: Outcomes, members: NDArray[np.intp], blend: Blend
) -> tuple[NDArray[np.intp], Blend]:
    """Without the members that make no difference, since each slows every prediction."""

    def loss_of(some: NDArray[np.intp], weights: Blend) -> float:
        return mean_loss(rows.with_predictions(weights.combine(list(predictions[some]))))

    allowed = _NO_WORSE * loss_of(members, blend)
    for member in members[np.argsort(blend.weights, kind="stable")][:-1]:
        fewer = members[members != member]
        if loss_of(fewer, smaller := _fit(predictions[fewer], rows)) <= allowed:
            members, blend = fewer, smaller
    return members, blend


def _fit(predictions: Floats, rows: Outcomes) -> Blend:
    # Where candidates are many, each bag sees only some, which spreads the weight over the good ones.
    seen = 0.35 if len(predictions) > _MOST_MEMBERS else 0.6 if len(predictions) > 6 else 1.0
    average = greedy_weights(predictions, rows, int(np.clip(80_000 // len(rows.truth), 12, 30)), seen)
    if rows.objective.kind != "squared" or (not rows.classes and len(predictions) == 1):
        return Blend(average, 1.0, np.zeros(1), average, np.zeros(1))
    if not rows.classes:
        return Blend(average, 1.0, np.zeros(1), *_stack_values(predictions[:, :, 0], rows, average))
    averaged = log_of(np.tensordot(average, predictions, 1))[None]
    (sharpness,), bias = fit_link(averaged, rows.truth, rows.weight, pull=_PULL, bias_pull=_PULL * 2)
    stack = fit_link(
        log_of(predictions), rows.truth, rows.weight, pull=_PULL, bias_pull=_PULL * 2, start=average
    )
    return Blend(average, float(sharpness), bias, *stack)


def greedy_weights(predictions: Floats, rows: Outcomes, bags: int, seen: float = 1.0) -> Floats:
    """Greedy ensemble selection: add whichever candidate helps most, again and again.

    This is averaged over bags of reweighted rows, so that on a small table no candidate wins by chance.
    """
    count = len(rows.truth)
    own, loss = _own_and_loss(predictions, rows)
    random, picks = np.random.default_rng(0), np.zeros(len(own))
    for _ in range(bags if len(own) > 1 else 1):
        weight = (rows.weight * random.exponential(size=count)).astype(np.float32)
        total = np.zeros(count, own.dtype)
        offered = np.sort(random.permutation(len(own))[: int(np.ceil(seen * len(own)))])
        theirs = own[offered]
        for size in range(1, _ROUNDS + 1):
            best = offered[(loss(total + theirs, size) @ weight).argmin()]
            total += own[best]
            picks[best] += 1
    return picks / picks.sum()


def _own_and_loss(predictions: Floats, rows: Outcomes) -> tuple[NDArray[Any], Callable[[Any, int], Any]]:
    """A number for each candidate and row, and the loss of a sum of so many of them, up to a factor."""
    if rows.classes:
        given = np.maximum(predictions[:, np.arange(len(rows.truth)), rows.truth], 1e-7)
        return given.astype(np.float32), lambda total, _: -np.log(total)
    objective, errors = rows.objective, predictions[:, :, 0] - rows.truth
    if objective.kind not in ("squared", "quantile"):
        return predictions[:, :, 0], lambda total, size: objective.losses(rows.truth, total / size)
    errors = (errors / (np.abs(errors).max() or 1)).astype(np.float32)
    return errors, lambda total, _: objective.losses(np.zeros(1, np.float32), total)


def _stack_values(values: Floats, rows: Outcomes, average: Floats) -> tuple[Floats, Floats]:
    from scipy.optimize import nnls

    root, mean = np.sqrt(rows.weight / rows.weight.mean()), np.average(rows.truth, weights=rows.weight)
    pull = np.sqrt(_PULL * np.mean((average @ values - rows.truth) ** 2)) * np.eye(len(values))
    design = np.vstack([((values - mean) * root).T, pull])
    wanted = np.concatenate([(rows.truth - mean) * root, pull @ average])
    weights = nnls(design, wanted, maxiter=100 * len(values))[0]
    return weights, np.array([mean * (1 - weights.sum())])
