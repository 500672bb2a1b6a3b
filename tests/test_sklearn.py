import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from tabwright import Recipe, TabwrightError, TabwrightWarning, models, steps
from tabwright.sklearn import RecipeTransformer, TabwrightClassifier, TabwrightRegressor
from tests.simulated import QUICK, customers, drifting, patients

TABLE = customers(700).to_pandas()
X, NUMBERS = TABLE[["age", "tenure", "plan"]], TABLE[["age", "tenure"]]
LINEAR = {"model": models.Linear(strength=1), "candidates": 1, "threads": 1}
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": "repeated rows are copies, which splits keep together"
}


def test_the_transformer_passes_the_estimator_checks():
    transformer = RecipeTransformer([steps.Impute(), steps.Scale()])
    results = estimator_checks.check_estimator(transformer, on_skip=None)
    assert len(results) > 40
    for name in (
        "set_output_transform",
        "set_output_transform_pandas",
        "set_output_transform_polars",
        "transformer_get_feature_names_out_pandas",
        "dataframe_column_names_consistency",
    ):
        getattr(estimator_checks, f"check_{name}")("RecipeTransformer", transformer)


@pytest.mark.slow
@estimator_checks.parametrize_with_checks(
    [TabwrightClassifier(**LINEAR), TabwrightRegressor(**LINEAR)],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_the_estimators_pass_the_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_scores_as_scikit_learns_own():
    ours = make_pipeline(RecipeTransformer([steps.Impute(), steps.Scale()]), LogisticRegression())
    theirs = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression())
    scores = [
        cross_val_score(each, NUMBERS, TABLE["churned"], scoring="neg_log_loss") for each in (ours, theirs)
    ]
    np.testing.assert_allclose(*scores)


def test_a_grid_reaches_a_steps_options():
    pipeline = make_pipeline(
        RecipeTransformer(Recipe([steps.Impute(), steps.TargetEncode()])), LogisticRegression()
    )
    grid = {"recipetransformer__Impute__method": ["out_of_range", "median"]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(X, TABLE["churned"])
    assert search.best_estimator_[0].recipe.steps[0].method == "median"


def test_output_has_names_and_the_inputs_index():
    result = RecipeTransformer([steps.OneHot()]).set_output(transform="pandas").fit_transform(X[5:])
    assert list(result.columns) == ["age", "tenure", "plan_basic", "plan_plus", "plan_pro"]
    assert result.index.equals(X[5:].index)


def test_an_array_of_objects_keeps_its_gaps_and_dates():
    days = pd.to_datetime(["2020-01-01", "2022-02-01", None])
    objects = pd.DataFrame({"n": pd.array([1, None, 3], dtype="Int64"), "day": days}).to_numpy()
    transformer = RecipeTransformer([steps.Impute(["x0"]), steps.DateParts(["x1"], parts=["year"])])
    np.testing.assert_array_equal(transformer.fit_transform(objects), [[1, 2020], [2, 2022], [3, np.nan]])


def test_a_step_that_changes_rows_is_refused():
    with pytest.raises(TabwrightError, match="Oversample changes the rows"):
        RecipeTransformer([steps.Oversample()]).fit(X, TABLE["churned"])


@pytest.mark.slow
def test_the_estimators_work_in_searches():
    assert cross_val_score(TabwrightRegressor(**LINEAR), X, TABLE["spend"], cv=2).min() > 0.5
    search = GridSearchCV(
        TabwrightClassifier(**QUICK), {"model": ["baseline", "linear"]}, cv=2, scoring="roc_auc"
    )
    assert search.fit(X, TABLE["churned"]).best_params_ == {"model": "linear"}
    assert set(search.predict(X)) == {"no", "yes"}


@pytest.mark.parametrize(
    "a", [np.random.default_rng(0).normal(size=300), np.arange(300)], ids=["drawn", "counted"]
)
def test_a_column_that_restates_the_target_is_used_with_a_warning(a):
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"a": a, "b": random.normal(size=300)})
    y = 3 * a + random.normal(0, 0.01, 300)
    with pytest.warns(TabwrightWarning, match="'a' .* used all the same"):
        fitted = TabwrightRegressor(**LINEAR).fit(rows, y)
    assert fitted.score(rows, y) > 0.99


def test_groups_and_time_are_columns_or_arguments_of_fit():
    rows = patients().to_pandas()
    ill, who = rows.pop("ill"), rows["patient"]
    named = TabwrightClassifier(**LINEAR, group="patient").fit(rows, ill)
    passed = TabwrightClassifier(**LINEAR).fit(rows.drop(columns="patient"), ill, groups=who)
    assert "by group" in named.run_.summary.scored_on and "by group" in passed.run_.summary.scored_on
    np.testing.assert_allclose(named.predict_proba(rows), passed.predict_proba(rows.drop(columns="patient")))

    rows = drifting().to_pandas()
    dated = TabwrightClassifier(**LINEAR).fit(rows[["x"]], rows["late"], time=rows["day"])
    assert "by time" in dated.run_.summary.scored_on
    with warnings.catch_warnings(action="error"):
        assert dated.score(rows[["x"]], rows["late"]) > 0.5
    with pytest.raises(ValueError, match="both named as a column and passed"):
        TabwrightClassifier(time="day").fit(rows[["x", "day"]], rows["late"], time=rows["day"])


def test_a_search_routes_groups_to_fit():
    rows = patients().to_pandas()
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            TabwrightClassifier(**LINEAR).set_fit_request(groups=True), {}, cv=GroupKFold(2)
        )
        search.fit(rows[["dose"]], rows["ill"], groups=rows["patient"])
    assert "by group" in search.best_estimator_.run_.summary.scored_on


def test_nested_parameters_reach_the_learner_and_the_steps():
    estimator = TabwrightRegressor(model="boosting", recipe=[steps.Impute()], candidates=1, threads=1)
    grid = {"model__leaves": [3], "model__rounds": [1, 60], "recipe__Impute__method": ["mean"]}
    best = GridSearchCV(estimator, grid, cv=2).fit(X, TABLE["spend"]).best_estimator_
    assert best.model == models.Boosting(leaves=3, rounds=60)
    assert {key: [clone(best).get_params()[key]] for key in grid} == grid | {"model__rounds": [60]}
    own = TabwrightClassifier(model=LogisticRegression()).set_params(model__C=3)
    assert own.get_params()["model__C"] == 3
    for wrong, match in ((TabwrightRegressor(), "needs one learner"), (estimator, "Did you mean 'leaves'")):
        with pytest.raises(ValueError, match=match):
            wrong.set_params(model__leafs=3)


def test_columns_that_no_step_touches_keep_their_dtypes():
    rows = pd.DataFrame(
        {
            "scaled": [1.0, 2.0, 3.0],
            "size": pd.Categorical(["S", "L", None], ["S", "M", "L"], ordered=True),
            "small": np.array([1, 2, np.inf], np.float32),
            "count": pd.array([1, 2, 3], "Int8"),
            "day": pd.to_datetime(["2020-01-01", None, "2021-01-01"]).as_unit("s"),
        },
        index=[7, 5, 6],
    )
    transformer = RecipeTransformer([steps.Scale(["scaled"])])
    for result in (transformer.fit_transform(rows), transformer.transform(rows)):
        pd.testing.assert_frame_equal(result.drop(columns="scaled"), rows.drop(columns="scaled"))
        assert result["scaled"].mean() == pytest.approx(0)
    frame = pl.from_pandas(rows)
    assert transformer.fit_transform(frame).schema == frame.schema
