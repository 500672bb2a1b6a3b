"""Ordered classes: one score for all of them, cut into ranges by a cumulative logit link."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from tabwright.core.options import Positive
from tabwright.core.stats import Floats
from tabwright.models.learner import Learner, Predictor, Tuned
from tabwright.models.samples import FitOptions, Samples

_SHARPNESSES = np.geomspace(0.3, 20, 24).tolist()
_MOST_ROWS = 3000


class OrderedClasses(Predictor, eq=False):
    score: Predictor
    cuts: Floats
    sharpness: float
    ranks: tuple[int, ...]

    def predict(self, x: Floats) -> Floats:
        return self.chances(self.score.predict(x))

    def chances(self, scores: Floats) -> Floats:
        at_most = _at_most(self.cuts, self.sharpness, scores)
        return np.diff(at_most, axis=1, prepend=0, append=1)[:, list(self.ranks)]


class Ordered(Learner):
    """Ordinal regression. A regressor learns each class's rank, so that neighbouring classes share rows."""

    regressor: Any
    ranks: tuple[int, ...]
    """Each class's place in the order."""
    sharpness: Positive | None = None
    """The log-odds that one rank of the score is worth."""

    name = "ordered"
    simplicity = 7
    tasks = ("classification",)
    tunable = ("sharpness",)

    @property
    def holds_rows(self) -> bool:
        return bool(self.regressor.holds_rows)

    @property
    def can_be_monotone(self) -> bool:
        return bool(self.regressor.can_be_monotone)

    @property
    def scales_by(self) -> Literal["total", "together"] | None:
        return self.regressor.scales_by

    def settled(self, tuned: Sequence[Tuned], growth: float = 1.0) -> Self:
        own = [{name: v for name, v in each.items() if name in self.tunable} for each in tuned]
        others = [{name: v for name, v in each.items() if name not in self.tunable} for each in tuned]
        return super().settled(own).replace(regressor=self.regressor.settled(others, growth))

    def fit(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        if self.open_options() and not fit_options.can_tune:
            return self._tune_then_fit(rows, fit_options, type(self).fit)

        def ranked(some: Samples) -> Samples:
            return replace(some, y=np.array(self.ranks, float)[some.y], classes=0)

        held = fit_options.validation
        score, tuned = self.regressor.fit(ranked(rows), fit_options.on(ranked))
        some = rows.at_most(_MOST_ROWS, fit_options.seed)
        # Half a row of each class keeps a chance for those that training lacks.
        shares = (rows.constant() + 0.5 / len(rows.y))[np.argsort(self.ranks)]
        scores, wanted = score.predict(some.x), shares.cumsum()[:-1] / shares.sum()
        links = [
            OrderedClasses(score, _cuts(scores, some.weight, wanted, sharpness), sharpness, self.ranks)
            for sharpness in ([self.sharpness] if self.sharpness else _SHARPNESSES)
        ]
        if self.sharpness or not held:
            return links[0], tuned
        held_scores = score.predict(held.x)
        best = min(links, key=lambda link: held.loss(link.chances(held_scores)))
        return best, {**tuned, "sharpness": best.sharpness}


def _at_most(cuts: Floats, sharpness: float, scores: Floats) -> Floats:
    return (1 + np.tanh(sharpness * (cuts - scores) / 2)) / 2


def _cuts(scores: Floats, weight: Floats, wanted: Floats, sharpness: float) -> Floats:
    """By bisection, the cuts below which the wanted shares of the rows fall."""
    low, high = (
        np.full(len(wanted), end) for end in (scores.min() - 15 / sharpness, scores.max() + 15 / sharpness)
    )
    for _ in range(16):
        middle = (low + high) / 2
        is_low = weight @ _at_most(middle, sharpness, scores) < wanted * weight.sum()
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return (low + high) / 2
