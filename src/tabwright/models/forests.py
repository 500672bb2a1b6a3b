"""Decision trees, forests and AdaBoost, from scikit-learn, kept as plain arrays."""

from typing import Any, ClassVar

import numpy as np

from tabwright.algorithms.trees import Trees
from tabwright.core.options import Count, Portion, Positive
from tabwright.core.stats import Floats
from tabwright.models.learner import Learner, Predictor, SearchSpace, Tuned
from tabwright.models.link import softmax
from tabwright.models.samples import FitOptions, Samples


class TreeAverage(Predictor, eq=False):
    trees: Trees
    gives_scores: bool = False

    def predict(self, x: Floats) -> Floats:
        return softmax(self.trees.mean(x)) if self.gives_scores else self.trees.mean(x)


class TreeMedian(Predictor, eq=False):
    trees: Trees
    """Each tree writes its value, times the number of trees, to an output of its own."""
    weights: Floats

    def predict(self, x: Floats) -> Floats:
        values = self.trees.mean(x)
        order = values.argsort(axis=1, kind="stable")
        passed = self.weights[order].cumsum(axis=1) >= self.weights.sum() / 2
        middle = np.take_along_axis(order, passed.argmax(axis=1)[:, None], axis=1)
        return np.take_along_axis(values, middle, axis=1)


def _signs(rows: Samples) -> list[int] | None:
    return list(rows.directions) if any(rows.directions) else None


class Tree(Learner):
    """One decision tree."""

    depth: Count | None = 6
    """The most splits from the root to a leaf."""
    min_leaf: Count = 5
    """The fewest rows in a leaf."""

    name = "tree"
    simplicity = 2
    takes_missing = is_tree_based = counts_votes = can_be_monotone = True
    flexibility = ("depth", (1, 2, 4, 8, 16))
    search_space: ClassVar[SearchSpace] = {"depth": (2, 3, 4, 6, 9), "min_leaf": (2, 5, 20, 60)}

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        kind = DecisionTreeClassifier if rows.classes else DecisionTreeRegressor
        tree = kind(
            max_depth=self.depth,
            min_samples_leaf=self.min_leaf,
            monotonic_cst=_signs(rows),
            random_state=fit_options.seed,
        )
        return TreeAverage(Trees.of([tree.fit(rows.x, rows.y, sample_weight=rows.weight)])), {}


class RandomForest(Learner):
    """The average of many trees, each grown on a bootstrap sample."""

    trees: Count = 200
    """How many trees to grow."""
    min_leaf: Count = 2
    """The fewest rows in a leaf."""
    column_share: Portion = 0.4
    """The share of the columns that each split may use."""

    name = "random_forest"
    takes_missing = is_tree_based = counts_votes = can_be_monotone = True
    flexibility = ("min_leaf", (50, 15, 4, 1))
    peer: ClassVar[str] = "RandomForest"
    search_space: ClassVar[SearchSpace] = {"min_leaf": (1, 2, 4, 10), "column_share": (0.2, 0.4, 0.8)}

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        from sklearn import ensemble

        forest = getattr(ensemble, self.peer + ("Classifier" if rows.classes else "Regressor"))(
            min_samples_leaf=self.min_leaf,
            max_features=self.column_share,
            random_state=fit_options.seed,
            monotonic_cst=_signs(rows),
            warm_start=True,
        )
        for grown in (*range(20, self.trees, 20), self.trees):
            forest.set_params(n_estimators=grown).fit(rows.x, rows.y, sample_weight=rows.weight)
            if fit_options.is_spent:
                break
        return TreeAverage(Trees.of(forest.estimators_)), {}


class ExtraTrees(RandomForest):
    """The average of many trees with random thresholds."""

    column_share: Portion = 0.6
    """The share of the columns that each split may use."""

    name = "extra_trees"
    peer = "ExtraTrees"
    search_space: ClassVar[SearchSpace] = {"min_leaf": (2, 4, 10), "column_share": (0.3, 0.6, 1.0)}


class AdaBoost(Learner):
    """Shallow trees, each weighted towards the rows that the earlier ones got wrong."""

    trees: Count = 100
    """The most trees to grow."""
    depth: Count = 3
    """The most splits from the root to a leaf."""
    learning_rate: Positive = 0.5
    """Shrinks each tree's contribution."""

    name = "adaboost"
    is_tree_based = True
    flexibility = ("depth", (1, 2, 4, 6))
    search_space: ClassVar[SearchSpace] = {"depth": (1, 2, 3, 5), "learning_rate": (0.1, 0.5, 1.0)}

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        kind = AdaBoostClassifier if rows.classes else AdaBoostRegressor
        tree = DecisionTreeClassifier if rows.classes else DecisionTreeRegressor
        fitted = kind(
            tree(max_depth=self.depth),
            n_estimators=self.trees,
            learning_rate=self.learning_rate,
            random_state=fit_options.seed,
        ).fit(rows.x, rows.y, sample_weight=rows.weight)
        trees, count = fitted.estimators_, len(fitted.estimators_)
        weights = fitted.estimator_weights_[:count]
        leaves: list[Any] = [each.tree_.value[:, 0] for each in trees]
        if not rows.classes:
            own_outputs = [values * np.eye(count)[position] * count for position, values in enumerate(leaves)]
            return TreeMedian(Trees.of(trees, own_outputs), weights), {}
        # SAMME's votes: 1 for the leaf's class, and shares of -1 for the others.
        others = rows.classes - 1
        votes = (np.eye(rows.classes) * rows.classes - 1) / others**2 * count / weights.sum()
        scores = [
            votes[values.argmax(axis=1)] * weight for values, weight in zip(leaves, weights, strict=True)
        ]
        return TreeAverage(Trees.of(trees, scores), gives_scores=True), {}
