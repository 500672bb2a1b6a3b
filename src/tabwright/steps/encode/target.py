"""Target encoding: each level as its mean target."""

from typing import Any, Literal

import numpy as np

from tabwright.core import stats
from tabwright.core.context import Context
from tabwright.core.expr import Expr, col
from tabwright.core.options import NonNegative
from tabwright.core.record import Record
from tabwright.core.schema import Column
from tabwright.core.stats import Floats, Learning
from tabwright.core.step import CategoryStep, Rows, SupervisedColumnStep


class LevelMeans(Record):
    levels: tuple[Any, ...]
    outcomes: tuple[str, ...]
    means: Floats
    """A row for each level and a column for each outcome."""
    overall: Floats


class TargetEncode(SupervisedColumnStep[LevelMeans], CategoryStep[LevelMeans]):
    """Replace each level by its mean target, shrunk towards the overall mean.

    Training rows are cross-fitted: by group or by time when there is such a column. Missing is a level of its
    own, and an unseen level gets the overall mean. With over two classes, there is a column for each class.

    >>> rows = dict(city=["a", "a", "b", "b"], price=[10.5, 20.5, 30.5, 40.5])
    >>> demo(TargetEncode(smoothing=2), target="price", new=dict(city=["a", "z"]), **rows)
    {'city': [20.5, 25.5]}
    """

    smoothing: NonNegative | Literal["auto"] = "auto"
    """How many rows' weight the overall mean has. `auto` estimates it from how much the levels differ."""

    def learn(self, column: Column, context: Context) -> Learning[LevelMeans]:
        outcomes = context.target.outcomes()
        needs_spreads = self.smoothing == "auto" and not context.target.classes
        for_auto = [stats.std(outcome) for outcome in outcomes.values() if needs_spreads]
        totals, *spreads = yield stats.totals(col(column), list(outcomes.values())), *for_auto
        counts, rows = totals.counts[:, None], max(totals.counts.sum(), 1)
        overall = totals.sums.sum(axis=0) / rows
        deviations = totals.sums / counts - overall
        weight = self.smoothing
        if weight == "auto":
            # A class's share gives its variance.
            variance = (
                np.square([spread or 0.0 for spread in spreads]) if spreads else overall * (1 - overall)
            )
            weight = _prior_rows(counts, deviations, variance)
        return LevelMeans(
            tuple(totals.keys), tuple(outcomes), overall + deviations * counts / (counts + weight), overall
        )

    def apply(self, x: Expr, state: LevelMeans) -> Expr | dict[str, Expr]:
        encoded = {
            outcome: x.lookup_among(state.levels, means, default=overall)
            for outcome, means, overall in zip(
                state.outcomes, state.means.T.tolist(), state.overall, strict=True
            )
        }
        return encoded if len(encoded) > 1 else encoded[state.outcomes[0]]

    def explain(self, state: LevelMeans) -> Rows:
        names = [f"mean of {outcome}" for outcome in state.outcomes]
        pairs = zip(state.levels, state.means.tolist(), strict=True)
        return [{"level": level, **dict(zip(names, means, strict=True))} for level, means in pairs]


def _prior_rows(counts: Floats, deviations: Floats, variance: Floats) -> Any:
    """The variance within levels over that between them, as one-way random-effects analysis estimates it."""
    rows, levels = counts.sum(), len(counts)
    if levels < 2 or rows <= levels:
        return 1.0
    explained = (counts * deviations**2).sum(axis=0)
    within = np.maximum(variance * rows - explained, 0) / (rows - levels)
    between = (explained - (levels - 1) * within) / (rows - (counts**2).sum() / rows)
    return np.clip(within / np.maximum(between, 1e-300 + within * 1e-3), 0.5, 200)
