import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tests.simulated import QUICK, churn, drifting, spend
from tests.ways_in import command

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")
ROWS = churn(900, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    tw.train(churn(2000), "churned", **QUICK).save(folder := tmp_path_factory.mktemp("monitor") / "run")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return tw.load(folder)


def test_unchanged_rows_hold_with_no_note(folder, tmp_path, capsys):
    ROWS.write_csv(file := tmp_path / "rows.csv")
    assert command("monitor", folder, file) == 0
    out, err = capsys.readouterr()
    assert "The model holds" in out and not err
    assert command("monitor", folder, file, "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert [each["column"] for each in found["columns"]][::3] == ["age", "noise"]
    assert {each["status"] for each in (*found["columns"], found["predictions"], found["labels"])} == {
        "steady"
    }


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    "fault",
    [pl.col("tenure") * 30, pl.col("age") * 2.2, pl.lit(None).alias("tenure"), pl.col("plan") + "_2025"],
    ids=["days", "units", "empty", "recoded"],
)
def test_a_faulty_column_is_caught(run, fault, labelled):
    found = run.monitor(ROWS.with_columns(fault).drop([] if labelled else ["churned"]))
    assert (found.state, found.holds) == ("faulty", False) and repr(fault.meta.output_name()) in found.verdict
    assert found.table().filter(status="steady").height == 3


def test_a_shuffled_target_gives_exit_3_and_a_page(folder, tmp_path):
    rows = ROWS.with_columns(pl.col("churned").shuffle(0), plan=pl.col("plan").replace({"pro": "<b>secret"}))
    rows.write_csv(file := tmp_path / "<i>rows.csv")
    assert command("monitor", folder, file, "--out", tmp_path / "page.html") == 3
    text = (tmp_path / "page.html").read_text()
    assert "no longer holds" in text and "<i>rows" not in text and "secret" not in text


def test_drift_counts_by_how_much_the_model_relies_on_the_column(run):
    unlabelled = ROWS.drop("churned")
    assert run.monitor(unlabelled.with_columns(pl.col("noise") + 1)).state == "drifted"
    older = run.monitor(unlabelled.with_columns(pl.col("age") + 10))
    assert (older.state, older.predictions.status) == ("shifted", "moved")
    # The two bell curves are one deviation apart, so the shares differ by 38% at most.
    assert older.columns[0].drift == pytest.approx(0.38, abs=0.05)
    assert run.monitor(unlabelled.head(5)).state == "unclear"


def test_a_bad_last_month_is_not_hidden_by_good_ones(run):
    rows = churn(6000, seed=2)
    days = [date(2025, 1, 1) + timedelta(days=n * 365 // 6000) for n in range(6000)]
    is_last = pl.Series(days) >= date(2025, 12, 1)
    labels = rows["churned"].shuffle(0).zip_with(is_last, rows["churned"])
    found = run.monitor(rows.with_columns(labels, when=pl.Series(days).dt.strftime("%d/%m/%Y")), time="when")
    assert [each.name for each in found.periods] == [f"2025-{month:02}" for month in range(1, 13)]
    assert found.evaluation.holds and not found.holds and "2025-12" in found.verdict
    alone = run.evaluate(rows.with_columns(labels).filter(is_last)).test["log_loss"]
    assert found.periods[-1].score.value == pytest.approx(alone.value)
    with pytest.raises(tw.TabwrightError, match="neither dates nor numbers"):
        run.monitor(rows, time="plan")


def test_later_dates_are_no_drift():
    found = tw.train(drifting(600), "late", time="day", **QUICK).monitor(drifting(600, seed=1, start=300))
    assert found.time == "day" and len(found.periods) > 5
    assert not {"moved", "faulty"} & {each.status for each in found.columns}


@pytest.mark.slow
def test_false_alarms_are_rare():
    alarms = []
    for seed in range(4):
        table, target = (churn, "churned") if seed % 2 else (spend, "spend")
        run = tw.train(table(1200, seed), target, **QUICK)
        for trial, rows in enumerate((40, 100, 200, 400, 1000)):
            dated = table(rows, 100 + 10 * seed + trial).with_columns(day=np.arange(rows))
            alarms.append(not run.monitor(dated, time="day").holds)
    assert np.mean(alarms) <= 0.05


def test_a_forecast_is_refused_clearly(tmp_path, capsys):
    days = pl.date_range(date(2024, 1, 1), date(2024, 4, 30), eager=True)
    table = pl.DataFrame({"day": days, "sales": np.random.default_rng(0).normal(50, 5, len(days))})
    tw.train(table, "sales", time="day", horizon=3, candidates=1).save(run := tmp_path / "run")
    table.write_csv(file := tmp_path / "rows.csv")
    for words in (
        ("monitor", run, file),
        ("compare", run, run, file),
        ("refit", run, file, "--out", tmp_path / "new"),
        ("predict", run, "--out", tmp_path / "next.csv", "--reasons", 2),
        ("serve", run, "--port", 0),
    ):
        assert command(*words) in (1, 2) and "forecast" in capsys.readouterr().err
