import json
import os
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import tabwright as tw

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(*command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_coming_from_scikit_learn(tmp_path):
    theirs, ours = re.findall(
        r"accuracy (\S+)", run("python", EXAMPLES / "from_scikit_learn.py", folder=tmp_path)
    )
    assert theirs == ours


def test_smell_skips_without_its_files(tmp_path):
    assert "Skipped" in run("python", EXAMPLES / "smell" / "run.py", "nowhere", folder=tmp_path)


@pytest.mark.slow
def test_smell(real_data, tmp_path):
    printed = run("python", EXAMPLES / "smell" / "run.py", real_data, "8", folder=tmp_path)
    by_time, baseline, shuffled, _ = map(float, re.findall(r"f1 (\S+)", printed))
    assert baseline < by_time < shuffled - 0.1


@pytest.mark.slow
def test_churn(tmp_path):
    run("bash", EXAMPLES / "churn" / "run.sh", "3", folder=tmp_path)
    summary = json.loads((tmp_path / "second" / "summary.json").read_text())
    assert "female" in summary["excluded"]
    assert summary["threshold"] < 0.3
    assert pl.read_csv(tmp_path / "predictions.csv").height == 5000
    calls = tw.read(tmp_path / "calls.xlsx")
    assert calls.height == 200 and calls["expected_value"].is_sorted(descending=True)
    assert "tenure" in calls["reason_1"] and "The model holds" in (tmp_path / "monitor.html").read_text()
    refitted = tw.load(tmp_path / "third").summary
    assert refitted.rows["used"] == 7043 and "the old model" in refitted.comparisons[1].other
    with duckdb.connect() as database:
        database.read_csv(str(tmp_path / "customers.csv"), auto_type_candidates=["DOUBLE", "VARCHAR"]).create(
            "customers"
        )
        assert len(database.sql((tmp_path / "features.sql").read_text()).fetchall()) == 5000


@pytest.mark.slow
def test_northwind(real_data, tmp_path):
    quick = ["--model", "linear", "--candidates", "1", "--threads", "1"]
    run("bash", EXAMPLES / "northwind" / "run.sh", real_data, *quick, folder=tmp_path)
    assert "[tables.northwind_products]" in (tmp_path / "run" / "recipe.toml").read_text()
    orders = pl.read_csv(real_data / "northwind_orders.csv", columns=["customerID"])[
        "customerID"
    ].value_counts()
    both = pl.read_csv(tmp_path / "predictions.csv").join(orders, on="customerID", validate="1:1")
    assert both.height == orders.height
    assert both.select(pl.corr("count", "probability_1", method="spearman")).item() < -0.3
