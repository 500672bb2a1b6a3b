"""The expected figures are those of the notes that come with the public tables."""

import re
from datetime import date, time
from functools import cache

import polars as pl
import pytest

from tabwright.io.read.table import read_table


@pytest.fixture(scope="module")
def real(real_data):
    return cache(lambda name: read_table(real_data / name))


def named(reading, kind):
    return [name for finding in reading.findings if finding.kind == kind for name in finding.columns]


def test_every_file_has_its_rows(real_data, real):
    listed = re.findall(
        r"^\| (\S+\.(?:csv|xlsx?))[^|]*\| (\d+) \|", (real_data / "README.md").read_text(), re.M
    )
    expected = {path.name: int(rows) for pattern, rows in listed for path in real_data.glob(pattern)}
    for path in real_data.glob("smell_sensor_*.csv"):  # The notes give the rows of only one of these.
        expected[path.name] = len(path.read_text().splitlines()) - 1
    assert len(expected) > 40
    assert {name: real(name).frame.height for name in expected} == expected
    assert {name for name in expected if real(name).bad_rows.any()} == {
        "google_play_store.csv",
        "algerian_fires.csv",
    }


@pytest.mark.parametrize(
    ("file", "column", "kind", "gaps"),
    [
        ("titanic_train.csv", "Age", "number", 177),
        ("titanic_train.csv", "Cabin", "category", 687),
        ("titanic_train.csv", "Ticket", "category", 0),
        ("titanic3.xls", "body", "number", 1309 - 121),
        ("titanic3.csv", "boat", "category", 1309 - 486),
        ("telco_churn.csv", "TotalCharges", "number", 11),
        ("ames_train.csv", "LotFrontage", "number", 259),
        ("ames_train.csv", "Alley", "category", 0),
        ("adult.csv", "workclass", "category", 1836),
        ("bank_additional.csv", "pdays", "number", 3959),
        ("air_quality_uci.csv", "CO(GT)", "number", 1683),
        ("air_quality_uci.csv", "NMHC(GT)", "number", 8443),
        ("kidney_disease.csv", "rbc", "category", 152),
        ("google_play_store.csv", "Rating", "number", 1474),
        ("google_play_store.csv", "Size", "number", 1695),
        ("big_mart_train.csv", "Item_Weight", "number", 1463),
        ("sms_spam.csv", "v2", "text", 0),
        ("northwind_orders.csv", "shippedDate", "date", 21),
        ("northwind_orders.csv", "shipRegion", "category", 507),
        ("world_bank_gdp.csv", "2015", "number", 248),
        ("weather_nominal.csv", "windy", "boolean", 0),
        ("walmart_store_sales.csv", "Date", "date", 0),
    ],
)
def test_kinds_and_gaps(real, file, column, kind, gaps):
    assert (real(file).schema[column].kind, real(file).frame[column].null_count()) == (kind, gaps)


def test_regions_under_their_own_titles(real):
    fires = real("algerian_fires.csv")
    regions = ["Bejaia Region Dataset"] * 122 + ["Sidi-Bel Abbes Region Dataset"] * 122
    assert fires.frame["section"].to_list() == regions
    assert set(fires.frame["Classes"]) == {"fire", "not fire"}
    assert [note[:9] for note in fires.notes.filter(fires.bad_rows)] == ["line 171 "]


def test_a_survey_with_two_header_rows(real):
    answers = real("steak_survey.csv").frame["How do you like your steak prepared?"]
    assert set(answers.drop_nulls()) == {"Rare", "Medium rare", "Medium", "Medium Well", "Well"}


def test_particulars(real):
    assert real("air_quality_uci.csv").frame.row(0)[:3] == (date(2004, 3, 10), time(18), 2.6)
    kidney = real("kidney_disease.csv").frame
    assert set(kidney["classification"]) == {"ckd", "notckd"}
    assert kidney.select("pcv", "wc", "rc", "dm").dtypes == [pl.Int64, pl.Int64, pl.Float64, pl.Boolean]
    store = real("google_play_store.csv")
    assert store.bad_rows.arg_true().to_list() == [10472]
    first = store.frame.select("Size", "Installs", "Price", "Last Updated").row(0)
    assert first == (19_000_000, 10_000, 0, date(2018, 1, 7))
    assert (real("big_mart_train.csv").frame["Item_Fat_Content"] == "Low Fat").sum() == 5089 + 112
    zeros = named(real("pima_diabetes.csv"), "suspect_zeros")
    assert zeros == ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]
    assert real("breast_cancer_wisconsin.csv").frame.width == 32
    assert real("bls_cpi.xlsx").frame.columns[:2] == ["Year", "Jan"]
    assert "05021" in real("northwind_customers.csv").frame["postalCode"]
    for file, key in [
        ("telco_churn.csv", "customerID"),
        ("bike_hour.csv", "instant"),
        ("ames_train.csv", "Id"),
    ]:
        assert named(real(file), "identifier") == [key]
