"""Hyperparameter searches: over a learner's options, steps' options and the order of steps alike."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from tabwright.core.errors import UsageError
from tabwright.core.options import Count, Options

__all__ = ["Grid", "Halving", "Narrowing", "Random", "Range"]

Point: TypeAlias = dict[str, Any]
Evaluate: TypeAlias = Callable[[Sequence[Point], float], list[float]]
"""From points, and the share of the training rows to use, to the loss of each. A failure's is infinite."""

MOST_POINTS = 10_000


@dataclass(frozen=True)
class Range:
    """Any number between two: whole if both are, and evenly spread on the log scale if `log` is set."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise UsageError(f"{self} needs a low below its high, and above 0 on the log scale.")

    def at(self, share: float) -> float:
        share = min(max(float(share), 0.0), 1.0)
        value = (
            self.low * (self.high / self.low) ** share
            if self.log
            else self.low + (self.high - self.low) * share
        )
        return round(value) if isinstance(self.low, int) and isinstance(self.high, int) else value

    def share_of(self, value: float) -> float:
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


Space: TypeAlias = Mapping[str, Sequence[Any] | Range]


class Method(Options):
    def run(self, space: Space, evaluate: Evaluate, random: np.random.Generator) -> None:
        raise NotImplementedError


class Grid(Method):
    """Every combination."""

    points: Annotated[int, Field(ge=2)] = 5
    """How many values to take from a range."""

    def run(self, space: Space, evaluate: Evaluate, random: np.random.Generator) -> None:
        evaluate(_grid(space, lambda _, span: np.linspace(0, 1, self.points)), 1.0)


class Random(Method):
    """Combinations drawn at random."""

    trials: Count = 20
    """How many combinations to draw."""

    def run(self, space: Space, evaluate: Evaluate, random: np.random.Generator) -> None:
        evaluate(_draws(space, self.trials, random), 1.0)


class Narrowing(Random):
    """Random draws, and then a small grid around the best of them."""

    def run(self, space: Space, evaluate: Evaluate, random: np.random.Generator) -> None:
        drawn = _draws(space, self.trials, random)
        best = drawn[int(np.argmin(evaluate(drawn, 1.0)))]
        near = {name: v if isinstance(v, Range) else _neighbours(best[name], v) for name, v in space.items()}
        grid = _grid(near, lambda name, span: span.share_of(best[name]) + np.array([-0.1, 0, 0.1]))
        evaluate([point for point in grid if repr(point) not in map(repr, drawn)], 1.0)


class Halving(Random):
    """Successive halving: many combinations on a few rows, then the best of them on more and more."""

    trials: Count = 27
    """How many combinations the first round has."""
    factor: Annotated[int, Field(ge=2)] = 3
    """Each round keeps one in this many, and multiplies the rows by it."""

    def run(self, space: Space, evaluate: Evaluate, random: np.random.Generator) -> None:
        points = _draws(space, self.trials, random)
        for rounds_left in range(max(math.ceil(math.log(len(points), self.factor) - 1e-9) - 1, 0), -1, -1):
            losses = evaluate(points, self.factor**-rounds_left)
            points = [points[i] for i in np.argsort(losses, kind="stable")[: -(-len(points) // self.factor)]]


def _grid(space: Space, shares: Callable[[str, Range], Any]) -> list[Point]:
    axes = [
        sorted({v.at(share) for share in shares(name, v)}) if isinstance(v, Range) else v
        for name, v in space.items()
    ]
    if (size := math.prod(map(len, axes))) > MOST_POINTS:
        raise UsageError(
            f"The grid has {size:,} points, over the limit of {MOST_POINTS:,}. Use a random search."
        )
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]


def _draws(space: Space, count: int, random: np.random.Generator) -> list[Point]:
    """Distinct points: fewer than `count` if the space has no more."""
    points: dict[str, Point] = {}
    for _ in range(30 * count):
        point = {
            name: v.at(random.random()) if isinstance(v, Range) else v[int(random.integers(len(v)))]
            for name, v in space.items()
        }
        points[repr(point)] = point
        if len(points) == count:
            break
    return list(points.values())


def _neighbours(value: Any, values: Sequence[Any]) -> Sequence[Any]:
    if not all(type(each) in (int, float) for each in values):
        return [value]
    position = sorted(values).index(value)
    return sorted(values)[max(position - 1, 0) : position + 2]
