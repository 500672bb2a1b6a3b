"""The standard recipe: median imputation and standard scaling of 20 number columns (10% missing), one-hot
encoding of 8 columns of 10 levels, and cross-fitted target encoding of 2 columns of 5,000 levels.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from races import Race, Run, job

from tabwright import Recipe, steps

SMOOTHING = 10.0
RECORDS = 200


class Prepared(NamedTuple):
    table: Any
    transform: Any = None
    """Of a pandas frame, where the library smooths target means as we do."""


class Standard:
    """The table, and the recipe in each library. Columns come in the standard proportions."""

    def __init__(self, rows: int, columns: int) -> None:
        self.rows = rows
        self.numbers = [f"n{i}" for i in range(columns * 20 // 30)]
        self.few = [f"few{i}" for i in range(columns * 8 // 30)]
        self.many = [f"many{i}" for i in range(columns * 2 // 30)]
        self.recipe = Recipe(
            [
                steps.Impute(self.numbers, method="median"),
                steps.Scale(self.numbers),
                steps.OneHot(self.few),
                steps.TargetEncode(self.many, smoothing=SMOOTHING),
            ]
        )

    def _columns(self, rows: int) -> Iterator[tuple[str, Any, list[str] | None]]:
        """Each name, with its numbers or its codes and levels."""
        random, signal = np.random.default_rng(0), np.zeros(rows)
        for name in self.numbers:
            yield name, np.where(random.random(rows) < 0.1, np.nan, random.lognormal(size=rows)), None
        for name in self.few + self.many:
            levels = 10 if name in self.few else 5000
            codes = random.integers(levels, size=rows)
            signal += random.normal(size=levels)[codes]
            yield name, codes, [f"level{i}" for i in range(levels)]
        yield "y", (signal + random.normal(size=rows) > 0).astype(np.int64), None

    def as_polars(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                name: pl.Series(levels).gather(values) if levels else pl.Series(values, nan_to_null=True)
                for name, values, levels in self._columns(self.rows)
            }
        )

    def as_pandas(self, rows: int | None = None, text: Any = object) -> Any:
        """The peers read Python strings faster than pandas' own."""
        import pandas as pd

        columns = {
            name: pd.Series(np.array(levels, dtype=object)[values], dtype=text) if levels else values
            for name, values, levels in self._columns(rows or self.rows)
        }
        return pd.DataFrame(columns, copy=False)

    def ours(self, *, from_pandas: bool = False) -> Run:
        table = self.as_pandas(text="str") if from_pandas else self.as_polars()

        def run() -> Prepared:
            fitted, prepared = self.recipe.fit_transform(table, target="y")
            return Prepared(prepared, fitted.transform)

        return run

    def _parts(self) -> tuple[Any, Any, Any]:
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

        return (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler(copy=False)),
            OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.int8),
            TargetEncoder(smooth=SMOOTHING, target_type="binary"),
        )

    def column_transformer(self, n_jobs: int | None = None) -> Any:
        from sklearn.compose import ColumnTransformer

        parts = zip(
            ("numbers", "few", "many"), self._parts(), (self.numbers, self.few, self.many), strict=True
        )
        return ColumnTransformer(list(parts), n_jobs=n_jobs, verbose_feature_names_out=False)

    def scikit_learn(self, backend: str | None) -> Run:
        from joblib import parallel_config

        table = self.as_pandas()

        def run() -> Prepared:
            # A frame keeps the flags small, where one array would widen them to floats.
            peer = self.column_transformer(-1 if backend else None).set_output(transform="pandas")
            with parallel_config(backend or "sequential"):
                return Prepared(peer.fit_transform(table, table["y"]), peer.transform)

        return run

    def feature_engine(self) -> Run:
        from feature_engine import encoding, imputation, wrappers
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        table = self.as_pandas()
        peer = make_pipeline(
            imputation.MeanMedianImputer("median", self.numbers),
            wrappers.SklearnTransformerWrapper(StandardScaler(), self.numbers),
            encoding.OneHotEncoder(variables=self.few),
            encoding.MeanEncoder(self.many, smoothing=SMOOTHING, unseen="encode"),
        )
        return lambda: Prepared(peer.fit_transform(table, table["y"]), peer.transform)

    def skrub(self) -> Run:
        from sklearn.pipeline import make_pipeline
        from skrub import ApplyToCols

        table, chosen = self.as_pandas(), (self.numbers, self.few, self.many)
        peer = make_pipeline(*(ApplyToCols(p, cols=c) for p, c in zip(self._parts(), chosen, strict=True)))
        return lambda: Prepared(peer.fit_transform(table, table["y"]), peer.transform)

    def polars_ds(self) -> Run:
        from polars_ds.pipeline import Blueprint

        table = self.as_polars()

        def run() -> Prepared:
            plan = Blueprint(table, target="y").impute(self.numbers, "median").scale(self.numbers)
            return Prepared(
                plan.one_hot_encode(self.few).target_encode(self.many).materialize().transform(table)
            )

        return run

    def check(self, ours: Prepared, theirs: Prepared) -> None:
        # Each library draws its own folds, so target encodings are compared on new rows.
        names = [name for name in ours.table.columns if name not in ("y", *self.many)]
        for name in names:  # The tolerance allows for a standard deviation over n - 1.
            np.testing.assert_allclose(ours.table[name], theirs.table[name], rtol=1 / self.rows, atol=1e-9)
        if theirs.transform:
            new = self.as_pandas(1000)
            np.testing.assert_allclose(ours.transform(new)[self.many], theirs.transform(new)[self.many])

    def race(self, *, from_pandas: bool = False) -> Race:
        settings = {"one job": None, "threads": "threading", "processes": "loky"}
        beside = {
            "feature-engine (not cross-fitted)": self.feature_engine,
            "skrub": self.skrub,
            "polars-ds (not cross-fitted)": self.polars_ds,
        }
        return Race(
            partial(self.ours, from_pandas=from_pandas),
            {f"scikit-learn, {name}": partial(self.scikit_learn, how) for name, how in settings.items()},
            self.check,
            {} if from_pandas else beside,
        )


