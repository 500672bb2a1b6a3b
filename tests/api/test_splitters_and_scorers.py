"""What scikit-learn's users bring: splitters, scorers and estimators. Its own results are the answers."""

import numpy as np
import polars as pl
import pytest
from sklearn import model_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, get_scorer, make_scorer, mean_absolute_error
from sklearn.pipeline import make_pipeline

import tabwright as tw
from tabwright import steps
from tests.simulated import QUICK, churn, customers, patients

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")
TABLE = customers(400).select("tenure", "noise", "churned", "spend")
X = TABLE.select("tenure", "noise").to_pandas()
AS_IT_IS = {"recipe": tw.Recipe([steps.Impute()]), "threads": 1}


def profit(truth, predicted):
    return np.mean(100 * (truth == "yes") * (predicted == "yes") - 30 * (predicted == "yes"))


@pytest.mark.parametrize(
    "cv",
    [
        selection.KFold(3, shuffle=True, random_state=1),
        selection.TimeSeriesSplit(3),
        selection.PredefinedSplit(np.arange(400) % 3 - 1),
        [(np.arange(300), np.arange(300, 400))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_the_folds_are_the_splitters(cv):
    found = tw.assess(TABLE.drop("churned"), "spend", model=Ridge(), split=cv, **AS_IT_IS)
    y, folds = TABLE["spend"].to_numpy(), list(selection.check_cv(cv).split(X))
    theirs = [Ridge().fit(X.iloc[a], y[a]).predict(X.iloc[np.sort(b)]) for a, b in folds]
    np.testing.assert_allclose(found.outcomes.predicted[:, 0], np.concatenate(theirs))


def test_groups_and_time_stay_safe():
    found = tw.assess(patients(), "ill", model="linear", group="patient", split=selection.GroupKFold(3))
    folds = patients()[found.rows].with_columns(fold=found.outcomes.folds)
    assert folds.n_unique(["patient", "fold"]) == folds["patient"].n_unique()
    with pytest.raises(tw.TabwrightError, match="with group="):
        tw.assess(patients(), "ill", split=selection.GroupKFold(3))
    with pytest.raises(tw.TabwrightError, match="earlier rows only"):
        tw.assess(TABLE, "spend", time="tenure", split=selection.KFold(3))
    with pytest.raises(tw.TabwrightError, match="A split is one of"):
        tw.assess(TABLE, "spend", split="kfold")


@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(profit),
        make_scorer(fbeta_score, beta=3, pos_label="no"),
        get_scorer("roc_auc"),
        pytest.param("f1_macro", marks=pytest.mark.slow),
    ],
    ids=["own", "label", "object", "name"],
)
def test_a_scorer_gives_its_own_value(scorer):
    cv, model = [(np.arange(250), np.arange(250, 400))], LogisticRegression()
    found = tw.assess(
        TABLE.drop("spend"), "churned", model=model, split=cv, metric=scorer, threshold=0.5, **AS_IT_IS
    )
    (theirs,) = selection.cross_val_score(model, X, TABLE["churned"].to_numpy(), cv=cv, scoring=scorer)
    score = next(iter(found.scores.values()))
    assert score.value == pytest.approx(theirs) and score.low < theirs < score.high


@pytest.mark.slow
def test_search_and_train_take_both(tmp_path):
    cv, scorer = selection.KFold(3), make_scorer(mean_absolute_error, greater_is_better=False)
    space = {"model.alpha": [1e9, 1.0]}
    found = tw.search(TABLE.drop("churned"), "spend", space, model=Ridge(), split=cv, test=cv, metric=scorer)
    assert found.best == {"model.alpha": 1.0}
    assert found.test.scores["scorer:mean_absolute_error"].value == pytest.approx(
        -found.test.scores["mae"].value
    )

    run = tw.train(
        churn(1200), "churned", split=selection.TimeSeriesSplit(3), metric=make_scorer(profit), **QUICK
    )
    assert (run.summary.folds, run.summary.rows["test"]) == (3, 300)
    assert run.summary.threshold == pytest.approx(0.3, abs=0.1)  # Where a call pays for itself.
    rows = churn(200, seed=1)
    expected = profit(rows["churned"].to_numpy(), run.predict(rows)["prediction"].to_numpy())
    assert run.evaluate(rows).test["scorer:profit"].value == pytest.approx(expected)
    run.save(tmp_path / "run")
    assert tw.load(tmp_path / "run").monitor(rows).holds
    with pytest.raises(tw.TabwrightError, match="make_scorer"):
        tw.train(churn(), "churned", metric=mean_absolute_error)


def test_a_users_regressor_gets_the_real_target_and_named_columns():
    own = make_pipeline(make_column_transformer(("passthrough", ["tenure"])), GammaRegressor(alpha=0))
    table = TABLE.drop("churned").with_columns(pl.col("spend").clip(1))
    found = tw.assess(table, "spend", model=own, split=selection.KFold(3), **AS_IT_IS)
    np.testing.assert_allclose(
        found.outcomes.predicted[:, 0], selection.cross_val_predict(own, X, table["spend"], cv=3)
    )
