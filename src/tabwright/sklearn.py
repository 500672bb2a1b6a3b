"""Tabwright inside scikit-learn: a recipe as a transformer, and `train` as an estimator."""

import warnings
from dataclasses import fields, replace
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tabwright.api.train import train
from tabwright.core.errors import TabwrightError
from tabwright.core.expr import LARGEST_WHOLE
from tabwright.core.findings import TabwrightWarning, warn_of
from tabwright.core.frames import only
from tabwright.core.options import TaskChoice
from tabwright.core.schema import unused_name
from tabwright.core.step import RowStep, Step
from tabwright.evaluation.leaks import find_leaks
from tabwright.io.declared_categories import is_pandas_category
from tabwright.io.frames import as_polars, is_records, library_of, like_input, series_of
from tabwright.models import Learner, as_learner
from tabwright.options import DataOptions
from tabwright.preparation.problem import read_problem
from tabwright.recipe.recipe import Recipe

__all__ = ["RecipeTransformer", "TabwrightClassifier", "TabwrightRegressor"]


class InvalidInput(TabwrightError, ValueError):
    """scikit-learn expects a ValueError for unsuitable data."""


class _OnTables(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pl.DataFrame:
        """Columns with no names are called x0, x1 and so on, as elsewhere in scikit-learn."""
        if not reset:
            check_is_fitted(self)
        if is_records(X):
            X = as_polars(X)
        elif not _is_frame(X):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        columns = as_polars(X).iter_columns() if _is_frame(X) else map(_series, X.T)
        return pl.DataFrame([values.alias(name) for values, name in zip(columns, self._names(), strict=True)])

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _series(values: Any) -> pl.Series:
    if values.dtype != object:
        return pl.Series(values)
    # NaN and NaT differ from themselves, and pandas' NA is neither equal nor unequal.
    plain = [v if isinstance(same := v == v, bool | np.bool_) and same else None for v in values.tolist()]
    if any(isinstance(value, str) for value in plain):
        return pl.Series(plain, dtype=pl.String, strict=False)
    if any(isinstance(value, int | np.integer) and abs(int(value)) > LARGEST_WHOLE for value in plain):
        return series_of(plain)
    has_dates = any(isinstance(value, date) for value in plain)
    return pl.Series(plain, dtype=None if has_dates else pl.Float64, strict=False)


def _with(frame: pl.DataFrame, name: str, values: Any) -> tuple[pl.DataFrame, str]:
    check_consistent_length(frame, values)
    name = unused_name(name, frame.columns)
    return frame.with_columns(_series(values).alias(name)), name


def _declaring(frame: pl.DataFrame, X: Any) -> Any:
    """`frame`, which starts with the columns of `X`, with any categories that only pandas can declare."""
    columns = zip(frame.columns, X.items(), strict=False) if library_of(X) == "pandas" else ()
    declared = {name: values.array for name, (_, values) in columns if is_pandas_category(values.dtype)}
    return like_input(frame, X, declared) if declared else frame


def _as_recipe(given: Any) -> Recipe:
    return given if isinstance(given, Recipe) else Recipe(given or ())


def _step_options(given: Any, prefix: str = "") -> dict[str, Any]:
    listed = given.steps if isinstance(given, Recipe) else given if isinstance(given, list | tuple) else ()
    steps = [each for each in listed if isinstance(each, Step)]  # Only `fit` may refuse a parameter.
    return {f"{prefix}{s.title}__{each.name}": getattr(s, each.name) for s in steps for each in fields(s)}


def _with_step_option(given: Any, key: str, value: Any) -> Recipe:
    (title, _, option), recipe = key.partition("__"), _as_recipe(given)
    if title not in [step.title for step in recipe.steps]:
        raise InvalidInput(f"The recipe has no step {title!r}, which {key!r} names.")
    steps = [step.replace(**{option: value}) if step.title == title else step for step in recipe.steps]
    return recipe.with_steps(steps, recipe.reasons)


class RecipeTransformer(TransformerMixin, _OnTables):  # type: ignore[misc]
    """A recipe, or a list of steps, as a transformer. `fit_transform` cross-fits, as `TargetEncoder` does.

    A step's options are parameters too, such as `Scale__method`.
    """

    def __init__(self, recipe: Any = None, seed: int = 0) -> None:
        self.recipe, self.seed = recipe, seed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | (_step_options(self.recipe) if deep else {})

    def set_params(self, **params: Any) -> Self:
        of_steps = {key: params.pop(key) for key in list(params) if "__" in key}
        super().set_params(**params)
        for key, value in of_steps.items():
            self.recipe = _with_step_option(self.recipe, key, value)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._output(self._fit(X, y), X)

    def transform(self, X: Any) -> Any:
        frame = self._frame(X, reset=False)
        return self._output(self.fitted_.transform(frame), X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise InvalidInput("input_features should have length equal to the number of features.")
        if input_features is not None and known is not None and not np.array_equal(input_features, known):
            raise InvalidInput("input_features is not equal to feature_names_in_.")
        return np.array([column.name for column in self.fitted_.outputs.features], dtype=object)

    def _fit(self, X: Any, y: Any) -> pl.DataFrame:
        frame, target, recipe = self._frame(X, reset=True), None, _as_recipe(self.recipe)
        if y is not None and any(step.supervised for step in recipe.steps):
            frame, target = _with(frame, "target", column_or_1d(y))
        task: TaskChoice | None = "classification" if is_pandas_category(getattr(y, "dtype", None)) else None
        # On a copy, since a recipe keeps the tables that it opens, and `fit` may not change a parameter.
        fitted, prepared = recipe.with_steps(recipe.steps).fit_transform(
            _declaring(frame, X), target, task=task, seed=self.seed
        )
        for stage in fitted.stages:
            changes_rows = isinstance(stage.step, RowStep) and stage.after is stage.before
            if changes_rows or not getattr(stage.operation, "keeps_rows", True):
                raise InvalidInput(
                    f"{stage.step.title} changes the rows, which a Pipeline cannot do without parting "
                    "them from their labels. Pass the recipe to "
                    "TabwrightClassifier or TabwrightRegressor instead."
                )
        self.fitted_ = fitted
        return as_polars(prepared)

    def _output(self, prepared: pl.DataFrame, X: Any) -> Any:
        features = only(prepared, self.get_feature_names_out().tolist())
        if not _is_frame(X):
            return features.to_numpy()
        # Reading widens numbers and spells out categories. What no step wrote goes on as it came.
        written = {name for _, operation in self.fitted_.plan() for name in operation.writes}
        places = {n: i for i, n in enumerate(self._names()) if n in features and n not in written}
        if library_of(X) == "pandas":
            return like_input(features, X, {name: X.iloc[:, i].array.copy() for name, i in places.items()})
        given = as_polars(X)
        return like_input(features.with_columns(given.to_series(i).alias(n) for n, i in places.items()), X)


class _Trained(_OnTables):
    def __init__(
        self,
        budget: float = 60.0,
        *,
        candidates: int | None = None,
        model: Any = None,
        recipe: Any = None,
        metric: Any = None,
        group: str | None = None,
        time: str | None = None,
        keep: Any = (),
        threads: int | None = None,
        seed: int = 0,
    ) -> None:
        self.budget, self.candidates, self.model, self.recipe = budget, candidates, model, recipe
        self.metric, self.keep, self.threads, self.seed = metric, keep, threads, seed
        self.group, self.time = group, time

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if deep and isinstance(self.model, Learner):
            params |= {f"model__{each.name}": getattr(self.model, each.name) for each in fields(self.model)}
        return params | (_step_options(self.recipe, "recipe__") if deep else {})

    def set_params(self, **params: Any) -> Self:
        nested = {key: params.pop(key) for key in list(params) if key.startswith(("model__", "recipe__"))}
        super().set_params(**params)
        for key, value in nested.items():
            owner, _, rest = key.partition("__")
            if owner == "recipe":
                self.recipe = _with_step_option(self.recipe, rest, value)
            elif isinstance(self.model, BaseEstimator):
                self.model.set_params(**{rest: value})
            elif isinstance(self.model, str | Learner):
                try:
                    self.model = as_learner(self.model).replace(**{rest: value})
                except TabwrightError as error:
                    raise InvalidInput(str(error)) from None
            else:
                raise InvalidInput(f"{key!r} needs one learner to set. Give it, as in model='boosting'.")
        return self

    def _train(self, X: Any, frame: pl.DataFrame, y: Any, task: TaskChoice, **beside: Any) -> Self:
        """`beside` has the values, or None, of each role that can be given apart from X."""
        options: dict[str, Any] = self.get_params(deep=False) | {"task": task}
        for role, values in {"target": y, **beside}.items():
            if values is not None and options.get(role):
                raise InvalidInput(f"The {role} is both named as a column and passed to fit. Leave one out.")
            if values is not None:
                values = column_or_1d(values, dtype=float if role == "weight" else None)
                frame, options[role] = _with(frame, role, values)
        self.latest_ = {}
        if beside["time"] is not None:  # New rows will not have it, so only its order is of use.
            frame = frame.with_columns(frame[options["time"]].rank("dense").cast(pl.Int64))
            self.latest_ = {options["time"]: frame[options["time"]].max()}
        counted = frame[options["weight"]].to_numpy() != 0 if "weight" in options else np.ones(len(y), bool)
        if len(np.unique(y[counted])) < 2:
            raise InvalidInput(
                "The rows whose weight is not zero have only one class or value of y, or none."
            )
        if isinstance(self.recipe, list | tuple):
            options["recipe"] = Recipe(self.recipe)
        # The caller says how rows relate, so no stricter score is sought.
        options["independent"] = not (options["group"] or options["time"])
        try:
            table = _declaring(frame, X)
            options["keep"] = _columns_to_keep(table, frame.schema, options)
            self.run_ = train(table, **options)
        except TabwrightError as error:
            raise InvalidInput(str(error)) from None
        return self

    def _target(self, y: Any) -> Any:
        if y is None:
            raise InvalidInput(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return column_or_1d(check_array(y, dtype=None, ensure_2d=False, input_name="y"), warn=True)

    def _predictions(self, X: Any) -> pl.DataFrame:
        frame = self._frame(X, reset=False)
        frame = frame.with_columns(pl.lit(value).alias(name) for name, value in self.latest_.items())
        with warnings.catch_warnings():
            for name in self.latest_:
                warnings.filterwarnings("ignore", f"{name!r} ", TabwrightWarning)
            return self.run_.predict(frame)


def _columns_to_keep(table: Any, dtypes: pl.Schema, options: dict[str, Any]) -> list[str]:
    """All that could be learned from. An estimator uses what it is given, so a leak only gets a warning."""
    given = DataOptions(
        **{each.name: options[each.name] for each in fields(DataOptions) if each.name in options}
    )
    roles = given.by_column()
    numbers = [name for name, dtype in dtypes.items() if dtype.is_numeric() and name not in roles]
    with warnings.catch_warnings(action="ignore", category=TabwrightWarning):  # `train` gives these.
        data = read_problem(table, given.replace(keep=[*given.keep, *numbers])).data
    remedy = " It is used all the same. If it is not known at prediction time, take it out of X."
    warn_of(replace(leak.saying(leak, remedy), serious=True) for leak in find_leaks(data, given.keep))
    return list(dict.fromkeys([*given.keep, *(column.name for column in data.schema.features)]))


class TabwrightClassifier(ClassifierMixin, _Trained):  # type: ignore[misc]
    """`tw.train` as a classifier. The run, with its score and findings, is in `run_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        frame, y = self._frame(X, reset=True), self._target(y)
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        return self._train(
            X, frame, positions, "classification", weight=sample_weight, group=groups, time=time
        )

    def predict(self, X: Any) -> Any:
        positions = self._predictions(X).get_column("prediction").to_numpy()
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> Any:
        predictions = self._predictions(X)
        absent = pl.zeros(predictions.height, eager=True)  # A class whose rows all had no weight.
        columns = [
            predictions.get_column(f"probability_{i}", default=absent) for i in range(len(self.classes_))
        ]
        return np.column_stack(columns)


class TabwrightRegressor(RegressorMixin, _Trained):  # type: ignore[misc]
    """`tw.train` as a regressor. The run, with its score and findings, is in `run_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        frame, y = self._frame(X, reset=True), self._target(y).astype(np.float64)
        return self._train(X, frame, y, "regression", weight=sample_weight, group=groups, time=time)

    def predict(self, X: Any) -> Any:
        return self._predictions(X).get_column("prediction").to_numpy(writable=True)
