import math
from datetime import datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import tabwright as tw
from tabwright import models, steps
from tabwright.prediction.reasons.background import Source, sources_of
from tabwright.prediction.reasons.shapley import Shapley
from tests.simulated import QUICK, churn, customers, spend
from tests.ways_in import command, orders

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")


def brute_force(predict, row, background):
    """By the definition: every set of columns is held at the row's values, over all background rows."""
    width = background.width
    sets = list(product((0, 1), repeat=width))
    held = [
        [pl.lit(row[c]).alias(c) for c, on in zip(background.columns, s, strict=True) if on] for s in sets
    ]
    mixed = pl.concat([background.with_columns(each) for each in held], how="vertical_relaxed")
    worth = dict(zip(sets, predict(mixed).reshape(len(sets), -1).mean(axis=1), strict=True))
    return [
        sum(
            (worth[(*s[:i], 1, *s[i + 1 :])] - worth[s]) / (width * math.comb(width - 1, sum(s)))
            for s in sets
            if not s[i]
        )
        for i in range(width)
    ]


def six_columns(rows=800):
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=rows), random.uniform(-2, 2, rows), random.exponential(size=rows)
    d, e, f = random.integers(0, 5, rows), random.choice(list("xyz"), rows), random.normal(size=rows)
    y = 2 * a + a * b + np.sin(2 * b) + c * (e == "x") + d / 2 + random.normal(0, 0.5, rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e, "f": f, "y": y})


@pytest.fixture(scope="module")
def churn_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reasons") / "run"
    tw.train(churn(), "churned", **QUICK).save(folder)
    return folder


