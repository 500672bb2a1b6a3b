"""Support vector machines, from scikit-learn."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from tabwright.core.options import Positive
from tabwright.models.learner import Learner, Predictor, SearchSpace, Tuned
from tabwright.models.link import both_classes, fit_link
from tabwright.models.samples import FitOptions, Samples
from tabwright.models.similarity import SimilarityMachine

_MOST_ROWS = 8000


class SVM(Learner):
    """A Gaussian-kernel SVM, each class against the rest, on at most 8,000 rows. It saves some of them."""

    cost: Positive = 1.0
    """The price of a row on the wrong side of the margin, usually called C."""
    gamma: Positive | None = None
    """How quickly similarity fades. By default, one over the total variance of the columns."""

    name = "svm"
    holds_rows = True
    flexibility = ("cost", (0.1, 1.0, 10.0, 100.0))
    search_space: ClassVar[SearchSpace] = {"cost": (0.3, 1.0, 3.0, 10.0, 30.0)}

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        rows = rows.at_most(_MOST_ROWS, fit_options.seed)
        gamma = self.gamma or 1 / (rows.x.var(axis=0).sum() or 1.0)
        machine = self._margins(rows, gamma)
        if not rows.classes:
            return machine, {}
        # Margins become probabilities by Platt's method, on rows that each machine did not see.
        fold = np.argsort(np.argsort(rows.y, kind="stable")) % 3
        margins = np.empty((len(rows.y), machine.coefficients.shape[1]))
        for held in (fold == k for k in np.unique(fold)):
            margins[held] = self._margins(rows.take(~held), gamma).predict(rows.x[held])
        (slope,), bias = fit_link(both_classes(margins)[None], rows.y, rows.weight)
        coefficients = both_classes(machine.coefficients) * slope
        intercept = both_classes(machine.intercept[None])[0] * slope + bias
        return replace(machine, coefficients=coefficients, intercept=intercept, classifies=True), {}

    def _margins(self, rows: Samples, gamma: float) -> SimilarityMachine:
        from sklearn.svm import SVC, SVR

        sides = range(rows.classes) if rows.classes > 2 else [1]
        targets = [np.where(rows.y == side, 1, -1) for side in sides] if rows.classes else [rows.y]
        coefficients, intercept = np.zeros((len(rows.y), len(targets))), np.zeros(len(targets))
        for position, y in enumerate(targets):
            if np.ptp(y) == 0:
                intercept[position] = y[0]
                continue
            model = (SVC if rows.classes else SVR)(C=self.cost, gamma=gamma).fit(rows.x, y, rows.weight)
            coefficients[model.support_, position] = model.dual_coef_[0]
            intercept[position] = model.intercept_[0]
        support, scales = coefficients.any(axis=1), np.full(rows.x.shape[1], gamma**0.5)
        return SimilarityMachine(
            scales, rows.x[support] * scales, coefficients[support], intercept, "gaussian", False
        )
