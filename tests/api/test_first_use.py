"""Jobs that meet: a saved recipe in Python and in the shell, two jobs in one folder, a run made again."""

import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tabwright as tw
from tabwright import steps
from tabwright.cli import main
from tests.simulated import churn


def call(*words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    return stop.value.code


@pytest.fixture(scope="module")
def run():
    return tw.train(churn(), "churned", model="linear", candidates=1)


@pytest.fixture
def messy(tmp_path):
    random = np.random.default_rng(0)
    size = np.where(random.random(300) < 0.1, -999, random.normal(50, 5, 300).round(1))
    rows = pl.DataFrame(
        {
            "customer_id": [f"C{i:04}" for i in range(300)],
            "size": pl.Series(size).set(pl.Series(random.random(300) < 0.1), None),
            "plan": random.choice(["basic", "pro"], 300),
            "partner": random.choice(["Yes", "No"], 300),
            "joined": [f"{day}/0{day % 9 + 1}/2024" for day in random.integers(1, 28, 300)],
            "y": random.choice(["stay", "go"], 300),
        }
    )
    rows.write_csv(tmp_path / "rows.csv")
    assert call("prepare", tmp_path / "rows.csv", "--target", "y", "--out", tmp_path / "prep") == 0
    return rows


def test_a_prepared_recipe_reads_new_rows_alike_everywhere(messy, tmp_path):
    new = messy.head(40).drop("y").with_columns(plan=pl.Series(["BASIC", "pro ", "basic", "N/A"] * 10))
    new.write_csv(tmp_path / "new.csv")
    assert call("apply", tmp_path / "prep", tmp_path / "new.csv", "--out", tmp_path / "out.parquet") == 0
    expected, fitted = pl.read_parquet(tmp_path / "out.parquet"), tw.load(tmp_path / "prep")
    assert expected["plan_basic"].head(4).to_list() == [1, 0, 1, 0]
    assert expected["size_was_-999"].n_unique() == 2
    assert fitted.transform(new).equals(expected)
    assert [fitted.transform_record(record) for record in new.to_dicts()] == expected.to_dicts()


@pytest.mark.parametrize("engine", ["local", "streaming"])
def test_apply_can_keep_a_key(messy, tmp_path, engine):
    words = ("apply", tmp_path / "prep", tmp_path / "rows.csv", "--engine", engine, "--out")
    assert call(*words, tmp_path / "plain.parquet") == 0
    assert call(*words, tmp_path / "keyed.parquet", "--keep", "customer_id") == 0
    keyed = pl.read_parquet(tmp_path / "keyed.parquet")
    assert keyed["customer_id"].equals(messy["customer_id"])
    assert keyed.drop("customer_id").equals(pl.read_parquet(tmp_path / "plain.parquet"))
    assert call(*words, tmp_path / "no.parquet", "--keep", "plan") == 1


def test_overwriting_keeps_other_files_and_spares_another_jobs_result(messy, run, tmp_path):
    (tmp_path / "prep" / "notes.txt").write_text("mine")
    with pytest.raises(tw.TabwrightError, match="result of prepare"):
        run.save(tmp_path / "prep", overwrite=True)
    tw.prepare(churn(), "churned").save(tmp_path / "prep", overwrite=True)
    left = {path.name for path in (tmp_path / "prep").iterdir()}
    assert left == {"notes.txt", "recipe.tabwright", "recipe.toml", "train.parquet", "test.parquet"}


@pytest.mark.parametrize("source", ["sqlite:///{}", "{}"])
def test_predictions_do_not_replace_the_table_that_they_are_for(run, tmp_path, capsys, source):
    run.save(tmp_path / "run")
    with sqlite3.connect(path := tmp_path / "shop.db") as database:
        churn(30).to_pandas().to_sql("people", database, index=False)
    words = (
        "predict",
        tmp_path / "run",
        source.format(path),
        "--table",
        "people",
        "--out",
        f"sqlite:///{path}",
    )
    assert call(*words, "--overwrite") == 2 and "--out-table" in capsys.readouterr().err
    assert call(*words, "--out-table", "scores") == 0
    assert "age" in tw.read(path, table="people")


def test_dropping_a_column_holds_out_nearly_the_same_rows():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"a": random.random(2000), "b": random.random(2000), "y": random.random(2000) < 0.3})
    twins = rows.head(20).with_columns(b=pl.col("b") + 1)  # Copies, once b is gone.
    rows, as_it_is = pl.concat([twins, rows]), tw.Recipe([])
    first, second = (set(tw.prepare(rows, "y", recipe=as_it_is, drop=drop).test["a"]) for drop in ([], ["b"]))
    assert len(first & second) > 0.95 * len(first)