@pytest.mark.parametrize("classes", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_blends_contributions_are_the_shapley_values(classes):
    table = six_columns()
    table = table.with_columns(pl.col("y") > 1.5) if classes else table
    learners = [models.Boosting(rounds=80, learning_rate=0.15), models.Linear(strength=1, knots=3)]
    run = tw.train(table, "y", model=learners, candidates=2, threads=1)

    def predict(rows):
        return logit(run.predict_proba(rows)[:, 1]) if classes else run.predict(rows)["prediction"].to_numpy()

    rows, background = table.head(4), pl.DataFrame([v.shuffle(i) for i, v in enumerate(table.drop("y"))])
    exact = np.array([brute_force(predict, row, background) for row in rows.to_dicts()])
    found = run.contributions(rows)
    assert found.columns == [*"abcdef", "base"]
    assert np.sqrt(((found.drop("base").to_numpy() - exact) ** 2).mean()) < 0.05 * exact.std()
    np.testing.assert_allclose(found.sum_horizontal(), predict(rows), atol=1e-6)


def test_what_the_surrogate_misses_is_sampled():
    points = np.linspace(-1, 1, 20)
    sources = [Source.of(name, [(pl.Series(name, points), np.full(20, 0.05))], ()) for name in "abc"]
    shapley = Shapley(lambda rows: rows.to_numpy().prod(axis=1, keepdims=True), sources)
    shapley.products.coefficients[1:], shapley.error = 0, 1.0
    rows = pl.DataFrame({"a": [0.9, -0.5], "b": [0.8, 1.0], "c": [-1.0, -0.7]})
    products = rows.to_numpy().prod(axis=1)
    values, _ = shapley(rows, products, np.zeros(2, int))
    np.testing.assert_allclose(values, np.tile(products[:, None] / 3, 3), atol=0.03)


def test_a_linear_model_is_explained_exactly():
    table = spend().select("tenure", "noise", "spend")
    run = tw.train(
        table, "spend", recipe=tw.Recipe([steps.Scale()]), model=models.Linear(strength=1), candidates=1
    )
    at = run.predict(pl.DataFrame({"tenure": [10.0, 11.0], "noise": 0.0}))["prediction"]
    expected = (at[1] - at[0]) * (table["tenure"] - table["tenure"].mean())
    np.testing.assert_allclose(run.contributions(table)["tenure"], expected, atol=1e-3)


def test_among_several_classes_the_predicted_one_is_explained():
    table = (
        customers().drop("churned").with_columns(pl.col("spend").qcut(3, labels=["s", "m", "l"]).cast(str))
    )
    run, rows = tw.train(table, "spend", **QUICK), table.head(60)
    predicted = run.predict(rows, reasons=1)
    own = run.predict_proba(rows)[range(60), [run.summary.classes.index(k) for k in predicted["prediction"]]]
    np.testing.assert_allclose(run.contributions(rows).sum_horizontal(), logit(own), atol=1e-6)
    assert all(
        why.endswith(f"that spend is {k}") for why, k in predicted.select("why_1", "prediction").rows()
    )


@pytest.mark.slow
def test_a_row_has_the_same_reasons_however_it_arrives(orders_run, tmp_path, small_parts):
    run, rows = tw.load(orders_run), orders(40, 1)
    batch = run.contributions(rows)
    assert set(batch.columns) == {*run.summary.features, "base"}
    np.testing.assert_allclose(batch.sum_horizontal(), run.predict(rows)["prediction"], atol=1e-6)
    assert tw.load(orders_run).contributions(rows.row(7, named=True)) == pytest.approx(
        batch.row(7, named=True), abs=1e-3
    )
    rows.write_parquet(file := tmp_path / "rows.parquet")
    for engine in ("local", "streaming"):
        words = "--top", 9, "--reasons", 2, "--engine", engine
        assert command("predict", orders_run, file, "--out", tmp_path / f"{engine}.csv", *words) == 0
    local, streamed = (pl.read_csv(tmp_path / f"{engine}.csv") for engine in ("local", "streaming"))
    assert local.height == 9 and local.select("reason_1", "reason_2", "prediction").equals(
        streamed.select("reason_1", "reason_2", "prediction")
    )


def test_reasons_are_the_largest_contributions_in_words(churn_run):
    run = tw.load(churn_run)
    row = {"age": 71.5, "tenure": 14, "plan": "basic", "noise": None}
    found, values = run.predict(row, reasons=9), run.contributions(row)
    ranked = sorted(values.keys() - {"base"}, key=lambda name: -abs(values[name]))
    assert [found[f"reason_{n}"] for n in (1, 2, 3)] == ranked[:3] and "reason_5" not in found
    assert found["effect_1"] == pytest.approx(values["age"], rel=1e-3)
    assert (
        found["why_1"].startswith("age is 71.5 (typically 39.")
        and "raises the chance that churned is yes" in found["why_1"]
    )
    assert found["why_2"] == "plan is basic, which raises the chance that churned is yes"


def test_the_background_has_the_training_rows_shares():
    random, rows = np.random.default_rng(0), 3000
    table = pl.DataFrame(
        {
            "skewed": random.lognormal(size=rows),
            "tier": random.choice([10, 20, 50], rows, p=[0.5, 0.3, 0.2]),
            "mostly_zero": random.exponential(100, rows) * (random.random(rows) < 0.3),
            "gappy": pl.Series(random.normal(size=rows)).scatter(range(900), None),
        }
    )
    y = table.fill_null(0).to_numpy() @ [1, 0.1, 0.01, 1] + random.normal(size=rows)
    for source in sources_of(tw.train(table.with_columns(y=y), "y", **QUICK).model):
        drawn = source.values.to_series().gather(random.choice(len(source.shares), 50_000, p=source.shares))
        real = table[source.name]
        assert drawn.null_count() / 50_000 == pytest.approx(real.null_count() / rows, abs=0.01)
        for share in (0.15, 0.35, 0.65, 0.85):
            assert drawn.quantile(share) == pytest.approx(real.quantile(share), abs=0.1 * real.std())


def test_reasons_name_the_columns_of_other_tables():
    random, start = np.random.default_rng(0), datetime(2024, 1, 1)
    who, amount = random.integers(0, 300, 2000), random.exponential(50, 2000).round(2)
    days = [start + timedelta(days=int(day)) for day in random.integers(0, 90, 2000)]
    bought = pl.DataFrame({"customer": who, "day": days, "amount": amount})
    y = np.bincount(who, amount, 300) + random.normal(0, 40, 300)
    table = pl.DataFrame({"customer": range(300), "age": random.normal(40, 9, 300), "y": y})
    step = steps.JoinAggregate(["customer"], table="orders", take=["amount"], method=["sum", "max"])
    run = tw.train(table, "y", recipe=tw.Recipe([step], tables={"orders": bought}), **QUICK)
    best = run.predict(table, top=5, reasons=1)
    assert set(best["reason_1"]) == {"orders.amount"} <= set(run.summary.features)
    assert all(why.startswith("orders_amount_sum is ") for why in best["why_1"])
    np.testing.assert_allclose(
        run.contributions(table).sum_horizontal(), run.predict(table)["prediction"], atol=1e-6
    )


def test_top_ranks_by_probability_or_by_its_value(churn_run, tmp_path, capsys):
    run, rows = tw.load(churn_run), churn(200, seed=1)
    chance, worth = run.predict_proba(rows)[:, 1], np.arange(200) * 37.0 % 2000
    frame = rows.to_pandas().set_axis(range(1000, 1200))
    assert list(run.predict(frame, top=10).index) == list(1000 + np.argsort(-chance)[:10])

    written = pl.Series("Bill", [None, *(f"${each:,.2f}" for each in worth[1:])])
    rows.with_columns(written).write_csv(file := tmp_path / "new.csv")
    out = tmp_path / "list.xlsx"
    assert (
        command("predict", churn_run, file, "--out", out, "--top", 10, "--value", "bill", "--reasons", 2) == 0
    )
    assert "'bill' is no number in 1 row" in capsys.readouterr().err
    listed, best = tw.read(out), np.argsort(-chance * worth)[:10].tolist()
    assert listed["customer_id"].to_list() == rows["customer_id"][best].to_list()
    np.testing.assert_allclose(listed["expected_value"], (chance * worth)[best])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "from 1 up"),
        ({"reasons": -1}, "from 0 up"),
        ({"value": "age"}, "Add --top"),
        ({"top": 3, "value": "plan"}, "needs amounts"),
        ({"top": 3, "value": "tenur"}, "Did you mean 'tenure'"),
    ],
)
def test_a_wrong_call_is_explained(churn_run, options, message):
    with pytest.raises(tw.TabwrightError, match=message):
        tw.load(churn_run).predict(churn(20), **options)


def test_no_rows_give_no_reasons(churn_run):
    run, none = tw.load(churn_run), churn(20).clear()
    assert run.predict(none, reasons=2, top=3).height == run.contributions(none).height == 0


def test_the_report_shows_made_up_rows(churn_run):
    page = (churn_run / "report.html").read_text()
    assert "A high case: the chance that churned is yes is" in page and "plan is " in page
