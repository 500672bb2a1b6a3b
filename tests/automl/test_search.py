import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tabwright as tw
from tabwright import models, steps
from tabwright.automl.hyperparameter_search import Halving, Narrowing, Random, Range
from tabwright.evaluation.splits import HoldOut, KFold
from tabwright.options import DataOptions
from tabwright.preparation.problem import read_problem
from tests.simulated import churn, spend

TABLE = spend(300).select("age", "tenure", "noise", "spend")
X, Y = TABLE.drop("spend").to_numpy(), TABLE["spend"].to_numpy()
RECIPE = tw.Recipe([steps.Impute(), steps.Scale()])
FOLDS = KFold().folds_of(read_problem(TABLE, DataOptions(target="spend")).data, 0)


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, x, y):
        return self

    def predict(self, x):
        return np.full(len(x), np.nan)


def pipeline(estimator):
    return make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), estimator)


def test_assessing_agrees_with_scikit_learn():
    result = tw.assess(TABLE, "spend", recipe=RECIPE, model=Ridge(alpha=30))
    expected = cross_val_predict(pipeline(Ridge(alpha=30)), X, Y, cv=FOLDS)
    np.testing.assert_allclose(result.outcomes.predicted[:, 0], expected[result.rows])
    assert result.against_baseline.verdict == "better"


def test_a_grid_agrees_with_scikit_learn():
    sizes = [1, 4, 20, 150]
    ours = tw.search(TABLE, "spend", {"model.k": sizes}, recipe=RECIPE, model="knn", metric="mse", test=None)
    grid = {"kneighborsregressor__n_neighbors": sizes}
    theirs = GridSearchCV(
        pipeline(KNeighborsRegressor()), grid, cv=FOLDS, scoring="neg_mean_squared_error"
    ).fit(X, Y)
    np.testing.assert_allclose(
        ours.leaderboard.sort("model.k")["mse"], -theirs.cv_results_["mean_test_score"]
    )
    assert ours.model.k == sizes[theirs.best_index_]


@pytest.mark.parametrize("method", [Random(trials=8), Narrowing(trials=5), Halving(trials=9)], ids=repr)
def test_each_method_finds_a_good_setting(method):
    found = tw.search(
        spend(900), "spend", {"model.k": Range(1, 600, log=True)}, model="knn", method=method, split=HoldOut()
    )
    assert 6 <= found.model.k <= 120
    assert found.test.scores["r2"].value > 0.4


def test_step_options_and_order_are_searched():
    space = {
        "steps": [[steps.Impute(), steps.Scale()], [steps.Scale(), steps.Impute()]],
        "Impute.method": ["median", "out_of_range"],
    }
    found = tw.search(TABLE, "spend", space, model=models.Linear(strength=1), test=None)
    assert found.leaderboard.height == 4
    assert [step.method for step in found.recipe.steps if step.title == "Impute"] == ["median"]


def test_a_shared_start_is_fitted_once_in_each_fold(monkeypatch):
    fits, original = [], steps.Impute.fit
    monkeypatch.setattr(steps.Impute, "fit", lambda self, *given: fits.append(1) or original(self, *given))
    space = {"Scale.method": ["standard", "robust"], "model.k": [3, 9, 27]}
    tw.search(TABLE, "spend", space, recipe=RECIPE, model="knn", test=None)
    assert len(fits) == len(FOLDS) + 1  # And once to plan.


def test_nested_search_on_noise_does_not_report_its_lucky_winner():
    noise = churn(150).with_columns(churned=np.random.default_rng(6).choice(["no", "yes"], 150))
    found = tw.search(
        noise,
        "churned",
        {"model.k": list(range(1, 40, 2))},
        model="knn",
        metric="roc_auc",
        split=KFold(folds=3),
        test=KFold(),
    )
    assert found.test.scores["roc_auc"].low < 0.5 < found.test.scores["roc_auc"].high
    assert found.test.scores["roc_auc"].value < found.leaderboard["roc_auc"][0]


def test_a_failed_candidate_is_reported_and_never_wins():
    found = tw.search(TABLE, "spend", {"model": [Broken(), "naive_bayes", "linear"]}, test=None)
    assert found.best == {"model": "linear"}
    assert [status[:6] for status in found.leaderboard["status"]] == ["scored", "failed", "failed"]
    with pytest.raises(tw.TabwrightError, match="no winner"):
        tw.search(TABLE, "spend", {"model": [Broken()]})
    run = tw.train(TABLE, "spend", model=[Broken(), "linear"], candidates=2)
    assert run.summary.model == "linear"
    assert "failed_candidate" in [finding.kind for finding in run.summary.findings]
    with pytest.raises(tw.TabwrightError, match="No model could be trained"):
        tw.train(TABLE, "spend", model=Broken())


@pytest.mark.parametrize(
    ("model", "rows", "verdict"),
    [
        (models.Linear(strength=1), 1500, "too_simple"),
        (models.Neighbours(k=1), 600, "overfitting"),
        (models.Neighbours(k=15), 200, "more_rows"),
    ],
)
def test_the_verdict_on_a_curved_target(model, rows, verdict):
    table = spend(rows).select("tenure", "noise")
    table = table.with_columns(y=table["noise"] ** 2 + np.random.default_rng(0).normal(0, 0.3, rows))
    diagnosis = tw.diagnose(table, "y", model=model)
    assert verdict in diagnosis.verdicts
    assert [point.at for point in diagnosis.learning_curve] == sorted(
        point.at for point in diagnosis.learning_curve
    )
    assert len(diagnosis.validation_curve) == len(model.flexibility[1])


def test_importance_is_by_source_column():
    importance = tw.diagnose(spend(), "spend", model="linear").importance
    assert [each.column for each in importance] == ["age", "tenure", "plan", "noise"]
    assert importance[-1].share < 0.01