def test_the_split_is_unrelated_to_a_column_drawn_from_the_same_seed():
    rows = pl.DataFrame({"x": np.random.default_rng(0).random(2000), "y": [0, 1] * 1000})
    assert tw.prepare(rows, "y", recipe=tw.Recipe([])).test["x"].mean() == pytest.approx(0.5, abs=0.05)


def test_one_record_is_predicted_as_in_a_batch(run):
    new = churn(5, seed=1)
    assert [run.predict(record) for record in new.to_dicts()] == run.predict(new).to_dicts()


def test_rows_that_a_step_leaves_keep_their_pandas_labels():
    rows = pd.DataFrame({"x": [1, None, 3, 4], "y": ["a", "a", "a", "b"]}, index=["k", "l", "m", "n"])
    recipe = tw.Recipe([steps.DropMissing(["x"]), steps.Select(["x"]), steps.Oversample()])
    prepared = recipe.fit_transform(rows, "y")[1]
    assert list(prepared.index) == ["k", "m", "n", "n"] and list(prepared) == ["x", "y"]


def test_a_budget_that_cuts_the_first_learners_short_is_named(run, monkeypatch):
    assert "short_budget" not in {finding.kind for finding in run.summary.findings}
    monkeypatch.setattr("tabwright.models.samples.FitOptions.is_spent", True)
    hurried = tw.train(churn(), "churned", model="boosting", candidates=1)
    assert "short_budget" in {finding.kind for finding in hurried.summary.findings}


def test_a_recipes_table_can_be_given_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    churn().write_csv("rows.csv")
    pl.DataFrame({"plan": churn()["plan"].unique()}).with_row_index("fee").write_csv("fees.csv")
    (tmp_path / "r.toml").write_text(
        '[tables]\nfees = "gone.csv"\n[[step]]\nuse = "Join"\ncolumns = ["plan"]\ntable = "fees"'
    )
    assert call("prepare", "rows.csv", "--recipe", "r.toml", "--with", "fees=fees.csv", "--out", "p") == 0
    assert "fee" in pl.read_parquet("p/train.parquet")


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda run, rows: run.evaluate(rows.drop(columns="churned")), "which a score needs. Give labelled"),
        (lambda run, rows: run.predict(rows.set_index("age")), "'age' is in the index"),
        (lambda run, rows: run.predict(rows.iloc[0]), "not Series"),
        (lambda run, rows: tw.train(rows, rows["churned"]), "The target is a column's name"),
        (lambda run, rows: tw.train(rows, "churned", drop="age,plan"), "Give each name on its own"),
        (lambda run, rows: tw.Recipe(steps.Impute()).fit("rows.csv"), "Read the file with tw.read"),
        (lambda run, rows: tw.load("rows.csv"), "is a table, not a Tabwright file"),
    ],
)
def test_a_common_mistake_gets_its_remedy(run, mistake, remedy):
    with pytest.raises(tw.TabwrightError, match=remedy):
        mistake(run, churn(50).to_pandas())


def test_an_option_is_named_as_typed_and_a_path_is_left_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert call("prepare", "rows.csv", "--test-share", "2", "--out", "p") == 2
    assert "Error: --test-share 2.0 is wrong" in capsys.readouterr().err
    (tmp_path / "year=2024").mkdir()
    (tmp_path / "year=2024" / "rows.csv").touch()
    assert call("clean", "year=2024/rows.csv", "--out", "-") == 1
    assert "Error: year=2024/rows.csv" in capsys.readouterr().err
