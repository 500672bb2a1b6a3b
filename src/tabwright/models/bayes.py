"""Naive Bayes for a mix of categories and numbers."""

from collections import Counter
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from tabwright.core.options import NonNegative
from tabwright.core.stats import Floats
from tabwright.models.inputs import Inputs, learn_inputs
from tabwright.models.learner import Learner, Predictor, SearchSpace, Tuned
from tabwright.models.link import softmax
from tabwright.models.samples import FitOptions, Samples


class Likelihoods(Predictor, eq=False):
    is_flag: NDArray[np.bool_]
    flag_scores: Floats
    means: Floats
    variances: Floats
    intercept: Floats

    def predict(self, x: Floats) -> Floats:
        numbers = x[:, ~self.is_flag]
        distances = [
            ((numbers - m) ** 2 / v).sum(axis=1) for m, v in zip(self.means, self.variances, strict=True)
        ]
        return softmax(
            x[:, self.is_flag] @ self.flag_scores.T - np.column_stack(distances) / 2 + self.intercept
        )


class NaiveBayes(Learner):
    """Columns taken as independent within a class: one-hot groups as categories, numbers as bell curves."""

    smoothing: NonNegative = 1.0
    """Rows added to the count of every level. 1 is Laplace's rule."""

    name = "naive_bayes"
    simplicity = 2
    tasks = ("classification",)
    flexibility = ("smoothing", (100.0, 10.0, 1.0, 0.1))
    search_space: ClassVar[SearchSpace] = {"smoothing": (0.3, 1.0, 3.0)}

    def inputs(self, rows: Samples) -> Inputs:
        return learn_inputs(rows.x, rows.stats, standardize=False, fill=True)

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        is_flag = ((rows.x == 0) | (rows.x == 1)).all(axis=0)
        members = (rows.outcomes * rows.weight[:, None]).T
        sizes = members.sum(axis=1, keepdims=True)

        groups = np.array(list(rows.one_hot_of) or [None] * len(is_flag), dtype=object)[is_flag]
        levels = Counter(groups)
        alone = np.array([group is None or levels[group] == 1 for group in groups], dtype=bool)
        choices = np.where(alone, 2, [levels[group] for group in groups])
        chances = (members @ rows.x[:, is_flag] + self.smoothing) / (sizes + self.smoothing * choices)
        # An indicator outside any group is also evidence when it is 0.
        when_clear = np.log(np.maximum(1 - chances, 1e-300)) * alone
        when_set = np.log(np.maximum(chances, 1e-300))

        numbers = rows.x[:, ~is_flag]
        means = members @ numbers / sizes
        variances = members @ (numbers - means[rows.y]) ** 2 / sizes + 1e-9 * numbers.var(axis=0)
        variances = np.where(variances > 0, variances, 1.0)
        intercept = np.log(sizes[:, 0]) + when_clear.sum(axis=1) - np.log(variances).sum(axis=1) / 2
        return Likelihoods(is_flag, when_set - when_clear, means, variances, intercept), {}
