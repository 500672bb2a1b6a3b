"""Exported queries, run in real databases. Spark SQL is with the other tests that need a session."""

import sqlite3
from contextlib import closing
from functools import partial

import polars as pl
import pytest
import sqlglot

import tabwright as tw
from tabwright import Recipe, TabwrightError, steps
from tabwright.cli import main
from tabwright.engines.sql.dialects import DIALECTS
from tabwright.testing import all_steps, assert_same
from tests import sql_cases
from tests.databases import TABLE, as_frame, connect_duckdb, on_duckdb, on_postgres, on_sqlite
from tests.postgres import postgres_url  # noqa: F401


@pytest.fixture(scope="module", params=["duckdb", "postgres", "sqlite"])
def database(request):
    if request.param == "sqlite":
        yield on_sqlite, "sqlite"
    elif request.param == "duckdb":
        with connect_duckdb() as connection:
            yield partial(on_duckdb, connection), "duckdb"
    else:
        url = request.getfixturevalue("postgres_url")
        with pytest.importorskip("psycopg").connect(url, autocommit=True) as connection:
            yield partial(on_postgres, connection), "postgres"


def test_every_operation(database):
    sql_cases.check_operations(*database)


def test_edges(database):
    sql_cases.check_edges(*database)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "sqlite"])
def test_a_columns_collation_does_not_merge_or_misplace_levels(dialect, request):
    counts = {f"{letter}{i}": 1 + i % 3 + letter.isupper() for letter in "aAbB" for i in range(20)}
    rows = pl.DataFrame({"c": [level for level, count in counts.items() for _ in range(count)]})
    fitted = Recipe([steps.Derive({"is_a0": "c == 'a0'"}), steps.CountEncode(["c"])]).fit(rows)
    if dialect == "postgres":
        connection = pytest.importorskip("psycopg").connect(request.getfixturevalue("postgres_url"))
        connection.execute(
            "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    else:
        connection = connect_duckdb() if dialect == "duckdb" else sqlite3.connect(":memory:")
    with closing(connection):
        connection.execute("CREATE TABLE t (c TEXT COLLATE nocase)")
        connection.execute("INSERT INTO t VALUES " + ", ".join(f"('{level}')" for level in counts))
        found = connection.execute(fitted.to_sql("t", dialect)).fetchall()
    assert found == fitted.transform(pl.DataFrame({"c": list(counts)})).rows()


def test_sqlite_does_not_take_true_for_a_column_of_that_name():
    rows = pl.DataFrame({"member": [True, False], "true": 0, "false": 1})
    fitted = Recipe([steps.Derive({"fee": "where(member, 10, 20)"})]).fit(rows)
    assert [row[-1] for row in on_sqlite(rows, fitted.to_sql(TABLE, "sqlite"))[1]] == [10, 20]


def test_the_steps_of_automatic_recipes(database):
    sql_cases.check_automatic_steps(*database)


def test_every_step_that_has_a_form(database):
    ran = {step for step in all_steps() if sql_cases.check_step(*database, step)}
    assert ran >= {steps.Scale, steps.Impute, steps.Bin, steps.MergeSpellings, steps.Derive, steps.Smote}


def test_long_chains_and_wide_tables_stay_small(database):
    rows = pl.DataFrame({f"x{i}": [i + 0.5, None, -3.0 * i, 7.0] for i in range(400)})
    wide = Recipe([steps.Impute(), steps.Scale()]).fit(rows)
    assert_same(*sql_cases.features_by_sql(*database, wide, rows), "wide", 1e-9)
    deep = Recipe([steps.Derive({"x1": "where(x1 > 0, sqrt(x1 + x2 * x2), x1 / 2)"})] * 40).fit(rows[:, :3])
    assert len(deep.to_sql(TABLE, database[1])) < 30_000
    assert_same(*sql_cases.features_by_sql(*database, deep, rows[:, :3]), "deep", 1e-9)


def test_levels_that_differ_in_case_or_late_in_a_long_name_stay_apart(database, recwarn):
    rows = pl.DataFrame({"c": ["pro", "Pro", "x" * 70 + "a", "x" * 70 + "b"]})
    fitted = Recipe([steps.OneHot(), steps.Scale()]).fit(rows)
    found, expected = sql_cases.features_by_sql(*database, fitted, rows)
    assert found.to_numpy() == pytest.approx(expected.to_numpy())
    assert any("shortened" in str(each.message) for each in recwarn) == (database[1] == "postgres")


def test_a_column_that_the_table_lacks_is_an_error_and_not_text():
    fitted = Recipe([steps.OneHot()]).fit(pl.DataFrame({"plan": ["a", "b"]}))
    with pytest.raises(Exception, match="no such column"):
        on_sqlite(pl.DataFrame({"other": ["a"]}), fitted.to_sql(TABLE, "sqlite"))


@pytest.mark.filterwarnings("ignore:.*cannot hold")
@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_is_one_select_whatever_the_names(dialect):
    fitted = Recipe([steps.OneHot()]).fit(sql_cases.customers(60, 0)[:, :2])
    (query,) = sqlglot.parse(fitted.to_sql(["my.schema", TABLE], dialect), dialect)
    assert isinstance(query, sqlglot.exp.Select)
    assert ("my.schema", TABLE) in [(table.db, table.name) for table in query.find_all(sqlglot.exp.Table)]


def test_what_has_no_form_is_refused_by_name():
    rows = pl.DataFrame({"a": [1.0, None, 3.0], "A": [1.0, 2.0, 4.0], "t": ["É", "b", "c"]})
    with pytest.raises(TabwrightError, match="ImputeKNN has no form in DuckDB"):
        Recipe([steps.ImputeKNN(["a"])]).fit(rows).to_sql("t", "duckdb")
    with pytest.raises(TabwrightError, match="Derive has no form in SQLite"):
        Recipe([steps.Derive({"u": "lower(t)"})]).fit(rows.drop("A")).to_sql("t", "sqlite")
    with pytest.raises(TabwrightError, match="cannot tell the columns 'A' and 'a' apart"):
        Recipe([steps.Scale()]).fit(rows).to_sql("t", "duckdb")
    with pytest.raises(TabwrightError, match="Did you mean 'postgres'"):
        Recipe().fit(rows).to_sql("t", "postgre")
    with pytest.raises(TabwrightError, match="allows 2,000"):
        Recipe().fit(pl.DataFrame({f"x{i}": [1] for i in range(2001)})).to_sql("t", "sqlite")


def test_export_reads_sentinels_as_the_training_file_was_read(tmp_path, capsys):
    rows = sql_cases.customers(400, 0).with_row_index("customer_id")
    gaps = pl.when(pl.col("customer_id") % 9 == 0).then(-999).when(pl.col("customer_id") % 9 > 1)
    rows = rows.select("customer_id", gaps.then("weight").alias("weight"), "size", "y")
    rows.write_csv(tmp_path / "rows.csv")
    tw.prepare(tmp_path / "rows.csv", "y", test_share=0).save(tmp_path / "run")
    with pytest.raises(SystemExit, match="0"):
        main(["export", str(tmp_path / "run"), "--sql", "sqlite", "--table", TABLE, "--keep", "customer_id"])
    expected = pl.read_parquet(tmp_path / "run" / "train.parquet").drop("y")
    expected = expected.insert_column(0, rows["customer_id"])
    assert any("-999" in name for name in expected.columns)
    assert_same(
        as_frame(on_sqlite(rows.drop("y"), capsys.readouterr().out), expected), expected, "export", 1e-9
    )