@job(goal=15, rows=2_000_000, columns=30, memory_goal=2, needs=(10, 10))
def standard(rows: int, columns: int) -> Race:
    return Standard(rows, columns).race()


@job(goal=6, rows=2_000_000, columns=30)
def standard_from_pandas(rows: int, columns: int) -> Race:
    return Standard(rows, columns).race(from_pandas=True)


@job(goal=3, rows=1000, columns=30, calls=5, turns=10)
def standard_small(rows: int, columns: int) -> Race:
    return Standard(rows, columns).race()


@job(goal=300, rows=100_000, columns=30)
def transform_record(rows: int, columns: int) -> Race:
    """Each run prepares 200 records, one at a time. The peer's are already frames of one row."""
    table = Standard(rows, columns)
    frame = table.as_polars()
    fitted, new = table.recipe.fit(frame, target="y"), frame.head(RECORDS).drop("y")

    def ours() -> Run:
        records = new.to_dicts()
        return lambda: [fitted.transform_record(record) for record in records]

    def scikit_learn() -> Run:
        training = table.as_pandas()
        peer = table.column_transformer().fit(training.drop(columns="y"), training["y"])
        records = [training.iloc[[row], :-1] for row in range(RECORDS)]
        return lambda: ([peer.transform(record) for record in records], peer)

    def check(records: list[dict[str, Any]], theirs: Any) -> None:
        assert records == fitted.transform(new).to_dicts(), "a record differs from its row in the batch"
        ordered = pl.DataFrame(records).select(list(theirs[1].get_feature_names_out()))
        np.testing.assert_allclose(ordered, np.vstack(theirs[0]), atol=1e-9)

    return Race(ours, {"scikit-learn": scikit_learn}, check)
