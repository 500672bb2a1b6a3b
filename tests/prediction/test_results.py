"""What predictions hold: their values, the columns beside them, and the rows that get none."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import TabwrightError, steps
from tabwright.core.findings import TabwrightWarning
from tests.simulated import QUICK
from tests.ways_in import command, orders

MADE = ["prediction", "low", "high", "notes"]


def noise(count, size=1.0):
    return np.random.default_rng(0).normal(0, size, count)


@pytest.mark.parametrize(("first", "last", "time"), [(-8, 100, "day"), (100, -8, "day"), (-8, 100, None)])
def test_a_target_that_was_ever_negative_is_predicted_so(first, last, time):
    rows = pl.DataFrame({"day": [date(2020, 1, 1) + timedelta(days=day) for day in range(1000)]})
    rows = rows.with_columns(y=np.linspace(first, last, 1000) + noise(1000, 0.1))
    predicted = tw.train(rows, "y", time=time, **QUICK).predict(rows)
    assert predicted["prediction"].gather([0, -1]).to_list() == pytest.approx([first, last], abs=1.5)
    assert predicted["low"].min() < -7


def test_the_score_is_that_of_predictions_with_their_floor():
    x = np.linspace(100, -50, 1000)
    rows = pl.DataFrame({"day": range(1000), "x": x, "y": np.maximum(x + noise(1000), 0).round(2)})
    run = tw.train(rows, "y", time="day", keep=["x"], **QUICK)
    assert run.predict(rows)["prediction"].min() == 0
    assert run.summary.test["rmse"].value < 1  # The latest rows are all 0, and the line lies far below.


@pytest.mark.parametrize(("offset", "size"), [(1e12, 1), (-1.7e9, 1e-3), (0, 1e-15)])
def test_rounding_keeps_a_small_signal(offset, size):
    x = np.random.default_rng(1).uniform(-1, 1, 600)
    rows = pl.DataFrame({"x": x, "y": offset + size * (x + noise(600, 0.2))})
    predicted = tw.train(rows, "y", task="regression", **QUICK).predict(rows)["prediction"].to_numpy()
    assert np.abs((predicted - offset) / size - x).max() < 0.1


@pytest.fixture(scope="module")
def sales():
    levels = {"north": 34, "south": 105, "west": 180}
    rows = pl.DataFrame({"shop": list(levels)}).join(pl.DataFrame({"week": range(60)}), how="cross")
    return rows.with_columns(sales=pl.col("shop").replace_strict(levels) + noise(180))


def with_history(sales, step):
    return tw.train(sales, "sales", recipe=tw.Recipe([step, steps.Drop(["shop"])]), **QUICK)


def next_weeks(*weeks, shop="north"):
    return pl.DataFrame({"shop": shop, "week": weeks, "sales": pl.Series([None] * len(weeks), dtype=float)})


@pytest.mark.parametrize(
    ("step", "need"),
    [
        (steps.Lag(["sales"], by="shop", order_by="week"), "Lag needs the 1 row before"),
        (steps.Lag(["sales"], by="shop", order_by="week", periods=2), "Lag needs the rows of the 2 before"),
        (steps.Rolling(["sales"], by="shop", order_by="week", rows=3), "Rolling needs the 3 rows before"),
        (steps.Rolling(["sales"], by="shop", order_by="week", window=3), "Rolling needs the rows of the 3"),
    ],
)
def test_a_row_without_its_history_is_refused(sales, step, need):
    run, new = with_history(sales, step), next_weeks(60)
    for given in (new, new.row(0, named=True), new.drop("sales"), sales.filter(week=59)):
        with pytest.raises(TabwrightError, match=need):
            run.predict(given)
    found = run.predict(pl.concat([sales.filter(pl.col("week") > 56), new]))
    assert found.row(-1)[:3] == ("north", 60, pytest.approx(34, abs=8)) and found["notes"][-1] is None
    assert need in run.predict(new, without_history=True)["notes"][0]


def test_a_window_of_time_that_is_only_partly_given_is_pointed_out(sales):
    run = with_history(sales, steps.Rolling(["sales"], by="shop", order_by="week", window=5))
    with pytest.warns(TabwrightWarning, match="every row of the table may be incomplete"):
        found = run.predict(pl.concat([sales.filter(week=59), next_weeks(60)]))
    assert "history may be incomplete" in found["notes"][-1] and found["prediction"][-1] is not None


@pytest.mark.filterwarnings("ignore:.*training")
@pytest.mark.parametrize("engine", ["local", "streaming"])
def test_only_the_rows_that_lack_history_go_without(sales, small_parts, tmp_path, capsys, engine):
    with_history(sales, steps.Lag(["sales"], by="shop", order_by="week")).save(run := tmp_path / "run")
    rows = pl.concat([sales.filter(shop="north"), next_weeks(60, 61), next_weeks(60, shop="west")])
    rows.write_csv(path := tmp_path / "new.csv")
    assert command("predict", run, path, "--out", tmp_path / "out.csv", "--engine", engine) == 0
    assert "no prediction for 2 rows" in capsys.readouterr().err
    found = pl.read_csv(tmp_path / "out.csv")
    assert found["prediction"].is_null().arg_true().to_list() == [61, 62]
    assert found["notes"].str.contains("no history").arg_true().to_list() == [0, 61, 62]
    rows.tail(1).write_csv(path)
    assert command("predict", run, path, "--out", tmp_path / "none.csv", "--engine", engine) == 1
    assert tw.load(run).evaluate(sales.filter(pl.col("week") > 49)).rows == 27


def test_a_panel_is_keyed_with_no_option(sales):
    run = tw.train(sales, "sales", **QUICK)
    assert run.predict(sales).columns == ["shop", "week", *MADE]
    assert not run.model.numbered


def test_the_group_the_time_and_an_aggregates_key_come_along():
    rows = orders(300, 0).select("opened", "amount", "y", customer=pl.int_range(300) % 60 * 7)
    grouped = tw.train(rows, "y", group="customer", time="opened", **QUICK)
    assert grouped.predict(rows).select("opened", "customer").equals(rows.select("opened", "customer"))
    assert grouped.predict(rows.drop("customer")).columns == ["opened", *MADE]
    recipe = tw.Recipe([steps.Aggregate(["amount", "y"], by="customer")])
    merged = tw.train(rows, "y", recipe=recipe, **QUICK)
    assert merged.predict(rows, keep="amount").columns == ["customer", "amount", *MADE]
    with pytest.raises(TabwrightError, match="no column 'opened' to keep"):
        merged.predict(rows, keep="opened")


@pytest.mark.parametrize("engine", ["local", "streaming"])
def test_kept_columns_come_out_as_they_went_in(orders_run, small_parts, tmp_path, capsys, engine):
    rows = orders(50, 1).with_columns(
        pl.col("plan").str.to_uppercase(), zip=pl.lit("00501"), prediction=pl.lit("1,200 kg")
    )
    rows.write_csv(path := tmp_path / "new.csv")
    arguments = ("predict", orders_run, path, "--out", tmp_path / "out.csv", "--engine", engine)
    assert command(*arguments, "--keep=zipp") == 1 and "'zip'" in capsys.readouterr().err
    assert command(*arguments, *(f"--keep={name}" for name in ("Plan", "zip", "at", "y", "prediction"))) == 0
    found, given = (pl.read_csv(each, infer_schema=False) for each in (tmp_path / "out.csv", path))
    assert found.columns == ["order_id", "plan", "zip", "at", "y", "prediction_2", *MADE]
    assert found[:, :6].rows() == given.select("order_id", "plan", "zip", "at", "y", "prediction").rows()


def test_kept_columns_of_a_frame_and_a_record_keep_their_types(orders_run):
    run, rows = tw.load(orders_run), orders(5, 1).with_columns(size=pl.lit(3, pl.Int8))
    assert run.predict(rows, keep=["at", "size"])[:, 1:3].equals(rows.select("at", "size"))
    assert run.predict(rows.row(0, named=True) | {"ref": "007"}, keep="ref")["ref"] == "007"


@pytest.mark.parametrize("engine", ["local", "streaming"])
def test_the_command_numbers_the_rows_of_a_table_with_no_key(small_parts, tmp_path, engine):
    rows = orders(90, 0).select("plan", "amount", "y")
    tw.train(rows, "y", **QUICK).save(tmp_path / "run")
    rows.write_csv(path := tmp_path / "new.csv")
    assert command("predict", tmp_path / "run", path, "--out", tmp_path / "out.csv", "--engine", engine) == 0
    assert pl.read_csv(tmp_path / "out.csv")["row"].to_list() == list(range(1, 91))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
@pytest.mark.parametrize(
    ("name", "target", "keys"),
    [
        ("walmart_store_sales.csv", "Weekly_Sales", ["Store", "Date"]),
        ("telco_churn.csv", "Churn", ["customerID"]),
        ("flight_fares.xlsx", "Price", ["row"]),
        ("algerian_fires.csv", "Classes", ["day", "month"]),
        ("steak_survey.csv", "How do you like your steak prepared?", ["RespondentID"]),
    ],
)
def test_predictions_for_real_tables_join_back_to_their_rows(real_data, tmp_path, name, target, keys):
    path, out = real_data / name, tmp_path / "out.csv"
    tw.train(path, target, **QUICK).save(tmp_path / "run")
    assert command("predict", tmp_path / "run", path, "--out", out) == 0
    rows, predicted = tw.read(path).with_row_index("row", 1), tw.read(out)
    shared = [column for column in predicted.columns if column in rows]
    assert set(keys) <= set(shared)
    assert rows.join(predicted, on=shared, validate="1:1", nulls_equal=True).height == rows.height


@pytest.fixture(scope="module")
def weighted():
    rows = orders(200, 0).select("amount", "y", w=pl.col("paid") * 99.0 + 1, shop=pl.int_range(200) % 40)
    return tw.train(rows, "y", weight="w", group="shop", **QUICK), rows


@pytest.mark.parametrize(
    ("weight", "said"),
    [
        (None, "this score is unweighted"),
        (pl.lit(None), "this score is unweighted"),
        (pl.when(pl.int_range(200) > 2).then("w"), "missing or negative in 3 rows"),
    ],
)
def test_evaluate_says_when_weights_are_lacking(weighted, weight, said):
    run, rows = weighted
    with pytest.warns(TabwrightWarning, match=said):
        result = run.evaluate(rows.drop("w") if weight is None else rows.with_columns(w=weight))
    assert any(said in finding.message for finding in result.findings)


def test_evaluate_says_when_groups_are_lacking_and_is_otherwise_quiet(weighted):
    run, rows = weighted
    rows = rows.with_columns(pl.col("amount") + 0.5)  # No longer those of training.
    assert not run.evaluate(rows).findings
    assert [finding.kind for finding in run.evaluate(rows.drop("shop")).findings] == ["ungrouped"]


def test_a_level_that_was_pooled_is_not_said_to_be_unseen():
    towns = [f"town {chr(97 + i % 15)}" for i in range(299)] + ["Ayr"]
    rows = pl.DataFrame({"town": towns, "y": np.arange(300) % 15 + noise(300, 3)})
    run = tw.train(rows, "y", **QUICK)
    for town in ("Ayr", "Ely"):
        assert run.predict({"town": town})["notes"] == f"town: '{town}' was rare or unseen in training"
