"""The Box-Cox and Yeo-Johnson powers of greatest likelihood, in a form that neither overflows nor cancels.

Logarithms are taken once and condensed to a few thousand weighted points, on which the search runs.
"""

import math
from typing import NamedTuple

import numpy as np

from tabwright.core.record import Record
from tabwright.core.stats import Floats

_CELLS = 2048
_FLAT = 1e-8
"""Where the logarithms spread less than this, a power would only magnify rounding error."""
_FADED = 25.0
"""Below exp(-25), neighbouring values would round to the same result."""
_HEADROOM = 50.0
"""New values are capped where their result would be exp(50) times the training values'."""


class PowerBranch(Record):
    """`(size * shrink) ** exponent * factor + shift`."""

    shrink: float
    exponent: float
    factor: float
    shift: float


class PowerCurve(Record):
    """Gives the training values mean 0 and variance 1. The size is x for Box-Cox, and otherwise 1 + |x|."""

    power: float
    upper: PowerBranch
    lower: PowerBranch | None
    """For negative values."""
    low: float | None
    high: float | None
    """New values are capped here, so that the result stays finite."""


class _Side(NamedTuple):
    sign: int
    anchor: float
    """The logarithm from which `points` are measured."""
    points: Floats
    weights: Floats
    next_lowest: float = 0.0
    next_highest: float = 0.0

    def exponent(self, power: float) -> float:
        return power if self.sign > 0 else 2 - power

    def transformed(self, exponent: float) -> Floats:
        return self.sign * (np.expm1(exponent * self.points) / exponent if exponent else self.points)


def fit_power(values: Floats, *, box_cox: bool) -> PowerCurve | None:
    """None if the values are too close together for any power to change their shape."""
    values = np.sort(values)
    logs = {1: np.log(values, out=values)} if box_cox else _logs_by_sign(values)
    sides = [_side(sign, own, len(values), centred=len(logs) == 1) for sign, own in logs.items()]
    weights = np.concatenate([side.weights for side in sides])
    spread = _mean_and_std(np.concatenate([side.transformed(0.0) for side in sides]), weights)[1]
    if spread < _FLAT:
        return None
    power = _likeliest(sides, weights)
    # An exponent of zero means the logarithm. One very near zero gives the same curve by the one formula.
    least = 1e-7 / max(spread, 0.01)
    exponents = {sign: e if abs(e) > least else least for sign, e in ((1, power), (-1, 2 - power))}
    mean, std = _mean_and_std(np.concatenate([s.transformed(exponents[s.sign]) for s in sides]), weights)
    branches, caps = {}, {}
    for side in sides:
        sign, exponent = side.sign, exponents[side.sign]
        factor = sign / (exponent * std)
        branches[sign] = PowerBranch(math.exp(-side.anchor), exponent, factor, -factor - mean / std)
        limit = side.anchor + (max(float((side.points * exponent).max()), 0.0) + _HEADROOM) / exponent
        if abs(limit) < 700 and (box_cox or limit > 0):
            caps[sign if exponent > 0 else -sign] = math.exp(limit) if box_cox else sign * math.expm1(limit)
    if not box_cox and len(sides) == 1:
        unseen = -sides[0].sign
        # If values are capped before they reach zero, the other branch is never taken.
        branches[unseen] = branches[-unseen]
        if unseen not in caps:
            branches[unseen] = _continued(branches[-unseen], unseen, exponents[unseen])
            if exponents[unseen] > _HEADROOM / 700:
                caps[unseen] = unseen * math.expm1(_HEADROOM / exponents[unseen])
    return PowerCurve(power, branches[1], branches.get(-1), caps.get(-1), caps.get(1))


def _logs_by_sign(ascending: Floats) -> dict[int, Floats]:
    """Each ascending. Zeros go with the positive values, if there are any."""
    negatives = int(ascending.searchsorted(0)) if ascending[0] >= 0 or ascending[-1] > 0 else len(ascending)
    sizes = {1: ascending[negatives:], -1: -ascending[:negatives][::-1]}
    return {sign: np.log1p(own, out=own) for sign, own in sizes.items() if len(own)}


def _side(sign: int, logs: Floats, rows: int, *, centred: bool) -> _Side:
    anchor = float(logs.mean()) if centred else 0.0
    logs -= anchor
    low, high = logs[0], logs[-1]
    inner = logs.take([logs.searchsorted(low, side="right"), logs.searchsorted(high) - 1], mode="clip")
    if len(logs) <= 2 * _CELLS:
        return _Side(sign, anchor, logs, np.full(len(logs), 1 / rows), *inner)
    # Two points for each narrow cell keep its count, mean and variance.
    starts = np.unique(logs.searchsorted(np.linspace(low, high, _CELLS)))
    counts = np.diff(starts, append=len(logs))
    means = np.add.reduceat(logs, starts) / counts
    squares = np.add.reduceat(np.square(logs, out=logs), starts) / counts
    stds = np.sqrt(np.maximum(squares - means**2, 0))
    return _Side(sign, anchor, np.append(means - stds, means + stds), np.tile(counts, 2) / (2 * rows), *inner)


def _mean_and_std(points: Floats, weights: Floats) -> tuple[float, float]:
    mean = float((points * weights).sum())
    return mean, math.sqrt((np.square(points - mean) * weights).sum())


def _likeliest(sides: list[_Side], weights: Floats) -> float:
    from scipy.optimize import minimize_scalar

    slope = sum(side.sign * (side.points * side.weights).sum() for side in sides)

    def cost(power: float) -> float:
        transformed = np.concatenate([side.transformed(side.exponent(power)) for side in sides])
        return math.log(_mean_and_std(transformed, weights)[1] or math.inf) - power * slope

    low, high = -math.inf, math.inf
    for side in sides:
        reach = 300 / max(np.abs(side.points).max(), _FLAT)
        least = max(-reach, -_FADED / side.next_highest) if side.next_highest > 0 else -reach
        most = min(reach, -_FADED / side.next_lowest) if side.next_lowest < 0 else reach
        ends = sorted((side.exponent(least), side.exponent(most)))
        low, high = max(low, ends[0]), min(high, ends[1])
    if low >= high:
        return 1.0
    with np.errstate(over="ignore"):
        return float(minimize_scalar(cost, bounds=(low, high), method="bounded", options={"xatol": 1e-9}).x)


def _continued(seen: PowerBranch, sign: int, exponent: float) -> PowerBranch:
    """Continue the curve through zero, for a sign that training did not have."""
    at_zero = seen.shrink**seen.exponent * seen.factor
    factor = sign * abs(at_zero * seen.exponent) / exponent
    return PowerBranch(1.0, exponent, factor, at_zero + seen.shift - factor)
