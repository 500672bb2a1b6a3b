from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tabwright import Recipe, TabwrightError
from tabwright.demo import demo
from tabwright.steps import Derive, FutureTarget, ImputeOrdered, Lag, Rolling

METHODS = ["mean", "sum", "min", "max", "median", "std"]
ALONG = {"order_by": "t", "by": "g"}


@pytest.fixture(scope="module")
def series():
    """Three irregular hourly series with gaps, shuffled together."""
    random = np.random.default_rng(0)
    cells = random.choice(360, 240, replace=False)
    x = np.where(random.random(240) < 0.2, np.nan, random.normal(size=240))
    return pd.DataFrame(
        {"g": cells % 3, "t": pd.Timestamp("2024-03-01") + pd.to_timedelta(cells // 3, "h"), "x": x}
    )


def prepared(step, rows, **roles):
    return Recipe([step]).fit_transform(rows, **roles)[1]


def each_group(series, function):
    parts = [
        pd.Series(np.asarray(function(rows.set_index("t").x)), rows.index)
        for _, rows in series.sort_values("t").groupby("g")
    ]
    return pd.concat(parts).sort_index()


def test_lags_agree_with_pandas(series):
    result = prepared(Lag(["x"], rows=[1, 3], **ALONG), series)
    assert result.t.equals(series.t.astype(result.t.dtype))
    assert_allclose(result.x_lag_3, each_group(series, lambda x: x.shift(3)))
    result = prepared(Lag(["x"], periods=timedelta(hours=2), **ALONG), series)
    assert_allclose(result.x_lag_7200s, each_group(series, lambda x: x.shift(freq="2h").reindex(x.index)))


@pytest.mark.parametrize("current", [False, True])
@pytest.mark.parametrize(("option", "length"), [("rows", 7), ("window", "9h")])
def test_rolling_agrees_with_pandas(series, option, length, current):
    step = Rolling(["x"], method=METHODS, min_count=2, include_current=current, **{option: length}, **ALONG)
    result, closed = prepared(step, series), "right" if current else "left"
    for method in METHODS:
        expected = each_group(series, lambda x, m=method: x.rolling(length, 2, closed=closed).agg(m))
        assert_allclose(result[f"x_{method}_{length}"], expected, atol=1e-12)


def test_a_window_loses_nothing_to_the_values_outside_it():
    result = demo(
        Rolling(order_by="t", rows=2, method=["sum", "std"]), t=range(4), x=[1e20, 1.7e9, 1.7e9 + 1, 0]
    )
    assert (result["x_sum_2"][3], result["x_std_2"][3]) == (3.4e9 + 1, 0.7071)


def test_calendar_and_fractional_periods():
    assert demo(Lag(order_by="t", periods=1), t=[1 / 3, 4 / 3], x=[1, 2])["x_lag_1"] == [None, 1]
    months = [date(2024, 1, 1), date(2024, 2, 1), date(2024, 3, 1)]
    assert demo(Lag(order_by="t", periods="1 month"), t=months, x=[1, 2, 3])["x_lag_1mo"] == [None, 1, 2]
    assert demo(Lag(order_by="t", periods=0.1), t=[0.1, 0.2, 0.3], x=[1, 2, 3])["x_lag_0.1"] == [None, 1, 2]


@pytest.mark.parametrize(
    "step",
    [Lag(["y"], order_by="t"), Rolling(["y"], order_by="t", rows=3), Rolling(["y"], order_by="t", window=3)],
)
def test_no_feature_holds_a_target_of_the_same_time_or_later(step):
    random = np.random.default_rng(1)
    rows = pl.DataFrame({"t": random.integers(12, size=60), "y": random.normal(size=60)})
    changed = rows.with_columns(y=pl.col("y") + 100 * (pl.col("t") >= 6))
    before, after = (prepared(step, each, target="y").drop("y") for each in (rows, changed))
    assert before.filter(pl.col("t") <= 6).equals(after.filter(pl.col("t") <= 6)) and not before.equals(after)


COMING = FutureTarget("x", order_by="t", window=1, name="y")


@pytest.mark.parametrize(
    ("steps", "roles", "message"),
    [
        ([Rolling(["x"], order_by="t", rows=2, include_current=True)], {"target": "x"}, "its own answer"),
        ([Lag(["t"], order_by="t", by="x")], {"target": "x"}, "by the target 'x'"),
        ([ImputeOrdered(["x"], order_by="t")], {"target": "x"}, "not a true one"),
        ([ImputeOrdered(["x"], order_by="t", method="linear")], {"time": "t"}, "reads later rows"),
        ([ImputeOrdered(["x"], order_by="t", method="trend")], {"time": "made later"}, "reads later rows"),
        ([Lag(["x"], order_by="back")], {"time": "t"}, "goes against"),
        ([COMING], {"target": "x"}, "must never be a feature"),
        ([COMING], {"target": "other"}, "must never be a feature"),
        ([COMING, Lag(["y"], order_by="t")], {}, "tell of the future"),
        ([COMING, Derive(formulas={"z": "y * 2"})], {}, "from the target"),
        ([Lag(order_by="t", periods="1d")], {}, "holds numbers"),
    ],
)
def test_what_would_leak_or_mislead_is_refused(steps, roles, message):
    with pytest.raises(TabwrightError, match=message):
        Recipe(steps).fit(pl.DataFrame({"t": [1, 2, 3], "back": [3, 2, 1], "x": [1.5, None, 2.5]}), **roles)


def test_new_rows_need_the_target_only_if_it_is_lagged():
    rows = pl.DataFrame({"t": [1, 2, 3], "x": [1.5, 2.5, 3.5]})
    fitted = Recipe([Lag(["x"], order_by="t")]).fit(rows, "x")
    assert fitted.transform(pl.DataFrame({"t": [3, 4], "x": [3.5, None]}))["x_lag_1"].to_list() == [None, 3.5]
    with pytest.raises(TabwrightError, match="needs 'x'"):
        fitted.transform(rows.drop("x"))
    with pytest.raises(TabwrightError, match="the 1 row before"):
        fitted.transform_record({"t": 4, "x": None})
    fitted = Recipe([COMING.replace(name="x")]).fit(rows, "x")
    assert fitted.transform(rows.drop("x")).to_dict(as_series=False) == {"t": [1, 2, 3]}


def test_growth_of_five_per_cent_a_year():
    years = range(2008, 2025)
    rows = {
        "year": years,
        "x": [None if y in (2012, 2018, 2023) else 1000 * 1.05 ** (y - 2008) for y in years],
    }
    for method, expected in {
        "geometric": [1215.51, 1628.89, 2078.93],
        "linear": [1216.96, 1630.84, 2081.40],
    }.items():
        filled = demo(ImputeOrdered(order_by="year", method=method), **rows)["x"]
        assert [filled[4], filled[10], filled[15]] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({}, lambda x: x.ffill()),
        ({"max_age": "2h"}, lambda x: x.dropna().reindex(x.index, method="ffill", tolerance="2h")),
        ({"method": "linear"}, lambda x: x.interpolate("time", limit_area="inside")),
    ],
)
def test_filling_agrees_with_pandas(series, options, peer):
    assert_allclose(prepared(ImputeOrdered(["x"], **options, **ALONG), series).x, each_group(series, peer))


