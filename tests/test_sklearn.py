import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from tabwright import Recipe, TabwrightError, models, steps
from tabwright.sklearn import RecipeTransformer, TabwrightClassifier, TabwrightRegressor
from tests.simulated import QUICK, customers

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


def test_the_estimators_work_in_searches():
    assert cross_val_score(TabwrightRegressor(**LINEAR), X, TABLE["spend"], cv=2).min() > 0.5
    search = GridSearchCV(
        TabwrightClassifier(**QUICK), {"model": ["baseline", "linear"]}, cv=2, scoring="roc_auc"
    )
    assert search.fit(X, TABLE["churned"]).best_params_ == {"model": "linear"}
    assert set(search.predict(X)) == {"no", "yes"}
