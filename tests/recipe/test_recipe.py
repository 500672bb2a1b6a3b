import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tabwright import Recipe, TabwrightError, columns, steps
from tabwright.io.saved.archive import load

TABLE = pl.DataFrame(
    {
        "id": range(8),
        "age": [41, None, 30, 55, 23, 67, 35, 29],
        "plan": ["basic", "pro", None, "basic", "pro", "basic", "pro", "basic"],
        "city": ["Leeds", "York", "Leeds", "Ely", "York", "Leeds", "Ely", "York"],
        "churned": ["no", "yes", "no", "no", "yes", "no", "yes", "no"],
    }
)
RECIPE = Recipe(
    [
        steps.Impute(columns.numeric(), method="median"),
        steps.Scale(columns.numeric()),
        steps.OneHot(["plan"]),
        steps.TargetEncode(["city"]),
    ]
)


@pytest.fixture(scope="module")
def fitted():
    return RECIPE.fit(TABLE, target="churned", identifiers=["id"])


def test_selectors_leave_the_target_and_identifiers_alone(fitted):
    result = fitted.transform(TABLE)
    assert result.select("id", "churned").equals(TABLE.select("id", "churned"))
    assert result.columns == ["id", "age", "city", "churned", "plan_basic", "plan_pro", "plan_missing"]


def test_a_record_equals_its_row_in_a_batch(fitted):
    new = TABLE.drop("churned", "id")
    assert [fitted.transform_record(row) for row in new.to_dicts()] == fitted.transform(new).to_dicts()


@pytest.mark.parametrize("gap", [None, float("nan"), np.float32("nan"), pd.NA])
def test_any_gap_in_a_record_is_missing(fitted, gap):
    result = fitted.transform_record({"age": gap, "plan": gap, "city": "Leeds"})
    assert result == fitted.transform_record({"age": np.int64(35), "plan": None, "city": "Leeds"})


def test_the_kind_of_table_given_comes_back(fitted):
    frame = TABLE.to_pandas().set_axis(list("abcdefgh"))
    assert list(fitted.transform(frame).index) == list("abcdefgh")
    assert isinstance(fitted.transform(TABLE.to_arrow()), pa.Table)


def test_reordered_and_extra_columns_change_nothing(fitted):
    shuffled = TABLE.select(reversed(TABLE.columns)).with_columns(extra=1)
    assert fitted.transform(shuffled).drop("extra").equals(fitted.transform(TABLE))


def test_an_absent_or_retyped_column_is_named(fitted):
    with pytest.raises(TabwrightError, match="needs 'age'"):
        fitted.transform(TABLE.drop("age"))
    with pytest.raises(TabwrightError, match="needs 'age'"):
        fitted.transform_record({"plan": "pro", "city": "Ely"})
    with pytest.raises(TabwrightError, match=r"'age' was a number column .* 'old'"):
        fitted.transform_record({"age": "old", "plan": "pro", "city": "Ely"})


def test_a_column_that_feeds_no_feature_is_not_needed():
    fitted = Recipe([steps.OneHot(["plan"]), steps.Drop(columns.derived_from("plan"))]).fit(TABLE)
    assert fitted.transform(TABLE.select("age")).columns == ["age"]


def test_a_column_empty_at_fit_is_dropped_and_reported():
    fitted = Recipe([steps.Impute()]).fit(pl.DataFrame({"a": [1.0, None], "b": [None, None]}))
    assert fitted.transform(pl.DataFrame({"a": [None], "b": [5]})).to_dicts() == [{"a": 1.0}]
    assert fitted.findings[0].columns == ("b",)


def test_lineage_reaches_the_inputs(fitted):
    assert fitted.lineage()["plan_pro"] == ("plan",)


def test_saving_and_pickling_change_nothing(fitted, tmp_path):
    fitted.transform_record(TABLE.row(0, named=True))
    fitted.save(tmp_path / "prep.tabwright")
    for copy in (load(tmp_path / "prep.tabwright"), pickle.loads(pickle.dumps(fitted))):
        assert copy.transform(TABLE).equals(fitted.transform(TABLE))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: steps.Scale(metod="robust"), "Scale has no option 'metod'. Did you mean 'method'"),
        (lambda: steps.Scale(method="z"), "Scale: method='z' is wrong: it should be 'standard'"),
        (lambda: Recipe([steps.Scale]), "is not one"),
        (
            lambda: Recipe([steps.Scale(["aeg"])]).fit(TABLE),
            "Scale: There is no column 'aeg'. Did you mean 'age'",
        ),
        (lambda: Recipe([steps.Scale(["city"])]).fit(TABLE), "Scale: 'city' is a category column"),
        (lambda: Recipe([steps.OneHot(["churned"])]).fit(TABLE, "churned"), "'churned' is the target"),
        (lambda: RECIPE.fit(TABLE), "TargetEncode: .*target="),
        (lambda: RECIPE.fit(TABLE, "churn"), "Did you mean 'churned'"),
        (lambda: RECIPE.fit(TABLE.clear(), "churned"), "no rows"),
    ],
)
def test_mistakes_are_explained(attempt, message):
    with pytest.raises(TabwrightError, match=message):
        attempt()
