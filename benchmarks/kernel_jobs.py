"""Single steps whose time is in their numerical work. Our time includes the recipe around the step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from races import Contender, Race, Run, job

from tabwright import Recipe, steps


def normal(rows: int, columns: int) -> Any:
    return np.random.default_rng(0).normal(size=(rows, columns))


def outcome(x: Any) -> Any:
    """Noise, and ten columns of falling weight."""
    used = x[:, :10]
    return used @ np.linspace(2, 0.5, used.shape[1]) + np.random.default_rng(1).normal(size=len(x))


def ours(step: Any, read: Callable[[Any, pl.DataFrame], Any], x: Any, y: Any = None) -> Contender:
    def contender() -> Run:
        frame = pl.DataFrame(x, orient="row").fill_nan(None)
        frame, target = (frame, None) if y is None else (frame.with_columns(y=y), "y")
        return lambda: read(*Recipe([step]).fit_transform(frame, target))

    return contender


def table(_: Any, prepared: pl.DataFrame) -> pl.DataFrame:
    return prepared


def learned(name: str) -> Callable[[Any, pl.DataFrame], Any]:
    return lambda fitted, _: fitted.learned()[0][1][name]


def close(tolerance: float) -> Callable[[Any, Any], None]:
    return partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance)


def in_parts(function: Callable[[Any], Any], parts: list[Any], backend: str) -> list[Any]:
    """All cores, for a peer that has no option to use them."""
    from joblib import Parallel, delayed

    return Parallel(-1, backend)(map(delayed(function), parts))


@job(goal=20, rows=1_000_000, columns=50, needs=(10, 10))
def yeo_johnson(rows: int, columns: int) -> Race:
    x = np.asfortranarray(np.exp(normal(rows, columns)) - np.arange(columns) % 2)

    def scikit_learn(backend: str) -> Run:
        from sklearn.preprocessing import power_transform

        return lambda: np.hstack(in_parts(power_transform, np.hsplit(x, columns), backend))

    def feature_engine() -> Run:
        import pandas as pd
        from feature_engine.transformation import YeoJohnsonTransformer
        from sklearn.preprocessing import scale

        frame = pd.DataFrame(x).add_prefix("x")
        return lambda: scale(YeoJohnsonTransformer().fit_transform(frame))

    peers = {"scikit-learn, processes": partial(scikit_learn, "loky")}
    peers["scikit-learn, threads"] = partial(scikit_learn, "threading")
    return Race(ours(steps.Transform(), table, x), peers, close(1e-4), {"feature-engine": feature_engine})


@job(goal=20, rows=300_000, columns=30, needs=(10, 10))
def mutual_information(rows: int, columns: int) -> Race:
    x = normal(rows, columns)
    y = outcome(x) > 0

    def scikit_learn() -> Run:
        from sklearn.feature_selection import mutual_info_classif

        return lambda: mutual_info_classif(x, y, random_state=0, n_jobs=-1)

    # Each adds its own trace of noise to break ties.
    return Race(
        ours(steps.SelectByScore(), learned("score"), x, y), {"scikit-learn": scikit_learn}, close(1e-4)
    )


@job(goal=20, rows=8000, columns=20, needs=(100, 10))
def relief(rows: int, columns: int) -> Race:
    x = normal(rows, columns)
    y = (outcome(x) > 0).astype(int)

    def skrebate() -> Run:
        from skrebate import ReliefF

        return lambda: ReliefF(n_neighbors=10, n_jobs=-1).fit(x, y).feature_importances_

    step = steps.SelectByScore(method="relief")
    return Race(ours(step, learned("score"), x, y), {"skrebate": skrebate}, close(1e-9))


@job(goal=8, rows=26_000, columns=20, needs=(100, 10))
def knn_imputation(rows: int, columns: int) -> Race:
    x = np.where(np.random.default_rng(1).random((rows, columns)) < 0.1, np.nan, normal(rows, columns))

    def scikit_learn(backend: str) -> Run:
        from sklearn import config_context
        from sklearn.impute import KNNImputer

        def run() -> Any:
            with config_context(working_memory=64):
                return np.vstack(in_parts(KNNImputer().fit(x).transform, np.array_split(x, 64), backend))

        return run

    peers = {"scikit-learn, one job": partial(scikit_learn, "sequential")}
    peers["scikit-learn, processes"] = partial(scikit_learn, "loky")
    return Race(ours(steps.ImputeKNN(), table, x), peers, close(1e-9))


@job(goal=100, rows=20_000, columns=60, needs=(10, 100))
def forward_selection(rows: int, columns: int) -> Race:
    x = normal(rows, columns)
    y = outcome(x)

    def scikit_learn() -> Run:
        from sklearn.feature_selection import SequentialFeatureSelector
        from sklearn.linear_model import LinearRegression

        options = {"n_features_to_select": 10, "scoring": "neg_mean_squared_error", "n_jobs": -1}
        return lambda: SequentialFeatureSelector(LinearRegression(), **options).fit(x, y).get_support()

    step = steps.SelectBySearch(method="forward", model="linear", k=10)
    return Race(
        ours(step, learned("kept"), x, y), {"scikit-learn": scikit_learn}, np.testing.assert_array_equal
    )


@job(goal=1, rows=500_000, columns=100, needs=(100, 10))
def smote(rows: int, columns: int) -> Race:
    x, y = normal(rows, columns), (np.arange(rows) % 10 == 0).astype(int)

    def imbalanced_learn() -> Run:
        from imblearn.over_sampling import SMOTE
        from sklearn.neighbors import NearestNeighbors

        neighbours = NearestNeighbors(n_neighbors=6, n_jobs=-1)
        return lambda: SMOTE(k_neighbors=neighbours, random_state=0).fit_resample(x, y)[0]

    contender = ours(steps.Smote(), lambda _, prepared: prepared.drop("y"), x, y)
    return Race(contender, {"imbalanced-learn": imbalanced_learn}, close(1e-9))
