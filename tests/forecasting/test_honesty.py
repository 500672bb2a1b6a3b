"""No forecast or choice sees its future, and the reported errors are the real ones."""

from dataclasses import fields
from datetime import date

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.forecasting import training
from tabwright.forecasting.backtest import origins_of
from tests.forecasting.tables import kinds, quick, shops, split, wape

pytestmark = pytest.mark.filterwarnings(
    "ignore::tabwright.core.findings.TabwrightWarning", "error::RuntimeWarning"
)


@pytest.fixture
def searched(monkeypatch):
    def run(table):
        found, search = [], training.search
        with monkeypatch.context() as patch:
            patch.setattr(training, "search", lambda *given: found.append(search(*given)) or found[0])
            quick(table, known="promotion", candidates=9)
        return found[0]

    return run


def test_values_after_an_origin_change_nothing_at_that_origin(searched):
    random = np.random.default_rng(0)
    table = shops(4, 60, noise=0.1).with_columns(visitors=random.normal(size=240))
    before = searched(table)
    for origin in np.unique(before.test.origins)[[0, -1]]:
        is_later = pl.int_range(pl.len()).over("shop") > origin
        wild = {
            name: pl.when(is_later).then(random.normal(0, 5000, 240)).otherwise(name)
            for name in ("sales", "visitors")
        }
        after = searched(table.with_columns(**wild))
        assert after.scores == before.scores and (after.weights == before.weights).all()
        made_then = before.test.origins <= origin
        for name in {each.name for each in fields(before.test)} - {"truth", "unit"}:
            assert (getattr(after.test, name)[made_then] == getattr(before.test, name)[made_then]).all(), name
        assert (after.test.truth[made_then] != before.test.truth[made_then]).any()


