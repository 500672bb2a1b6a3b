import polars as pl
import pytest

import tabwright as tw
from tests.simulated import QUICK

TWO = {"candidates": 2, "budget": 10}


def test_telco(real_data):
    run = tw.train(real_data / "telco_churn.csv", "Churn", **TWO)
    assert run.summary.test["roc_auc"].value == pytest.approx(0.84, abs=0.02)
    assert list(run.summary.excluded) == ["customerID"]
    assert run.recipe.inputs["TotalCharges"].kind == "number"


def test_titanic(real_data):
    predicted = tw.train(real_data / "titanic_train.csv", "Survived", **QUICK).predict(
        real_data / "titanic_test.csv"
    )
    assert predicted["PassengerId"].to_list() == list(range(892, 1310))
    assert set(predicted["prediction"]) == {0, 1}


@pytest.mark.slow
def test_adult(real_data):
    run = tw.train(real_data / "adult.csv", "target", model="boosting", candidates=1, independent=True)
    assert run.evaluate(real_data / "adult_test.csv").test["roc_auc"].value > 0.92


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "target", "metric", "least"),
    [
        ("iris.csv", "species", "accuracy", 0.93),
        ("sms_spam.csv", "v1", "roc_auc", 0.98),
    ],
)
def test_the_score(real_data, file, target, metric, least):
    assert tw.train(real_data / file, target, budget=10, **QUICK).summary.test[metric].value > least


@pytest.mark.slow
def test_ames(real_data):
    summary = tw.train(real_data / "ames_train.csv", "SalePrice", **TWO).summary
    assert summary.test["mae"].value < summary.baseline["mae"].value / 3


def test_fourteen_rows(real_data):
    run = tw.train(real_data / "weather_nominal.csv", "play", **TWO)
    assert run.predict(real_data / "weather_nominal.csv").height == 14


def test_spellings_are_merged_and_real_categories_are_not(real_data):
    mart = tw.prepare(real_data / "big_mart_train.csv", "Item_Outlet_Sales")
    assert mart.train.select(pl.col("^Item_Fat.*$")).columns == [
        "Item_Fat_Content_Low Fat",
        "Item_Fat_Content_Regular",
    ]
    assert "MergeSpellings" not in tw.prepare(real_data / "ames_train.csv", "SalePrice").recipe.to_toml()


@pytest.mark.slow
def test_call_duration_gets_both_scores(real_data):
    summary = tw.train(real_data / "bank_additional.csv", "y", **TWO).summary
    assert [(s.kind, s.column) for s in summary.other_scores if "column" in s.kind] == [
        ("with_column", "duration"),
        ("without_column", "duration"),
    ]


def test_store_sales_are_also_scored_by_time(real_data):
    summary = tw.train(real_data / "walmart_store_sales.csv", "Weekly_Sales", **QUICK).summary
    assert ("by_time", "Date") in [(score.kind, score.column) for score in summary.other_scores]
