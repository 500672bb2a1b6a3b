from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tabwright import Recipe, TabwrightError
from tabwright.demo import demo
from tabwright.steps import Aggregate, Reshape


def prepared(step, rows, **roles):
    return Recipe([step]).fit_transform(rows, **roles)[1]


@pytest.mark.parametrize(
    "method", ["mean", "sum", "min", "max", "median", "std", "count", "distinct", "first", "last"]
)
def test_groups_agree_with_pandas(method):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(12, size=(900, 3)), columns=["a", "b", "x"]).mask(
        random.random((900, 3)) < 0.1
    )
    groups = rows.groupby(["a", "b"], dropna=False).x
    expected = (
        groups.sum(min_count=1) if method == "sum" else groups.agg(method.replace("distinct", "nunique"))
    )
    assert_allclose(prepared(Aggregate(by=["a", "b"], method=method), rows), expected.reset_index())


def test_the_mean_of_each_three_hours():
    hours = [datetime(2024, 1, 1, hour) for hour in range(7)]
    result = demo(Aggregate(time="t", every="3h"), t=hours, x=[24.1, 24.3, 23.8, 24.5, 22.9, 24.2, 23.9])
    assert result == {"t": hours[::3], "x": pytest.approx([24.067, 23.867, 23.9], abs=5e-4)}


@pytest.mark.parametrize(
    ("every", "rule", "zone"), [("1mo", "MS", None), ("6h", "6h", None), ("1d", "D", "Europe/London")]
)
def test_empty_buckets_agree_with_pandas(every, rule, zone):
    random = np.random.default_rng(1)
    times = pd.Timestamp("2024-01-01", tz=zone) + pd.to_timedelta(random.integers(9000, size=20), "h")
    rows = pd.DataFrame({"g": random.integers(2, size=20), "t": times, "x": random.normal(size=20)})
    result = prepared(Aggregate(by="g", time="t", every=every, method="sum", keep_empty=True), rows)
    expected = rows.set_index("t").groupby("g").x.resample(rule).sum().reset_index()
    assert result.t.tolist() == expected.t.tolist()
    assert_allclose(result.x, expected.x)


def test_fractional_buckets_do_not_drift():
    assert demo(Aggregate(time="t", every=0.1, count_as="n"), t=[0.3, 0.39, 0.7]) == {
        "t": [0.3, 0.7],
        "n": [2, 1],
    }


def test_a_stray_time_is_refused_before_it_fills_memory():
    with pytest.raises(TabwrightError, match="stray time"):
        demo(Aggregate(time="t", every="1s", keep_empty=True), t=[date(1900, 1, 1), date(2024, 1, 1)])


def test_small_integers_do_not_wrap():
    rows = pl.DataFrame({"g": [1, 1], "x": pl.Series([1_500_000_000] * 2, dtype=pl.Int32)})
    assert prepared(Aggregate(by="g", method="sum"), rows)["x"].to_list() == [3e9]


@pytest.mark.parametrize("step", [Aggregate(["x"], by="g"), Reshape(["x"], by="g", names="n")])
def test_a_target_is_carried_and_new_rows_may_lack_it(step):
    rows = pl.DataFrame(
        {"id": [1, 2, 3], "g": [1, 1, 2], "n": [*"aba"], "x": [1, 2, 3], "y": ["no", "no", "yes"]}
    )
    fitted, result = Recipe([step]).fit_transform(rows, "y", identifiers="id")
    assert result["y"].to_list() == ["no", "yes"]
    assert fitted.transform(rows.drop("y", "id")).equals(result.drop("y"))
    with pytest.raises(TabwrightError, match="'y' differs among the rows with 'g' = 1"):
        prepared(step, rows.with_columns(y=pl.col("n")), target="y")


@pytest.mark.parametrize(
    ("step", "target", "message"),
    [
        (Aggregate(["y"], by="g", method=["sum", "max"]), "y", "only one summary"),
        (Aggregate(["y"], by="g", method=["sum", "max"]), "y_sum", "same values as the target"),
        (Aggregate(by="y"), "y", "by the target 'y'"),
        (Aggregate(["g"], by="y"), None, "'g' is a category column, so it has no mean"),
        (Reshape(["y"], method="long"), "y", "mix it with features"),
        (Reshape(method="long"), None, "cannot hold both"),
        (Reshape(["x"], by="g", names="y"), None, "More than one row has 'g' = 'a' and 'y' = 1"),
    ],
)
def test_mistakes_are_refused(step, target, message):
    with pytest.raises(TabwrightError, match=message):
        demo(step, target=target, g=["a", "a"], x=[1, 2], y=[1, 1])


def test_reshaping_agrees_with_pandas_and_reverses():
    cells = np.random.default_rng(2).choice(120, 90, replace=False)
    long = pd.DataFrame({"k": cells // 12, "n": cells % 12, "v": cells * 0.5})
    wide = prepared(Reshape(by="k", names="n"), long)
    assert_allclose(wide.drop(columns="k"), long.pivot(index="k", columns="n", values="v"))
    back = prepared(Reshape(method="long", by="k"), wide).dropna()
    assert list(back.itertuples(index=False)) == [
        (k, f"v_{n}", v) for k, n, v in sorted(long.itertuples(index=False))
    ]


def test_new_rows_get_the_wide_columns_of_training():
    fitted = Recipe([Reshape(by="k", names="n")]).fit(
        pl.DataFrame({"k": [1, 1], "n": ["a", "b"], "v": [1, 2]})
    )
    with pytest.warns(UserWarning, match="missing or new"):
        result = fitted.transform(pl.DataFrame({"k": [5, 5], "n": ["b", "c"], "v": [3, 4]}))
    assert result.to_dicts() == [{"k": 5, "v_a": None, "v_b": 3}]


@pytest.mark.parametrize(
    ("start", "per_unit"), [(-100, 10), (17 * 10**9, 10), (17 * 10**8, 1), (17 * 10**14, 1)]
)
def test_buckets_of_float_times_are_those_of_whole_ticks(start, per_unit):
    ticks = start + np.arange(400)
    step = Aggregate(time="t", every=2 / per_unit, count_as="rows")
    result = prepared(step, pl.DataFrame({"t": ticks / per_unit}))
    assert result.rows() == [(tick / per_unit, 2) for tick in ticks[::2]]