@pytest.mark.parametrize("series", [1, 10, 1000])
def test_origins_are_in_order(series):
    for length in (6, 7, 10, 25, 130, 5000):
        for horizon in (1, 3, 12, 48):
            validation, test = origins_of(length, horizon, series)
            assert test[0] >= 1 and test[-1] + min(horizon, length // 3) == length - 1
            assert (validation >= 0).all() and (validation < test[0]).all()


def test_scores_agree_with_a_plain_calculation():
    past, later = split(shops(), 7)
    run = quick(past, known="promotion")
    result, forecast = run.evaluate(later), run.predict(later)
    errors = (
        later.with_columns(error=(forecast["prediction"] - later["sales"]).abs())
        .group_by("shop")
        .agg(pl.mean("error"))
    )
    units = past.group_by("shop").agg(unit=pl.col("sales").diff(7).abs().mean())
    assert result.test["mase"].value == pytest.approx(
        errors.join(units, on="shop").select((pl.col("error") / pl.col("unit")).mean()).item(), rel=1e-3
    )
    assert result.test["wape"].value == pytest.approx(wape(forecast, later["sales"]), rel=1e-3)
    last_week = split(past, 7)[1].rename({"sales": "prediction"})
    assert result.baseline["wape"].value == pytest.approx(wape(last_week, later["sales"]))
    assert result.interval_coverage == later["sales"].is_between(forecast["low"], forecast["high"]).mean()


def test_intervals_follow_the_step_and_the_series():
    random = np.random.default_rng(0)
    sizes = np.repeat([1.0, 100.0], 75)[:, None]
    walks = (random.normal(size=(150, 70)).cumsum(axis=1) - 100) * sizes
    table = pl.DataFrame(
        {
            "id": np.repeat(np.arange(150), 70),
            "year": np.tile(np.arange(1950, 2020), 150),
            "sales": walks.ravel(),
        }
    )
    past, later = split(table, 9, "year")
    for level in (0.9, 0.5):
        made = quick(past, time="year", horizon=9, level=level).predict(later)
        inside = later["sales"].is_between(made["low"], made["high"]).to_numpy().reshape(150, 9)
        for part in (inside[:75], inside[75:], inside[:, :3], inside[:, -3:]):
            assert part.mean() == pytest.approx(level, abs=0.1)
    widths = (made["high"] - made["low"]).to_numpy().reshape(150, 9) / sizes
    assert widths[:, -1].mean() / widths[:, 0].mean() == pytest.approx(3, rel=0.25)


def test_a_known_column_helps_and_an_unknown_one_cannot_leak():
    table = shops().with_columns(takings=pl.col("sales") * 3)
    past, later = split(table, 7)
    blind, told = quick(past, candidates=9), quick(past, known="promotion")
    assert told.summary.test["wape"].value < 0.04 < 0.08 < blind.summary.test["wape"].value
    assert wape(told.predict(later), later["sales"]) < 0.04
    assert blind.predict(later).equals(blind.predict(later.select("shop", "date")))


def test_a_leading_column_is_used_through_its_past():
    orders = np.random.default_rng(0).normal(size=(10, 101))
    table = (
        shops(10, 100)
        .drop("promotion")
        .with_columns(orders=orders[:, 1:].ravel(), sales=100 + 10 * orders[:, :-1].ravel())
    )
    summary = quick(table, horizon=1, candidates=9).summary
    assert summary.past == ("orders",)
    assert summary.test["mae"].value < 0.7 * quick(table, horizon=1, drop="orders").summary.test["mae"].value


def test_holidays():
    import holidays

    table = (
        shops(2, 520).with_columns(sales=pl.col("sales") / (1 + 0.4 * pl.col("promotion"))).drop("promotion")
    )
    table = table.with_columns(
        pl.col("sales") * (1 - 0.6 * pl.col("date").is_in(list(holidays.US(years=[2023, 2024]))))
    )
    memorial_day = table.filter(pl.col("date") == date(2024, 5, 27))
    run = quick(table.filter(pl.col("date") < date(2024, 5, 24)), holidays="us", candidates=2)
    assert wape(run.predict(memorial_day), memorial_day["sales"]) < 0.15


def test_a_recipe_with_lags_says_how_far_ahead_its_score_is():
    table, fast = shops(), {"model": "linear", "candidates": 1}
    for step, ahead in (
        (tw.steps.Lag(["sales"], order_by="date", by="shop", rows=[1, 7]), "one step ahead"),
        (tw.steps.Lag(["sales"], order_by="date", by="shop", periods="7d"), "at most 7d ahead"),
    ):
        said = [
            f.message for f in tw.train(table, "sales", recipe=tw.Recipe([step]), **fast).summary.findings
        ]
        assert any(ahead in message and "--horizon" in message for message in said)
    run = quick(table, recipe=tw.Recipe([step]))
    assert run.summary.test == quick(table).summary.test
    assert run.predict(split(shops(days=122), 2)[1].select("shop", "date"))["prediction"].null_count() == 0


@pytest.mark.slow
def test_a_table_of_series_gets_one_suggestion():
    def suggestions(table):
        findings = tw.train(table, "sales", model="linear", candidates=1).summary.findings
        return [finding.message for finding in findings if "--horizon" in finding.message]

    (message,) = suggestions(shops())
    assert "3 series by 'shop'" in message and "--time date --horizon 28" in message
    assert not suggestions(shops().with_columns(pl.col("date").sample(360, with_replacement=True, seed=0)))


@pytest.mark.slow
def test_the_reported_error_on_walmart_is_near_the_real_one(real_data):
    past, later = split(tw.read(real_data / "walmart_store_sales.csv"), 13, "Date")
    run = quick(past, "Weekly_Sales", "Date", 13, candidates=9)
    real = run.evaluate(later)
    assert "worse_than_baseline" not in kinds(run)
    for name in ("mase", "wape"):
        assert run.summary.test[name].value == pytest.approx(real.test[name].value, rel=0.25)
        assert real.test[name].value < 0.75 * real.baseline[name].value
