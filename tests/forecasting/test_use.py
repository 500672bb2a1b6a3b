"""A trained forecast in use, from Python and from the command line."""

import json
import subprocess
import sys
from datetime import date

import polars as pl
import pytest

import tabwright as tw
from tabwright.cli import main
from tests.examples.test_examples import EXAMPLES
from tests.examples.test_examples import run as run_example
from tests.forecasting.tables import quick, shops, split, wape

pytestmark = pytest.mark.filterwarnings(
    "ignore::tabwright.core.findings.TabwrightWarning", "error::RuntimeWarning"
)
PAST, LATER = split(shops(days=141), 21)


@pytest.fixture(scope="module")
def run():
    return quick(PAST, known="promotion", candidates=4)


@pytest.fixture
def call(run, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run.save("run")
    LATER.write_csv("later.csv")

    def command(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, *capsys.readouterr()

    return command


def test_a_loaded_forecast_is_the_same(run, tmp_path):
    run.save(tmp_path / "model.tabwright")
    loaded = tw.load(tmp_path / "model.tabwright", tw.Forecast)
    assert loaded.predict(LATER).equals(run.predict(LATER))
    assert loaded.report() == run.report()


def test_rows_keep_their_order_and_kind(run):
    rows = LATER.sample(fraction=1, shuffle=True, seed=0)
    assert run.predict(rows).sort("shop", "date").equals(run.predict(LATER))
    assert run.predict(rows.to_pandas(), keep="sales")["sales"].tolist() == rows["sales"].to_list()
    assert run.predict(LATER.row(0, named=True))["prediction"] == run.predict(LATER)["prediction"][0]


def test_beyond_the_horizon(run):
    with pytest.warns(tw.TabwrightWarning, match="42 rows beyond the horizon of 7 days"):
        made = run.predict(LATER).with_columns(truth=LATER["sales"])
    near, far = split(made, 14)
    assert near["notes"].is_null().all() and far["notes"].str.contains("beyond").all()
    assert wape(far, far["truth"]) < 0.06
    assert (far["high"] - far["low"]).mean() > (near["high"] - near["low"]).mean()


@pytest.mark.parametrize(
    ("shop", "day", "why"),
    [
        ("shop 9", date(2023, 5, 3), "unknown"),
        ("shop 1", date(2023, 2, 1), "not after"),
        ("shop 1", date(2923, 1, 1), "too far"),
        ("shop 1", None, "missing"),
    ],
)
def test_rows_that_can_have_no_forecast(run, shop, day, why):
    rows = pl.DataFrame({"shop": [shop, "shop 0"], "date": [day, date(2023, 5, 3)], "promotion": False})
    with pytest.warns(tw.TabwrightWarning, match=f"no forecast for 1 row.*{why}"):
        made = run.predict(rows)
    assert made["prediction"].is_null().to_list() == [True, False] and why in made["notes"][0]
    assert run.predict(rows.head(1))["prediction"].is_null().all()


def test_history_moves_the_origin(run):
    newer, last = split(LATER.with_columns(pl.col("sales") * 2), 7)
    newer = pl.concat([newer, newer.filter(shop="shop 0").with_columns(shop=pl.lit("new shop"))])
    made = run.predict(history=newer)
    assert made["date"].min() == last["date"].min() and made["shop"].n_unique() == 4
    assert made.equals(run.predict(history=pl.concat([PAST, newer])))
    assert wape(run.predict(last, history=newer), last["sales"]) < 0.6 * wape(
        run.predict(last), last["sales"]
    )
    assert run.predict(history=PAST).equals(run.predict())


def test_planned_values_may_follow_the_training_rows(run):
    planned = split(LATER, 14)[0]
    both = quick(
        pl.concat([PAST, planned.with_columns(sales=None)], how="vertical_relaxed"),
        known="promotion",
        candidates=4,
    )
    assert both.predict().equals(run.predict(planned))
    assert run.predict()["notes"].str.contains("promotion is assumed").all()


def test_only_recent_history_is_kept():
    table = pl.DataFrame({"year": range(1900, 2020), "sales": range(1000, 1120)})
    run = quick(table, time="year", horizon=2)
    assert run.model.history.y.tolist() == [list(range(1080, 1120))]
    assert "last 40 years" in run.summary.holds


def test_the_report_keeps_text_as_text():
    run = quick(PAST.with_columns(shop="<script>alert(1)</script>" + pl.col("shop")))
    assert "<script>alert" not in run.report()
    kinds = [name.partition(":")[0] for name in run.charts()]
    assert kinds == ["total", *["largest"] * 3, *["worst"] * 3, "by_step"]
    total = run.summary.pictures[0]
    assert sum(total.forecast.values) == pytest.approx(run.predict()["prediction"].sum(), rel=1e-5)
    assert total.backtests and total.history.values[-1] == pytest.approx(split(PAST, 1)[1]["sales"].sum())


def test_the_command_line(call, run):
    PAST.write_csv("sales.csv")
    code, out, err = call(
        "train sales.csv --target sales --time date --horizon 7 --candidates 3 --known promotion"
    )
    assert (code, err.strip()) == (0, "")  # An older Rich prints a blank line.
    assert all(words in out for words in ("3 series by 'shop'", "each day", "MASE", "WAPE", "holds the last"))
    with open("runs/sales/summary.json", encoding="utf-8") as file:
        assert json.load(file)["test"].keys() >= {"mase", "wape"}
    assert call("predict run --out next.csv")[0] == 0
    assert pl.read_csv("next.csv", try_parse_dates=True).equals(run.predict())
    assert call("predict run --history later.csv --out moved.xlsx")[0] == 0
    assert tw.read("moved.xlsx")["date"].min() == date(2023, 5, 23)
    assert call("predict run later.csv --out chart.html")[0] == 0
    assert json.loads(call("evaluate run later.csv --json")[1])["rows"] == 63


@pytest.mark.parametrize(
    "line",
    [
        "predict run later.csv --reasons 2 --out x.csv",
        "apply run later.csv --out x.csv",
        "export run --sql duckdb --table t",
        "explain run",
    ],
)
def test_what_a_forecast_cannot_do_is_refused(call, line):
    code, _, err = call(line)
    assert code in (1, 2) and "forecast" in err


def test_predict_imports_no_training_code(call):
    code = "import sys, tabwright as tw; tw.load('run').predict(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not any(
        f"tabwright.{name}" in modules for name in ("automl", "evaluation", "preparation", "report")
    )


@pytest.mark.slow
def test_the_example(tmp_path):
    run_example("bash", EXAMPLES / "forecast" / "run.sh", "4", folder=tmp_path)
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["series"], summary["period"]) == (["city"], "month")
    assert summary["test"]["mase"]["value"] < summary["baseline"]["mase"]["value"]
    page = (tmp_path / "forecast.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 4 and "city Houston" in page


def test_evaluate_says_whether_the_forecast_holds(run):
    assert run.evaluate(LATER).state == "holds"
    reversed_week = LATER.with_columns(pl.col("sales").reverse().over("shop"))
    with pytest.warns(UserWarning, match="(?i)train again"):
        assert not run.evaluate(reversed_week).holds