@pytest.mark.parametrize(
    ("options", "formula"),
    [({"method": "trend"}, "x ~ h"), ({"method": "seasonal", "season": "weekday"}, "x ~ h + C(d)")],
)
def test_trends_agree_with_least_squares(series, options, formula):
    def peer(x):
        rows = pd.DataFrame(
            {"x": x, "h": (x.index - x.index[0]) / pd.Timedelta("1h"), "d": x.index.day_of_week}
        )
        return x.fillna(smf.ols(formula, rows).fit().predict(rows))

    assert_allclose(prepared(ImputeOrdered(["x"], **options, **ALONG), series).x, each_group(series, peer))


def test_rows_without_a_group_or_a_time_keep_their_values_and_lend_none():
    rows = {"g": ["a", "a", None, None, "a"], "t": [1, None, 1, 2, 2], "x": [1, 7, 8, None, None]}
    assert demo(ImputeOrdered(["x"], **ALONG), **rows)["x"] == [1, 7, 8, None, 1]


@pytest.mark.parametrize("by_group", [False, True])
def test_the_future_target_is_the_window_that_follows(series, by_group):
    step = FutureTarget("x", window="8h", method="max", ends_by_group=by_group, **ALONG)
    result, ahead = prepared(step, series), pd.Timedelta("8h")
    assert (step.horizon, step.order_by) == (28_800, "t")
    for row in result.itertuples():
        own = series[series.g == row.g]
        known = row.t + ahead <= (own if by_group else series).t.max()
        assert_allclose(
            row.x_next, own.x[(own.t > row.t) & (own.t <= row.t + ahead)].max() if known else np.nan
        )


def test_events_in_another_table_make_the_target():
    events = {"who": ["a", "a", "b"], "at": [datetime(2024, 1, day) for day in (1, 3, 9)], "id": [1, 2, 3]}
    step = FutureTarget("id", table="e", other_on=["who", "at"], window="2d", method="count", **ALONG)
    days = [date(2024, 1, day) for day in (1, 1, 7, 8)]
    assert demo(step, tables={"e": events}, g=["a", "c", "b", "b"], t=days)["id_next"] == [1, 0, 1, None]


@pytest.mark.parametrize(
    ("start", "per_unit"), [(0, 3), (100_000, 10), (1_700_000_000, 1), (17 * 10**9, 10), (17 * 10**14, 1)]
)
def test_float_times_give_what_whole_ticks_give(start, per_unit):
    ticks = start + np.flatnonzero(np.random.default_rng(0).random(600) < 0.7)

    def results(times, tick):
        common = {"columns": ["x"], "order_by": "t"}
        rows = pl.DataFrame({"t": times, "x": [None if i % 3 else float(i) for i in range(len(times))]})
        every = [
            Lag(**common, periods=3 * tick),
            Rolling(**common, window=3 * tick, method="sum"),
            Rolling(**common, window=3 * tick, method="sum", include_current=True),
            FutureTarget(**common, window=3 * tick, method="sum"),
            ImputeOrdered(**common, max_age=2 * tick),
        ]
        return [prepared(step, rows).to_series(-1).to_list() for step in every]

    assert results(ticks / per_unit, 1 / per_unit) == results(ticks, 1)


@pytest.mark.parametrize(("dtype", "span"), [(pl.UInt64, 1000), (pl.Datetime("ns"), "1ms")])
def test_nanoseconds_count(dtype, span):
    step = 1000 if span == 1000 else 10**6
    times = pl.Series([17 * 10**17 + 1 + step * i for i in range(3)]).cast(dtype)
    rows = pl.DataFrame({"t": times, "x": [1, 2, 4]})
    assert prepared(FutureTarget("x", order_by="t", window=span), rows)["x_next"].to_list() == [2, 4, None]
    assert prepared(Lag("x", order_by="t", periods=span), rows).to_series(-1).to_list() == [None, 1, 2]
