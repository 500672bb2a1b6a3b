"""How much a fitted model relies on each column of a standardised matrix."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabwright.core.stats import Floats

_SHUFFLES = 5
_BOOSTING_ROUNDS = 150
_ROWS_PER_TREE = 10_000
_HELD_OUT_ROWS = 2000


def lasso_importances(matrix: Floats, outcomes: Floats, penalty: float, *, classes: bool) -> Floats:
    """Each column's largest coefficient, over the outcomes."""
    return np.abs([_lasso(matrix, y, penalty, classes)[0] for y in outcomes.T]).max(axis=0)


def boosting_importances(matrix: Floats, target: Floats, seed: int, *, classes: bool) -> Floats:
    """Each column's share of the work in boosted trees."""
    import lightgbm

    levels, codes = np.unique(target, return_inverse=True)
    settings = {"objective": "l2", "learning_rate": 0.1, "num_leaves": 8, "max_bin": 31, "lambda_l2": 5.0}
    settings |= {"feature_fraction": min(max(0.2, 20 / matrix.shape[1]), 1.0), "force_col_wise": True}
    settings |= {"min_data_in_leaf": int(np.clip(len(matrix) // 50, 1, 40)), "min_data_in_bin": 1}
    settings |= {"seed": seed, "deterministic": True, "num_threads": 1, "verbose": -1}
    rounds = _BOOSTING_ROUNDS
    if classes and len(levels) > 1:
        settings |= (
            {"objective": "binary"}
            if len(levels) == 2
            else {"objective": "multiclass", "num_class": len(levels)}
        )
        rounds = max(2 * rounds // len(levels), 10)
    rows = lightgbm.Dataset(matrix, codes if classes else target / (target.std() or 1), params=settings)
    trees = lightgbm.train(settings, rows, rounds)
    # Gain alone favours the near copies of the best column, and splits alone favour noise.
    scores = np.sqrt(trees.feature_importance("gain") * trees.feature_importance("split"))
    return scores / (scores.sum() or 1)


def lasso_penalty(matrix: Floats, outcomes: Floats, folds: NDArray[np.int64], *, classes: bool) -> float:
    """The largest penalty whose cross-validated error is within a standard error of the best."""
    emptying = np.abs(matrix.T @ (outcomes - outcomes.mean(axis=0))).max() / len(matrix) or 1.0
    penalties, errors = emptying * np.geomspace(0.95, 1e-3, 16), []
    for penalty in penalties:
        errors.append([_held_out(matrix, outcomes, folds == k, penalty, classes) for k in np.unique(folds)])
        means = np.mean(errors, axis=1)
        if len(means) - means.argmin() > 2:  # Smaller penalties are slow to fit, and only get worse.
            break
    best = int(means.argmin())
    slack = np.std(errors[best], ddof=1) / np.sqrt(len(errors[best]))
    return float(penalties[(means <= means[best] + slack).argmax()])


def _held_out(
    matrix: Floats, outcomes: Floats, held: NDArray[np.bool_], penalty: float, classes: bool
) -> float:
    training, total = matrix[~held], 0.0
    for y in outcomes.T:
        coefficients, intercept = _lasso(training, y[~held], penalty, classes)
        linear = matrix[held] @ coefficients + intercept
        total += (np.logaddexp(0, linear) - y[held] * linear if classes else (linear - y[held]) ** 2).mean()
    return total


def _lasso(matrix: Floats, y: Floats, penalty: float, classes: bool) -> tuple[Floats, float]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import Lasso, LogisticRegression

    if y.min() == y.max():
        return np.zeros(matrix.shape[1]), 0.0
    if classes:
        # liblinear penalises the intercept too, unless its column is made large.
        model = LogisticRegression(
            C=1 / (penalty * len(y)), l1_ratio=1, solver="liblinear", intercept_scaling=100, random_state=0
        )
    else:
        model = Lasso(penalty, precompute=len(y) > matrix.shape[1])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Only the sizes matter.
        model.fit(matrix, y)
    return model.coef_.ravel(), float(np.ravel(model.intercept_)[0])


def impurity_importances(matrix: Floats, target: Floats, seed: int, *, classes: bool) -> Floats:
    return _forest(_ranks(matrix), target, seed, classes=classes).feature_importances_


def _ranks(matrix: Floats) -> NDArray[np.float32]:
    """Trees round to 32 bits, in which one far outlier would leave the other standardised values equal."""
    return np.column_stack([np.unique(own, return_inverse=True)[1].astype(np.float32) for own in matrix.T])


def _forest(matrix: NDArray[np.float32], target: Floats, seed: int, *, classes: bool) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    model = (RandomForestClassifier if classes else RandomForestRegressor)(
        max_features="sqrt" if classes else 1 / 3,
        max_samples=min(len(target), _ROWS_PER_TREE),
        min_samples_leaf=1 + min(len(target), _ROWS_PER_TREE) // 500,
        random_state=seed % 2**32,
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About tables of very few rows.
        return model.fit(matrix, target if classes else target / (target.std() or 1))


def permutation_importances(
    matrix: Floats, target: Floats, held: NDArray[np.bool_], seed: int, *, classes: bool
) -> tuple[Floats, Floats]:
    """How much shuffling each column raises a forest's squared error on held-out rows, as a share of the
    target's variance, and the standard error of that."""
    random, ranks = np.random.default_rng(seed), _ranks(matrix)
    model = _forest(ranks[~held], target[~held], seed, classes=classes)
    rows = random.permutation(np.flatnonzero(held))[:_HELD_OUT_ROWS]
    if classes:
        truth, predict = target[:, None] == model.classes_, model.predict_proba
    else:
        truth, predict = target[:, None] / (target[~held].std() or 1), model.predict
    tested, wanted = (np.tile(part[rows], (_SHUFFLES, 1)) for part in (ranks, truth))

    def errors() -> Floats:
        squares = np.square(predict(tested).reshape(wanted.shape) - wanted).sum(axis=1)
        return squares.reshape(_SHUFFLES, -1).mean(axis=0) / (truth.var(axis=0).sum() or 1)

    before, rises = errors(), np.zeros((matrix.shape[1], len(rows)))
    for column in np.flatnonzero(model.feature_importances_):
        original = tested[:, column].copy()
        tested[:, column] = random.permutation(original)
        rises[column] = errors() - before
        tested[:, column] = original
    return rises.mean(axis=1), rises.std(axis=1) / np.sqrt(len(rows))
