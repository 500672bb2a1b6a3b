"""Records and lists of them are read as a frame of the same values is."""

from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tabwright as tw
from tabwright import Recipe, steps

RANDOM = np.random.default_rng(0)
MINUTES = RANDOM.integers(600, size=80)
FRAME = pd.DataFrame(
    {
        "wait": pd.to_timedelta(MINUTES, "min"),
        "seen": pd.Timestamp("2024-01-01 09:00") + pd.to_timedelta(RANDOM.integers(300, size=80), "D"),
        "plan": RANDOM.choice(["basic", "pro"], 80),
        "n": RANDOM.integers(9, size=80),
        "y": MINUTES / 60 + RANDOM.normal(size=80),
    }
)
ROW = {"wait": timedelta(minutes=90), "seen": "2024-03-01 09:00:00", "plan": "pro", "n": 3}


@pytest.fixture(scope="module")
def run():
    return tw.train(FRAME, "y", model="linear", candidates=1, independent=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("wait", pd.Timedelta("90min")),
        ("wait", np.timedelta64(90, "m")),
        ("wait", np.timedelta64(5400 * 10**9, "ns")),
        ("wait", pa.scalar(timedelta(minutes=90))),
        ("seen", pd.Timestamp("2024-03-01 09:00")),
        ("seen", np.datetime64("2024-03-01T09:00", "ns")),
        ("plan", np.str_("pro")),
        ("n", np.int8(3)),
        ("n", np.array(3.0)),
        ("n", Decimal(3)),
    ],
)
def test_a_scalar_of_any_library_is_its_value(run, name, value):
    assert run.predict(ROW | {name: value}) == run.predict(ROW)
    assert run.recipe.transform_record(ROW | {name: value}) == run.recipe.transform_record(ROW)


@pytest.mark.parametrize("gap", [pd.NA, pd.NaT, np.nan, np.timedelta64("NaT", "s")], ids=repr)
@pytest.mark.parametrize("name", list(ROW))
def test_each_missing_value_is_missing(run, name, gap):
    assert run.predict(ROW | {name: gap}) == run.predict(ROW | {name: None})


def test_a_list_of_dicts_is_a_table(run):
    records = FRAME.to_dict("records")
    assert tw.read(records).equals(tw.read(FRAME))
    assert [row["prediction"] for row in run.predict(records)] == run.predict(FRAME)["prediction"].tolist()
    assert (
        tw.train(records, "y", model="linear", candidates=1, independent=True).summary.test
        == run.summary.test
    )


def test_a_recipe_gives_a_list_for_a_list():
    recipe = Recipe(
        [steps.Join(["plan"], table="plans"), steps.Impute(["n"])],
        tables={"plans": [{"plan": "pro", "fee": 9}]},
    )
    prepared = recipe.fit_transform([{"plan": "pro", "n": 2}, {"plan": "basic"}])[1]
    assert prepared == [{"plan": "pro", "n": 2, "fee": 9}, {"plan": "basic", "n": 2, "fee": None}]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_durations_are_exact_seconds_in_any_unit(unit):
    waits = pl.Series([timedelta(seconds=30_600), None, timedelta(seconds=0.5)], dtype=pl.Duration(unit))
    assert tw.read(pl.DataFrame({"wait": waits}))["wait"].to_list() == [30_600.0, None, 0.5]
