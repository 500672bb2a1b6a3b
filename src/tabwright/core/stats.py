"""What a step may ask about the training rows. An engine answers; the step never sees the table.

Missing values are left out unless a request says otherwise. With no value left, a number's answer is None.
"""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from tabwright.core.expr import Expr

T = TypeVar("T")
Floats: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Statistic:
    name: str
    of: tuple[Expr, ...]
    detail: tuple[Any, ...] = ()
    key: Expr | None = None
    folds: tuple[int, ...] | None = None
    """Set by the runner when it cross-fits: only the rows of these folds count."""
    table: str | None = None
    """One of the recipe's other tables, to ask about in place of the training rows."""

    def by(self, key: Expr) -> "Statistic":
        """The answer for each value of `key`, as a dict. Groups with no answer or no key are left out.

        Applies to `count`, `mean`, `std`, `minimum`, `maximum`, `median`, `quantiles` and `mode`.
        """
        return replace(self, key=key)


Learning: TypeAlias = Generator[Statistic | Sequence[Statistic], Any, T]
"""Yield one request to get its answer, or several to get a list of answers from one pass."""


class Totals(NamedTuple):
    keys: list[Any]
    """Ascending, then None if some keys are missing."""
    counts: Floats
    sums: Floats
    """A row for each key and a column for each value."""


class Covariance(NamedTuple):
    rows: int
    means: Floats
    matrix: Floats
    """Centred products divided by `rows`."""


def rows() -> Statistic:
    return Statistic("rows", ())


def count(x: Expr) -> Statistic:
    """How many values are present."""
    return Statistic("count", (x,))


def mean(x: Expr) -> Statistic:
    return Statistic("mean", (x,))


def std(x: Expr) -> Statistic:
    """The population standard deviation."""
    return Statistic("std", (x,))


def minimum(x: Expr) -> Statistic:
    return Statistic("minimum", (x,))


def maximum(x: Expr) -> Statistic:
    return Statistic("maximum", (x,))


def median(x: Expr) -> Statistic:
    return Statistic("median", (x,))


def quantiles(x: Expr, shares: Iterable[float]) -> Statistic:
    """A list of exact quantiles, interpolated linearly."""
    return Statistic("quantiles", (x,), tuple(map(float, shares)))


def mode(x: Expr) -> Statistic:
    """The most common value; the smallest of them on a tie."""
    return Statistic("mode", (x,))


def counts(x: Expr, most: int | None = None) -> Statistic:
    """A dict of each value's rows: most common first, ties by value. None if there are over `most` values."""
    return Statistic("counts", (x,), (most,))


def appearance(x: Expr) -> Statistic:
    """A list of the values in the order in which they first appear."""
    return Statistic("appearance", (x,))


def totals(key: Expr, values: Sequence[Expr]) -> Statistic:
    """`Totals` for each key, over the rows where all of `values` are present."""
    return Statistic("totals", (key, *values))


def covariance(xs: Sequence[Expr]) -> Statistic:
    """`Covariance` over the rows where all of `xs` are present."""
    return Statistic("covariance", tuple(xs))


def sample(xs: Sequence[Expr], most: int) -> Statistic:
    """A Polars frame of `xs`, named by position, with missing values kept.

    It has every row in order, or a repeatable random choice of `most` rows; the runner then says so.
    """
    return Statistic("sample", tuple(xs), (most,))


def is_constant(spread: float, near: float) -> bool:
    """Whether a spread is only rounding error, for values of about this size."""
    return spread <= 1e-14 * abs(near)


def reciprocal(spread: float, near: float) -> float:
    """The factor that divides by a spread. A constant column is left unscaled."""
    return 1.0 if is_constant(spread, near) else 1.0 / spread


def as_learning(result: Learning[T] | T) -> Learning[T]:
    """Let a step that asks for nothing be a plain function."""
    if isinstance(result, Generator):
        return (yield from result)
    return result


def advance(
    askers: Sequence[Generator[Any, Any, T]], replies: Mapping[int, Any], results: dict[int, T]
) -> dict[int, Any]:
    """Send each its reply, by position, and give what they ask next. Those that finish go in `results`."""
    asked = {}
    for index, reply in replies.items():
        try:
            asked[index] = askers[index].send(reply)
        except StopIteration as finished:
            results[index] = finished.value
    return asked


def together(learnings: Sequence[Learning[T]], within: Sequence[tuple[int, ...]] = ()) -> Learning[list[T]]:
    """Run several `Learning` generators in step, so that their requests share each pass over the rows.

    `within` gives the folds to which each is limited.
    """
    results: dict[int, T] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(learnings)))
    while asked := advance(learnings, replies, results):
        requests = [
            replace(request, folds=within[index]) if within else request
            for index, ask in asked.items()
            for request in listed(ask)
        ]
        answers = iter((yield requests))
        replies = {
            index: next(answers) if isinstance(ask, Statistic) else [next(answers) for _ in ask]
            for index, ask in asked.items()
        }
    return [results[index] for index in range(len(learnings))]


def listed(ask: Statistic | Sequence[Statistic]) -> Sequence[Statistic]:
    return [ask] if isinstance(ask, Statistic) else ask
