"""Combining and calibrating candidates, from their predictions for held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats
from tabwright.evaluation.outcomes import Outcomes
from tabwright.models.link import fit_link
from tabwright.prediction.ensemble import Blend, log_of

_LEAST_WEIGHT = 0.02
MOST_MEMBERS = 11
_ANCHORED = 0.4
_ROUNDS = 12
_MOST_ROWS = 12_000
_PULL = 15.0
"""Stacked weights are drawn towards the greedy ones with about the force of this many rows."""


def fit_blend(
    predictions: Sequence[Floats], rows: Outcomes, *, absolute: bool = False, anchors: Sequence[int] = ()
) -> tuple[list[int], Blend]:
    """The positions of the members that are kept, and how to combine them.

    `absolute` aims at absolute error. For regression, the `anchors` share a fixed part of the weight.
    """
    some = np.random.default_rng(0).permutation(len(rows.truth))[:_MOST_ROWS]
    stacked, rows = np.stack([each[some] for each in predictions]), rows.take(some)
    members = np.arange(len(stacked))
    while True:  # Each member costs a final fit and room in the file, so small weights are cut.
        blend = _fit(stacked[members], rows, absolute)
        ranked = np.argsort(-blend.weights, kind="stable")[:MOST_MEMBERS]
        kept = np.sort(ranked[: max((blend.weights[ranked] >= _LEAST_WEIGHT).sum(), 1)])
        if len(kept) == len(members):
            break
        members = members[kept]
    if not anchors:
        return members.tolist(), blend
    joined, rest = np.union1d(members, anchors), 1 - _ANCHORED
    spread, fixed = joined[:, None] == members, np.isin(joined, anchors) * _ANCHORED / len(anchors)
    average, stack = (rest * spread @ weights + fixed for weights in (blend.average, blend.stack))
    return joined.tolist(), replace(blend, average=average, stack=stack, stack_bias=rest * blend.stack_bias)


def _fit(predictions: Floats, rows: Outcomes, absolute: bool) -> Blend:
    # Where candidates are many, each bag sees only some, which spreads the weight over the good ones.
    seen = 0.35 if len(predictions) > MOST_MEMBERS else 0.6 if len(predictions) > 6 else 1.0
    average = greedy_weights(
        predictions, rows, int(np.clip(80_000 // len(rows.truth), 12, 30)), absolute, seen
    )
    if absolute or (not rows.classes and len(predictions) == 1):
        return Blend(average, 1.0, np.zeros(1), average, np.zeros(1))
    if not rows.classes:
        return Blend(average, 1.0, np.zeros(1), *_stack_values(predictions[:, :, 0], rows, average))
    averaged = log_of(np.tensordot(average, predictions, 1))[None]
    (sharpness,), bias = fit_link(averaged, rows.truth, rows.weight, pull=_PULL, bias_pull=_PULL * 2)
    stack = fit_link(
        log_of(predictions), rows.truth, rows.weight, pull=_PULL, bias_pull=_PULL * 2, start=average
    )
    return Blend(average, float(sharpness), bias, *stack)


def greedy_weights(
    predictions: Floats, rows: Outcomes, bags: int, absolute: bool = False, seen: float = 1.0
) -> Floats:
    """Greedy ensemble selection: add whichever candidate helps most, again and again.

    This is averaged over bags of reweighted rows, so that on a small table no candidate wins by chance.
    """
    count = len(rows.truth)
    own: NDArray[Any] = (
        predictions[:, np.arange(count), rows.truth] if rows.classes else predictions[:, :, 0] - rows.truth
    )
    own = (np.maximum(own, 1e-7) if rows.classes else own / (np.abs(own).max() or 1)).astype(np.float32)
    loss = (lambda total: -np.log(total)) if rows.classes else np.abs if absolute else np.square
    random, picks = np.random.default_rng(0), np.zeros(len(own))
    for _ in range(bags if len(own) > 1 else 1):
        weight = (rows.weight * random.exponential(size=count)).astype(np.float32)
        total = np.zeros(count, np.float32)
        offered = np.sort(random.permutation(len(own))[: int(np.ceil(seen * len(own)))])
        theirs = own[offered]
        for _ in range(_ROUNDS):
            best = offered[(loss(total + theirs) @ weight).argmin()]
            total += own[best]
            picks[best] += 1
    return picks / picks.sum()


def _stack_values(values: Floats, rows: Outcomes, average: Floats) -> tuple[Floats, Floats]:
    from scipy.optimize import nnls

    root, mean = np.sqrt(rows.weight / rows.weight.mean()), np.average(rows.truth, weights=rows.weight)
    pull = np.sqrt(_PULL * np.mean((average @ values - rows.truth) ** 2)) * np.eye(len(values))
    design = np.vstack([((values - mean) * root).T, pull])
    wanted = np.concatenate([(rows.truth - mean) * root, pull @ average])
    weights = nnls(design, wanted, maxiter=100 * len(values))[0]
    return weights, np.array([mean * (1 - weights.sum())])
